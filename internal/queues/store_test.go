package queues

import (
	"strings"
	"testing"
	"time"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/schema"
)

func TestAStartReadsNoMessages(t *testing.T) {
	run(t, func(s *Settings) { s.TTL = time.Hour }, func(r *rig) {
		r.send(orders, numbers(500)...)
		r.crash()
		if read := r.backend.rows.Load(); read > 10 {
			r.t.Fatalf("%d rows were read", read)
		}
		r.equal("counted", int64(500), r.backlog(orders).Messages)
	})
}

func TestAKeyStoresOnceForADayThroughCrashesAndAFullQueue(t *testing.T) {
	run(t, func(s *Settings) { s.Quota.Messages = 1 }, func(r *rig) {
		submit := func(fingerprint string) error {
			return r.session(AutoAck).do(r.ctx, Transaction{Key: "k", Fingerprint: fingerprint, Sends: []Send{{To: orders}}})
		}
		r.must(submit("a"))
		r.crash()
		r.fails(submit("a"), ErrRepeated)
		r.fails(submit("b"), ErrInUse, "different request")
		r.expect(r.consumer(AutoAck, orders, ConsumerOptions{}), "")
		time.Sleep(keyLife + time.Second)
		r.must(submit("b"))
	})
}

func TestPipelinedRepeatsOfAKeyStoreOnce(t *testing.T) {
	run(t, nil, func(r *rig) {
		s := r.session(AutoAck)
		for range 50 {
			_, _ = s.Submit(r.ctx, Transaction{Key: "k", Sends: []Send{{To: orders}}})
		}
		r.holds(orders, "")
	})
}

func TestALinkHasOneSessionAndNothingPassesItsFailedWrite(t *testing.T) {
	run(t, nil, func(r *rig) {
		claim := func(want string) *Session {
			s, _ := r.NewRelay()
			note, err := s.Claim("link")
			r.must(err)
			r.equal("note", want, string(note))
			return s
		}
		submit := func(s *Session, body string) error {
			return s.do(r.ctx, Transaction{Terms: Terms{Note: []byte(body)}, Sends: []Send{{orders, texts(body)[0]}}})
		}
		s := claim("")
		_, err := r.session(AutoAck).Claim("link")
		r.fails(err, ErrInUse)
		r.must(submit(s, "1"))
		r.backend.refuseNext.Store(true)
		r.fails(submit(s, "2"), errRefused)
		time.Sleep(time.Second)
		r.fails(submit(s, "3"), errRefused)
		s.Close()
		claim("1")
		r.holds(orders, "1")
	})
}

// damage changes a byte in the first value with this prefix, while the broker is down.
func (r *rig) damage(prefix string, at func(size int) int) {
	key := r.keys(prefix)[0]
	value, err := r.db.Get(key)
	r.must(err)
	value[at(len(value))] ^= 1
	r.must(r.db.Commit(store.Change{Lease: r.writer.lease, Puts: []store.Put{{Key: key, Value: value}}}))
	r.crash()
}

func TestADamagedMessageIsADeadLetterAndHoldsUpNoOther(t *testing.T) {
	first, last := func(int) int { return 0 }, func(size int) int { return size - 1 }
	for _, prefix := range []string{schema.Message, schema.Body} {
		for _, at := range []func(int) int{first, last} {
			run(t, nil, func(r *rig) {
				r.must(r.trySend(orders, message.Message{UnitOfOrder: "u", Body: make([]byte, 2*inlineBytes)}, message.Message{UnitOfOrder: "u", Body: []byte("next")}))
				r.damage(prefix, at)
				r.expect(r.consumer(AutoAck, orders, ConsumerOptions{}), "next")
				letters := r.letters()
				r.equal("one damaged letter", true, len(letters) == 1 && strings.HasPrefix(letters[0], "damaged "))
				r.equal("bytes", int64(0), r.backlog(orders).Bytes)
			})
		}
	}
}

func TestDamagedRecordsLoseNoMessage(t *testing.T) {
	run(t, nil, func(r *rig) {
		r.send(orders, "a", "b")
		r.damage(schema.Count, func(int) int { return 10 })
		r.send(orders, "c")
		r.equal("counted again", int64(3), r.backlog(orders).Messages)
		r.damage(schema.Queue, func(int) int { return 10 })
		found := r.Statuses()[1]
		r.equal("orphaned", true, found.Orphaned)
		moved, err := r.Move(r.ctx, Selection{From: found.Destination}, orders, nil)
		r.must(err)
		r.equal("moved", int64(3), moved)
		r.holds(orders, "a", "b", "c")
	})
}
