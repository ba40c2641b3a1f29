package backup

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/cluster/assignment"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/engine/journal"
	"github.com/ferry/ferry/internal/engine/localend"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/queues/provider"
	"github.com/ferry/ferry/internal/saf"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/deadletter"
	"github.com/ferry/ferry/internal/store/postgres"
	"github.com/ferry/ferry/internal/store/schema"
	"github.com/ferry/ferry/internal/store/sqlite"
	"github.com/ferry/ferry/internal/testing/testpeer/pgpeer"
)

var (
	orders, paused, failing, outbound = queues.Queue("orders/é 1"), queues.Queue("paused"), queues.Queue("failing"), queues.Queue("outbound")
	prices                            = queues.Topic("prices")
	large                             = strings.Repeat("large", 4000)
	quiet                             = slog.New(slog.DiscardHandler)
	plenty                            = store.Usage{Messages: 1 << 30, Bytes: 1 << 40}
)

// partKeys is the database as one of a cluster's brokers sees it.
type partKeys struct {
	store.Backend
	assignment assignment.Name
}

func (k partKeys) stored(r store.Range) store.Range {
	from := k.assignment.Key(r.From)
	return store.Range{From: from, To: strings.TrimSuffix(from, r.From) + r.To}
}

func (k partKeys) Acquire(string) (store.Lease, error) {
	return k.Backend.Acquire(string(k.assignment))
}

func (k partKeys) Commit(change store.Change) error {
	stored := store.Change{Lease: change.Lease}
	for _, r := range change.Deletes {
		stored.Deletes = append(stored.Deletes, k.stored(r))
	}
	for _, put := range change.Puts {
		stored.Puts = append(stored.Puts, store.Put{Key: k.assignment.Key(put.Key), Value: put.Value})
	}
	return k.Backend.Commit(stored)
}

func (k partKeys) Scan(r store.Range, visit func(string, []byte) bool) error {
	stored := k.stored(r)
	return k.Backend.Scan(stored, func(key string, value []byte) bool { return visit(key[len(stored.From)-len(r.From):], value) })
}

// moved is an instance with every kind of record, after its move into a database.
type moved struct {
	t        *testing.T
	database *postgres.Store
	db       *store.DB
	id       string
	letters  store.Usage
}

func text(body string) message.Message { return message.Message{Body: []byte(body)} }

func waitFor(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("waited in vain for", what)
		}
	}
}

func move(t *testing.T) moved {
	dir := t.TempDir()
	s := must(sqlite.OpenDB(dir, sqlite.Options{Name: "shop"}))
	defer s.Close()
	db, imported := s, saf.Defaults()
	imported.Name, imported.Target = outbound.Name, must(adapters.ParseEndpoint("queue:paused"))
	b := must(queues.Open(s, queues.Options{AutoCreate: true, Logger: quiet, Destinations: map[queues.Destination]queues.Settings{outbound: imported.Queue}}))
	defer b.Close()
	session := must(b.NewRelay())
	fillQueues(t, b, session)
	fillTopic(t, b, session, db)
	fillLetters(t, session, db)

	bridges := must(engine.NewEngine(s, engine.Options{Adapters: map[string]adapters.Adapter{"queue": localend.New(provider.Of(b))}, Logger: quiet}))
	check(must(saf.NewAgent(s, provider.Of(b), bridges)).Add(imported))
	check(must(b.NewSession(queues.SessionOptions{})).Send(t.Context(), outbound, text("carried")))
	waitFor(t, "the journal to take it", func() bool { return len(journaled(db, "saf.outbound")) == 1 })
	bridges.Stop(t.Context(), engine.DrainInFlight)
	j := must(journal.Open(db, "events", func() store.Usage { return plenty }))
	check(j.Safe(t.Context(), j.Append(journal.Batch{Messages: []message.Message{text("e1"), text("e2")}}), 0))
	check(j.Close())
	check(db.Commit(store.Change{Lease: must(db.Acquire("test")), Puts: []store.Put{{Key: "roster/stopped", Value: []byte("record")}}}))

	m := moved{t: t, database: database(t, pgpeer.URL(t)), id: db.ID(), letters: db.Letters()}
	path := saved(t, func(f *os.File) error { return Make(t.Context(), dir, f, sqlite.Beside(dir, f.Name(), 0)) })
	same(t, "the instance", must(RestoreInto(t.Context(), path, m.database, false)), "shop")
	m.db = must(store.New(m.database, "", store.Limits{Quota: plenty}))
	return m
}

func fillQueues(t *testing.T, b *queues.Broker, session *queues.Session) {
	urgent := uint8(9)
	check(session.Send(t.Context(), orders, text("plain"), text(large),
		message.Message{Body: []byte("unit 1"), UnitOfOrder: "u"},
		message.Message{Body: []byte("unit 2"), UnitOfOrder: "u", Priority: &urgent},
		message.Message{Body: []byte("urgent"), Priority: &urgent},
		message.Message{Body: []byte("delayed"), DeliverAt: time.Now().Add(time.Hour)}))
	must(session.Claim("link"))
	check(must(session.Submit(t.Context(), queues.Transaction{Sends: []queues.Send{{To: paused, Message: text("once")}}, Key: "key", Terms: queues.Terms{Note: []byte("note")}}))())
	check(b.Pause(paused, queues.Pause{Incoming: true}))
	check(session.Send(t.Context(), must(session.TemporaryQueue()), message.Message{Body: []byte(large), UnitOfOrder: "u", Expires: time.Now().Add(time.Hour)}))
}

// fillTopic leaves bodies that are named after a subscription which is gone.
func fillTopic(t *testing.T, b *queues.Broker, session *queues.Session, db *store.DB) {
	must(session.Consume(prices, queues.ConsumerOptions{}))
	for i := range 6 {
		must(session.Consume(prices, queues.ConsumerOptions{Subscription: fmt.Sprint("s", i), Durable: true})).Close()
	}
	for range 20 {
		check(session.Send(t.Context(), prices, text(large)))
	}
	for i := 2; i < 6; i++ {
		check(b.Unsubscribe(prices.Name, fmt.Sprint("s", i)))
	}
	queues := func() (n int) {
		check(db.Scan(store.Prefix("queue/"), func(_ string, value []byte) bool {
			n += strings.Count(string(value), prices.Name)
			return true
		}))
		return n
	}
	waitFor(t, "the subscriptions to go", func() bool { return queues() == 3 })
}

// fillLetters leaves two of three.
func fillLetters(t *testing.T, session *queues.Session, db *store.DB) {
	remover := must(deadletter.OpenRemover(db))
	for range 3 {
		check(session.Send(t.Context(), failing, message.Message{Body: []byte("late"), Expires: time.Now().Add(50 * time.Millisecond)}))
	}
	waitFor(t, "expiry", func() bool { return db.Letters().Messages == 3 })
	must(remover.Purge(t.Context(), deadletter.Choice{ID: letters(db)[0]}))
}

func letters(db *store.DB) (ids []string) {
	check(deadletter.Scan(db, "", func(l deadletter.Letter) bool {
		ids = append(ids, l.ID)
		return true
	}))
	return ids
}

func journaled(db *store.DB, name string) (bodies []string) {
	check(journal.Browse(db, name, 0, func(_ uint64, m *message.Message) bool {
		bodies = append(bodies, string(m.Body))
		return true
	}))
	return bodies
}

func (m moved) open(name queues.Destination) (*queues.Broker, *queues.Session) {
	part := m.db.Part(name.String(), partKeys{m.database, assignment.Of(name)})
	b := must(queues.Open(part, queues.Options{Logger: quiet}))
	m.t.Cleanup(func() { check(b.Close()) })
	if all := b.Statuses(); len(all) != 1 || all[0].Destination != name {
		m.t.Fatalf("the broker of %s has %v", name, all)
	}
	return b, must(b.NewRelay())
}

func (m moved) take(session *queues.Session, from queues.Destination, options queues.ConsumerOptions, n int) (bodies []string) {
	consumer := must(session.Consume(from, options))
	defer consumer.Close()
	for range n {
		d := must(consumer.Receive(m.t.Context()))
		check(session.Acknowledge(d))
		bodies = append(bodies, string(d.Body))
	}
	return bodies
}

// kinds counts a part's keys.
func (m moved) kinds(name queues.Destination) map[string]int {
	counts := map[string]int{}
	for key := range entries(m.database) {
		if rest, is := strings.CutPrefix(key, assignment.Of(name).Key("")); is && rest != schema.Broker && !strings.Contains(rest, "once/") {
			kind, _, _ := strings.Cut(rest, "/")
			counts[kind]++
		}
	}
	return counts
}

func TestAnInstanceMovesIntoAClusterWithEveryKindOfRecord(t *testing.T) {
	m := move(t)
	same(t, "identity", []string{m.db.Name(), m.db.ID()}, []string{"shop", m.id})
	var want []postgres.Assignment
	for _, name := range []string{"bridge:events", "bridge:stopped", "queue:failing", "queue:orders/é 1", "queue:outbound", "queue:paused", "topic:prices"} {
		want = append(want, postgres.Assignment{Name: name})
	}
	same(t, "posts", assignments(m.database), want)
	onceTimers := 0
	for key := range entries(m.database) {
		kind, _, _ := strings.Cut(key, "/")
		if !slices.Contains(strings.Fields("instance head row run roster dead dead-removed once note part"), kind) || strings.Contains(key, "temp") {
			t.Errorf("%s was copied", key)
		}
		if kind == "part" && strings.Contains(key, "once/") {
			onceTimers++
		}
	}
	same(t, "timers of idempotency keys", onceTimers, 1)
	same(t, "journals", append(journaled(m.db, "events"), journaled(m.db, "saf.outbound")...), []string{"e1", "e2", "carried"})

	must(deadletter.OpenRemover(m.db))
	m.open(failing)
	same(t, "the tally of dead letters", m.db.Letters(), m.letters)
	same(t, "dead letters", len(letters(m.db)), 2)

	same(t, "the queue's keys", m.kinds(orders), map[string]int{"destination": 1, "queue": 1, "count": 1, "m": 6, "unit": 2, "timer": 1, "body": 1, "sharers": 1})
	b, session := m.open(orders)
	same(t, "the queue", m.take(session, orders, queues.ConsumerOptions{}, 5), []string{"urgent", "plain", large, "unit 1", "unit 2"})
	for left, err := range b.Browse(t.Context(), queues.Selection{From: orders}, 0) {
		same(t, "what is left", string(must(left, err).Body), "delayed")
	}
	same(t, "the queue's keys", m.kinds(orders), map[string]int{"destination": 1, "queue": 1, "count": 1, "m": 1, "timer": 1})

	same(t, "the topic's keys", m.kinds(prices), map[string]int{"destination": 1, "queue": 2, "count": 2, "m": 40, "body": 20, "sharers": 20})
	_, session = m.open(prices)
	for _, name := range []string{"s0", "s1"} {
		same(t, name, m.take(session, prices, queues.ConsumerOptions{Subscription: name, Durable: true}, 20), slices.Repeat([]string{large}, 20))
	}
	same(t, "the drained topic's keys", m.kinds(prices), map[string]int{"destination": 1, "queue": 2, "count": 2})

	b, session = m.open(paused)
	same(t, "the pause", must(b.Status(paused)).Paused, queues.Pause{Incoming: true})
	check(b.Resume(paused, queues.Pause{Incoming: true}))
	same(t, "the note", string(must(session.Claim("link"))), "note")
	wait, err := session.Submit(t.Context(), queues.Transaction{Sends: []queues.Send{{To: paused, Message: text("once")}}, Key: "key"})
	if err == nil {
		err = wait()
	}
	if !errors.Is(err, queues.ErrRepeated) {
		t.Errorf("with the same key again: %v", err)
	}
}

func TestMessagesOfAQueueWhoseRecordIsDamagedMoveToo(t *testing.T) {
	dir := t.TempDir()
	s := must(sqlite.OpenDB(dir, sqlite.Options{}))
	defer s.Close()
	b := must(queues.Open(s, queues.Options{AutoCreate: true}))
	check(must(b.NewSession(queues.SessionOptions{})).Send(t.Context(), orders, text(large)))
	check(b.Close())
	var key string
	db := s
	check(db.Scan(store.Prefix("queue/"), func(k string, _ []byte) bool { key = k; return false }))
	check(db.Commit(store.Change{Lease: must(db.Acquire("test")), Puts: []store.Put{{Key: key, Value: []byte("rubbish")}}}))

	m := moved{t: t, database: database(t, pgpeer.URL(t))}
	must(RestoreInto(t.Context(), saved(t, func(f *os.File) error { return Make(t.Context(), dir, f, sqlite.Beside(dir, f.Name(), 0)) }), m.database, false))
	m.db = must(store.New(m.database, "", store.Limits{Quota: plenty}))
	name := queues.Queue("ferry.damaged." + queueOf(key))
	_, session := m.open(name)
	same(t, "messages", m.take(session, name, queues.ConsumerOptions{}, 1), []string{large})
}
