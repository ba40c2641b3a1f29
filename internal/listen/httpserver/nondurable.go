package httpserver

import (
	"context"
	"sync"
	"time"

	"github.com/ferry/ferry/internal/client"
)

// nonDurableSubscriptions are those that are not durable. The broker ends one with
// its last consumer, so an idle consumer keeps it between two receives.
type nonDurableSubscriptions struct {
	mu   sync.Mutex // guards kept, which is nil once closed
	kept map[subscriptionName]*kept
}

type subscriptionName struct{ user, topic, name string }

type kept struct {
	idle  *client.Connection
	until time.Time
	timer *time.Timer
}

func (c *call) keepSubscribed(o order) error {
	p, name := &c.nonDurable, subscriptionName{c.user(), o.From.Name, o.Subscription}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.kept == nil {
		return errStopping
	}
	k, life := p.kept[name], o.limit.Wait+c.limits.linger
	// In a cluster the last may have ended with a move of its topic.
	if k == nil || c.operator.Cluster != nil {
		idle, err := c.connect(context.Background())
		if err != nil {
			return err
		}
		if _, err := idle.Subscribe(o.SubscribeOptions); err != nil {
			idle.Close()
			return err
		}
		if k == nil {
			k = &kept{timer: time.AfterFunc(life, func() { p.expire(name) })}
		} else {
			k.idle.Close()
		}
		k.idle, p.kept[name] = idle, k
	}
	if until := time.Now().Add(life); until.After(k.until) {
		k.until = until
		k.timer.Reset(life)
	}
	return nil
}

func (p *nonDurableSubscriptions) expire(name subscriptionName) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if k := p.kept[name]; k != nil && !k.until.After(time.Now()) {
		p.end(name)
	}
}

// end needs p.mu.
func (p *nonDurableSubscriptions) end(name subscriptionName) {
	if k := p.kept[name]; k != nil {
		k.timer.Stop()
		k.idle.Close()
		delete(p.kept, name)
	}
}

func (p *nonDurableSubscriptions) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for name := range p.kept {
		p.end(name)
	}
	p.kept = nil
}

// leave ends the user's subscription that is not durable, if it is still there.
func (c *call) leave() (struct{}, error) {
	from, name := c.destination(), c.ownSubscription()
	if err := c.client.MayReceive(from); err != nil {
		return struct{}{}, err
	}
	if name == "" {
		return struct{}{}, invalid("add subscription=NAME")
	}
	if existing, _ := c.operator.Subscription(from.Name, name); existing.Durable {
		return struct{}{}, invalid("subscription %q is durable, so it stays until an admin deletes it", name)
	}
	c.nonDurable.mu.Lock()
	defer c.nonDurable.mu.Unlock()
	c.nonDurable.end(subscriptionName{c.user(), from.Name, name})
	return struct{}{}, nil
}
