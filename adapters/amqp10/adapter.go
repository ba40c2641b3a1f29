// Package amqp10 connects bridges to Artemis, ActiveMQ and other brokers of AMQP 1.0. It serves
// the schemes amqp10 and amqp10s.
package amqp10

import (
	"context"
	"fmt"
	"sync"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/kit"
	"github.com/ferry/ferry/internal/wire/amqp"
)

// Options adjust the adapter. The zero value is ready for use.
type Options struct {
	// Dial opens a TCP connection. Nil means a net.Dialer.
	Dial kit.Dialer
}

// New gives the adapter for AMQP 1.0.
func New(options Options) adapters.Adapter { return &adapter{Options: options} }

type adapter struct {
	Options
	// hangUps has, by link, the last message at which a broker has ended the connection.
	hangUps sync.Map
}

func (*adapter) DescribeSource(link adapters.Link) (adapters.SourceCaps, error) {
	p, err := parsePlace(link, asSource)
	if err != nil {
		return adapters.SourceCaps{}, err
	}
	return sourceCaps(p, unmet), nil
}

func (*adapter) DescribeTarget(link adapters.Link) (adapters.TargetCaps, error) {
	p, err := parsePlace(link, asTarget)
	if err != nil {
		return adapters.TargetCaps{}, err
	}
	return targetCaps(p, unmet), nil
}

func (a *adapter) OpenSource(ctx context.Context, link adapters.Link) (adapters.Source, error) {
	e, err := a.open(ctx, link, asSource)
	if err != nil {
		return nil, err
	}
	return &source{end: e, usualSize: firstSize}, nil
}

func (a *adapter) OpenTarget(ctx context.Context, link adapters.Link) (adapters.Target, error) {
	e, err := a.open(ctx, link, asTarget)
	if err != nil {
		return nil, err
	}
	return &target{end: e}, nil
}

func (a *adapter) open(ctx context.Context, link adapters.Link, r role) (*end, error) {
	e, err := a.dial(ctx, link, r)
	if err != nil {
		return nil, err
	}
	if err = e.survey(ctx); err != nil {
		e.conn.close()
		return nil, e.explain(err)
	}
	return e, nil
}

func (a *adapter) dial(ctx context.Context, link adapters.Link, r role) (e *end, err error) {
	e = &end{adapter: a, link: link}
	if e.place, err = parsePlace(link, r); err != nil {
		return nil, err
	}
	err = link.Endpoint.Connect(ctx, defaultPort(link.Endpoint), func(ctx context.Context, address string) (err error) {
		e.conn, err = a.connect(ctx, link, address, "")
		return err
	})
	if err != nil {
		return nil, err
	}
	e.broker = brokerOf(e.conn.theirs)
	return e, nil
}

func (a *adapter) Forget(ctx context.Context, link adapters.Link) error {
	e, err := a.dial(ctx, link, asEither)
	if err != nil {
		return err
	}
	defer e.Close()
	if e.place.isTopic() && e.broker.product != rabbitMQ {
		if err := e.unsubscribe(ctx); err != nil {
			return e.explain(fmt.Errorf("deleting subscription %q: %w", link.Subscription, err))
		}
	}
	for _, r := range []role{asSource, asTarget} {
		// A broker that refuses Ferry its queues has no marker in them.
		if err := e.forgetMarkers(ctx, r); err != nil && !isRefusal(err, amqp.UnauthorizedAccess, amqp.NotFound) {
			return e.explain(fmt.Errorf("emptying queue %q: %w", e.markerQueue(r), err))
		}
	}
	return nil
}

// unsubscribe does as JMS does: a link with no source finds the subscription, and closing it deletes that.
func (e *end) unsubscribe(ctx context.Context) error {
	if err := e.reconnect(ctx, e.clientID(asSource)); err != nil {
		return err
	}
	l, err := e.conn.work.attach(ctx, &amqp.Attach{Name: e.link.Subscription, Receiver: true, Target: &amqp.Target{}})
	if isRefusal(err, amqp.NotFound) {
		return nil
	} else if err != nil {
		return err
	}
	return l.close(ctx)
}
