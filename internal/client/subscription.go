package client

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/ferry/ferry/internal/base/audit"
	"github.com/ferry/ferry/internal/base/budget"
	"github.com/ferry/ferry/internal/base/failure"
	"github.com/ferry/ferry/internal/client/access"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/queues/provider"
)

// SubscribeOptions say what a client receives, and how.
type SubscribeOptions struct {
	From queues.Destination
	// Its Subscription comes from SubscriptionName. Only an admin may give any other.
	queues.ConsumerOptions
	// Mode is ClientAck, AutoAck or DupsOK.
	Mode queues.Mode
	// Browse gives a queue's messages once, and leaves them there.
	Browse bool
	// Credit is how many messages Push may give that are not settled. Settling gives it back.
	Credit int
	// Drained, if set, leaves the credit of a ClientAck subscription to Grant instead. It is told how much has been used in all.
	Drained func(given uint32) error
}

// Subscription is a consumer or a browser. One goroutine receives or pushes at a time.
type Subscription struct {
	SubscribeOptions
	connection *Connection
	session    provider.Session
	// consumer is nil for a browser.
	consumer provider.Consumer
	credit   credit
	close    func()
}

// SubscriptionName gives the broker's name for a subscription. A shared one is the user's, and any
// other belongs to the client id. It is empty if that is lacking.
func (c *Connection) SubscriptionName(name string, shared bool) string {
	switch {
	case shared:
		return c.User().Own(name)
	case c.clientID == "":
		return ""
	}
	return c.clientID + ":" + name
}

// Subscribe begins a subscription. Close it.
func (c *Connection) Subscribe(options SubscribeOptions) (*Subscription, error) {
	options.Exclusive, options.NoLocal = options.Exclusive && !options.From.Topic && !options.Browse, options.NoLocal && options.From.Topic
	if err := c.maySubscribe(options); err != nil {
		return nil, err
	}
	session, err := c.session(options.Mode)
	if err != nil {
		return nil, err
	}
	s := &Subscription{SubscribeOptions: options, connection: c, session: session}
	s.credit = credit{left: int64(options.Credit), drained: options.Drained, changed: make(chan struct{}, 1)}
	if s.consumer, err = session.Consume(options.From, options.ConsumerOptions); err != nil {
		return nil, err
	}
	consumer := s.consumer
	if options.Browse {
		consumer.Close() // it has shown that the queue and the selector are good
		s.consumer = nil
	}
	c.countSubscriptions(1)
	s.close = sync.OnceFunc(func() {
		if c.countSubscriptions(-1); !options.Browse {
			consumer.Close()
		}
	})
	return s, nil
}

func (c *Connection) countSubscriptions(more int) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.subscriptions += more
	return c.subscriptions
}

func (c *Connection) maySubscribe(o SubscribeOptions) error {
	if n := c.countSubscriptions(0); n >= c.listener.limits.Subscriptions {
		return failure.Of(queues.ErrFull, "the connection has %d subscriptions, which is the limit; end some", n)
	}
	switch err := c.MayReceive(o.From); {
	case err != nil:
		return err
	case o.Browse && o.From.Topic:
		return failure.Of(queues.ErrInvalid, "a topic cannot be browsed; subscribe to it instead")
	case o.Shared && o.NoLocal: // each other client that joined would replace the subscription, and so empty it
		return failure.Of(queues.ErrInvalid, "a shared subscription belongs to no one client; leave out noLocal")
	case o.Subscription == "":
		return nil
	case !strings.HasPrefix(o.Subscription, c.User().Own("")):
		if err := c.MayAct(access.Admin); err != nil {
			return err
		}
	}
	return c.MayUse(o.From, o.Subscription)
}

// MayUse refuses a bridge's subscription, which a client could empty or delete.
func (c *Connection) MayUse(topic queues.Destination, name string) error {
	if readers := c.listener.Readers; readers != nil {
		if reader := readers()[queues.Selection{From: topic, Subscription: name}]; reader != "" {
			return failure.Of(queues.ErrInUse, "subscription %.300q is that of bridge %s, which would miss messages; choose another name", name, reader)
		}
	}
	return nil
}

// Close ends the subscription. Its deliveries stay with the connection until they are settled.
func (s *Subscription) Close() { s.close() }

// Receive gives one batch, for a client that asks for each. The loan comes from Borrow.
func (s *Subscription) Receive(ctx context.Context, limit queues.Limit, loan *budget.Loan) ([]queues.Delivery, error) {
	batch, err := s.consumer.ReceiveWithin(ctx, limit, loan)
	return batch, s.connection.explain(err)
}

// Unsubscribe deletes one of the user's durable subscriptions with its messages, and logs that as this action.
func (c *Connection) Unsubscribe(ctx context.Context, topic queues.Destination, name, action string) error {
	// What the client has acknowledged must not count as discarded.
	if err := cmp.Or(c.MayUse(topic, name), c.Flush(ctx)); err != nil {
		return err
	}
	discarded, err := provider.Unsubscribe(ctx, c.listener.Broker, topic, name)
	if err == nil {
		audit.Log(c.listener.Log, "user", c.User().Name, "from", c.login.From, "action", action, "on", topic.Path(),
			"subscription", name, "outcome", "done", "messages", discarded)
	}
	return err
}

// TopicsWith gives the topics that the user may read and that have a subscription of this name,
// and those that cannot be asked just now.
func (c *Connection) TopicsWith(name string) (found, unavailable []queues.Destination) {
	known, away := c.listener.Broker.Census()
	for i, s := range slices.Concat(known, away) {
		switch {
		case !s.Destination.Topic || c.User().MayReceive(s.Destination) != nil:
		case i >= len(known):
			unavailable = append(unavailable, s.Destination)
		case slices.ContainsFunc(s.Backlogs, func(b queues.Backlog) bool { return b.Subscription == name }):
			found = append(found, s.Destination)
		}
	}
	return found, unavailable
}
