package server

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/ferry/ferry/broker"
	"github.com/ferry/ferry/internal/api"
)

func (c *call) selection() (broker.Selection, error) {
	s, err := c.findDestination()
	return broker.Selection{From: s.Destination, Subscription: c.params.text("subscription"), Selector: c.params.text("selector")}, err
}

// selectionToTake refuses an empty selector, such as a script's unset variable gives.
func (c *call) selectionToTake() (broker.Selection, error) {
	if selector, given := c.params.given["selector"]; given && strings.TrimSpace(selector) == "" {
		return broker.Selection{}, invalid("selector is empty; write one, or leave it out to take every message")
	}
	return c.selection()
}

func (c *call) purge() (api.Count, error) {
	s, err := c.selectionToTake()
	if err != nil {
		return api.Count{}, err
	}
	return c.counted(c.operator.Purge(c.ctx, s, c.gate))
}

func (c *call) move() (api.Count, error) {
	to := c.params.to()
	s, err := c.selectionToTake()
	if err = cmp.Or(err, c.params.err); err != nil {
		return api.Count{}, err
	}
	return c.counted(c.operator.Move(c.ctx, s, to, c.gate))
}

// counted answers an operation that may have failed part of the way.
func (c *call) counted(n int64, err error) (api.Count, error) {
	if err == nil || n > 0 {
		c.record("messages", n)
	}
	if err != nil && n > 0 {
		err = fmt.Errorf("stopped after %d messages: %w", n, err)
	}
	return api.Count{Count: n}, err
}

func (c *call) pause() error  { return c.setPaused(c.parts.Broker.Pause) }
func (c *call) resume() error { return c.setPaused(c.parts.Broker.Resume) }

func (c *call) setPaused(set func(broker.Destination, broker.Pause) error) error {
	sides := c.params.sides("outgoing")
	s, err := c.findDestination()
	if err = cmp.Or(err, c.params.err); err != nil {
		return err
	}
	return set(s.Destination, sides)
}

func (c *call) deleteDestination() (api.Count, error) {
	s, err := c.findDestination()
	if err != nil {
		return api.Count{}, err
	}
	force := c.params.flag("force", false)
	if c.params.err != nil {
		return api.Count{}, c.params.err
	}
	return c.counted(c.operator.Delete(c.ctx, s.Destination, force, c.gate))
}

func (c *call) unsubscribe() (api.Count, error) {
	s, err := c.findSubscription(c.r.PathValue("topic"), c.r.PathValue("subscription"))
	if err != nil {
		return api.Count{}, err
	}
	return c.counted(c.operator.Unsubscribe(c.ctx, s.Topic, s.Name, c.gate))
}
