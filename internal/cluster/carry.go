package cluster

import (
	"math"
	"time"

	"github.com/ferry/ferry/broker"
)

// carry empties an outbox into its destination, for as long as the part is open.
func (p *part) carry(to broker.Destination) {
	for said := ""; ; {
		err := p.carryUntilFailure(to)
		select {
		case <-p.life.Done():
			return
		case <-time.After(time.Second):
		}
		if err.Error() != said && p.member.Trouble() == nil {
			said = err.Error()
			p.member.Log.Warn("messages wait to be moved", "from", p.keys.post, "to", to.String(), "reason", said)
		}
	}
}

// carryUntilFailure is a client like any other, whose transactions span two parts.
func (p *part) carryUntilFailure(to broker.Destination) error {
	b := p.member.Broker()
	s := b.newSession(broker.SessionOptions{Relay: true})
	defer s.Close()
	c, err := s.consume(route{places: []place{{p.keys.post, outboxFor(to)}}}, broker.ConsumerOptions{})
	for limit := (broker.Limit{Messages: 1, Wait: math.MaxInt64}); err == nil; {
		t := broker.Transaction{Inside: true}
		if t.Acks, err = c.ReceiveBatch(p.life, limit); err != nil {
			break
		}
		if status, err := b.Status(to); to.Topic && (err != nil || len(status.Backlogs) == 0) {
			return failure(broker.ErrNotFound, "%s has no subscription, so they would be lost", to)
		}
		for _, d := range t.Acks {
			t.Sends = append(t.Sends, broker.Send{To: to, Message: d.Message})
		}
		var wait func() error
		if wait, err = s.Submit(p.life, t); err == nil {
			err = wait()
		}
		messages, bytes := b.Room(to)
		limit.Messages, limit.Bytes = int(min(messages, 1000)), int(max(1, min(bytes/2, 4<<20)))
	}
	return err
}
