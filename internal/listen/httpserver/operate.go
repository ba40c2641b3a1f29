package httpserver

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/ferry/ferry/internal/control/api"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/saf"
)

// These routes are for queues, topics and imported destinations.

func (c *call) status() (api.Status, error)         { return c.operator.Status(), nil }
func (c *call) listImported() (api.Imported, error) { return c.operator.Imported(), nil }
func (c *call) showImported() (saf.Status, error)   { return c.operator.ImportedNamed(c.named().Name) }
func (c *call) showQueue() (api.Queue, error)       { return c.operator.Queue(c.destination()) }
func (c *call) showTopic() (api.Topic, error)       { return c.operator.Topic(c.destination()) }

func (c *call) listQueues() (api.Queues, error) {
	all, _ := c.operator.Destinations()
	return all, nil
}

func (c *call) listTopics() (api.Topics, error) {
	_, all := c.operator.Destinations()
	return all, nil
}

func (c *call) listSubscriptions() (api.Subscriptions, error) {
	if !c.destination().Topic {
		return c.operator.Subscriptions()
	}
	topic, err := c.showTopic()
	return topic.Subscriptions, err
}

func (c *call) showSubscription() (api.Subscription, error) {
	return c.operator.Subscription(c.r.PathValue("topic"), c.r.PathValue("subscription"))
}

func (c *call) selection() (queues.Selection, error) {
	s, err := c.operator.Find(c.destination())
	return queues.Selection{From: s.Destination, Subscription: c.params.text("subscription"), Selector: c.params.text("selector")}, cmp.Or(err, c.params.err)
}

// selectionToTake refuses an empty selector, such as a script's unset variable gives.
func (c *call) selectionToTake() (queues.Selection, error) {
	if selector, given := c.params.given["selector"]; given && strings.TrimSpace(selector) == "" {
		return queues.Selection{}, invalid("selector is empty; write one, or leave it out to take every message")
	}
	return c.selection()
}

func (c *call) purge() (api.Count, error) {
	s, err := c.selectionToTake()
	if err != nil {
		return api.Count{}, err
	}
	return c.counted(c.operator.Purge(c.ctx, c.terms, s))
}

func (c *call) move() (api.Count, error) {
	to := c.params.to()
	s, err := c.selectionToTake()
	if err != nil {
		return api.Count{}, err
	}
	return c.counted(c.operator.Move(c.ctx, c.terms, s, to))
}

func (c *call) moveImported() (api.Count, error) {
	to, force := c.params.to(), c.params.flag("force", false)
	if c.params.err != nil {
		return api.Count{}, c.params.err
	}
	return c.counted(c.operator.MoveImported(c.ctx, c.terms, c.named().Name, to, force))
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

func (c *call) pause() error  { return c.setPaused(true) }
func (c *call) resume() error { return c.setPaused(false) }

func (c *call) setPaused(paused bool) error {
	if what := c.named(); what.Imported {
		sides := c.params.sides("forwarding")
		if c.params.err != nil {
			return c.params.err
		}
		return c.operator.PauseImported(c.ctx, what.Name, sides, paused)
	}
	sides := c.params.sides("outgoing")
	switch s, err := c.selection(); {
	case err != nil:
		return err
	case paused:
		return c.operator.Broker.Pause(s.From, sides)
	default:
		return c.operator.Broker.Resume(s.From, sides)
	}
}

func (c *call) deleteDestination() (api.Count, error) {
	force := c.params.flag("force", false)
	s, err := c.selection()
	if err != nil {
		return api.Count{}, err
	}
	return c.counted(c.operator.DeleteDestination(c.ctx, c.terms, s.From, force))
}

func (c *call) unsubscribe() (api.Count, error) {
	s, err := c.showSubscription()
	if err != nil {
		return api.Count{}, err
	}
	return c.counted(c.operator.Unsubscribe(c.ctx, c.terms, s.Topic, s.Name))
}
