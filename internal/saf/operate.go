package saf

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/base/effect"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/engine/journal"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/qos"
)

// ErrRefused is wrapped by errors that say why an operation does not fit a
// destination as it stands.
var ErrRefused = errors.New("refused")

// settleTime is how long the batches in flight get before a bridge is broken off.
const settleTime = 5 * time.Second

// operate runs work while no other operation, Add or Remove has the destination.
func (a *Agent) operate(name string, work func(*destination) error) error {
	d, err := a.find(name)
	if err != nil {
		return err
	}
	d.operating.Lock()
	defer d.operating.Unlock()
	if d.replaced {
		return fmt.Errorf("%w: the config of %s has just changed; try again", ErrRefused, name)
	}
	return work(d)
}

// whileStopped runs work with the destination's bridge out of the way.
func (a *Agent) whileStopped(name string, work func(*destination) error) error {
	return a.operate(name, func(d *destination) error {
		a.remove(d)
		return errors.Join(work(d), a.start(d))
	})
}

func (a *Agent) remove(d *destination) {
	ctx, cancel := context.WithTimeout(context.Background(), settleTime)
	defer cancel()
	a.engine.Remove(ctx, d.bridge())
}

// Pause stops a destination from taking sends, from forwarding (Outgoing) or both,
// until Resume and through restarts.
func (a *Agent) Pause(name string, sides queues.Pause) error {
	return a.alter(name, sides, a.broker.Pause)
}

// Resume undoes Pause. It also ends a wait for the next retry.
func (a *Agent) Resume(name string, sides queues.Pause) error {
	return a.alter(name, sides, a.broker.Resume)
}

func (a *Agent) alter(name string, sides queues.Pause, set func(queues.Destination, queues.Pause) error) error {
	if sides.Outgoing {
		return a.whileStopped(name, func(d *destination) error { return set(d.queue(), sides) })
	}
	d, err := a.find(name)
	if err != nil {
		return err
	}
	return set(d.queue(), sides)
}

// Move sends a destination's messages to a queue, a topic or another imported
// destination, in order, and says how many. Those that were sent to the target and
// never answered stop it, unless evenInDoubt is set: they may then be in both places.
func (a *Agent) Move(ctx context.Context, name string, to queues.Destination, evenInDoubt bool) (moved int64, err error) {
	return a.MoveWithin(ctx, name, to, evenInDoubt, nil, func() error { return nil })
}

// MoveWithin leaves what has arrived in the queue after the extent, unless that is nil. It asks
// approve once the journal takes no more.
func (a *Agent) MoveWithin(ctx context.Context, name string, to queues.Destination, evenInDoubt bool, within effect.Extent, approve func() error) (moved int64, err error) {
	if to == queues.Queue(name) {
		return 0, fmt.Errorf("%w: the messages are in %s already", ErrRefused, name)
	}
	if err := a.broker.Screen(to, &message.Message{}); err != nil {
		return 0, err
	}
	if status, _ := a.broker.Status(to); to.Topic && len(status.Backlogs) == 0 {
		return 0, fmt.Errorf("%w: %s has no subscription, so the messages would be lost; subscribe first, or name a queue", ErrRefused, to)
	}
	err = a.whileStopped(name, func(d *destination) error {
		if err := approve(); err != nil {
			return err
		}
		if moved, err = a.moveJournal(ctx, d, to, evenInDoubt); err != nil {
			return err
		}
		if status, gone := a.broker.Status(d.queue()); gone != nil || d.orphaned && !status.Orphaned {
			return nil //nolint:nilerr // an orphan with no queue of its own any more
		}
		more, err := a.broker.Move(ctx, queues.Selection{From: d.queue()}, to, within)
		moved += more
		return err
	})
	return moved, err
}

// moveJournal runs the bridge with another target until its journal is empty.
func (a *Agent) moveJournal(ctx context.Context, d *destination, to queues.Destination, evenInDoubt bool) (moved int64, err error) {
	before, err := journal.Peek(a.db, d.bridge())
	if err != nil || before.Held.Messages == 0 {
		return 0, err
	}
	config := d.config.bridge(true)
	config.Target, config.QoS, config.InDoubt = localEndpoint(to), qos.ExactlyOnce, engine.Hold
	config.Batch.Interval, config.RateLimit, config.ReplyTo = 0, engine.RateLimit{}, ""
	if evenInDoubt {
		config.InDoubt = engine.Resend
	}
	b, err := a.engine.Add(config)
	if err != nil {
		return 0, err
	}
	defer a.remove(d)
	for ; ; time.Sleep(10 * time.Millisecond) {
		now, err := journal.Peek(a.db, d.bridge())
		moved = now.Books.Forwarded - before.Books.Forwarded
		switch status := b.Status(); {
		case cmp.Or(err, ctx.Err()) != nil, now.Held.Messages == 0:
			return moved, cmp.Or(err, ctx.Err())
		case status.State == engine.InDoubt:
			return moved, fmt.Errorf("%w: %s; wait for that target to answer, or force the move if they may be in both places", ErrRefused, status.Detail)
		case status.LastError != "" && (status.Pending == 0 || status.WaitingFor != "source"):
			return moved, fmt.Errorf("%w: %s", ErrRefused, status.LastError)
		}
	}
}

// Delete discards a destination that has left the config, with its messages.
func (a *Agent) Delete(name string) error {
	return a.operate(name, func(d *destination) error {
		if !d.orphaned {
			return fmt.Errorf("%w: %s is in the config; remove it there first, or move its messages", ErrRefused, name)
		}
		if status, err := a.broker.Status(d.queue()); err == nil && status.Orphaned {
			if _, err := a.broker.Drop(context.Background(), queues.Selection{From: d.queue()}, func(effect.Tally) error { return nil }); err != nil {
				return err
			}
		}
		return journal.Discard(a.db, d.bridge())
	})
}
