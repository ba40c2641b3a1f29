package server

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/broker"
	"github.com/ferry/ferry/internal/access"
	"github.com/ferry/ferry/internal/api"
	"github.com/ferry/ferry/internal/hub"
	"github.com/ferry/ferry/internal/msgjson"
	"github.com/ferry/ferry/internal/spelling"
)

// order is what a receive asks for.
type order struct {
	from    broker.Destination
	mode    broker.Mode
	options broker.ConsumerOptions
	limit   broker.Limit
	timeout time.Duration
}

func (c *call) readOrder() (o order, err error) {
	p := &c.params
	o = order{
		from: c.destination(), options: broker.ConsumerOptions{Selector: p.text("selector")},
		limit:   broker.Limit{Messages: p.number("max", 1, maxBatch), Wait: p.duration("wait", 0, 0, maxWait)},
		timeout: p.duration("receipt_timeout", defaultReceiptTimeout, minReceiptTimeout, maxReceiptTimeout),
	}
	if err := c.user.MayReceive(o.from); err != nil {
		return o, err
	}
	switch spelling.Fold(p.text("ack")) {
	case "auto":
		o.mode = broker.AutoAck
	case "", "client":
	default:
		p.mistake("ack must be auto or client")
	}
	if o.from.Topic {
		o.options.Subscription, o.options.Durable, o.options.Shared = c.ownSubscription(), p.flag("durable", true), true
		if o.options.Subscription == "" {
			p.mistake("a topic is read through a subscription; add subscription=NAME, which the first receive creates")
		}
		if o.options.Selector == "" {
			existing, err := c.findSubscription(o.from.Name, o.options.Subscription) // a new one has no selector
			if errors.Is(err, broker.ErrClosed) {
				return o, err
			}
			o.options.Selector = existing.Selector
		}
	}
	return o, p.err
}

// ownSubscription is the broker's name for the subscription that is asked for. An
// admin names any as it is listed.
func (c *call) ownSubscription() string {
	name := c.params.text("subscription")
	if name == "" || c.user.Role == access.Admin {
		return name
	}
	return c.user.Own(name)
}

// admit cuts an order to the room that the server has.
func (c *call) admit(o *order) error {
	if o.mode != broker.AutoAck {
		room, err := c.receipts.room(c.user.Name, c.limits.holding)
		if err != nil {
			return err
		}
		o.limit.Messages = min(o.limit.Messages, room)
	}
	room, err := c.answerRoom()
	o.limit.Bytes, o.limit.Largest = room.Bytes, room.Largest
	return err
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
	if err := c.admit(&o); err != nil {
		return api.Received{}, err
	}
	session, err := c.parts.Broker.NewSession(broker.SessionOptions{Mode: o.mode})
	if err != nil {
		return api.Received{}, err
	}
	defer c.watchRights(o)()
	deliveries, err := c.take(session, o)
	if errors.Is(err, context.Canceled) {
		err = context.Cause(c.ctx)
	}
	answer := api.Received{Messages: make([]json.RawMessage, len(deliveries))}
	for i := range deliveries {
		d := &deliveries[i]
		answer.Messages[i], d.Message = msgjson.Encode(&d.Message, d.Destination.String(), time.Now()), message.Message{}
	}
	if len(deliveries) == 0 || o.mode == broker.AutoAck {
		session.Close()
		return answer, err
	}
	r := &receipt{user: c.user.Name, session: session, deliveries: deliveries}
	if err = context.Cause(c.ctx); err == nil {
		err = c.receipts.add(r, o.timeout)
	}
	if err != nil {
		session.Close()
		return api.Received{}, err
	}
	answer.Receipt, c.undelivered = r.id, func() { c.receipts.release(r) }
	return answer, nil
}

func (c *call) take(session hub.Session, o order) ([]broker.Delivery, error) {
	if o.from.Topic && !o.options.Durable {
		if err := c.keepSubscribed(o); err != nil {
			return nil, err
		}
	}
	consumer, err := session.Consume(o.from, o.options)
	if err != nil {
		return nil, err
	}
	defer consumer.Close()
	deliveries, err := consumer.ReceiveBatch(c.ctx, o.limit)
	if errors.Is(err, broker.ErrTooLarge) {
		err = errNoRoomForMessage
	}
	return deliveries, err
}
