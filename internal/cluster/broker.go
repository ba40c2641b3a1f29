package cluster

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"maps"
	"math"
	"time"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/broker"
	"github.com/ferry/ferry/internal/deadletter"
	"github.com/ferry/ferry/internal/effect"
	"github.com/ferry/ferry/internal/failure"
	"github.com/ferry/ferry/internal/hub"
	"github.com/ferry/ferry/internal/inner"
	"github.com/ferry/ferry/internal/post"
)

// Broker is all of a cluster's destinations. It implements hub.Broker.
type Broker struct{ member *Member }

var _ hub.Broker = Broker{}

// Broker gives the cluster's destinations, as seen from this member.
func (m *Member) Broker() Broker { return Broker{m} }

// ID is the store's.
func (b Broker) ID() string { return b.member.db.ID() }

// Configure sets the options of the parts that this member holds, now or later.
func (b Broker) Configure(options broker.Options) (err error) {
	options.Destinations = maps.Clone(options.Destinations)
	options.QueueDefaults, options.TopicDefaults = cmp.Or(options.QueueDefaults, new(broker.Defaults())), cmp.Or(options.TopicDefaults, new(broker.Defaults()))
	m := b.member
	m.mu.Lock()
	m.options = options
	m.mu.Unlock()
	for name := range m.held() {
		if p := m.partAt(name); p != nil {
			if failed := p.configure(); !errors.Is(failed, errMoved) {
				err = cmp.Or(err, failed)
			}
		}
	}
	return err
}

// Screen asks a part only about a destination that the config does not have.
func (b Broker) Screen(to broker.Destination, m *message.Message) error {
	err := b.member.screenByConfig(to, m)
	if !errors.Is(err, broker.ErrNotFound) {
		return err
	}
	largest, err := b.Largest(to)
	if err == nil && m.Size() > largest {
		return failure.Of(broker.ErrTooLarge, "the message is larger than the %d bytes that %s takes; raise max_message_size or quota.bytes", largest, to)
	}
	return err
}

// Largest is the same for every part.
func (b Broker) Largest(to broker.Destination) (int, error) {
	own, err := b.member.rules()
	if err != nil {
		return 0, err
	}
	if largest, err := own.Largest(wholeOf(to)); !errors.Is(err, broker.ErrNotFound) {
		return largest, err
	}
	r, err := b.member.existing(to)
	if err != nil {
		return 0, err
	}
	answer, err := b.member.ask(context.Background(), r.places[0], Request{Op: "largest"})
	return int(answer.Count), harmless(err)
}

// Room is that of the fullest part.
func (b Broker) Room(to broker.Destination) (messages, bytes int64) { return b.room(to, false) }

// room with keep counts none that dropping messages would make.
func (b Broker) room(to broker.Destination, keep bool) (messages, bytes int64) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	messages, bytes = math.MaxInt64, math.MaxInt64
	r := b.member.find(b.member.view.Load(), to)
	if len(r.places) == 0 {
		return 0, 0
	}
	for _, at := range r.places {
		answer, _ := b.member.ask(ctx, at, Request{Op: "room", Kept: keep}) // none, if it fails
		messages, bytes = min(messages, answer.Room.Messages), min(bytes, answer.Room.Bytes)
	}
	return messages, bytes
}

// partShift puts a part's index in a position, above any number of a message.
const partShift, partMask = 48, 0xff << 48

// JoinPosition makes a position within a part into one within the whole destination.
func JoinPosition(part int, within uint64) uint64 { return within | uint64(part)<<partShift }

// SplitPosition undoes JoinPosition.
func SplitPosition(position uint64) (part int, within uint64) {
	return int(position & partMask >> partShift), position &^ partMask
}

// Browse gives one part after the other.
func (b Broker) Browse(ctx context.Context, s broker.Selection, after uint64) iter.Seq2[broker.Browsed, error] {
	return func(yield func(broker.Browsed, error) bool) {
		r, err := b.member.existing(s.From)
		for i, from := SplitPosition(after); err == nil && i < len(r.places); {
			var page *Answer
			page, err = b.member.insist(ctx, r.places[i], Request{Op: "browse", Selection: s, Number: from})
			if len(r.places) > 1 && errors.Is(err, broker.ErrNotFound) {
				err = nil // no client has used this part yet
			}
			for j, m := range page.Messages {
				if from = page.Numbers[j]; !yield(broker.Browsed{Message: m, Position: JoinPosition(i, from), InFlight: page.InFlight[j]}, nil) {
					return
				}
			}
			if len(page.Messages) == 0 {
				i, from = i+1, 0
			}
		}
		if err != nil {
			yield(broker.Browsed{}, err)
		}
	}
}

// everyPart stops at a failure. It passes over a part that lacks what is asked for, unless all do.
func (b Broker) everyPart(d broker.Destination, ask func(place) error) error {
	r, err := b.member.existing(d)
	lacking := 0
	for _, at := range r.places {
		failed := ask(at)
		if errors.Is(failed, broker.ErrNotFound) {
			if lacking++; lacking < len(r.places) {
				continue
			}
		}
		if failed != nil {
			return failed
		}
	}
	return err
}

// atEveryPart sums the counts.
func (b Broker) atEveryPart(ctx context.Context, d broker.Destination, request Request) (count int64, err error) {
	err = b.everyPart(d, func(at place) error {
		answer, err := b.member.insist(ctx, at, request)
		count += answer.Count
		return err
	})
	return count, err
}

// Count implements hub.Broker.
func (b Broker) Count(ctx context.Context, s broker.Selection, within effect.Extent) (all effect.Tally, err error) {
	err = b.everyPart(s.From, func(at place) error {
		answer, err := b.member.insist(ctx, at, Request{Op: "count", Selection: s, Within: within})
		all.Add(answer.Tally)
		return err
	})
	return all, err
}

// Purge implements hub.Broker.
func (b Broker) Purge(ctx context.Context, s broker.Selection, within effect.Extent) (int64, error) {
	return b.atEveryPart(ctx, s.From, Request{Op: "purge", Selection: s, Within: within})
}

// Move puts the messages in each part's outbox, from which they are carried on.
func (b Broker) Move(ctx context.Context, s broker.Selection, to broker.Destination, within effect.Extent) (int64, error) {
	if wholeOf(to) == wholeOf(s.From) {
		return 0, failure.Of(broker.ErrInvalid, "the messages are in %s already; name another destination", wholeOf(to))
	}
	if err := b.Screen(to, &message.Message{}); err != nil && !errors.Is(err, broker.ErrTooLarge) {
		return 0, err
	}
	if _, err := b.member.openWhole(to); err != nil {
		return 0, err
	}
	switch status, _ := b.Status(to); { // one that is yet to be created takes them
	case to.Topic && len(status.Backlogs) == 0:
		return 0, failure.Of(broker.ErrNotFound, "%s has no subscription, so the messages would be lost; subscribe first, or name a queue", to)
	case status.Paused.Incoming:
		return 0, failure.Of(broker.ErrPaused, "%s is paused and takes no messages; resume it", to)
	}
	return b.atEveryPart(ctx, s.From, Request{Op: "move", Selection: s, To: to, Within: within})
}

// Pause implements hub.Broker.
func (b Broker) Pause(name broker.Destination, sides broker.Pause) error {
	_, err := b.atEveryPart(context.Background(), name, Request{Op: "pause", Sides: sides})
	return err
}

// Resume implements hub.Broker.
func (b Broker) Resume(name broker.Destination, sides broker.Pause) error {
	_, err := b.atEveryPart(context.Background(), name, Request{Op: "resume", Sides: sides})
	return err
}

// Revive refuses letters whose units of order are in different parts, and the office then
// offers fewer.
func (b Broker) Revive(ctx context.Context, to broker.Destination, subscription string, revival deadletter.Revival) error {
	m := b.member
	r, err := m.open(wholeOf(to))
	if err != nil {
		return err
	}
	v, chosen := m.view.Load(), place{}
	for i := range revival.Messages {
		if unit := inner.UnitOf(&revival.Messages[i]); unit != "" {
			at := v.choose(r, unit, 0)
			if chosen = cmp.Or(chosen, at); at != chosen {
				return failure.Of(broker.ErrTooLarge, "the letters belong in different parts of %s", r.name)
			}
		}
	}
	return m.revive(ctx, cmp.Or(chosen, v.choose(r, "", m.turns.Add(1))), Request{Op: "revive", Text: subscription}, revival)
}

// ReviveBridge has a bridge's holder put dead letters back in its journal.
func (m *Member) ReviveBridge(ctx context.Context, revival deadletter.Revival) error {
	name := post.OfBridge(revival.Origin)
	if _, exists := m.view.Load().posts[name]; !exists {
		return failure.Of(broker.ErrNotFound, "bridge %s is no longer defined; define it again, or replay to a queue", revival.Origin)
	}
	return m.revive(ctx, place{post: name}, Request{Op: "revive bridge"}, revival)
}

func (m *Member) revive(ctx context.Context, at place, r Request, revival deadletter.Revival) error {
	r.Messages, r.Revival = revival.Messages, revival
	r.Revival.Messages = nil
	_, err := m.insist(ctx, at, r)
	return err
}

// SetCarried counts only where the relay and the queue are at one member, as an imported
// destination's always are.
func (b Broker) SetCarried(queue, relay string, messages, bytes int64) {
	if p := b.member.partAt(post.Of(broker.Queue(queue))); p != nil {
		p.SetCarried(queue, relay, messages, bytes)
	}
}

// ExpireCarried has a message become a dead letter if no part can redirect it just now.
func (b Broker) ExpireCarried(from broker.Destination, key string, m message.Message) broker.Expiry {
	b.member.mu.Lock()
	settings, declared := b.member.options.Destinations[wholeOf(from)]
	b.member.mu.Unlock()
	if own, err := b.member.rules(); err == nil && declared && settings.OnExpiry != broker.Redirect {
		return own.ExpireCarried(wholeOf(from), key, m) // it writes nothing
	}
	r := b.member.find(b.member.view.Load(), from)
	if len(r.places) == 0 {
		return broker.DeadLetter
	}
	answer, err := b.member.ask(context.Background(), r.places[0], Request{Op: "expire", Key: key, Messages: Messages{m}})
	if err != nil {
		return broker.DeadLetter
	}
	return broker.Expiry(answer.Bytes)
}
