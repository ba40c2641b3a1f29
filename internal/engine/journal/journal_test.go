package journal_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/engine/journal"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/deadletter"
	"github.com/ferry/ferry/internal/store/memstore"
	"github.com/ferry/ferry/qos"
)

// The bridge's tests crash the journal at every write. These are about what must
// be on disk at a moment between two writes.

// slowStore holds each commit until gate, if there is one, is closed.
type slowStore struct {
	store.Backend
	gate chan struct{}
}

func (s *slowStore) Commit(change store.Change) error {
	if s.gate != nil {
		<-s.gate
	}
	return s.Backend.Commit(change)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openStore(t *testing.T, backend store.Backend) *store.DB {
	t.Helper()
	db, err := store.New(backend, "test", store.Limits{})
	check(t, err)
	return db
}

func open(t *testing.T, backend store.Backend) *journal.Journal {
	t.Helper()
	j, err := journal.Open(openStore(t, backend), "orders", func() store.Usage { return store.Usage{Messages: 100, Bytes: 1 << 20} })
	check(t, err)
	return j
}

func next(t *testing.T, j *journal.Journal) []*journal.Entry {
	t.Helper()
	entries, err := j.Next(t.Context(), 0, adapters.Limit{Messages: 10, Bytes: 1 << 20}, 0)
	check(t, err)
	return entries
}

func TestAnAnswerThatNoProofCanRepeatIsOnDiskAtOnce(t *testing.T) {
	for _, fate := range []journal.Fate{journal.Resend, journal.Expired, journal.DeadLettered} {
		synctest.Test(t, func(t *testing.T) {
			disk := memstore.NewDisk()
			j := open(t, disk.Open())
			j.Append(journal.Batch{Messages: make([]message.Message, 1)})
			entries := next(t, j)
			check(t, j.Reserve(entries, qos.ExactlyOnce, qos.ExactlyOnce))
			check(t, j.Settle([]journal.Verdict{{Entry: entries[0], Fate: fate}}, []byte("it refuses")))

			end, unanswered, _ := open(t, disk.Copy().Open()).Target()
			if len(unanswered) > 0 || string(end.State) != "it refuses" {
				t.Errorf("fate %d: after a crash %d are unanswered, with the state %q", fate, len(unanswered), end.State)
			}
		})
	}
}

func TestASourceResumesOnlyFromAStateWhoseMessagesAreOnDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := memstore.NewDisk()
		j := open(t, disk.Open())
		j.Append(journal.Batch{Messages: make([]message.Message, 2), State: []byte("2"), Keeping: journal.Volatile})
		end, _, err := j.Source()
		check(t, err)
		if stored := open(t, disk.Copy().Open()).Summary().Books.Pending; string(end.State) != "2" || stored != 2 {
			t.Errorf("the state is %q, with %d messages on disk", end.State, stored)
		}
	})
}

func TestASourceKeepsAMessageUntilItsDeadLetterIsOnDisk(t *testing.T) {
	backend := &slowStore{Backend: memstore.NewDisk().Open()}
	j := open(t, backend)
	backend.gate = make(chan struct{})
	receipt := j.Append(journal.Batch{Messages: make([]message.Message, 1), Keeping: journal.Volatile})
	verdict := journal.Verdict{Entry: next(t, j)[0], Fate: journal.DeadLettered, Reason: deadletter.Refused}
	settled, safe := make(chan error), make(chan error)
	go func() { settled <- j.Settle([]journal.Verdict{verdict}, nil) }()
	go func() { safe <- j.Safe(t.Context(), receipt, time.Hour) }()
	select {
	case <-safe:
		t.Fatal("the source may let go before the commit")
	case <-time.After(50 * time.Millisecond):
	}
	close(backend.gate)
	check(t, <-settled)
	check(t, <-safe)
	check(t, j.Close())
}
