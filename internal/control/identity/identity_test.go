package identity

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/engine/journal"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/sqlite"
)

var queue, topic = queues.Queue("q"), queues.Topic("t")

// opened is a data folder with a journal that reads a log, and a broker.
type opened struct {
	db      *store.DB
	journal *journal.Journal
	broker  *queues.Broker
	session *queues.Session
	// note is the proof that another Ferry has there.
	note []byte
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func with(t *testing.T, dir, name string, use func(opened)) {
	t.Helper()
	s, err := sqlite.OpenDB(dir, sqlite.Options{Name: name})
	must(t, err)
	o := opened{db: s}
	o.journal, err = journal.Open(o.db, "b", func() store.Usage { return store.Usage{Messages: 100, Bytes: 1 << 20} })
	must(t, err)
	o.broker, err = queues.Open(s, queues.Options{Destinations: map[queues.Destination]queues.Settings{queue: queues.Defaults(), topic: queues.Defaults()}})
	must(t, err)
	o.session, err = o.broker.NewRelay()
	must(t, err)
	o.note, err = o.session.Claim("far")
	must(t, err)
	use(o)
	must(t, errors.Join(o.journal.Close(), o.broker.Close(), s.Close()))
}

// copied is a folder as a crash leaves it, with the ids of its store and its journal.
func copied(t *testing.T) (dir string, ids [2]string) {
	dir = t.TempDir()
	with(t, dir, "old.1", func(o opened) {
		ids = [2]string{o.db.ID(), o.journal.ID()}
		end := journal.End{URL: "kafka://k?topic=t", Last: adapters.Mark{Run: 1, Number: 1}}
		must(t, errors.Join(o.journal.ResumeSource(end, false), o.journal.ResumeTarget(end)))
		o.journal.Append(journal.Batch{Messages: make([]message.Message, 2), State: []byte("position")})
		o.journal.Append(journal.Batch{Messages: make([]message.Message, 1), Keeping: journal.Prepared})
		for _, name := range []string{"app", "ferry.old.1.b"} {
			_, err := o.session.Consume(topic, queues.ConsumerOptions{Subscription: name, Durable: true})
			must(t, err)
		}
		wait, err := o.session.Submit(t.Context(), queues.Transaction{Sends: []queues.Send{{To: queue}, {To: topic}}, Terms: queues.Terms{Note: []byte("proof")}})
		must(t, err)
		must(t, wait())
	})
	return dir, ids
}

func held(b *queues.Broker) map[string]int64 {
	all := map[string]int64{}
	for from, messages := range backlogs(b) {
		all[from.Subscription] = messages
	}
	return all
}

func TestARefusalChangesNothing(t *testing.T) {
	dir, ids := copied(t)
	if _, err := Reset(t.Context(), dir, "OLD_1", Discard); !errors.Is(err, ErrSameName) {
		t.Errorf("a name that NATS cannot tell from the old one: %v", err)
	}
	outcome, err := Reset(t.Context(), dir, "new", Undecided)
	same(t, errors.Is(err, ErrUndecided), true)
	same(t, outcome.Holdings, []Holding{{"bridge b", 3}, {"queue q", 1}, {"subscription app of topic t", 1}, {"subscription ferry.old.1.b of topic t", 1}})
	with(t, dir, "", func(o opened) {
		same(t, []string{o.db.Name(), o.db.ID(), o.journal.ID(), string(o.note)}, []string{"old.1", ids[0], ids[1], "proof"})
		same(t, o.journal.Summary().Held.Messages, 3)
	})
	if _, err := Reset(t.Context(), t.TempDir(), "new", Keep); err == nil || !strings.Contains(err.Error(), "there is no store") {
		t.Errorf("an empty folder: %v", err)
	}
}

func TestAResetCopyHasNothingOfTheOriginalsButWhatItIsToldToKeep(t *testing.T) {
	for fate, want := range map[Fate]struct {
		pending  int64
		held     map[string]int64
		stranded []string
	}{
		Keep:    {3, map[string]int64{"": 1, "app": 1, "ferry.old.1.b": 1}, []string{"ferry.old.1.b"}},
		Discard: {0, map[string]int64{"": 0, "app": 0}, nil},
	} {
		dir, ids := copied(t)
		outcome, err := Reset(t.Context(), dir, "", fate)
		must(t, err)
		same(t, outcome.Stranded, want.stranded)
		with(t, dir, "", func(o opened) {
			if o.db.Name() != outcome.NewName || !strings.HasPrefix(o.db.Name(), "old.1-") || o.db.ID() == ids[0] || o.journal.ID() == ids[1] || o.note != nil {
				t.Errorf("%s: %s could be taken for the original", fate, o.db.Name())
			}
			source, prepared, err := o.journal.Source()
			must(t, err)
			target, _, _ := o.journal.Target()
			same(t, []journal.End{source, {Last: target.Last}}, []journal.End{{URL: "kafka://k?topic=t", State: []byte("position")}, {}})
			same(t, []int64{o.journal.Summary().Books.Pending, int64(len(prepared))}, []int64{want.pending, 0})
			same(t, held(o.broker), want.held)
		})
	}
}
