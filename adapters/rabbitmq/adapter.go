// Package rabbitmq connects bridges to RabbitMQ 3.10 and later over AMQP 0-9-1.
// It serves the schemes amqp and amqps.
package rabbitmq

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/kit"
)

// Options adjust the adapter. The zero value is ready for use.
type Options struct {
	// Dial opens a TCP connection. Nil means a net.Dialer.
	Dial kit.Dialer
}

// New gives the adapter for RabbitMQ.
func New(options Options) adapters.Adapter {
	return &adapter{Options: options, renewal: 20 * time.Second, stayFor: stayFor}
}

type adapter struct {
	Options
	// renewal is how often a held proof is given back.
	// The shortest consumer timeout that RabbitMQ supports is a minute.
	renewal time.Duration
	// unbound has the name of each link that has found its source exchange missing, until it subscribes again.
	unbound sync.Map
	// drained has the name of each link whose source a drain has closed, until its canary says so.
	drained sync.Map
	// moves counts, by a link's name, how often in a row its target has left the leader's node.
	moves sync.Map
	// stayFor is how long a target stays on that node after so many moves.
	stayFor func(moves int) time.Duration
}

func (*adapter) DescribeSource(link adapters.Link) (adapters.SourceCaps, error) {
	p, err := parsePlace(link, asSource)
	if err != nil {
		return adapters.SourceCaps{}, err
	}
	return sourceCaps(p, link.Durable, "", usualDeliveryLimit), nil
}

func (*adapter) DescribeTarget(link adapters.Link) (adapters.TargetCaps, error) {
	p, err := parsePlace(link, asTarget)
	if err != nil {
		return adapters.TargetCaps{}, err
	}
	return targetCaps(p, true, p.statedType), nil
}

func (a *adapter) OpenSource(ctx context.Context, link adapters.Link) (adapters.Source, error) {
	e, err := a.open(ctx, link, asSource)
	if err != nil {
		return nil, err
	}
	defer e.conn.watch(ctx)()
	s := &source{side: e, deliveryLimit: usualDeliveryLimit}
	// Recover creates a queue that is missing, and asks again.
	if err := s.learnQueue(); err != nil && !hasCode(err, notFound) && !hasCode(err, inOthersUse) {
		e.conn.close()
		return nil, err
	}
	return s, nil
}

func (a *adapter) OpenTarget(ctx context.Context, link adapters.Link) (adapters.Target, error) {
	e, err := a.open(ctx, link, asTarget)
	if err != nil {
		return nil, err
	}
	defer e.conn.watch(ctx)()
	t := &target{side: e}
	t.life, t.end = context.WithCancel(context.Background())
	t.learnQueue()
	return t, nil
}

// side is what a source and a target have in common.
type side struct {
	adapter *adapter
	conn    *connection
	place   place

	// Recover sets these. lock stays nil below ExactlyOnce.
	ch    *channel
	lock  *lock
	where adapters.Place
}

// open gives each end its own connection, because in an alarm RabbitMQ stops
// reading from any that publishes.
func (a *adapter) open(ctx context.Context, link adapters.Link, r role) (side, error) {
	p, err := parsePlace(link, r)
	if err != nil {
		return side{}, err
	}
	conn, err := a.connect(ctx, link, string(r))
	if err != nil {
		return side{}, err
	}
	defer conn.watch(ctx)()
	_, err = conn.inspect(p)
	if r == asSource && p.isExchange() && hasCode(err, notFound) {
		a.unbound.Store(link.Name, true)
	}
	if err != nil && (!p.create || !hasCode(err, notFound)) {
		conn.close()
		return side{}, err
	}
	return side{adapter: a, conn: conn, place: p}, nil
}

func (a *adapter) Forget(ctx context.Context, link adapters.Link) error {
	p, err := parsePlace(link, asEither)
	if err != nil {
		return err
	}
	conn, err := a.connect(ctx, link, "forget")
	if err != nil {
		return err
	}
	defer conn.close()
	defer conn.watch(ctx)()
	queues := bookkeepingQueues(link, p)
	if owned, err := conn.ownsSubscription(p); err != nil {
		return err
	} else if owned {
		queues = append([]string{link.Subscription}, queues...)
	}
	for _, queue := range queues {
		if err := conn.deleteQueue(queue); err != nil {
			return fmt.Errorf("deleting queue %q: %w", queue, err)
		}
	}
	return nil
}
