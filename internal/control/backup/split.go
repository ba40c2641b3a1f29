package backup

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/ferry/ferry/internal/cluster/assignment"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/schema"
	"github.com/ferry/ferry/internal/store/sqlite"
)

// splitter shares out the keys of a single instance's one broker among a cluster's
// brokers, of which each queue or topic has its own.
type splitter struct {
	saved *sqlite.Reader
	// queues has the assignments of the queues and subscriptions that outlast a start, by id.
	queues map[string]assignment.Name
	// assignments are the names of those that the entries so far need.
	assignments map[string]bool
	// keeper is the part that lets idempotency keys expire, if there is any part.
	keeper assignment.Name
	bodies *bodies
}

// newSplitter does all that takes time before the first entry.
func newSplitter(ctx context.Context, saved *sqlite.Reader) (*splitter, error) {
	s := &splitter{saved: saved, queues: map[string]assignment.Name{}, assignments: map[string]bool{}}
	for entry, err := range saved.Entries(store.Prefix(schema.Queue)) {
		if err != nil {
			return nil, err
		}
		id := strings.TrimPrefix(entry.Key, schema.Queue)
		if name, lasts := queues.DestinationOf(id, entry.Value); lasts {
			s.queues[id] = assignment.Of(name)
			s.keeper = max(s.keeper, s.queues[id])
		}
	}
	var err error
	s.bodies, err = indexBodies(ctx, saved, s.queues)
	return s, err
}

func (s *splitter) assignmentNames() []string { return slices.Sorted(maps.Keys(s.assignments)) }

var errEnough = errors.New("no more entries are wanted")

func (s *splitter) entries(yield func(store.Put, error) bool) {
	err := s.split(func(put store.Put) error {
		if !yield(put, nil) {
			return errEnough
		}
		return nil
	})
	if err != nil && !errors.Is(err, errEnough) {
		yield(store.Put{}, err)
	}
}

func (s *splitter) split(put func(store.Put) error) error {
	// Around the bodies, which are large and are read below.
	for _, keys := range []store.Range{{To: schema.Body}, {From: store.Prefix(schema.Body).To}} {
		for entry, err := range s.saved.Entries(keys) {
			if err != nil {
				return err
			}
			if key := s.place(entry.Key); key != "" {
				if err := put(store.Put{Key: key, Value: entry.Value}); err != nil {
					return err
				}
			}
		}
	}
	if err := s.bodies.copy(put); err != nil {
		return err
	}
	return s.foldTally(put)
}

// place gives the key in the cluster, or "" for one that is not copied, and notes its assignment.
func (s *splitter) place(key string) string {
	var part assignment.Name
	switch prefix, rest := schema.Split(key); prefix {
	case schema.Head, schema.Roster:
		s.assignments[string(assignment.OfBridge(rest))] = true
		return key
	case schema.Destination:
		if name, err := queues.ParseDestination(rest); err == nil && !name.Temporary() {
			part = assignment.Of(name)
		}
	case schema.Queue, schema.Count, schema.Message, schema.Unit:
		part = s.queues[queueOf(key)]
	case schema.Timer:
		if subject := rest[min(schema.Digits, len(rest)):]; strings.HasPrefix(subject, schema.Once) {
			part = s.keeper
		} else {
			part = s.queues[queueOf(subject)]
		}
	case schema.Sharers, schema.Broker, schema.DeadRemoved: // written anew
	default:
		return key
	}
	if part == "" {
		return ""
	}
	s.assignments[string(part)] = true
	return part.Key(key)
}

// queueOf gives the id in KIND/ID or KIND/ID/….
func queueOf(key string) string {
	_, rest, _ := strings.Cut(key, "/")
	id, _, _ := strings.Cut(rest, "/")
	return id
}

// foldTally keeps the broker's dead letters counted: as so many fewer that were removed.
// A damaged tally counts as zero, as it does for its owner.
func (s *splitter) foldTally(put func(store.Put) error) error {
	stateValue, stateErr := s.saved.Get(schema.Broker)
	removedValue, removedErr := s.saved.Get(schema.DeadRemoved)
	if err := errors.Join(stateErr, removedErr); err != nil {
		return err
	}
	removed, _ := store.ReadRecord[store.Usage](removedValue)
	return put(store.Record(schema.DeadRemoved, removed.Minus(queues.DeadLettersOf(stateValue))))
}
