package cluster

import (
	"context"
	"crypto/tls"
	"encoding/gob"
	"errors"
	"log/slog"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/cluster/assignment"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/deadletter"
	"github.com/ferry/ferry/internal/store/postgres"
	"github.com/ferry/ferry/internal/store/schema"
	"github.com/ferry/ferry/internal/testing/testnet"
	"github.com/ferry/ferry/internal/testing/testpeer/pgpeer"
)

func TestMain(m *testing.M) {
	code := m.Run()
	pgpeer.Stop()
	os.Exit(code)
}

// idle is Work that defines a bridge and a queue of two parts, and runs nothing.
type idle struct{}

var queue = queues.Queue("q")

func (idle) Terms() (Terms, error) {
	return Terms{Placements: map[assignment.Name]assignment.Placement{assignment.OfBridge("x"): {}, assignment.Of(queue): {Distributed: true, Members: []string{"a", "b"}}}}, nil
}
func (idle) Assign(_, _ map[assignment.Name]bool) error      { return nil }
func (idle) Answer(context.Context, []byte) ([]byte, bool)   { return nil, true }
func (idle) Replay(context.Context, deadletter.Replay) error { return nil }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// alone gives a member that holds everything, and no longer looks at who does.
func alone(t *testing.T) *Member {
	t.Parallel()
	m, err := Join(t.Context(), Options{
		Name: "a", URL: pgpeer.URL(t), Lease: time.Minute, Waiting: func() {}, Log: slog.New(slog.DiscardHandler),
		Limits: store.Limits{Quota: store.Usage{Messages: 1000, Bytes: 1 << 20}},
	})
	must(t, err)
	must(t, m.Broker().Configure(queues.Options{Destinations: map[queues.Destination]queues.Settings{queue: queues.Defaults()}}))
	listener, err := net.Listen("tcp", testnet.Address(testnet.Ports(t)))
	must(t, err)
	listener = m.Start(idle{}, listener, nil)
	t.Cleanup(func() { must(t, errors.Join(listener.Close(), m.Close())) })
	m.Stop()
	return m
}

func TestWhatHasLostItsAssignmentIsFencedAndCannotTakeItBack(t *testing.T) {
	m := alone(t)
	lease, err := m.db.Acquire(schema.JournalLease + "x")
	must(t, err)
	keys := m.partAt("queue:q~1").keys
	must(t, errors.Join(m.database.Release("bridge:x"), m.database.Release("queue:q~1")))

	_, again := m.db.Acquire(lease.Name)
	for what, err := range map[string]error{
		"a journal's commit": m.db.Commit(store.Change{Lease: lease}), "a journal's opening": again, "a broker's commit": keys.Commit(store.Change{Lease: keys.lease}),
	} {
		if !errors.Is(err, store.ErrFenced) {
			t.Errorf("%s: %v", what, err)
		}
	}
}

func TestASendThatGoesByAnOlderCutIsRefused(t *testing.T) {
	s := alone(t).Broker().newSession(queues.SessionOptions{}, false)
	defer s.Close()
	b, err := s.branchAt(t.Context(), "queue:q~1")
	must(t, err)
	_, err = inBranch(t.Context(), b, submitCall{Parts: 6, Messages: messages{{}}, To: []queues.Destination{queues.Queue("q~1")}})
	if !errors.Is(err, errMoved) {
		t.Error(err)
	}
}

func TestALinksWriteDoesNotPassAFailedOneAtAnotherPart(t *testing.T) {
	m := alone(t)
	s := m.Broker().newSession(queues.SessionOptions{}, true)
	defer s.Close()
	_, err := s.Claim("link", queue)
	must(t, err)
	// Unit "d" is in the first part, whose commits are slow to fail. Unit "a" is in the second.
	_, err = pgpeer.Connect(t, m.URL).Exec(t.Context(), `
		CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			IF position('q~1/'::bytea IN NEW.key) > 0 THEN PERFORM pg_sleep(0.2); RAISE disk_full; END IF; RETURN NEW; END $$;
		CREATE TRIGGER refuse BEFORE INSERT ON ferry_entries FOR EACH ROW EXECUTE FUNCTION refuse()`)
	must(t, err)
	for _, unit := range []string{"d", "a"} {
		wait, err := s.Submit(t.Context(), queues.Transaction{Sends: []queues.Send{{To: queue, Message: message.Message{UnitOfOrder: unit}}}, Terms: queues.Terms{Note: []byte(unit)}})
		if unit == "d" {
			must(t, err)
		} else if err == nil && wait() == nil {
			t.Error("the second write has landed")
		}
	}
}

func TestAStrangerCannotCallAMember(t *testing.T) {
	m := alone(t)
	call := func(config *tls.Config) error {
		conn, err := net.Dial("tcp", m.Address())
		must(t, err)
		defer conn.Close()
		_, err = conn.Write([]byte{callsFollow})
		must(t, err)
		secured := tls.Client(conn, config)
		out := gob.NewEncoder(secured)
		return errors.Join(out.Encode(request{Op: "pingCall"}), out.Encode(pingCall{}), gob.NewDecoder(secured).Decode(&reply{}))
	}
	must(t, call(m.trust.config))
	other, err := newTrust("another secret")
	must(t, err)
	for _, certificates := range [][]tls.Certificate{nil, other.config.Certificates} {
		config := m.trust.config.Clone()
		if config.Certificates = certificates; call(config) == nil {
			t.Errorf("a call with %d certificates of its own was answered", len(certificates))
		}
	}
}

func TestMembersOfTwoProtocolsRefuseEachOther(t *testing.T) {
	m := alone(t)
	first, err := postgres.Open(m.URL, nil, time.Minute)
	must(t, err)
	defer first.Close()
	const firstNote = `{"address":"127.0.0.1:1"}`
	if _, err := first.Renew("old", time.Minute, []byte(firstNote)); err == nil || !strings.Contains(err.Error(), "member a speaks cluster protocol 2 and this Ferry speaks 1; stop every member") {
		t.Errorf("an older member: %v", err)
	}
	must(t, m.Close())
	_, err = first.Renew("old", time.Minute, []byte(firstNote))
	must(t, err)
	if _, err := Join(t.Context(), m.Options); err == nil || !strings.Contains(err.Error(), "member old speaks cluster protocol 1 and this Ferry speaks 2") {
		t.Errorf("a newer member: %v", err)
	}
}
