package stompserver

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ferry/ferry/broker"
	"github.com/ferry/ferry/internal/audit"
	"github.com/ferry/ferry/internal/hub"
	"github.com/ferry/ferry/internal/stomp"
)

// unsubscribe ends what f names on this connection, and deletes the durable subscription
// that it names, if any.
func (c *connection) unsubscribe(ctx context.Context, f *stomp.Frame) error {
	name, err := c.subscriptionName(f)
	if err != nil {
		return err
	}
	if name == "" {
		id, byPath := idOf(f), f.Get("id") == ""
		if len(c.endSubscriptions(func(s *subscription) bool { return s.id == id || byPath && s.path == id })) == 0 {
			return fmt.Errorf("the connection has no subscription with the id %.80q; give the id of its SUBSCRIBE", id)
		}
		return nil
	}
	topic, err := c.topicOf(f, name)
	if err == nil {
		err = c.mayUse(topic, name)
	}
	if err != nil {
		return err
	}
	named := func(s *subscription) bool { return s.from == topic && s.options.Subscription == name }
	ended := c.endSubscriptions(func(s *subscription) bool { return named(s) || s.id == f.Get("id") })
	if slices.ContainsFunc(ended, func(s *subscription) bool { return named(s) && !s.options.Durable }) {
		return nil // it ends with its last consumer
	}
	return c.deleteDurable(ctx, topic, name)
}

// endSubscriptions gives back the unacknowledged messages of those that it ends.
func (c *connection) endSubscriptions(chosen func(*subscription) bool) (ended []*subscription) {
	for _, s := range c.subscriptions {
		if chosen(s) {
			s.cancel()
			<-s.ended
			c.release(c.unacked.takeAll(s))
			s.close()
			delete(c.subscriptions, s.id)
			ended = append(ended, s)
		}
	}
	return ended
}

// topicOf finds the one topic whose subscription an UNSUBSCRIBE means. A name holds within
// a topic here, but in ActiveMQ it is the client's, so its clients need not give the topic.
func (c *connection) topicOf(f *stomp.Frame, name string) (broker.Destination, error) {
	open := c.subscriptions[f.Get("id")]
	if open != nil && open.options.Subscription != name {
		open = nil
	}
	if f.Get("destination") == "" {
		if open != nil {
			return open.from, nil
		}
		return c.onlyTopicWith(name)
	}
	topic, err := c.resolve(f.Get("destination"))
	switch {
	case err != nil:
		return topic, err
	case !topic.Topic:
		return topic, fmt.Errorf("%s has no subscriptions; write the destination as /topic/NAME, or leave out %s", topic, nameHeader)
	case open != nil && open.from != topic:
		return topic, fmt.Errorf("the id %.80q is a subscription to %s, and the destination is %s; give the id and the destination of one SUBSCRIBE", open.id, open.path, topic.Path())
	}
	return topic, c.user.MayReceive(topic)
}

// spreadBroker is a cluster's, in which a destination's member can be away.
type spreadBroker interface {
	Census() (known, unavailable []broker.Status)
}

func (c *connection) onlyTopicWith(name string) (topic broker.Destination, err error) {
	var known, unavailable []broker.Status
	if spread, is := c.broker.(spreadBroker); is {
		known, unavailable = spread.Census()
	} else {
		known = c.broker.Statuses()
	}
	mayHave := func(s broker.Status) bool { return s.Destination.Topic && c.user.MayReceive(s.Destination) == nil }
	if i := slices.IndexFunc(unavailable, mayHave); i >= 0 {
		return topic, fmt.Errorf("%s is unavailable, and may have a subscription named %.300q; add the destination header, or try again", unavailable[i].Destination.Path(), name)
	}
	known = slices.DeleteFunc(known, func(s broker.Status) bool { return backlogOf(s, name) == nil || !mayHave(s) })
	switch len(known) {
	case 0:
		return topic, noDurable(name)
	case 1:
		return known[0].Destination, nil
	}
	return topic, fmt.Errorf("%d topics have a subscription named %.300q, so none was deleted; add the destination header, such as %s or %s",
		len(known), name, known[0].Destination.Path(), known[1].Destination.Path())
}

func backlogOf(s broker.Status, subscription string) *broker.Backlog {
	if i := slices.IndexFunc(s.Backlogs, func(b broker.Backlog) bool { return b.Subscription == subscription }); i >= 0 {
		return &s.Backlogs[i]
	}
	return nil
}

func noDurable(name string) error {
	// Clients of ActiveMQ know this case by its first words.
	return fmt.Errorf("%s named %.300q; check client-id, destination and %s", "No durable subscription exists", name, nameHeader)
}

func (c *connection) deleteDurable(ctx context.Context, topic broker.Destination, name string) error {
	// What the client has acknowledged must not count as discarded.
	if err := c.awaitLanding(ctx); err != nil {
		return err
	}
	discarded, err := hub.Unsubscribe(ctx, c.broker, topic, name)
	if errors.Is(err, broker.ErrNotFound) {
		return noDurable(name)
	}
	if err == nil {
		audit.Log(c.log, "user", c.user.Name, "from", c.wire.conn.RemoteAddr().String(), "action", "STOMP UNSUBSCRIBE", "on", topic.Path(),
			"subscription", name, "outcome", "done", "messages", discarded)
	}
	return err
}

// mayUse refuses a bridge's subscription, which a client could empty or delete.
func (c *connection) mayUse(topic broker.Destination, name string) error {
	if reader := c.readers()[broker.Selection{From: topic, Subscription: name}]; reader != "" {
		return fmt.Errorf("subscription %.300q is that of bridge %s, which would miss messages; choose another %s", name, reader, nameHeader)
	}
	return nil
}
