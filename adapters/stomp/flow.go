package stomp

import (
	"context"
	"strconv"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/wire/stomp"
)

// STOMP can neither pause a subscription nor change its prefetch, and what an
// UNSUBSCRIBE gives back counts as redelivered. So an exclusive queue is stopped
// by a plug: a second exclusive consumer that outranks the first and takes nothing.
// The first stays, for its acks. Other sources stop when their prefetch is full.

const (
	// maxPrefetch is ActiveMQ's.
	maxPrefetch = 1<<15 - 1
	// passingPrefetch serves a subscription that is not durable. That one cannot be
	// replaced without a gap, and is made before any Limit is known.
	passingPrefetch = 3000
)

// flow is the state of a source's subscription.
type flow struct {
	subscription string
	prefetch     int
	// started is set once it has delivered.
	started bool
	// resizing is set while it waits to be replaced by one of another prefetch.
	resizing bool
	// announcing is set until the State that announce gave is stored. conn.mu guards it.
	announcing bool
	// plugged is set while the plug is in. Once it has its answer, all that was on
	// its way has arrived.
	plugged *browser
	// meanSize is that of the last messages given, of which there were sized.
	meanSize, sized int

	// leaving is set once a message has to stay on the broker. That needs a subscription with
	// individual acks, which are slower. holds counts the messages that this one has left.
	leaving, individual bool
	holds               int
	// converting is set if it has the broker convert maps, which a wary source must not.
	converting, wary bool
	// waryFor counts the messages to come that an earlier connection may have been sent.
	waryFor int
	// stepping keeps the prefetch at one.
	stepping bool
}

func (s *source) subscribe(prefetch int) *stomp.Frame {
	s.subscription, s.prefetch, s.started, s.resizing = s.conn.newSubscriptionID(), prefetch, false, false
	s.conn.update(func() { s.conn.inbox.reset(s.subscription) })
	p := s.place
	clear(s.converted)
	s.individual, s.holds, s.converting, s.blocked = s.leaving, 0, p.maps && !s.wary, false
	ack := "client"
	if s.individual {
		ack = "client-individual"
	}
	f := stomp.New("SUBSCRIBE", "id", s.subscription, "destination", p.destination(), "ack", ack, prefetchSize, strconv.Itoa(prefetch))
	if p.exclusive() {
		f.Add(exclusiveConsumer, "true")
	}
	if p.selector != "" {
		f.Add("selector", p.selector)
	}
	if p.durable {
		f.Add(subscriptionName, s.link.Subscription)
	}
	if s.converting {
		f.Add(transformation, anyAsXML)
	}
	return f
}

func (s *source) unsubscribe() *stomp.Frame { return stomp.New("UNSUBSCRIBE", "id", s.subscription) }

func (s *source) plugID() string { return s.conn.tag + "plug" }

// plug stops an exclusive queue.
func (s *source) plug() error {
	if s.plugged != nil || !s.place.exclusive() {
		return nil
	}
	err := s.conn.post(stomp.New("SUBSCRIBE", "id", s.plugID(), "destination", s.place.destination(), "ack", "client",
		prefetchSize, "0", exclusiveConsumer, "true", consumerPriority, "1"))
	if err == nil {
		s.plugged, err = s.conn.browse(emptyQueue, "")
	}
	return err
}

// wanted is the prefetch for a limit.
func (s *source) wanted(limit adapters.Limit) int {
	byCount := min((1+limit.Ahead)*limit.Messages, maxPrefetch)
	switch {
	case s.stepping:
		return 1
	case s.prefetch == 0 && s.place.queue != "":
		// ActiveMQ puts what a lost connection held behind what still waits from the
		// one before. So order needs the first prefetch to cover all of that.
		return max(byCount, s.ledger.prefetch)
	case s.place.exclusive() && s.meanSize > 0:
		return min(byCount, (1+limit.Ahead)*(1+limit.Bytes/s.meanSize))
	}
	return byCount
}

// misfits says whether the prefetch is far enough from the wanted one to be worth
// a pause. Where a change gives messages back, it only grows.
func (s *source) misfits(limit adapters.Limit) bool {
	wanted := s.wanted(limit)
	if s.leaving {
		return !s.individual || s.prefetch < maxPrefetch && wanted >= 2*(s.prefetch-s.holds)
	}
	if s.converting != (s.place.maps && !s.wary) {
		return true
	}
	shrinks := s.place.exclusive() && s.started && (2*wanted <= s.prefetch || s.prefetch > (1+limit.Ahead)*limit.Messages)
	return s.place.keeps() && (wanted >= 2*s.prefetch || shrinks)
}

// mayResubscribe says that the subscription is to be replaced, and has nothing on its way. It needs conn.mu.
func (s *source) mayResubscribe() bool {
	c := s.conn
	return s.resizing && !s.announcing && s.unconfirmedCount() == 0 && len(c.inbox.frames) == 0 && (s.plugged == nil || s.plugged.first != nil)
}

// hasCopies is true while the inbox has, or may get, messages that the broker would not send again.
func (s *source) hasCopies() (has bool) {
	s.conn.update(func() {
		has = s.errand != nil && len(s.line.waiting) > 0 || len(s.conn.inbox.frames) > 0 && isCopy(s.conn.inbox.frames[0])
	})
	return has
}

// steer moves the subscription towards the limit, as far as it can without waiting.
// It may give a delivery, whose Ack it needs to go on.
func (s *source) steer(limit adapters.Limit) (adapters.Delivery, error) {
	c := s.conn
	begins := !s.resizing && !s.line.due && s.misfits(limit) && !s.hasCopies()
	if s.resizing = s.resizing || begins; begins {
		if err := s.plug(); err != nil {
			return adapters.Delivery{}, err
		}
	}
	var replace bool
	c.update(func() {
		if c.inbox.room = max(1, (1+limit.Ahead)*limit.Bytes); begins && !s.place.exclusive() || s.resizing && s.leaving && !s.individual {
			c.inbox.reset("")
		}
		replace = s.mayResubscribe()
	})
	var frames []*stomp.Frame
	if replace {
		prefetch := s.replacement(limit)
		if s.place.queue != "" && (prefetch > s.ledger.prefetch || s.ledger.surveying != 0) {
			s.ledger.surveying = 0
			return s.announce(prefetch), nil
		}
		frames = append(frames, s.unsubscribe())
		frames = append(frames, s.subscribe(prefetch))
	}
	if !s.resizing && s.plugged != nil {
		frames, s.plugged = append(frames, c.endBrowsing(s.plugged), stomp.New("UNSUBSCRIBE", "id", s.plugID())), nil
	}
	if frames == nil {
		return adapters.Delivery{}, nil
	}
	return adapters.Delivery{}, c.post(frames...)
}

// announce has a prefetch, and a survey's result, stored before they are used. The next
// connection needs them, even if this one is lost before a message has arrived.
func (s *source) announce(prefetch int) adapters.Delivery {
	s.conn.update(func() { s.announcing = true })
	return adapters.Delivery{State: s.ledger.state(prefetch, nil), Ack: func(context.Context, adapters.Mark) error {
		s.conn.update(func() { s.announcing = false })
		return nil
	}}
}

// replacement is the next prefetch. It never shrinks where misfits would not, though the limit has changed.
func (s *source) replacement(limit adapters.Limit) int {
	if s.leaving {
		return min(max(s.wanted(limit)+2*len(s.left), s.prefetch), maxPrefetch)
	}
	if s.place.exclusive() && s.started {
		return s.wanted(limit)
	}
	return max(s.wanted(limit), s.prefetch)
}
