// Package ferry connects bridges to another Ferry. It serves the schemes ferry and ferrys.
package ferry

import (
	"context"
	"sync"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/kit"
	"github.com/ferry/ferry/internal/wire/link"
	"github.com/ferry/ferry/qos"
)

// Options adjust the adapter. The zero value is ready for use.
type Options struct {
	// Dial opens a TCP connection, to a proxy if the environment names one. Nil
	// means a net.Dialer.
	Dial kit.Dialer
}

// New gives the adapter for other Ferries.
func New(options Options) adapters.Adapter {
	return &adapter{options: options, now: time.Now, pasts: map[string]*past{}}
}

type adapter struct {
	options Options
	now     func() time.Time

	mu    sync.Mutex // guards pasts, and what they hold
	pasts map[string]*past
}

func (*adapter) DescribeSource(l adapters.Link) (adapters.SourceCaps, error) {
	p, err := parsePlace(l.Endpoint)
	return sourceCaps(p, l, ""), err
}

func (*adapter) DescribeTarget(l adapters.Link) (adapters.TargetCaps, error) {
	p, err := parsePlace(l.Endpoint)
	return targetCaps(p, ""), err
}

func sourceCaps(p place, l adapters.Link, id string) adapters.SourceCaps {
	caps := qos.Caps{Name: p.String(), Best: qos.ExactlyOnce, Means: "acks and the proof in one commit there"}
	if p.kind == "topic" && !l.Durable {
		caps.Best, caps.Obstacle = qos.AtMostOnce, "a subscription that is not durable ends with its connection; set durable: true"
	}
	caps.Limits = []string{restoreLimit}
	return adapters.SourceCaps{
		Caps: caps, Place: adapters.Place{ID: id}, TwoPhase: true, Atomic: true, Destructive: p.kind == "queue", Subscribed: p.kind == "topic", Selects: true,
		Topic: p.topic(),
	}
}

func targetCaps(p place, id string) adapters.TargetCaps {
	caps := qos.Caps{Name: p.String(), Best: qos.ExactlyOnce, Means: "the messages and the proof in one commit there"}
	caps.Limits = []string{restoreLimit}
	return adapters.TargetCaps{Caps: caps, Place: adapters.Place{ID: id}, Topic: p.topic()}
}

func (a *adapter) OpenSource(ctx context.Context, l adapters.Link) (adapters.Source, error) {
	s, opened, err := a.open(ctx, l, true)
	if err != nil {
		return nil, err
	}
	return &source{session: s, caps: sourceCaps(s.place, l, opened.Place), receives: sequence{session: s}}, nil
}

func (a *adapter) OpenTarget(ctx context.Context, l adapters.Link) (adapters.Target, error) {
	s, opened, err := a.open(ctx, l, false)
	if err != nil {
		return nil, err
	}
	return &target{session: s, caps: targetCaps(s.place, opened.Place), largest: opened.Largest}, nil
}

func (a *adapter) Forget(ctx context.Context, l adapters.Link) error {
	p, _, err := a.greet(ctx, l, link.Forget, false)
	if err == nil {
		p.transport.CloseIdleConnections()
	}
	return err
}

// greet makes a call that needs no session, at the first host that takes it.
func (a *adapter) greet(ctx context.Context, l adapters.Link, call string, asSource bool) (p *peer, answer link.Answer, err error) {
	where, err := parsePlace(l.Endpoint)
	if err != nil {
		return nil, answer, err
	}
	request := link.Request{
		Destination: where.kind + ":" + where.name, Source: asSource, Name: l.Name, Subscription: l.Subscription,
		Durable: l.Durable, TimeoutMS: l.Timeout.Milliseconds(), Abandoned: a.recall(l).abandoned,
	}
	if asSource {
		request.Selector = l.Selector
	}
	err = l.Endpoint.Connect(ctx, defaultPort, func(ctx context.Context, address string) (err error) {
		if p, err = a.newPeer(l.Endpoint, where, address); err != nil {
			return err
		}
		if answer, err = p.ask(ctx, call, request); err != nil {
			p.transport.CloseIdleConnections()
		}
		return err
	})
	return p, answer, err
}

const restoreLimit = "a restored store at the other Ferry is noticed only at exactly-once"
