package rabbitmq

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"unicode/utf8"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/testing/testpeer/rabbitpeer"
)

// bookkeeping asks the broker for the queues whose names begin with the link's.
func (r *rig) bookkeeping() []string {
	names := r.Eval(r.T, `[binary_to_list(N) || {_, _, _, N} <- rabbit_amqqueue:list_names()]`)
	return slices.DeleteFunc(strings.Split(names, `"`), func(name string) bool { return !strings.HasPrefix(name, r.link.Name) })
}

// layOut makes one of the first release's queues, as that left it.
func (r *rig) layOut(role, queue string, p amqp.Publishing) {
	sum := sha256.Sum256([]byte(r.link.Name + "\n" + queue + "\n"))
	name := fmt.Sprintf("%s.%s.%x", r.link.Name, role, sum[:6])
	r.DeclareQueue(r.T, name, rabbitpeer.Classic, amqp.Table{"x-max-length": int64(1), "x-overflow": "drop-head"})
	r.Publish(r.T, "", name, p)
}

func TestTheFirstReleasesWitnessIsTakenOver(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		for _, restarted := range []bool{false, true} {
			queue, items := r.useQueue(rabbitpeer.Classic, nil), r.items(4)
			r.layOut("target", queue, proofMessage(items[2].Mark.String()+"/OLDTURN2"))
			if !restarted {
				r.layOut("canary", queue, amqp.Publishing{})
			}
			for range 2 { // Ferry is killed before it has stored what it learnt
				r.checkpoint = adapters.Checkpoint{Last: items[0].Mark, Unanswered: items[1:], State: []byte(`{"about":"","turn":"OLDTURN2","found":"0.0/OLDSEED3"}`)}
				target, proof := recovered(r, r.adapter.OpenTarget)
				r.want(spell(proof.Outcomes), map[bool]string{false: "AAL", true: ""}[restarted])
				r.want(fmt.Sprint(slices.Sorted(slices.Values(r.bookkeeping()))), fmt.Sprint([]string{inside(target).lock.queue, inside(target).canary.queue}))
				r.must(target.Close())
			}
			r.layOut("canary", queue, amqp.Publishing{})
			r.layOut("fence", queue, amqp.Publishing{})
			r.layOut("target", queue, amqp.Publishing{})
			r.must(r.adapter.Forget(r.ctx, r.link))
			r.want(fmt.Sprint(r.bookkeeping()), "[]")
		}
	})
}

func TestTheFirstReleasesMarkerIsTakenOver(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		queue, acks := r.useQueue(rabbitpeer.Classic, nil), []adapters.Item{r.item(nil), r.item(nil)}
		r.layOut("source", queue, proofMessage(acks[0].Mark.String()))
		for range 2 {
			r.checkpoint = adapters.Checkpoint{Unanswered: acks}
			s, proof := recovered(r, r.adapter.OpenSource)
			marker := s.(*source).lock.queue
			r.want(fmt.Sprint(spell(proof.Outcomes), proof.Crashed, slices.Sorted(slices.Values(r.bookkeeping()))), fmt.Sprint("AL", false, []string{marker, marker + ".canary"}))
			r.must(s.Close())
		}
	})
}

func TestOfConnectionsThatBeginTogetherAtMostOneGetsTheLock(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		r.useQueue(rabbitpeer.Classic, nil)
		var all sync.WaitGroup
		var holders atomic.Int32
		for range 4 {
			target, err := r.adapter.OpenTarget(r.ctx, r.link)
			r.must(err)
			defer target.Close()
			all.Go(func() {
				if _, err := target.Recover(r.ctx, adapters.Checkpoint{}); err == nil {
					holders.Add(1)
				} else if !errors.Is(err, adapters.ErrLocked) {
					r.Error(err)
				}
			})
		}
		if all.Wait(); holders.Load() > 1 {
			r.Errorf("%d hold the lock", holders.Load())
		}
	})
}

func TestAConnectionThatHasDeletedAnEmptySlotLooksForARival(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		r.useQueue(rabbitpeer.Classic, nil)
		late, err := r.adapter.OpenTarget(r.ctx, r.link)
		r.must(err)
		defer late.Close()
		conn, base := inside(late).conn, proofQueue(r.link, asTarget, inside(late).place)
		r.must(conn.briefly(func(ch *channel) error { return ch.declareSlot(base) }))
		found, err := conn.seize(base)
		r.must(err)
		r.must(conn.deleteQueue(base)) // as move does, which leaves it no lock
		r.target()
		for range 2 * slots { // it draws a slot at random
			if _, err := found.open(nil); !errors.Is(err, adapters.ErrLocked) {
				r.Fatalf("a second lock: %v", err)
			}
		}
	})
}

func TestTheQueuesOfALongNameFitAndDiffer(t *testing.T) {
	names := bookkeepingQueues(adapters.Link{Name: "ferry." + strings.Repeat("é", 200)}, place{queue: "q"})
	for i, name := range names {
		if len(name) > maxShort || !utf8.ValidString(name) || !strings.HasPrefix(name, "ferry.") || slices.Contains(names[:i], name) {
			t.Errorf("name %d is %q", i, name)
		}
	}
}
