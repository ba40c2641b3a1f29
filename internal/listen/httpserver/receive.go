package httpserver

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/base/spelling"
	"github.com/ferry/ferry/internal/client"
	"github.com/ferry/ferry/internal/client/access"
	"github.com/ferry/ferry/internal/control/api"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/wire/msgjson"
)

// order is what a receive asks for.
type order struct {
	client.SubscribeOptions
	limit   queues.Limit
	timeout time.Duration
}

func (c *call) readOrder() (o order, err error) {
	p := &c.params
	o = order{
		SubscribeOptions: client.SubscribeOptions{From: c.destination(), ConsumerOptions: queues.ConsumerOptions{Selector: p.text("selector")}},
		limit:            queues.Limit{Messages: p.number("max", 1, maxBatch), Bytes: pageBytes, Wait: p.duration("wait", 0, 0, maxWait)},
		timeout:          p.duration("receipt_timeout", defaultReceiptTimeout, minReceiptTimeout, maxReceiptTimeout),
	}
	if err := c.client.MayReceive(o.From); err != nil {
		return o, err
	}
	switch spelling.Fold(p.text("ack")) {
	case "auto":
		o.Mode = queues.AutoAck
	case "", "client":
	default:
		p.mistake("ack must be auto or client")
	}
	if o.From.Topic {
		o.Subscription, o.Durable, o.Shared = c.ownSubscription(), p.flag("durable", true), true
		if o.Subscription == "" {
			p.mistake("a topic is read through a subscription; add subscription=NAME, which the first receive creates")
		}
		if o.Selector == "" {
			existing, err := c.operator.Subscription(o.From.Name, o.Subscription) // a new one has no selector
			if errors.Is(err, queues.ErrClosed) {
				return o, err
			}
			o.Selector = existing.Selector
		}
	}
	return o, p.err
}

// ownSubscription is the broker's name for the subscription that is asked for. An
// admin names any as it is listed.
func (c *call) ownSubscription() string {
	name := c.params.text("subscription")
	if name == "" || c.client.User().Role == access.Admin {
		return name
	}
	return c.client.SubscriptionName(name, true)
}

func (c *call) receive() (api.Received, error) {
	o, err := c.readOrder()
	if err != nil {
		return api.Received{}, err
	}
	defer c.receives.Add(-1)
	if c.receives.Add(1) > c.limits.receives {
		return api.Received{}, refuse(http.StatusServiceUnavailable, "%d receives are in progress, which is the limit; try again", c.limits.receives)
	}
	from, err := c.subscribe(&o)
	if err != nil {
		return api.Received{}, err
	}
	deliveries, err := from.Receive(c.ctx, o.limit, c.borrow())
	from.Close()
	answer := api.Received{Messages: make([]json.RawMessage, len(deliveries))}
	for i := range deliveries {
		d := &deliveries[i]
		answer.Messages[i], d.Message = msgjson.Encode(&d.Message, d.Destination.String(), time.Now()), message.Message{}
	}
	if len(deliveries) == 0 || o.Mode == queues.AutoAck {
		return answer, err
	}
	r := &receipt{user: c.user(), client: c.client, from: from, deliveries: deliveries}
	if err = context.Cause(c.ctx); err == nil {
		err = c.receipts.add(r, o.timeout)
	}
	if err != nil {
		return api.Received{}, err
	}
	answer.Receipt, c.kept, c.undelivered = r.id, true, func() { c.receipts.release(r) }
	return answer, nil
}

// subscribe also cuts the order to what the user may yet hold.
func (c *call) subscribe(o *order) (*client.Subscription, error) {
	if o.Mode != queues.AutoAck {
		room, err := c.receipts.room(c.user(), c.limits.holding)
		if err != nil {
			return nil, err
		}
		o.limit.Messages = min(o.limit.Messages, room)
	}
	if o.From.Topic && !o.Durable {
		if err := c.keepSubscribed(*o); err != nil {
			return nil, err
		}
	}
	return c.client.Subscribe(o.SubscribeOptions)
}
