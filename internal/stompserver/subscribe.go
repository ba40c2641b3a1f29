package stompserver

import (
	"cmp"
	"container/list"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/ferry/ferry/broker"
	"github.com/ferry/ferry/internal/hub"
	"github.com/ferry/ferry/internal/stomp"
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
	id, ack string
	from    broker.Destination
	// path is from as the client knows it.
	path    string
	options broker.ConsumerOptions
	// detectText delivers text from a broker that has only bytes as a text message.
	detectText bool
	// consumer is nil for a browser.
	consumer hub.Consumer
	// turn is nil unless it is exclusive.
	turn *turn

	// oneByOne is a prefetch of 1, which keeps a unit of order through any rollback.
	oneByOne bool
	// room is what is left of the prefetch window, and widened says that it has grown.
	room    atomic.Int64
	widened chan struct{}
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
	s, err := c.readSubscription(f)
	if err != nil {
		return nil, err
	}
	session := c.session
	if s.ack == ackAuto {
		session = c.lazy
	}
	if s.consumer, err = session.Consume(s.from, s.options); err != nil {
		return nil, err
	}
	deliver := c.deliver
	if isTrue(f, "browser") {
		s.consumer.Close() // it has shown that the queue and the selector are good
		s.consumer, deliver = nil, c.browse
	} else if isTrue(f, "activemq.exclusive") && !s.from.Topic {
		s.turn = c.exclusive.join(s.from)
	}
	c.subscriptions[s.id], answered = s, make(chan struct{})
	ctx, s.cancel = context.WithCancel(ctx)
	go func() {
		defer close(s.ended)
		if !await(ctx, answered) || s.turn != nil && !await(ctx, s.turn.come) {
			return
		}
		if err := deliver(ctx, s); err != nil && ctx.Err() == nil {
			c.abandon(s, err)
		}
	}()
	return answered, nil
}

func (c *connection) readSubscription(f *stomp.Frame) (s *subscription, err error) {
	s = &subscription{ack: strings.Clone(cmp.Or(f.Get("ack"), ackAuto)), widened: make(chan struct{}, 1), ended: make(chan struct{})}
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
	case len(c.subscriptions) >= c.limits.subscriptions:
		return nil, fmt.Errorf("the connection has %d subscriptions, which is the limit; end some", len(c.subscriptions))
	}
	s.oneByOne, s.detectText = prefetch == 1, !strings.EqualFold(f.Get("detect-text"), "false")
	s.room.Store(int64(min(prefetch, maxPrefetch)))
	if s.from, err = c.resolve(f.Get("destination")); err != nil {
		return nil, err
	}
	if err := c.user.MayReceive(s.from); err != nil {
		return nil, err
	}
	if s.from.Topic && isTrue(f, "browser") {
		return nil, errors.New("a topic cannot be browsed; subscribe to it without browser:true")
	}
	if isTrue(f, "activemq.exclusive") && !s.from.Topic && !hub.IsSingle(c.broker) {
		return nil, errors.New("a cluster has no exclusive consumers; give the messages a JMSXGroupID, which keeps each group with one consumer at a time")
	}
	// Each other client that joined would replace the subscription, and so empty it.
	if isTrue(f, "shared") && isTrue(f, "activemq.noLocal") {
		return nil, errors.New("a shared subscription belongs to no one client; leave out activemq.noLocal")
	}
	s.path = c.pathOf(s.from)
	s.options = broker.ConsumerOptions{Selector: strings.Clone(f.Get("selector")), NoLocal: s.from.Topic && isTrue(f, "activemq.noLocal")}
	if s.options.Subscription, err = c.subscriptionName(f); s.options.Subscription != "" {
		s.options.Shared, s.options.Durable, s.options.Replace = isTrue(f, "shared"), !strings.EqualFold(f.Get("durable"), "false"), true
		err = c.mayUse(s.from, s.options.Subscription)
	}
	return s, err
}

// subscriptionName is the broker's name for the subscription that f names, if any.
func (c *connection) subscriptionName(f *stomp.Frame) (string, error) {
	switch name, shared := f.Get(nameHeader), isTrue(f, "shared"); {
	case name == "" && shared:
		return "", fmt.Errorf("a shared subscription needs a name; add %s", nameHeader)
	case name == "":
		return "", nil
	case shared:
		return strings.Clone(c.user.Own(name)), nil
	case c.clientID == "":
		return "", errors.New("a durable subscription belongs to a client; add client-id to CONNECT, or shared:true here")
	default:
		return c.clientID + ":" + name, nil
	}
}

// close follows the end of its goroutine, and the release of its messages.
func (s *subscription) close() {
	if s.consumer != nil {
		s.consumer.Close()
	}
	if s.turn != nil {
		s.turn.leave()
	}
}
