package promises_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/engine/journal"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/sqlite"
	"github.com/ferry/ferry/qos"
)

// withCrashed opens the journal of a bridge that the config does not have, so that
// an instance leaves it as it is.
func withCrashed(t *testing.T, dir string, use func(*store.DB, *journal.Journal)) {
	t.Helper()
	s, err := sqlite.OpenDB(dir, sqlite.Options{})
	must(t, err)
	j, err := journal.Open(s, "crashed", func() store.Usage { return store.Usage{Messages: 10, Bytes: 1 << 20} })
	must(t, err)
	use(s, j)
	must(t, j.Close())
	must(t, s.Close())
}

// crash leaves the records that only a crash can.
func crash(t *testing.T, dir string) {
	withCrashed(t, dir, func(_ *store.DB, j *journal.Journal) {
		take := func(body string, keeping journal.Keeping) {
			receipt := j.Append(journal.Batch{Messages: []message.Message{{Body: []byte(body)}}, State: []byte("at " + body), Keeping: keeping})
			must(t, j.Safe(t.Context(), receipt, 0))
		}
		must(t, j.ResumeTarget(journal.End{URL: "to", State: []byte("proof")}))
		take("suspect", journal.Prepared)
		must(t, j.ResumeSource(journal.End{URL: "from"}, false))
		take("unanswered", journal.Stored)
		entries, err := j.Next(t.Context(), 0, adapters.Limit{Messages: 1, Bytes: 1 << 20}, 0)
		must(t, err)
		must(t, j.Reserve(entries, qos.ExactlyOnce, qos.ExactlyOnce))
		take("prepared", journal.Prepared)
		must(t, j.Warn("a warning"))
	})
}

func expectCrashed(t *testing.T, dir string) {
	withCrashed(t, dir, func(_ *store.DB, j *journal.Journal) {
		source, prepared, err := j.Source()
		must(t, err)
		target, unanswered, level := j.Target()
		if len(prepared) != 1 || len(unanswered) != 1 || j.Summary().Suspects != 1 {
			t.Fatalf("%d prepared, %d unanswered and %d suspects", len(prepared), len(unanswered), j.Summary().Suspects)
		}
		if issued, err := j.Issued(unanswered[0].Mark); !issued {
			t.Errorf("the journal does not know its own mark: %v", err)
		}
		got := []string{source.URL, string(source.State), target.URL, string(target.State), string(unanswered[0].Message.Body), level.String(), j.Summary().Warnings[0].Text}
		if diff := cmp.Diff([]string{"from", "at prepared", "to", "proof", "unanswered", "exactly-once", "a warning"}, got); diff != "" {
			t.Error(diff)
		}
	})
}
