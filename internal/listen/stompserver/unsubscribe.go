package stompserver

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ferry/ferry/internal/client"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/wire/stomp"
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
		err = c.client.MayUse(topic, name)
	}
	if err != nil {
		return err
	}
	named := func(s *subscription) bool { return s.From == topic && s.ConsumerOptions.Subscription == name }
	ended := c.endSubscriptions(func(s *subscription) bool { return named(s) || s.id == f.Get("id") })
	if slices.ContainsFunc(ended, func(s *subscription) bool { return named(s) && !s.Durable }) {
		return nil // it ends with its last consumer
	}
	if err = c.client.Unsubscribe(ctx, topic, name, "STOMP UNSUBSCRIBE"); errors.Is(err, queues.ErrNotFound) {
		return noDurable(name)
	}
	return err
}

// endSubscriptions gives back the unacknowledged messages of those that it ends.
func (c *connection) endSubscriptions(chosen func(*subscription) bool) (ended []*subscription) {
	for _, s := range c.subscriptions {
		if chosen(s) {
			s.cancel()
			<-s.ended
			_, _ = s.Settle(context.Background(), client.Released, c.unacked.takeAll(s), nil) // a release cannot fail
			s.Close()
			delete(c.subscriptions, s.id)
			ended = append(ended, s)
		}
	}
	return ended
}

// topicOf finds the one topic whose subscription an UNSUBSCRIBE means. A name holds within
// a topic here, but in ActiveMQ it is the client's, so its clients need not give the topic.
func (c *connection) topicOf(f *stomp.Frame, name string) (queues.Destination, error) {
	open := c.subscriptions[f.Get("id")]
	if open != nil && open.ConsumerOptions.Subscription != name {
		open = nil
	}
	if f.Get("destination") == "" {
		if open != nil {
			return open.From, nil
		}
		return c.onlyTopicWith(name)
	}
	topic, err := c.resolve(f.Get("destination"))
	switch {
	case err != nil:
		return topic, err
	case !topic.Topic:
		return topic, fmt.Errorf("%s has no subscriptions; write the destination as /topic/NAME, or leave out %s", topic, nameHeader)
	case open != nil && open.From != topic:
		return topic, fmt.Errorf("the id %.80q is a subscription to %s, and the destination is %s; give the id and the destination of one SUBSCRIBE", open.id, open.path, topic.Path())
	}
	return topic, c.client.MayReceive(topic)
}

func (c *connection) onlyTopicWith(name string) (topic queues.Destination, err error) {
	switch found, unavailable := c.client.TopicsWith(name); {
	case len(unavailable) > 0:
		return topic, fmt.Errorf("%s is unavailable, and may have a subscription named %.300q; add the destination header, or try again", unavailable[0].Path(), name)
	case len(found) == 0:
		return topic, noDurable(name)
	case len(found) > 1:
		return topic, fmt.Errorf("%d topics have a subscription named %.300q, so none was deleted; add the destination header, such as %s or %s",
			len(found), name, found[0].Path(), found[1].Path())
	default:
		return found[0], nil
	}
}

func noDurable(name string) error {
	// Clients of ActiveMQ know this case by its first words.
	return fmt.Errorf("%s named %.300q; check client-id, destination and %s", "No durable subscription exists", name, nameHeader)
}
