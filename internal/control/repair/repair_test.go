package repair

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/control/backup"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/deadletter"
	"github.com/ferry/ferry/internal/store/schema"
	"github.com/ferry/ferry/internal/store/sqlite"
)

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

var orders, others = queues.Queue("orders"), queues.Queue("others")

// ferry is a broker on a data folder.
type ferry struct {
	*queues.Broker
	t     *testing.T
	store *store.DB
}

func start(t *testing.T, dir string) *ferry {
	s := must(sqlite.OpenDB(dir, sqlite.Options{}))
	f := &ferry{must(queues.Open(s, queues.Options{AutoCreate: true, Logger: slog.New(slog.DiscardHandler)})), t, s}
	t.Cleanup(f.stop)
	return f
}

func (f *ferry) stop() { _, _ = f.Close(), f.store.Close() }

func body(i int) string { return fmt.Sprintf("<order %05d>", i) }

func bodies(from, to int) (all []string) {
	for i := from; i < to; i++ {
		all = append(all, body(i))
	}
	return all
}

func (f *ferry) send(to queues.Destination, like message.Message, bodies ...string) {
	s := must(f.NewSession(queues.SessionOptions{}))
	defer s.Close()
	var all []message.Message
	for _, text := range bodies {
		like.Body = []byte(text)
		all = append(all, like)
	}
	check(s.Send(f.t.Context(), to, all...))
}

func (f *ferry) drain(from queues.Destination) (got []string, err error) {
	s := must(f.NewSession(queues.SessionOptions{Mode: queues.AutoAck}))
	defer s.Close()
	c := must(s.Consume(from, queues.ConsumerOptions{}))
	for {
		batch, err := c.ReceiveBatch(f.t.Context(), queues.Limit{Messages: 500})
		if len(batch) == 0 {
			return got, err
		}
		for _, d := range batch {
			got = append(got, string(d.Body))
		}
	}
}

func (f *ferry) backlog(d queues.Destination) queues.Backlog { return must(f.Status(d)).Backlogs[0] }

func (f *ferry) letters() (all []deadletter.Letter) {
	check(deadletter.Scan(f.store, "", func(l deadletter.Letter) bool { all = append(all, l); return true }))
	return all
}

// spoil changes the database, given the offset of some text in it.
func spoil(dir, text string, change func(file []byte, at int)) {
	path := filepath.Join(dir, "ferry.db")
	file := must(os.ReadFile(path))
	change(file, bytes.Index(file, []byte(text)))
	check(os.WriteFile(path, file, 0o600))
}

const pageSize, block = 16 << 10, 4096

func backUp(t *testing.T, dir string) (path string, err error) {
	path = filepath.Join(t.TempDir(), "backup")
	_, err = backup.Save(path, func(f *os.File) error { return backup.Make(t.Context(), dir, f, sqlite.Beside(dir, path, 0)) })
	return path, err
}

func TestADamagedPageMarksItsQueueStopsNoOtherAndIsRepaired(t *testing.T) {
	const total = 4000
	for name, offset := range map[string]int{"the head of a page": 0, "the rows of a page": 2 * block} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			f := start(t, dir)
			f.send(others, message.Message{}, bodies(total, total+500)...)
			f.send(orders, message.Message{UnitOfOrder: "u"}, bodies(0, total)...)
			if r := must(Check(t.Context(), dir)); !r.Whole() {
				t.Fatalf("before any damage: %+v", r)
			}
			f.stop()
			spoil(dir, body(total/2), func(file []byte, at int) { clear(file[at/pageSize*pageSize+offset:][:block]) })

			f = start(t, dir)
			got, err := f.drain(orders)
			if !errors.Is(err, store.ErrDamaged) || !strings.Contains(err.Error(), `queue "orders"`) || !strings.Contains(err.Error(), "ferry store repair") {
				t.Fatalf("after %d messages: %v", len(got), err)
			}
			f.send(others, message.Message{}, body(total+500))
			if rest, err := f.drain(others); err != nil || !slices.Equal(rest, bodies(total, total+501)) {
				t.Errorf("the other queue gave %d messages and %v", len(rest), err)
			}
			if !f.backlog(orders).Damaged || f.backlog(others).Damaged {
				t.Error("the wrong queues are marked")
			}
			if path, err := backUp(t, dir); !errors.Is(err, store.ErrDamaged) || len(must(os.ReadDir(filepath.Dir(path)))) > 0 {
				t.Errorf("a backup: %v", err)
			}
			if r := must(Check(t.Context(), dir)); r.Fault == "" || r.Audited {
				t.Errorf("a check while it runs: %+v", r)
			}
			if _, err := Run(t.Context(), dir); err == nil || !strings.Contains(err.Error(), "stop that one first") {
				t.Errorf("a repair while it runs: %v", err)
			}
			f.stop()

			checked, r := must(Check(t.Context(), dir)), must(Run(t.Context(), dir))
			if len(r.Findings) != 1 || !slices.Equal(r.Findings, checked.Findings) || r.Findings[0].Damaged > block/80 || r.Findings[0].Missing > 0 {
				t.Fatalf("the check found %+v and the repair %+v", checked, r)
			}
			if again := must(Run(t.Context(), dir)); !again.Whole() || again.Kept != "" {
				t.Errorf("a second repair: %+v", again)
			}
			f = start(t, dir)
			got = append(got, must(f.drain(orders))...)
			lost, books := r.Findings[0].Damaged, f.backlog(orders).Books
			if !slices.IsSorted(got) || len(slices.Compact(got)) != len(got) || int64(len(got))+lost != total || int64(len(f.letters())) != lost {
				t.Errorf("%d messages came, and there are %d letters for %d damaged", len(got), len(f.letters()), lost)
			}
			if books != (queues.Books{Received: total, Acknowledged: total - lost, Failed: lost}) {
				t.Errorf("the books are %+v", books)
			}
			must(backUp(t, dir))
		})
	}
}

func TestAChangedBodyIsFoundInTheStoreAndInItsBackup(t *testing.T) {
	dir := t.TempDir()
	f := start(t, dir)
	f.send(orders, message.Message{}, "first", strings.Repeat("large ", 20_000), "last")
	f.stop()
	spoil(dir, "large large", func(file []byte, at int) { file[at] ^= 1 })
	want := []store.Finding{{Place: `queue "orders"`, Intact: 2, Damaged: 1}}
	if got := must(InBackup(t.Context(), must(backUp(t, dir)))); !slices.Equal(got, want) {
		t.Errorf("in the backup: %+v", got)
	}
	if r := must(Run(t.Context(), dir)); !slices.Equal(r.Findings, want) || r.Kept == "" {
		t.Errorf("the repair: %+v", r)
	}
	f = start(t, dir)
	if got, letters := must(f.drain(orders)), f.letters(); !slices.Equal(got, []string{"first", "last"}) || len(letters) != 1 || len(letters[0].Message.Body) != 120_000 {
		t.Errorf("got %q and %d letters", got, len(letters))
	}
}

func TestARepairCountsMissingRowsAndMakesTheIndexesAgain(t *testing.T) {
	dir := t.TempDir()
	f := start(t, dir)
	f.send(orders, message.Message{UnitOfOrder: "u", Expires: time.Now().Add(time.Hour)}, strings.Repeat("large ", 20_000), "b", "c")
	check(f.Close())
	db := f.store
	mend, rows := store.NewMender(db), 0
	check(db.Walk(store.Prefix("m/"), func(key string, _ []byte) error {
		if rows++; rows == 1 {
			mend.Delete(store.Only(key))
		}
		return nil
	}))
	mend.Delete(store.Prefix("queue/"))
	check(mend.Flush())
	f.stop()

	r := must(Run(t.Context(), dir))
	if len(r.Findings) != 1 || r.Findings[0].Missing != 1 || r.Findings[0].Intact != 2 {
		t.Fatalf("%+v", r)
	}
	f = start(t, dir)
	statuses := f.Statuses()
	found := statuses[slices.IndexFunc(statuses, func(s queues.Status) bool { return strings.HasPrefix(s.Destination.Name, "ferry.damaged.") })]
	if got := must(f.drain(found.Destination)); !slices.Equal(got, []string{"b", "c"}) {
		t.Errorf("got %q", got)
	}
	if letters := f.letters(); len(letters) != 1 || len(letters[0].Message.Body) != 120_000 {
		t.Errorf("the body that was left gave %d letters", len(letters))
	}
}

func TestALostNameAndIdentityAreReported(t *testing.T) {
	dir := t.TempDir()
	f := start(t, dir)
	f.send(orders, message.Message{}, "a")
	f.stop()
	// The first row lies at the very end of its page, and the next ones before it.
	spoil(dir, schema.InstanceID, func(file []byte, at int) { clear(file[at-8 : (at/pageSize+1)*pageSize]) })
	r := must(Run(t.Context(), dir))
	if len(r.Findings) != 2 || !strings.Contains(r.Findings[0].Detail, "name") || !strings.Contains(r.Findings[1].Detail, "identity") {
		t.Errorf("%+v", r)
	}
	if got := must(start(t, dir).drain(orders)); !slices.Equal(got, []string{"a"}) {
		t.Errorf("got %q", got)
	}
}

func TestBooksThatBeginAgainOverwriteNoSharedBody(t *testing.T) {
	for name, repaired := range map[string]bool{"after a repair": true, "after a start": false} {
		t.Run(name, func(t *testing.T) {
			dir, news := t.TempDir(), queues.Topic("news")
			// A body has its key from either subscription, so it takes many to be sure of some from each.
			const each = 300
			many := func(text string, size int) []string { return slices.Repeat([]string{strings.Repeat(text, size)}, each) }
			f := start(t, dir)
			read := func(subscription string) (got []string) {
				s := must(f.NewSession(queues.SessionOptions{Mode: queues.AutoAck}))
				defer s.Close()
				c := must(s.Consume(news, queues.ConsumerOptions{Subscription: subscription, Durable: true}))
				for {
					batch := must(c.ReceiveBatch(t.Context(), queues.Limit{Messages: each}))
					if len(batch) == 0 {
						return got
					}
					for _, d := range batch {
						got = append(got, string(d.Body[:min(1, len(d.Body))]))
					}
				}
			}
			read("a")
			read("b")
			f.send(news, message.Message{}, many("1", 5000)...)
			read("a")
			check(f.Close())
			db := f.store
			mend := store.NewMender(db)
			check(db.Walk(store.Prefix("count/"), func(key string, _ []byte) error { mend.Put(store.Put{Key: key, Value: []byte("damaged")}); return nil }))
			check(mend.Flush())
			if f.stop(); repaired {
				must(Run(t.Context(), dir))
			}
			f = start(t, dir)
			f.send(news, message.Message{}, many("2", 5000)...)
			if got := read("b"); !slices.Equal(got, append(many("1", 1), many("2", 1)...)) {
				t.Errorf("got %s", strings.Join(got, ""))
			}
		})
	}
}
