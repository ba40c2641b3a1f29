// Package kafka connects Ferry to Kafka topics.
package kafka

import (
	"context"
	"errors"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/kit"
)

// Options configures the adapter. The zero value works.
type Options struct {
	// Dial opens connections to brokers, both those that an endpoint lists and
	// those that the cluster advertises. Nil uses a net.Dialer.
	Dial kit.Dialer
}

// New gives the adapter for the scheme "kafka".
func New(options Options) adapters.Adapter {
	return adapter{options}
}

type adapter struct{ options Options }

func (adapter) DescribeSource(link adapters.Link) (adapters.SourceCaps, error) {
	p, err := parseSource(link.Endpoint)
	if err != nil {
		return adapters.SourceCaps{}, err
	}
	return sourceCaps(p, link), nil
}

func (adapter) DescribeTarget(link adapters.Link) (adapters.TargetCaps, error) {
	p, err := parseTarget(link.Endpoint)
	if err != nil {
		return adapters.TargetCaps{}, err
	}
	return targetCaps(p, &defaultRules), nil
}

func (a adapter) OpenSource(ctx context.Context, link adapters.Link) (adapters.Source, error) {
	p, err := parseSource(link.Endpoint)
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
	return newSource(c), nil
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
	t := newTarget(c)
	if err := t.readRules(ctx); err != nil {
		c.close()
		return nil, c.explain(err)
	}
	return t, nil
}

// Forget removes the link's offsets on this topic, and leaves whatever else
// their groups hold. Kafka drops an empty group and an idle transactional id by itself.
func (a adapter) Forget(ctx context.Context, link adapters.Link) error {
	p, err := parsePlace(link.Endpoint)
	if err != nil {
		return err
	}
	p.create = false
	c, err := a.connect(ctx, link, p)
	if errors.Is(err, errNoTopic) {
		return nil // its offsets went with it
	}
	if err != nil {
		return err
	}
	defer c.close()
	// The user may choose the subscription's name, and on a target's topic it can be an application's group.
	return c.explain(errors.Join(c.forgetOffsets(ctx, link.Subscription, ownerPrefix), newTarget(c).forgetProof(ctx)))
}
