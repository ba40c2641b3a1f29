package engine

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/qos"
)

// Plan says, without connecting, which guarantee the bridge can be expected to
// keep. With an error, the bridge would not start.
func (c Config) Plan(byScheme map[string]adapters.Adapter) (qos.Agreement, error) {
	if err := c.validate(byScheme); err != nil {
		return qos.Agreement{}, err
	} else if c.HasSources() {
		return c.example(0).Plan(byScheme)
	}
	source, sourceErr := c.DescribeSource(byScheme)
	target, targetErr := c.describeTarget(byScheme)
	agreement, err := c.negotiate(source, target)
	return agreement, errors.Join(sourceErr, targetErr, err)
}

// Probe is Plan with what the live endpoints say. It changes nothing on them.
func (c Config) Probe(ctx context.Context, byScheme map[string]adapters.Adapter, instance string) (qos.Agreement, error) {
	if err := c.validate(byScheme); err != nil {
		return qos.Agreement{}, err
	} else if c.HasSources() {
		return c.probeSources(ctx, byScheme, instance)
	}
	from, _ := adapterFor(c.Source, byScheme) // validate has checked both
	to, _ := adapterFor(c.Target, byScheme)
	source, sourceErr := probe(ctx, c, "source", c.link(c.Source, instance), from.OpenSource, adapters.Source.Caps)
	target, targetErr := probe(ctx, c, "target", c.link(c.adapterTarget(), instance), to.OpenTarget, adapters.Target.Caps)
	if err := errors.Join(sourceErr, targetErr); err != nil {
		return qos.Agreement{}, err
	}
	return c.negotiate(source, target)
}

func probe[End interface{ Close() error }, Caps adapters.SourceCaps | adapters.TargetCaps](
	ctx context.Context, c Config, side string, link adapters.Link,
	open func(context.Context, adapters.Link) (End, error), capsOf func(End) Caps,
) (caps Caps, err error) {
	err = c.timed(ctx, func(ctx context.Context) error {
		end, err := open(ctx, link)
		if err == nil {
			caps = capsOf(end)
			_ = end.Close() // nothing was taken or sent
		}
		return err
	})
	if err != nil {
		err = endError{side, link.Endpoint, err}
	}
	return caps, err
}

func (c Config) negotiate(source adapters.SourceCaps, target adapters.TargetCaps) (qos.Agreement, error) {
	// A name alone does not say which broker falls short, nor tell two of one name apart.
	alike := source.Name == target.Name
	if alike || source.Best > c.QoS {
		source.Name += whereabouts(c.Source, source.Name)
	}
	if alike || target.Best > c.QoS {
		target.Name += whereabouts(c.Target, target.Name)
	}
	agreement, err := qos.Negotiate(c.QoS, c.AllowDegradation, source.Caps, target.Caps)
	return agreement, errors.Join(err, c.checkUnmatched(source), checkCircle(source, target))
}

// anyInstance stands in where the instance's name makes no difference.
const anyInstance = "INSTANCE"

// DescribeSource says what can be known of the source without connecting.
func (c Config) DescribeSource(byScheme map[string]adapters.Adapter) (adapters.SourceCaps, error) {
	if c.HasSources() {
		c = c.example(0)
	}
	adapter, err := adapterFor(c.Source, byScheme)
	if err != nil {
		return adapters.SourceCaps{}, err
	}
	return adapter.DescribeSource(c.link(c.Source, anyInstance))
}

func (c Config) describeTarget(byScheme map[string]adapters.Adapter) (adapters.TargetCaps, error) {
	adapter, err := adapterFor(c.Target, byScheme)
	if err != nil {
		return adapters.TargetCaps{}, err
	}
	return adapter.DescribeTarget(c.link(c.adapterTarget(), anyInstance))
}

func linkName(instance, bridge string) string { return "ferry." + instance + "." + bridge }

func (c Config) link(endpoint adapters.Endpoint, instance string) adapters.Link {
	name := linkName(instance, c.Name)
	return adapters.Link{
		Endpoint:     endpoint,
		Name:         name,
		Subscription: cmp.Or(c.Subscription, name),
		Durable:      c.Durable,
		Selector:     c.SourceSelector(),
		Timeout:      c.TransactionTimeout,
		Warn:         func(string) {},
	}
}

func (c Config) hasSelector() bool { return strings.TrimSpace(c.Selector) != "" }
