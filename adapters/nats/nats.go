// Package nats connects Ferry to JetStream streams and to plain NATS subjects.
package nats

import (
	"cmp"
	"context"
	"errors"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/kit"
)

// Options configures the adapter. The zero value works.
type Options struct {
	// Dial opens connections to servers. Nil uses a net.Dialer.
	Dial kit.Dialer
}

// New gives the adapter for the scheme "nats".
func New(options Options) adapters.Adapter {
	return adapter{options, &searches{byLink: map[string]*search{}}}
}

type adapter struct {
	options  Options
	searches *searches
}

func (adapter) DescribeSource(link adapters.Link) (adapters.SourceCaps, error) {
	p, err := parsePlace(link.Endpoint)
	if err != nil {
		return adapters.SourceCaps{}, err
	}
	caps := sourceCaps(p, p.newStream())
	caps.Topic = p.topic() // it may be an interest stream
	return caps, nil
}

func (adapter) DescribeTarget(link adapters.Link) (adapters.TargetCaps, error) {
	p, err := parseTarget(link.Endpoint)
	if err != nil {
		return adapters.TargetCaps{}, err
	}
	return targetCaps(p, p.newStream(), earlyChecks), nil
}

func (a adapter) OpenSource(ctx context.Context, link adapters.Link) (adapters.Source, error) {
	p, err := parsePlace(link.Endpoint)
	if err != nil {
		return nil, err
	}
	if err := kit.CheckStart(p.startAt); err != nil {
		return nil, err
	}
	c, err := a.connect(ctx, link, p)
	if err != nil {
		return nil, err
	}
	if p.core {
		return &coreSource{conn: c, queue: newQueue()}, nil
	}
	defer c.guard(ctx)()
	s, err := openStream(ctx, c)
	if err == nil {
		err = cmp.Or(s.suitsSource(), s.useStoredFilter(ctx))
	}
	if err == nil {
		err = a.checkSeat(ctx, s)
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return &source{stream: s, named: p}, nil
}

func (a adapter) OpenTarget(ctx context.Context, link adapters.Link) (adapters.Target, error) {
	p, err := parseTarget(link.Endpoint)
	if err != nil {
		return nil, err
	}
	c, err := a.connect(ctx, link, p)
	if err != nil {
		return nil, err
	}
	if p.core {
		return &coreTarget{conn: c, maxSize: int(c.nc.MaxPayload())}, nil
	}
	defer c.guard(ctx)()
	s, err := openStream(ctx, c)
	if err == nil {
		err = s.suitsTarget()
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return newTarget(s, a.searches), nil
}

// Forget removes the link's consumers. A target leaves nothing behind.
func (a adapter) Forget(ctx context.Context, link adapters.Link) error {
	p, err := parsePlace(link.Endpoint)
	if err != nil || p.core {
		return err
	}
	link.Durable = true // it may have been, and other consumers go by themselves
	p.create = false
	c, err := a.connect(ctx, link, p)
	if err != nil {
		return err
	}
	defer c.Close()
	defer c.guard(ctx)()
	s, err := openStream(ctx, c)
	if errors.Is(err, errNoStream) {
		return nil
	}
	if err != nil {
		return err
	}
	left, _, err := s.consumerNames(ctx)
	for _, name := range left {
		err = errors.Join(err, s.forgetConsumer(ctx, name))
	}
	return err
}
