package stomp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/wire/jms"
	"github.com/ferry/ferry/internal/wire/stomp"
)

// With maps=true ActiveMQ converts each map and object as it delivers it. If it cannot, as
// for a class that it does not trust, it hangs up and does not say at which message. So while
// a queue may hold what an earlier connection was sent, its source is wary: it subscribes
// without conversion, and has its inspector ask for the bodies.

// hangUps is how often the broker must hang up at one thing before that is held to be the cause.
const hangUps = 2

const unconvertible = "ActiveMQ cannot convert its body, which may be an object of a class that it does not trust"

func isHangUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.As(err, new(*net.OpError))
}

// explainLoss has the engine connect again at once after a hang-up that a message may have caused.
func (s *source) explainLoss(err error) error {
	if s.place.maps && isHangUp(err) {
		err = fmt.Errorf("%w, perhaps because %w", err, adapters.ErrSplit)
	}
	return s.explain(err)
}

// checkXStream refuses maps=true for a broker that hangs up at any conversion.
func (e *end) checkXStream(ctx context.Context) error {
	for range hangUps {
		c, err := e.adapter.connect(ctx, e.link, e.conn.address, "")
		if err != nil {
			return err
		}
		trial := stomp.New("SEND", "destination", emptyQueue, transformation, mapAsXML)
		trial.Body = []byte("<map/>")
		err = c.call(ctx, trial)
		if c.close(); !isHangUp(err) {
			return ctx.Err() // a refusal comes only after the conversion
		}
	}
	if err := e.conn.call(ctx, ping()...); err != nil {
		return err // the link was at fault
	}
	return adapters.Unfit("maps=true needs XStream, and ActiveMQ hangs up when it is asked to convert a map; put XStream in the broker's lib, or remove maps=true")
}

// beWary makes the source wary if the queue holds a message that was sent before. The earlier
// connection must have ended.
func (s *source) beWary(ctx context.Context) error {
	first, err := s.conn.peek(ctx, s.place.destination(), both(s.place.selector, "NOT ("+jms.Untouched+")"))
	if s.wary = first != nil; s.wary {
		s.waryFor = s.ledger.prefetch
	}
	return err
}

// lacksConversion is true of a message whose body the inspector has yet to ask for.
func (s *source) lacksConversion(f *stomp.Frame) bool {
	return s.place.maps && s.inspector != nil && (!s.converting || isCopy(f)) && f.Damage == "" && !s.converted[f] && mayHaveLostBody(f, false)
}

// convert gives a body or a Damage to the first of these frames, and to others that lack one.
func (s *source) convert(frames []*stomp.Frame, mostBytes int) {
	var list idList
	for _, f := range frames {
		if s.lacksConversion(f) && !list.add(messageID(f)) {
			break
		}
	}
	first, bodies := frames[0], map[string]*stomp.Frame{}
	s.startErrand(func(ctx context.Context) error {
		for range 1 + hangUps {
			if err := s.inspector.connect(ctx); err != nil {
				return err
			}
			err := s.inspector.browse(ctx, list.selector(), func(f *stomp.Frame) bool {
				bodies[messageID(f)] = f
				mostBytes -= frameSize(f)
				return mostBytes > 0 || bodies[messageID(first)] == nil
			}, transformation, anyAsXML)
			if bodies[messageID(first)] != nil {
				return nil
			}
			if !isHangUp(err) {
				return err
			}
			list.ids = list.ids[:1]
		}
		return nil
	}, func() {
		if bodies[messageID(first)] == nil {
			first.Damage = unconvertible
		}
		s.conn.update(func() {
			for _, f := range s.conn.inbox.frames {
				if whole := bodies[messageID(f)]; whole != nil && s.lacksConversion(f) {
					s.conn.inbox.bytes += frameSize(withAck(whole, f.Get("ack"))) - frameSize(f)
					*f, s.converted[f] = *whole, true
				}
			}
		})
	})
}

// A subscription cannot be browsed. If the broker keeps hanging up on one, its source steps:
// it takes one message at a time, so that the culprit is the first of the next connection.

// clearHead sets aside the messages at the head of a subscription that the broker cannot convert.
func (s *source) clearHead(ctx context.Context) error {
	for {
		suspect, err := s.head(ctx, false)
		if err != nil || suspect == nil || !mayHaveLostBody(suspect, false) {
			return err
		}
		for range hangUps {
			if _, err := s.head(ctx, true); !isHangUp(err) {
				return err
			}
		}
		culprit, err := s.head(ctx, false)
		if err != nil || culprit == nil || messageID(culprit) != messageID(suspect) {
			return err
		}
		if !s.place.survivesNack(culprit) {
			return adapters.Unfit("message %.200q stays first in the subscription: %s, and would not keep it as a dead letter; "+
				"remove maps=true, or add the class to the broker's SERIALIZABLE_PACKAGES", messageID(culprit), unconvertible)
		}
		culprit.Damage = unconvertible
		if _, err := s.nack(ctx, []*stomp.Frame{culprit}); err != nil {
			return err
		}
	}
}

// head connects anew, and gives the subscription's first message or nil.
func (s *source) head(ctx context.Context, converted bool) (*stomp.Frame, error) {
	if err := s.reconnect(ctx, s.subscriberID()); err != nil {
		return nil, fmt.Errorf("connecting again: %s", err.Error()) // it must not pass for a hang-up at the message
	}
	s.wary = !converted
	err := s.conn.post(s.subscribe(1))
	if s.wary = false; err == nil {
		_, err = s.conn.peek(ctx, emptyQueue, "")
	}
	if frames := s.conn.takeInbox(); len(frames) > 0 {
		return frames[0], nil
	}
	return nil, err
}

// noteHangUp counts towards stepping, until noteProgress.
func (s *source) noteHangUp() {
	if s.place.maps && s.place.durable && isHangUp(s.conn.failure()) {
		s.adapter.hangUps.Store(s.subscriberID(), s.hangUpsInARow()+1)
	}
}

func (s *source) hangUpsInARow() int {
	stored, _ := s.adapter.hangUps.Load(s.subscriberID())
	count, _ := stored.(int)
	return count
}

// noteProgress ends wariness and stepping, once all that an earlier connection had has come.
func (s *source) noteProgress(given []*stomp.Frame) {
	// A message that was left comes again with each subscription.
	if s.waryFor = max(0, s.waryFor-len(given)); s.waryFor == 0 && !s.leaving {
		s.wary = false
	}
	if s.place.maps && s.place.durable && slices.ContainsFunc(given, func(f *stomp.Frame) bool { return !isRedelivered(f) }) {
		s.stepping = false
		s.adapter.hangUps.Delete(s.subscriberID())
	}
}
