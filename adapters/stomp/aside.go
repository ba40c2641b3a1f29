package stomp

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/wire/stomp"
)

// A message that STOMP cannot carry is whole only on the broker. A NACK has ActiveMQ move it
// to its dead-letter queue. Where that would discard it, the source leaves it where it is,
// by never acknowledging it.

// deadLetterQueue begins the names that ActiveMQ gives its dead-letter queues.
const deadLetterQueue = "ActiveMQ.DLQ"

// deadLetterHeaders are those that ActiveMQ adds to a dead letter, whatever its queue's name.
var deadLetterHeaders = []string{"dlqDeliveryFailureCause", "originalExpiration"}

// isVital is true of the headers that it takes to set a message aside.
func isVital(name string) bool {
	return slices.Contains([]string{"ack", "message-id", "persistent", "priority", "redelivered", "subscription"}, name) || slices.Contains(deadLetterHeaders, name)
}

// flawOf says why a message cannot be forwarded and what would change that, or gives "".
func (s *source) flawOf(f *stomp.Frame) string {
	switch {
	case f.Damage != "":
		return "Ferry cannot read it, since " + f.Damage
	case s.place.forwardEmpty || !mayHaveLostBody(f, s.place.maps):
		return ""
	case s.place.maps:
		return "it may have a body that STOMP does not carry (empty_bodies=forward forwards such messages as they come)"
	}
	return "it may have a body that STOMP does not carry (maps=true converts maps, and empty_bodies=forward forwards the rest without a body)"
}

// survivesNack is false of a message that is not persistent, or is a dead letter already.
func (p place) survivesNack(f *stomp.Frame) bool {
	isDead := strings.HasPrefix(p.queue, deadLetterQueue) || slices.ContainsFunc(deadLetterHeaders, func(name string) bool { return f.Get(name) != "" })
	return f.Get("persistent") == "true" && !isDead && p.server.isActiveMQ()
}

// leave notes a message that stays unacknowledged, and says whether that is news.
func (s *source) leave(f *stomp.Frame) (isNew bool) {
	s.holds++
	isNew = !s.left[messageID(f)]
	s.left[strings.Clone(messageID(f))] = true
	return isNew
}

// wake has a queue go on after a batch with nothing to acknowledge. ActiveMQ loads a queue's next page only
// when something happens there, such as an ack or this browser, which shows nothing.
func (s *source) wake(ctx context.Context, b *batch) (err error) {
	if b.individual && s.inspector != nil {
		_, err = s.conn.peek(ctx, s.place.destination(), "FALSE")
	}
	return err
}

// checkHolds refuses to go on once the messages that were left fill the largest prefetch.
func (s *source) checkHolds() error {
	if s.holds < maxPrefetch {
		return nil
	}
	return adapters.Unfit("%d messages wait that STOMP cannot carry and that ActiveMQ would not keep as dead letters, and it delivers none behind them; "+
		"take them with a JMS client, or add maps=true or empty_bodies=forward", s.holds)
}

// nack has ActiveMQ move messages to its dead-letter queue. That must be
// certain before a later ack, which would cover them too.
func (s *source) nack(ctx context.Context, frames []*stomp.Frame) (receipt uint64, err error) {
	if len(frames) == 0 {
		return 0, nil
	}
	c := s.conn
	s.reportAside(frames, "goes whole to ActiveMQ's dead-letter queue")
	c.update(func() { c.inbox.overflow = true })
	defer c.update(func() { c.inbox.overflow = false })
	for _, f := range frames {
		if receipt, err = c.send(true, stomp.New("NACK", "id", f.Get("ack"))); err != nil {
			return 0, err
		}
	}
	return receipt, c.awaitReceipt(ctx, receipt)
}

func (s *source) reportAside(frames []*stomp.Frame, fate string) {
	if len(frames) == 0 {
		return
	}
	text := fmt.Sprintf("%s: message %.200q %s: %s", s.place, messageID(frames[0]), fate, s.flawOf(frames[0]))
	if len(frames) > 1 {
		text += fmt.Sprintf("; so do %d more, up to %.200q", len(frames)-1, messageID(frames[len(frames)-1]))
	}
	s.link.Warn(text)
}
