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
	"github.com/ferry/ferry/internal/base/effect"
	"github.com/ferry/ferry/internal/base/failure"
	"github.com/ferry/ferry/internal/cluster/assignment"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/queues/provider"
	"github.com/ferry/ferry/internal/store/deadletter"
)

// Broker is all of a cluster's destinations. It implements provider.Broker.
type Broker struct{ member *Member }

var _ provider.Broker = Broker{}

// Broker gives the cluster's destinations, as seen from this member.
func (m *Member) Broker() Broker { return Broker{m} }

// ID is the store's.
func (b Broker) ID() string { return b.member.db.ID() }

// Configure sets the options of the parts that this member holds, now or later.
func (b Broker) Configure(options queues.Options) (err error) {
	options.Destinations = maps.Clone(options.Destinations)
	options.QueueDefaults, options.TopicDefaults = cmp.Or(options.QueueDefaults, new(queues.Defaults())), cmp.Or(options.TopicDefaults, new(queues.Defaults()))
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
func (b Broker) Screen(to queues.Destination, m *message.Message) error {
	err := b.member.screenByConfig(to, m)
	if !errors.Is(err, queues.ErrNotFound) {
		return err
	}
	largest, err := b.Largest(to)
	if err == nil && m.Size() > largest {
		return failure.Of(queues.ErrTooLarge, "the message is larger than the %d bytes that %s takes; raise max_message_size or quota.bytes", largest, to)
	}
	return err
}

// Largest is the same for every part.
func (b Broker) Largest(to queues.Destination) (int, error) {
	own, err := b.member.rules()
	if err != nil {
		return 0, err
	}
	if largest, err := own.Largest(wholeOf(to)); !errors.Is(err, queues.ErrNotFound) {
		return largest, err
	}
	r, err := b.member.existing(to)
	if err != nil {
		return 0, err
	}
	largest, err := ask(context.Background(), b.member, r.places[0], largestCall{})
	return largest, harmless(err)
}

// Room is that of the fullest part.
func (b Broker) Room(to queues.Destination) (messages, bytes int64) { return b.room(to, false) }

// room with keep counts none that dropping messages would make.
func (b Broker) room(to queues.Destination, keep bool) (messages, bytes int64) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	messages, bytes = math.MaxInt64, math.MaxInt64
	r := b.member.find(b.member.view.Load(), to)
	if len(r.places) == 0 {
		return 0, 0
	}
	for _, at := range r.places {
		room, _ := ask(ctx, b.member, at, roomCall{keep}) // none, if it fails
		messages, bytes = min(messages, room.Messages), min(bytes, room.Bytes)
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
func (b Broker) Browse(ctx context.Context, s queues.Selection, after uint64) iter.Seq2[queues.Browsed, error] {
	return func(yield func(queues.Browsed, error) bool) {
		r, err := b.member.existing(s.From)
		for i, from := SplitPosition(after); err == nil && i < len(r.places); {
			var page page
			page, err = insist(ctx, b.member, r.places[i], browseCall{selecting{Selection: s}, from})
			if len(r.places) > 1 && errors.Is(err, queues.ErrNotFound) {
				err = nil // no client has used this part yet
			}
			for j := range page.Messages {
				if from = page.Positions[j]; !yield(page.browsed(j, JoinPosition(i, from)), nil) {
					return
				}
			}
			if len(page.Messages) == 0 {
				i, from = i+1, 0
			}
		}
		if err != nil {
			yield(queues.Browsed{}, err)
		}
	}
}

// everyPart stops at a failure. It passes over a part that lacks what is asked for, unless all do.
func (b Broker) everyPart(d queues.Destination, ask func(place) error) error {
	r, err := b.member.existing(d)
	lacking := 0
	for _, at := range r.places {
		failed := ask(at)
		if errors.Is(failed, queues.ErrNotFound) {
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
func (b Broker) atEveryPart(ctx context.Context, d queues.Destination, c call[int64]) (count int64, err error) {
	err = b.everyPart(d, func(at place) error {
		n, err := insist(ctx, b.member, at, c)
		count += n
		return err
	})
	return count, err
}

// Count implements provider.Broker.
func (b Broker) Count(ctx context.Context, s queues.Selection, within effect.Extent) (all effect.Tally, err error) {
	err = b.everyPart(s.From, func(at place) error {
		tally, err := insist(ctx, b.member, at, countCall{selecting{s, within}})
		all.Add(tally)
		return err
	})
	return all, err
}

// Purge implements provider.Broker.
func (b Broker) Purge(ctx context.Context, s queues.Selection, within effect.Extent) (int64, error) {
	return b.atEveryPart(ctx, s.From, purgeCall{selecting{s, within}})
}

// Move puts the messages in each part's transit queue, from which they are carried on. They
// would wait there for a destination that refuses them, so the caller asks that first.
func (b Broker) Move(ctx context.Context, s queues.Selection, to queues.Destination, within effect.Extent) (int64, error) {
	if wholeOf(to) == wholeOf(s.From) {
		return 0, failure.Of(queues.ErrInvalid, "the messages are in %s already; name another destination", wholeOf(to))
	}
	if _, err := b.member.openWhole(to); err != nil {
		return 0, err
	}
	return b.atEveryPart(ctx, s.From, moveCall{selecting{s, within}, to})
}

// Pause implements provider.Broker.
func (b Broker) Pause(name queues.Destination, sides queues.Pause) error {
	_, err := b.atEveryPart(context.Background(), name, pauseCall{Sides: sides})
	return err
}

// Resume implements provider.Broker.
func (b Broker) Resume(name queues.Destination, sides queues.Pause) error {
	_, err := b.atEveryPart(context.Background(), name, pauseCall{Sides: sides, Resume: true})
	return err
}

// Replay refuses letters whose units of order are in different parts, and the remover then
// offers fewer.
func (b Broker) Replay(ctx context.Context, to queues.Destination, subscription string, letters deadletter.Replay) error {
	m := b.member
	r, err := m.open(wholeOf(to))
	if err != nil {
		return err
	}
	v, chosen := m.view.Load(), place{}
	for i := range letters.Messages {
		if unit := queues.UnitOf(&letters.Messages[i]); unit != "" {
			at := v.choose(r, unit, 0)
			if chosen = cmp.Or(chosen, at); at != chosen {
				return failure.Of(queues.ErrTooLarge, "the letters belong in different parts of %s", r.name)
			}
		}
	}
	return m.replay(ctx, cmp.Or(chosen, v.choose(r, "", m.turns.Add(1))), subscription, letters)
}

// ReplayBridge has a bridge's holder put dead letters back in its journal.
func (m *Member) ReplayBridge(ctx context.Context, letters deadletter.Replay) error {
	name := assignment.OfBridge(letters.Origin)
	if _, exists := m.view.Load().assignments[name]; !exists {
		return failure.Of(queues.ErrNotFound, "bridge %s is no longer defined; define it again, or replay to a queue", letters.Origin)
	}
	return m.replay(ctx, place{assignment: name}, "", letters)
}

func (m *Member) replay(ctx context.Context, at place, subscription string, letters deadletter.Replay) error {
	c := replayCall{subscription, letters, letters.Messages}
	c.Replay.Messages = nil
	_, err := insist(ctx, m, at, c)
	return err
}

// SetCarried counts only where the relay and the queue are at one member, as an imported
// destination's always are.
func (b Broker) SetCarried(queue, relay string, messages, bytes int64) {
	if p := b.member.partAt(assignment.Of(queues.Queue(queue))); p != nil {
		p.SetCarried(queue, relay, messages, bytes)
	}
}

// ExpireCarried has a message become a dead letter if no part can redirect it just now.
func (b Broker) ExpireCarried(from queues.Destination, key string, m message.Message) queues.Expiry {
	b.member.mu.Lock()
	settings, declared := b.member.options.Destinations[wholeOf(from)]
	b.member.mu.Unlock()
	if own, err := b.member.rules(); err == nil && declared && settings.OnExpiry != queues.Redirect {
		return own.ExpireCarried(wholeOf(from), key, m) // it writes nothing
	}
	r := b.member.find(b.member.view.Load(), from)
	if len(r.places) == 0 {
		return queues.DeadLetter
	}
	action, err := ask(context.Background(), b.member, r.places[0], expireCall{key, messages{m}})
	if err != nil {
		return queues.DeadLetter
	}
	return action
}
