package saf

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/base/nullable"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/engine/journal"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/store"
)

// Status is an imported destination at one moment. Its books cover the queue and
// the bridge together: moved messages count as forwarded, and purged ones as filtered.
type Status struct {
	engine.Status
	IncomingPaused   bool  `json:"incoming_paused" nullif:"BooksUnknown"`
	ForwardingPaused bool  `json:"forwarding_paused" nullif:"BooksUnknown"`
	PendingBytes     int64 `json:"pending_bytes" nullif:"BooksUnknown"`
	QuotaMessages    int64 `json:"quota_messages" nullif:"BooksUnknown"`
	QuotaBytes       int64 `json:"quota_bytes" nullif:"BooksUnknown"`
	// Member is the one that holds it, in a cluster, and MemberState its state there.
	Member      string       `json:"member,omitempty"`
	MemberState engine.State `json:"member_state,omitempty"`
}

// MarshalJSON writes what is not known as null.
func (s Status) MarshalJSON() ([]byte, error) {
	type plain Status
	return nullable.Marshal(plain(s), s.BooksUnknown || s.SourceBacklogUnknown)
}

func (s Status) isEmpty() bool { return s.Pending == 0 && !s.BooksUnknown }

// Status describes one imported destination.
func (a *Agent) Status(name string) (Status, error) {
	d, err := a.find(name)
	if err != nil {
		return Status{}, err
	}
	return a.status(d), nil
}

// Statuses describes them all, by name. One that has left the config shows as
// Orphaned while it holds messages.
func (a *Agent) Statuses() []Status {
	a.mu.Lock()
	all := slices.Collect(maps.Values(a.destinations))
	a.mu.Unlock()
	statuses := []Status{}
	for _, d := range all {
		if s := a.status(d); !d.orphaned || !s.isEmpty() {
			statuses = append(statuses, s)
		}
	}
	slices.SortFunc(statuses, func(a, b Status) int { return cmp.Compare(a.Name, b.Name) })
	return statuses
}

func (a *Agent) status(d *destination) Status {
	// The queue first: a message on its way is then counted twice rather than not at all.
	queue, err := a.broker.Status(d.queue())
	away := err != nil && !errors.Is(err, queues.ErrNotFound) // an orphan's may be empty, and so gone
	var backlog queues.Backlog
	if len(queue.Backlogs) > 0 && (!d.orphaned || queue.Orphaned) {
		backlog = queue.Backlogs[0]
	}
	held := store.Usage{Messages: queue.CarriedMessages, Bytes: queue.CarriedBytes}
	s := Status{
		IncomingPaused: queue.Paused.Incoming, ForwardingPaused: queue.Paused.Outgoing,
		QuotaMessages: backlog.QuotaMessages, QuotaBytes: backlog.QuotaBytes,
	}
	if b := a.engine.Bridge(d.bridge()); b != nil {
		s.Status = b.Status()
	} else {
		summary, _ := journal.Peek(a.db, d.bridge()) // Stored reports damage
		held, s.Status = summary.Held, a.engine.Stored(d.bridge())
		s.State = engine.Stopped
	}
	s.SourceBacklogUnknown, s.BooksUnknown = away, away || s.BooksUnknown
	switch {
	case d.orphaned:
		s.State, s.WaitingFor, s.Detail = engine.Orphaned, "operator", "it has left the config with messages in it; define it again, move them or delete it"
	case s.ForwardingPaused:
		s.State, s.WaitingFor, s.Detail = engine.Stopped, "operator", "forwarding is paused"
	}
	s.Name, s.Source, s.SourceBacklog, s.PendingBytes = d.config.Name, d.queue().String(), backlog.Messages, backlog.Bytes+held.Bytes
	// What the source has given up and the journal has yet to confirm is in neither's books.
	if s.Pending += backlog.Messages; s.Pending == 0 && s.Received < backlog.Books.Acknowledged {
		s.Pending = held.Messages
	}
	s.Forwarded += backlog.Books.Moved
	s.Filtered += backlog.Books.Dropped
	s.Expired += backlog.Books.Expired
	s.DeadLettered += backlog.Books.Failed
	s.Received = s.Forwarded + s.Filtered + s.Looped + s.Expired + s.DeadLettered + s.Unconfirmed + s.Pending
	age, _ := time.ParseDuration(s.OldestPendingAge) // none, without a bridge
	if !backlog.Oldest.IsZero() {
		age = max(age, time.Since(backlog.Oldest))
	}
	s.OldestPendingAge = age.Round(time.Millisecond).String()
	return s
}

// inQueue marks the positions of messages that the journal has not taken.
const inQueue = 1 << 62

// Browse gives the messages after a Position, or all after zero, in the order in
// which they will go. Those that the bridge has taken are InFlight.
func (a *Agent) Browse(ctx context.Context, name string, after uint64) iter.Seq2[queues.Browsed, error] {
	return func(yield func(queues.Browsed, error) bool) {
		d, err := a.find(name)
		for err == nil && after < inQueue {
			var page []queues.Browsed
			bytes := 0
			err = journal.Browse(a.db, d.bridge(), after, func(number uint64, m *message.Message) bool {
				page, bytes = append(page, queues.Browsed{Message: *m, Position: number, InFlight: true}), bytes+m.Size()
				return bytes < 4<<20
			})
			after = inQueue
			for _, m := range page {
				if after = m.Position; !yield(m, nil) {
					return
				}
			}
		}
		if err != nil {
			yield(queues.Browsed{}, err)
			return
		}
		if _, err := a.broker.Status(d.queue()); err != nil {
			return // an orphan with nothing left in its queue
		}
		for m, err := range a.broker.Browse(ctx, queues.Selection{From: d.queue()}, after-inQueue) {
			if m.Position += inQueue; !yield(m, err) {
				return
			}
		}
	}
}
