package kafka

import (
	"cmp"
	"context"
	"errors"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/findcoordinator"
	"golang.org/x/sync/semaphore"

	"github.com/ferry/ferry/adapters"
)

const (
	firstPause = 2 * time.Millisecond
	lastPause  = 250 * time.Millisecond
)

// cluster is one end's connections to the brokers, and what it knows of its
// topic. It is safe for concurrent use.
type cluster struct {
	place
	link adapters.Link
	pool *pool
	// offered is what the first broker to answer speaks.
	offered offer
	// life ends with close, which waits for the workers.
	life    context.Context
	end     context.CancelFunc
	workers sync.WaitGroup

	reached atomic.Bool
	layout  atomic.Pointer[layout]
	// refreshing keeps an older layout of the guide's from replacing a newer one.
	refreshing *semaphore.Weighted

	mu           sync.Mutex // guards coordinators, and each change of layout
	coordinators map[findcoordinator.Request]string
}

func (a adapter) connect(ctx context.Context, link adapters.Link, p place) (*cluster, error) {
	c, err := a.reach(ctx, link, p)
	if err != nil {
		return nil, err
	}
	if err := c.refresh(ctx); err != nil && (!p.create || !errors.Is(err, errNoTopic)) {
		c.close()
		return nil, c.explain(err)
	}
	return c, nil
}

// reach is connect, with no question about the topic.
func (a adapter) reach(ctx context.Context, link adapters.Link, p place) (*cluster, error) {
	login, err := mechanism(p.sasl, link.Endpoint)
	if err != nil {
		return nil, err
	}
	link.Timeout = cmp.Or(link.Timeout, 30*time.Second)
	c := &cluster{place: p, link: link, refreshing: semaphore.NewWeighted(1), coordinators: map[findcoordinator.Request]string{}}
	c.life, c.end = context.WithCancel(context.WithoutCancel(ctx))
	c.pool = &pool{dial: a.options.Dial, login: login, patience: link.Timeout, life: c.life, idle: map[string][]*connection{}}
	if p.tls {
		c.pool.tls = &link.Endpoint.TLS
	}
	if err := link.Endpoint.Connect(ctx, defaultPort, c.greet); err != nil {
		c.close()
		return nil, c.explain(err)
	}
	return c, nil
}

// greet makes a broker the one that is asked for the layout, if it speaks versions that Ferry does.
func (c *cluster) greet(ctx context.Context, address string) error {
	conn, err := c.pool.take(ctx, address)
	if err != nil {
		return err
	}
	defer c.pool.giveBack(address, conn)
	for _, key := range []protocol.ApiKey{protocol.Metadata, protocol.Fetch, protocol.ListOffsets, protocol.Produce} {
		if _, err := conn.offer.agree(key, anyVersion); err != nil {
			return err
		}
	}
	c.offered = conn.offer
	c.layout.Store(&layout{guide: address})
	return nil
}

func (c *cluster) close() {
	c.end()
	c.workers.Wait()
}

// timeoutMillis is how long a broker may work on a request or keep a transaction
// open. By default Kafka allows no more than 15 minutes.
func (c *cluster) timeoutMillis() int32 {
	return int32(min(max(c.link.Timeout, time.Second), 15*time.Minute).Milliseconds())
}

// persist repeats try through the errors that are part of Kafka's protocol, for
// as long as the context lasts and some broker knows the topic.
func (c *cluster) persist(ctx context.Context, try func() error) error {
	var before error
	for pause := firstPause; ; pause = min(2*pause, lastPause) {
		err := try()
		todo := remedyFor(err)
		if todo == giveUp {
			return err
		}
		if ctx.Err() != nil {
			return cmp.Or(before, err) // which says what the time went on
		}
		if before = err; !sleep(ctx, pause) {
			return err
		}
		if todo == lookAgain {
			c.forgetCoordinators()
			if err := c.refresh(ctx); err != nil && ctx.Err() == nil {
				return err
			}
		}
	}
}

// sleep returns false if the context ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// coordinator gives the address of the broker in charge of a group or a transactional id.
func (c *cluster) coordinator(ctx context.Context, kind kafka.CoordinatorKeyType, name string) (string, error) {
	key := findcoordinator.Request{Key: name, KeyType: int8(kind)}
	c.mu.Lock()
	address := c.coordinators[key]
	c.mu.Unlock()
	if address != "" {
		return address, nil
	}
	err := c.call(ctx, c.layout.Load().guide, standard(&key), func(r *reader) error {
		r.int32() // throttle
		err := detailed(r.code(), r.string())
		r.int32() // node
		address = readAddress(r)
		return err
	})
	if err == nil {
		c.mu.Lock()
		c.coordinators[key] = address
		c.mu.Unlock()
	}
	return address, err
}

func (c *cluster) forgetCoordinators() {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.coordinators)
}

func readAddress(r *reader) string {
	return net.JoinHostPort(r.string(), strconv.Itoa(int(r.int32())))
}

// byLeader calls do for each leader's share of the partitions, side by side.
func (c *cluster) byLeader(partitions []int32, do func(leader string, partitions []int32) error) (err error) {
	shares := c.layout.Load().share(partitions)
	errs := make(chan error, len(shares))
	for leader, share := range shares {
		go func() { errs <- do(leader, share) }()
	}
	for range shares {
		err = graver(err, <-errs)
	}
	return err
}
