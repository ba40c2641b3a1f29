package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/apiversions"
	"github.com/segmentio/kafka-go/protocol/findcoordinator"
	"golang.org/x/sync/semaphore"

	"github.com/ferry/ferry/adapters"
)

const (
	firstPause = 2 * time.Millisecond
	lastPause  = 250 * time.Millisecond
	// idleLife is below the 10 minutes after which a broker hangs up, and the 4
	// after which some load balancers forget a connection.
	idleLife = 3 * time.Minute
)

// cluster is one end's connections to the brokers, and what it knows of its
// topic. It is safe for concurrent use.
type cluster struct {
	place
	link      adapters.Link
	transport *kafka.Transport
	// life ends with close.
	life context.Context
	end  context.CancelFunc

	reached atomic.Bool
	// fetchesByID is set from Kafka 3.1 on.
	fetchesByID bool
	layout      atomic.Pointer[layout]
	// refreshing keeps an older layout from replacing a newer one, and guards
	// guide, the broker that is asked for it.
	refreshing *semaphore.Weighted
	guide      string

	mu           sync.Mutex // guards coordinators
	coordinators map[findcoordinator.Request]string
}

func (a adapter) connect(ctx context.Context, link adapters.Link, p place) (*cluster, error) {
	login, err := mechanism(p.sasl, link.Endpoint.Login)
	if err != nil {
		return nil, err
	}
	link.Timeout = cmp.Or(link.Timeout, 30*time.Second)
	c := &cluster{place: p, link: link, refreshing: semaphore.NewWeighted(1), coordinators: map[findcoordinator.Request]string{}}
	c.life, c.end = context.WithCancel(context.WithoutCancel(ctx))
	d := dialer{options: a.options, life: c.life}
	if p.tls {
		d.tls = &link.Endpoint.TLS
	}
	c.transport = &kafka.Transport{
		Dial: d.dial, DialTimeout: link.Timeout, IdleTimeout: idleLife, ClientID: clientID, SASL: login, Context: c.life,
		// Nothing reads the Transport's own metadata, which cannot be turned off.
		MetadataTopics: []string{p.topic}, MetadataTTL: time.Minute,
	}
	c.layout.Store(&layout{})
	err = link.Endpoint.Connect(ctx, defaultPort, c.greet)
	if err == nil {
		err = c.refresh(ctx)
	}
	if err != nil && (!p.create || !errors.Is(err, errNoTopic)) {
		c.close()
		return nil, c.explain(err)
	}
	return c, nil
}

// greet makes a broker the guide, if it speaks the versions that Ferry does.
func (c *cluster) greet(ctx context.Context, address string) error {
	return unaddressed(c.call(ctx, address, standard(&apiversions.Request{}), func(r *reader) error {
		err := r.code()
		newest := map[protocol.ApiKey]int16{}
		r.each(func() {
			key, _, version := protocol.ApiKey(r.int16()), r.int16(), r.int16()
			newest[key] = version
		})
		for _, key := range []protocol.ApiKey{protocol.Metadata, protocol.Fetch, protocol.Produce, protocol.OffsetFetch} {
			if err == nil && newest[key] < versions[key] {
				err = fmt.Errorf("it lacks version %d of %s; Ferry needs Kafka 2.8 or later", versions[key], key)
			}
		}
		c.guide, c.fetchesByID = address, newest[protocol.Fetch] >= fetchByID
		return err
	}))
}

// unaddressed is an error of call without its address, which Endpoint.Connect adds.
func unaddressed(err error) error { return cmp.Or(errors.Unwrap(err), err) }

func (c *cluster) close() {
	c.end()
	c.transport.CloseIdleConnections()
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
			c.mu.Lock()
			clear(c.coordinators)
			c.mu.Unlock()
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
