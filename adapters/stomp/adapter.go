// Package stomp connects bridges to ActiveMQ Classic over STOMP 1.2. It serves
// the schemes stomp and stomps.
package stomp

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/kit"
	"github.com/ferry/ferry/internal/wire/stomp"
)

// Options adjust the adapter. The zero value is ready for use.
type Options struct {
	// Dial opens a TCP connection. Nil means a net.Dialer.
	Dial kit.Dialer
}

// New gives the adapter for ActiveMQ.
func New(options Options) adapters.Adapter {
	return &adapter{Options: options}
}

type adapter struct {
	Options
	// hangUps counts, by client id, the connections in a row that a converting subscription has lost.
	hangUps sync.Map
}

func (*adapter) DescribeSource(link adapters.Link) (adapters.SourceCaps, error) {
	p, err := parsePlace(link, asSource)
	if err != nil {
		return adapters.SourceCaps{}, err
	}
	return sourceCaps(p), nil
}

func (*adapter) DescribeTarget(link adapters.Link) (adapters.TargetCaps, error) {
	p, err := parsePlace(link, asTarget)
	if err != nil {
		return adapters.TargetCaps{}, err
	}
	return targetCaps(p), nil
}

func (a *adapter) OpenSource(ctx context.Context, link adapters.Link) (adapters.Source, error) {
	e, err := a.open(ctx, link, asSource)
	if err != nil {
		return nil, err
	}
	return newSource(e), nil
}

func (a *adapter) OpenTarget(ctx context.Context, link adapters.Link) (adapters.Target, error) {
	e, err := a.open(ctx, link, asTarget)
	if err != nil {
		return nil, err
	}
	return &target{end: e}, nil
}

// open does not name the destination, since that alone would create it.
func (a *adapter) open(ctx context.Context, link adapters.Link, r role) (e end, err error) {
	e = end{adapter: a, link: link}
	if e.place, err = parsePlace(link, r); err != nil {
		return e, err
	}
	err = link.Endpoint.Connect(ctx, defaultPort(link.Endpoint), func(ctx context.Context, address string) (err error) {
		e.conn, err = a.connect(ctx, link, address, "")
		return err
	})
	if err != nil {
		return e, err
	}
	e.place.server, e.place.javaText = e.conn.server, e.conn.server.hasJavaText()
	if e.place.maps && r != asEither && e.conn.server.isActiveMQ() {
		if err = e.explain(e.checkXStream(ctx)); err != nil {
			e.conn.close()
		}
	}
	return e, err
}

func (a *adapter) Forget(ctx context.Context, link adapters.Link) error {
	e, err := a.open(ctx, link, asEither)
	if errors.As(err, new(adapters.UnfitError)) {
		return nil // no bridge has run on such a broker
	}
	if err != nil {
		return err
	}
	defer e.Close()
	if e.place.topic != "" {
		if err := e.forgetSubscription(ctx); err != nil {
			return fmt.Errorf("deleting subscription %q: %w", link.Subscription, err)
		}
	}
	// A login with no rights on Ferry's queues has put nothing in them.
	if err := e.forgetMarkers(ctx); err != nil && !says(err, notAuthorized) {
		return fmt.Errorf("emptying queue %q: %w", e.markerQueue(), err)
	}
	return nil
}

func (e *end) forgetSubscription(ctx context.Context) error {
	if err := e.reconnect(ctx, e.subscriberID()); err != nil {
		return err
	}
	err := e.conn.call(ctx, stomp.New("UNSUBSCRIBE", "id", "none", "destination", e.place.destination(), subscriptionName, e.link.Subscription))
	if says(err, noSubscription) {
		return nil
	}
	return err
}
