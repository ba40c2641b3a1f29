package journal_test

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/engine/journal"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/memstore"
	"github.com/ferry/ferry/qos"
)

func withIDs(ids ...string) (all []message.Message) {
	for _, id := range ids {
		all = append(all, message.Message{ID: id})
	}
	return all
}

func holdings(t *testing.T, db *store.DB) (all []string) {
	t.Helper()
	for held, err := range journal.Holdings(db, "orders") {
		check(t, err)
		age := "?"
		if !held.Taken.IsZero() {
			age = time.Since(held.Taken).String()
		}
		all = append(all, fmt.Sprint(held.Message.ID, " ", held.Stage, " ", age))
	}
	return all
}

func TestHoldingsAreAllThatIsNotHandedOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backend := memstore.NewDisk().Open()
		db, j := openStore(t, backend), open(t, backend)
		check(t, j.Safe(t.Context(), j.Append(journal.Batch{Messages: withIDs("lost"), Keeping: journal.Prepared}), 0))
		check(t, j.ResumeSource(journal.End{}, false))
		j.Append(journal.Batch{Messages: withIDs("done", "sent", "waits")})
		entries := next(t, j)
		check(t, j.Reserve(entries[:2], qos.ExactlyOnce, qos.ExactlyOnce))
		check(t, j.Settle([]journal.Verdict{{Entry: entries[0], Fate: journal.Forwarded}}, nil))
		time.Sleep(time.Minute)
		j.Append(journal.Batch{Messages: withIDs("new"), Keeping: journal.Prepared})
		time.Sleep(time.Second)

		want := []string{"sent unanswered 1m1s", "waits pending 1m1s", "new prepared 1s", "lost suspect ?"}
		if got := holdings(t, db); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
		check(t, j.Close()) // which a fenced opening could not
	})
}

func TestHoldingsGoOverPagesAndEndThoughTheJournalGrows(t *testing.T) {
	backend := memstore.NewDisk().Open()
	db, j := openStore(t, backend), open(t, backend)
	const rows, each = 7, 400
	add := func() {
		check(t, j.Safe(t.Context(), j.Append(journal.Batch{Messages: make([]message.Message, each)}), 0))
	}
	for range rows {
		add()
		j.Append(journal.Batch{Filtered: 1})
	}
	seen := 0
	for _, err := range journal.Holdings(db, "orders") {
		check(t, err)
		if seen++; seen%each == 0 && seen < 3*rows*each {
			add()
		}
	}
	if seen != rows*each {
		t.Errorf("got %d messages, want %d", seen, rows*each)
	}
	check(t, j.Close())
}

func TestLatencyCountsEachForwardedMessageFromTheTakingOfItsRow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var meter journal.LatencyMeter
		j := open(t, memstore.NewDisk().Open())
		j.Measure(&meter)
		for _, row := range []struct {
			messages int
			then     time.Duration
		}{{1, 48 * time.Hour}, {4, 2 * time.Second}, {1, time.Second}} {
			j.Append(journal.Batch{Messages: make([]message.Message, row.messages)})
			time.Sleep(row.then)
		}
		entries, err := j.Next(t.Context(), 0, adapters.Limit{Messages: 6, Bytes: 1 << 20}, 0)
		check(t, err)
		var verdicts []journal.Verdict
		for i, fate := range []journal.Fate{journal.Forwarded, journal.Forwarded, journal.Expired, journal.Resend, journal.Forwarded, journal.Forwarded} {
			verdicts = append(verdicts, journal.Verdict{Entry: entries[i], Fate: fate})
		}
		check(t, j.Settle(verdicts, nil))

		want := journal.Latency{Seconds: 48*3600 + 3 + 2*3 + 1}
		want.Buckets[slices.Index(journal.LatencyBounds[:], time.Second)] = 1
		want.Buckets[slices.Index(journal.LatencyBounds[:], 5*time.Second)] = 2
		want.Buckets[len(journal.LatencyBounds)] = 1
		if got := meter.Read(); got != want {
			t.Errorf("got %v, want %v", got, want)
		}
		check(t, j.Close())
	})
}
