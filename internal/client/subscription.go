package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferry/ferry/internal/base/audit"
	"github.com/ferry/ferry/internal/base/await"
	"github.com/ferry/ferry/internal/base/budget"
	"github.com/ferry/ferry/internal/base/failure"
	"github.com/ferry/ferry/internal/client/access"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/queues/provider"
)

const (
	// batchBytes is how much a subscription pushes at a time.
	batchBytes = 256 << 10
	// maxUnsettled does for a browser what the broker's own limit does for consumers.
	maxUnsettled = 100_000
	// crowdedPause is the wait of a connection that holds all the messages it may.
	crowdedPause = 50 * time.Millisecond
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
}

// Subscription is a consumer or a browser. One goroutine receives or pushes at a time.
type Subscription struct {
	SubscribeOptions
	connection *Connection
	session    provider.Session
	// consumer is nil for a browser.
	consumer provider.Consumer
	// credit is what is left, and granted says that it has grown.
	credit  atomic.Int64
	granted chan struct{}
	close   func()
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
	s := &Subscription{SubscribeOptions: options, connection: c, session: session, granted: make(chan struct{}, 1)}
	s.credit.Store(int64(options.Credit))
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
		return fmt.Errorf("the connection has %d subscriptions, which is the limit; end some", n)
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

// Push calls write with each batch, within the credit and the memory budget, until the context
// ends, something fails, or a browser has given all. write must not keep the messages' content.
func (s *Subscription) Push(ctx context.Context, write func([]queues.Delivery) error) error {
	loan, done := s.connection.Borrow(1)
	defer done()
	if s.Browse {
		return s.browse(ctx, loan, write)
	}
	for ; s.awaitCredit(ctx); loan.Return() {
		batch, err := s.Receive(ctx, queues.Limit{Messages: int(s.credit.Load()), Bytes: batchBytes, Wait: math.MaxInt64}, loan)
		if errors.Is(err, queues.ErrTooLarge) {
			await.Sleep(ctx, crowdedPause)
			continue
		}
		if err != nil {
			return err
		}
		if err := s.give(batch, write); err != nil {
			if s.Mode == queues.DupsOK { // or the consumer's Close would acknowledge them
				_ = s.session.Release(batch...) // they come back either way
			}
			return err
		}
	}
	return ctx.Err()
}

func (s *Subscription) give(batch []queues.Delivery, write func([]queues.Delivery) error) error {
	if s.Mode == queues.ClientAck {
		s.credit.Add(-int64(len(batch)))
		if s.Browse {
			s.connection.browsed.Add(int64(len(batch)))
		}
	}
	return write(batch)
}

func (s *Subscription) browse(ctx context.Context, loan *budget.Loan, write func([]queues.Delivery) error) error {
	c, from := s.connection, queues.Selection{From: s.From, Selector: s.Selector}
	for after := uint64(0); s.awaitCredit(ctx); loan.Return() {
		page, err := queues.SearchWithin(ctx, loan, queues.Limit{Messages: math.MaxInt, Bytes: batchBytes}, func(limit queues.Limit) ([]queues.Browsed, error) {
			page, _, err := queues.Page(c.listener.Broker.Browse(ctx, from, after), limit)
			return page, err
		})
		if len(page) == 0 {
			return err
		}
		for i, m := range page {
			// A client that is slow to give credit must not keep the memory.
			if i > 0 && s.credit.Load() <= 0 && !s.awaitCreditFor(ctx, time.Second) {
				break
			}
			for c.browsed.Load() >= maxUnsettled && await.Sleep(ctx, crowdedPause) {
				continue
			}
			after = m.Position
			m.DeliveryCount++ // as its next delivery will show it
			if err := s.give([]queues.Delivery{{Message: m.Message, Position: m.Position}}, write); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

func (s *Subscription) grant(messages int) {
	s.credit.Add(int64(messages))
	await.Signal(s.granted)
}

// awaitCredit is false once the context has ended.
func (s *Subscription) awaitCredit(ctx context.Context) bool {
	for s.credit.Load() <= 0 && await.For(ctx, s.granted) {
		continue
	}
	return ctx.Err() == nil
}

func (s *Subscription) awaitCreditFor(ctx context.Context, patience time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return s.awaitCredit(ctx)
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
