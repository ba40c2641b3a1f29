package cluster

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"

	"github.com/ferry/ferry/internal/base/await"
	"github.com/ferry/ferry/internal/base/effect"
	"github.com/ferry/ferry/internal/base/failure"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/store"
)

// move lets no more into the transit queue than its destination has room for, and waits until they are there.
func (p *part) move(ctx context.Context, s queues.Selection, to queues.Destination, within effect.Extent) (int64, error) {
	if err := p.configure(to); err != nil {
		return 0, err
	}
	p.member.mu.Lock()
	patience := settingsOf(p.member.options, to).SendTimeout
	p.member.mu.Unlock()
	count, err := p.MoveThrough(ctx, s, transitFor(to), within, func() (room store.Usage, full error) {
		if err := p.awaitCarried(ctx, to); err != nil {
			return room, err
		}
		poll(ctx, patience, func() bool {
			room.Messages, room.Bytes = p.member.Broker().room(to, true)
			return room.Messages > 0
		})
		return room, failure.Of(queues.ErrFull, "%s is at its quota, or no member holds it; wait for it to drain, or raise the quota", to)
	})
	if count > 0 && err == nil {
		err = p.awaitCarried(ctx, to)
	}
	return count, err
}

// awaitCarried waits for a transit queue to empty, for as long as it makes progress.
func (p *part) awaitCarried(ctx context.Context, to queues.Destination) error {
	const patience = 5 * time.Second
	for left := p.onTheWay(to); left > 0; left = p.onTheWay(to) {
		if !poll(ctx, patience, func() bool { return p.onTheWay(to) < left }) {
			return cmp.Or(ctx.Err(), failure.Of(queues.ErrFull, "%d messages wait to enter %s, and will once it takes them; see ferry cluster status", left, to))
		}
	}
	return nil
}

func poll(ctx context.Context, patience time.Duration, holds func() bool) bool {
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if ctx.Err() != nil || time.Now().After(deadline) {
			return false
		}
	}
	return true
}

func (p *part) onTheWay(to queues.Destination) int64 {
	t, _ := p.Count(p.life, queues.Selection{From: transitFor(to)}, nil) // a transit queue that is gone is empty
	return t.Messages
}

// carry empties a transit queue into its destination, for as long as the part is open.
func (p *part) carry(to queues.Destination) {
	defer p.noteStuck(to, nil)
	for {
		err := p.carryUntilFailure(to)
		if !await.Sleep(p.life, time.Second) {
			return
		}
		if p.onTheWay(to) == 0 {
			err = nil
		}
		p.noteStuck(to, err)
	}
}

func (p *part) noteStuck(to queues.Destination, why error) {
	if why != nil {
		why = fmt.Errorf("messages that have left %s wait to enter %s: %w", p.keys.assignment, to, why)
	}
	p.member.complain(string(p.keys.assignment)+" "+to.String(), why)
}

// carryUntilFailure is a client like any other, whose transactions span two parts.
func (p *part) carryUntilFailure(to queues.Destination) error {
	b := p.member.Broker()
	s := b.newSession(queues.SessionOptions{}, true)
	defer s.Close()
	c, err := s.consume(layout{places: []place{{p.keys.assignment, transitFor(to)}}}, queues.ConsumerOptions{})
	if err != nil {
		return err
	}
	for limit := (queues.Limit{Messages: 1, Wait: math.MaxInt64}); ; {
		t := queues.Transaction{Terms: queues.Terms{Inside: true, Kept: true}}
		if t.Acks, err = c.ReceiveWithin(p.life, limit, nil); err != nil {
			return err
		}
		if err := b.mayEnter(to, len(t.Acks)); err != nil {
			return err
		}
		for _, d := range t.Acks {
			t.Sends = append(t.Sends, queues.Send{To: to, Message: d.Message})
		}
		wait, err := s.Submit(p.life, t)
		if err == nil {
			err = wait()
		}
		if err != nil {
			return err
		}
		p.noteStuck(to, nil)
		messages, bytes := b.room(to, true)
		limit.Messages, limit.Bytes = int(min(messages, 1000)), int(max(1, min(bytes/2, 4<<20)))
	}
}

// mayEnter spares the transit queue's part from standing still while the other waits for room.
func (b Broker) mayEnter(to queues.Destination, count int) error {
	if _, err := b.member.open(to); err != nil {
		return err
	}
	if status, _ := b.Status(to); to.Topic && len(status.Backlogs) == 0 {
		return failure.Of(queues.ErrNotFound, "it has no subscription, so they would be lost; subscribe to it")
	}
	if room, _ := b.room(to, true); room < int64(count) {
		return failure.Of(queues.ErrFull, "it has no room, or no member holds it")
	}
	return nil
}
