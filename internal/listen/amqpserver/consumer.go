package amqpserver

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferry/ferry/internal/client"
	"github.com/ferry/ferry/internal/listen/socket"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/wire/amqp"
)

// consumer is a link on which the client receives.
type consumer struct {
	*session
	handle  uint32
	options client.SubscribeOptions
	// subscription is nil for a link that has only looked one up.
	subscription *client.Subscription
	node         node
	presettled   bool
	// releasesByDefault is set if the client has asked that what it leaves unsettled count as unseen.
	releasesByDefault bool
	// count is the link's delivery-count.
	count atomic.Uint32

	stop    context.CancelFunc
	pushing sync.WaitGroup
	// unsent is the rest of a batch that the link's end has cut short.
	unsent []queues.Delivery
}

type failedConsumer struct {
	consumer *consumer
	err      error
}

func (c *consumer) start() {
	var ctx context.Context
	if ctx, c.stop = context.WithCancel(c.delivering); c.subscription == nil {
		return
	}
	c.pushing.Go(func() {
		err := c.subscription.Push(ctx, func(batch []queues.Delivery) error { return c.deliver(ctx, batch) })
		if ctx.Err() == nil && !socket.HasLeft(err) {
			select {
			case c.failures <- failedConsumer{c, err}:
			case <-ctx.Done():
			}
		}
	})
}

func (c *consumer) deliver(ctx context.Context, batch []queues.Delivery) error {
	sent, err := c.transferAll(ctx, batch)
	outcome := client.Accepted
	if failed := c.outbox.send(); failed != nil {
		outcome, err = client.Released, failed
	}
	if c.unsent = slices.Clone(batch[sent:]); !c.presettled || sent == 0 {
		return err
	}
	wait, failed := c.subscription.Settle(context.Background(), outcome, batch[:sent], nil)
	if wait != nil {
		failed = wait()
	}
	return cmp.Or(err, failed)
}

// transferAll counts a delivery that awaits its outcome from its first frame, and any other from its last.
func (c *consumer) transferAll(ctx context.Context, batch []queues.Delivery) (sent int, err error) {
	o, now := &c.outbox, time.Now()
	select {
	case o.turn <- struct{}{}:
		defer func() { <-o.turn }()
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	for i, d := range batch {
		if err := o.awaitWindow(ctx); err != nil {
			return i, err
		}
		id := o.nextDelivery
		if o.nextDelivery, sent = id+1, i; !c.presettled {
			c.unsettled.add(id, c, d)
			sent++
		}
		c.count.Add(1)
		t := amqp.Transfer{Handle: c.handle, DeliveryID: &id, DeliveryTag: binary.BigEndian.AppendUint32(nil, id), MessageFormat: new(uint32), Settled: c.presettled}
		if err := o.transfer(ctx, t, amqp.Encode(&d.Message, amqp.Addresses{To: addressOf(c.options.From), ReplyTo: shownReplyTo(d.ReplyTo)}, now)); err != nil {
			return sent, err
		}
	}
	return len(batch), nil
}

func (c *consumer) drained(count uint32) error {
	c.count.Store(count)
	c.outbox.flow(&amqp.Flow{Handle: &c.handle, DeliveryCount: &count, LinkCredit: new(uint32), Drain: true})
	return nil
}

func (c *consumer) flow(f *amqp.Flow) error {
	seen, credit := valueOr(f.DeliveryCount, 0), valueOr(f.LinkCredit, 0)
	if f.Echo {
		count := c.count.Load()
		c.outbox.flow(&amqp.Flow{Handle: &c.handle, DeliveryCount: &count, LinkCredit: new(credit - min(credit, count-seen)), Drain: f.Drain})
	}
	if c.subscription != nil && f.LinkCredit != nil {
		c.subscription.Grant(seen, credit, f.Drain)
	}
	return nil
}

func (c *consumer) halt() {
	c.stop()
	c.pushing.Wait()
}

func (c *consumer) end(orderly bool) {
	if c.halt(); c.subscription == nil {
		return
	}
	left := c.unsettled.takeAll(c)
	if orderly && (c.settlesAllSeen || c.releasesByDefault) {
		left, c.unsent = nil, append(left, c.unsent...)
	}
	_, _ = c.subscription.Settle(context.Background(), client.Released, left, nil) // giving back cannot fail
	_, _ = c.subscription.Settle(context.Background(), client.Unseen, c.unsent, nil)
	c.subscription.Close()
	c.deleteNode(c.node)
}
