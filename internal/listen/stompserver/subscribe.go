package stompserver

import (
	"cmp"
	"container/list"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/ferry/ferry/internal/base/await"
	"github.com/ferry/ferry/internal/client"
	"github.com/ferry/ferry/internal/listen/socket"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/wire/stomp"
)

const (
	ackAuto       = "auto"
	ackCumulative = "client"
	ackIndividual = "client-individual"

	nameHeader     = "activemq.subscriptionName"
	prefetchHeader = "activemq.prefetchSize"

	defaultPrefetch = 1000
	// maxPrefetch is what a larger one counts as.
	maxPrefetch = 1<<16 - 1
)

type subscription struct {
	*client.Subscription
	id, ack string
	// path is its destination as the client knows it.
	path string
	// detectText delivers text from a broker that has only bytes as a text message.
	detectText bool
	// sent has its pending messages, oldest first.
	sent list.List

	cancel context.CancelFunc
	ended  chan struct{}
}

func isTrue(f *stomp.Frame, header string) bool { return strings.EqualFold(f.Get(header), "true") }

// idOf lets the destination stand for the id, which 1.0 does not require.
func idOf(f *stomp.Frame) string { return cmp.Or(f.Get("id"), f.Get("destination")) }

// subscribe delivers nothing until answered is closed. So the receipt comes first,
// and a browser sees what the connection has sent before.
func (c *connection) subscribe(ctx context.Context, f *stomp.Frame) (answered chan struct{}, err error) {
	s, err := c.openSubscription(f)
	if err != nil {
		return nil, err
	}
	c.subscriptions[s.id], answered = s, make(chan struct{})
	ctx, s.cancel = context.WithCancel(ctx)
	go func() {
		defer close(s.ended)
		if !await.For(ctx, answered) {
			return
		}
		// Left open, a connection whose subscription can deliver no more would wait for ever.
		if err := c.push(ctx, s); err != nil && ctx.Err() == nil && !socket.HasLeft(err) {
			c.wire.Fail(fmt.Errorf("subscription %.80q has ended: %w", s.id, err))
		}
	}()
	return answered, nil
}

func (c *connection) push(ctx context.Context, s *subscription) error {
	err := s.Push(ctx, func(batch []queues.Delivery) error {
		frames := make([]*stomp.Frame, len(batch))
		for i := range batch {
			if frames[i] = c.messageFrame(s, &batch[i]); s.ack != ackAuto {
				c.expect(s, batch[i], frames[i])
			}
		}
		return c.write(frames...)
	})
	if err != nil {
		return err
	}
	return c.write(stomp.New("MESSAGE", "subscription", s.id, "destination", s.path, "message-id", "0", "browser", "end"))
}

func (c *connection) openSubscription(f *stomp.Frame) (s *subscription, err error) {
	s = &subscription{ack: strings.Clone(cmp.Or(f.Get("ack"), ackAuto)), ended: make(chan struct{})}
	if s.id, err = keep("subscription's id", idOf(f)); err != nil {
		return nil, err
	}
	prefetch, err := strconv.ParseUint(cmp.Or(f.Get(prefetchHeader), strconv.Itoa(defaultPrefetch)), 10, 63)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s is %.40q; it must be a number of messages", prefetchHeader, f.Get(prefetchHeader))
	case s.ack != ackAuto && s.ack != ackCumulative && s.ack != ackIndividual:
		return nil, fmt.Errorf("ack is %.40q; it must be auto, client or client-individual", s.ack)
	case !c.fits(s.id):
		return nil, errors.New("the subscription's id has a NUL, a line break or invalid UTF-8; remove it")
	case c.subscriptions[s.id] != nil:
		return nil, fmt.Errorf("the connection has a subscription with the id %.80q; use another", s.id)
	}
	o := client.SubscribeOptions{Credit: int(min(prefetch, maxPrefetch)), Browse: isTrue(f, "browser"), ConsumerOptions: queues.ConsumerOptions{
		Selector: strings.Clone(f.Get("selector")), NoLocal: isTrue(f, "activemq.noLocal"), Exclusive: isTrue(f, "activemq.exclusive"),
	}}
	if s.ack == ackAuto {
		o.Mode = queues.DupsOK
	}
	if o.From, err = c.resolve(f.Get("destination")); err != nil {
		return nil, err
	}
	if o.Subscription, err = c.subscriptionName(f); err != nil {
		return nil, err
	} else if o.Subscription != "" {
		o.Shared, o.Durable, o.Replace = isTrue(f, "shared"), !strings.EqualFold(f.Get("durable"), "false"), true
	}
	s.path, s.detectText = c.pathOf(o.From), !strings.EqualFold(f.Get("detect-text"), "false")
	s.Subscription, err = c.client.Subscribe(o)
	return s, err
}

// subscriptionName is the broker's name for the subscription that f names, if any.
func (c *connection) subscriptionName(f *stomp.Frame) (string, error) {
	name, shared := f.Get(nameHeader), isTrue(f, "shared")
	switch {
	case name == "" && shared:
		return "", fmt.Errorf("a shared subscription needs a name; add %s", nameHeader)
	case name == "":
		return "", nil
	}
	if name = c.client.SubscriptionName(strings.Clone(name), shared); name == "" {
		return "", errors.New("a durable subscription belongs to a client; add client-id to CONNECT, or shared:true here")
	}
	return name, nil
}
