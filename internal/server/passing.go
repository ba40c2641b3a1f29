package server

import (
	"sync"
	"time"

	"github.com/ferry/ferry/broker"
	"github.com/ferry/ferry/internal/hub"
)

// passingSubscriptions are those that are not durable. The broker ends one with
// its last consumer, so an idle consumer keeps it between two receives.
type passingSubscriptions struct {
	mu   sync.Mutex // guards kept, which is nil once closed
	kept map[subscriptionName]*kept
}

type subscriptionName struct{ user, topic, name string }

type kept struct {
	session hub.Session
	until   time.Time
	timer   *time.Timer
}

func (c *call) keepSubscribed(o order) error {
	p, name := &c.passing, subscriptionName{c.user.Name, o.from.Name, o.options.Subscription}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.kept == nil {
		return errStopping
	}
	k, life := p.kept[name], o.limit.Wait+c.limits.linger
	// In a cluster the last may have ended with a move of its topic.
	if k == nil || c.parts.Cluster != nil {
		session, err := c.parts.Broker.NewSession(broker.SessionOptions{})
		if err != nil {
			return err
		}
		if _, err := session.Consume(o.from, o.options); err != nil {
			session.Close()
			return err
		}
		if k == nil {
			k = &kept{timer: time.AfterFunc(life, func() { p.expire(name) })}
		} else {
			k.session.Close()
		}
		k.session, p.kept[name] = session, k
	}
	if until := time.Now().Add(life); until.After(k.until) {
		k.until = until
		k.timer.Reset(life)
	}
	return nil
}

func (p *passingSubscriptions) expire(name subscriptionName) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if k := p.kept[name]; k != nil && !k.until.After(time.Now()) {
		p.end(name)
	}
}

// end needs p.mu.
func (p *passingSubscriptions) end(name subscriptionName) {
	if k := p.kept[name]; k != nil {
		k.timer.Stop()
		k.session.Close()
		delete(p.kept, name)
	}
}

func (p *passingSubscriptions) close() {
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
	if err := c.user.MayReceive(from); err != nil {
		return struct{}{}, err
	}
	if name == "" {
		return struct{}{}, invalid("add subscription=NAME")
	}
	if existing, _ := c.findSubscription(from.Name, name); existing.Durable {
		return struct{}{}, invalid("subscription %q is durable, so it stays until an admin deletes it", name)
	}
	c.passing.mu.Lock()
	defer c.passing.mu.Unlock()
	c.passing.end(subscriptionName{c.user.Name, from.Name, name})
	return struct{}{}, nil
}
