package rabbitmq

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferry/ferry/adapters"
)

// A proof needs a classic queue, because a quorum queue ignores that a consumer is
// exclusive. A classic queue lives on one node, and while that is away its name cannot
// be used. So a link has a few names, its slots, and each connection moves the proof
// to a free one on its own node. No other node's failure then touches the proof, and
// the proof cannot outlive publishes that were lost with their channel's node.

// slots allows for the old proof, the new one and two nodes that are away.
const slots = 4

// proofQueue names a link's marker or witness. The slots add to this name, and the
// first release of Ferry kept its proof under the name itself.
func proofQueue(link adapters.Link, r role, p place) string {
	sum := sha256.Sum256([]byte(link.Name + "\n" + p.queue + "\n" + p.exchange))
	suffix := fmt.Sprintf(".%s.%x", r, sum[:6])
	name := link.Name[:min(len(link.Name), maxShort-len(suffix))]
	return strings.ToValidUTF8(name, "") + suffix
}

// extend adds to the name of a proof queue. It makes room in front of the hash that keeps the name apart.
func extend(name, suffix string) string {
	const tail = len(".source.0123456789ab.1")
	if excess := len(name+suffix) - maxShort; excess > 0 {
		name = strings.ToValidUTF8(name[:len(name)-tail-excess]+name[len(name)-tail:], "")
	}
	return name + suffix
}

// slotNames lists where a proof can be. The last is only read, and then deleted.
func slotNames(base string) (names []string) {
	for i := range slots {
		names = append(names, extend(base, fmt.Sprint(".", i+1)))
	}
	return append(names, base)
}

// bookkeepingQueues lists all that a link can have at either end, but for a subscription.
func bookkeepingQueues(link adapters.Link, p place) []string {
	queues := []string{fenceQueue(link, p)}
	for _, name := range slices.Concat(slotNames(proofQueue(link, asSource, p)), slotNames(proofQueue(link, asTarget, p))) {
		queues = append(queues, canaryQueue(link, p, name), name)
	}
	return queues
}

// declareSlot makes a queue on this node that keeps its newest message. Arguments beat
// policies in all but limits and times, of which the lower wins.
func (ch *channel) declareSlot(name string) error {
	locator := "x-queue-leader-locator"
	if ch.conn.beforeV4() {
		locator = "x-queue-master-locator"
	}
	return ch.declare(name, amqp.Table{
		"x-queue-type": classicQueue, "x-max-length": int64(1), "x-overflow": "drop-head", locator: "client-local",
		// No such exchange exists, so what the queue drops goes nowhere, and at no cost.
		"x-dead-letter-exchange": name,
	})
}

// slot is a queue that an earlier connection left, under this one's lock.
type slot struct {
	ch   *channel
	name string
	// stamp is that of its proof, or "".
	stamp string
}

// survey is what a link has on the broker.
type survey struct {
	conn *connection
	base string
	held []*slot
	// away names the slots whose node does not answer.
	away []string
}

// seize locks every slot that can be reached, and reads its proof.
func (c *connection) seize(base string) (*survey, error) {
	s, names := &survey{conn: c, base: base}, slotNames(base)
	for i, sight := range c.lookAtAll(names) {
		err := sight.err
		if err == nil {
			err = s.hold(names[i], sight.counts)
		}
		if isAway(err) {
			s.away = append(s.away, names[i])
		} else if err != nil && !hasCode(err, notFound) {
			s.release()
			return nil, err
		}
	}
	return s, nil
}

type sight struct {
	counts amqp.Queue
	err    error
}

// lookAtAll asks side by side, since each queue that is away takes a while.
func (c *connection) lookAtAll(queues []string) []sight {
	sights := make([]sight, len(queues))
	var all sync.WaitGroup
	for i, queue := range queues {
		all.Go(func() { sights[i].counts, sights[i].err = c.reach(queue, c.patience()) })
	}
	all.Wait()
	return sights
}

func (s *survey) hold(name string, counts amqp.Queue) error {
	if counts.Consumers > 0 {
		return heldError{name}
	}
	ch, deliveries, err := s.conn.consumeAlone(name)
	if err != nil {
		return err
	}
	held := &slot{ch: ch, name: name}
	s.held = append(s.held, held)
	if counts.Messages > 0 {
		// The wait is bounded because the proof may have expired just now.
		defer s.conn.bound()()
		proof, open := <-deliveries
		if !open {
			return cmp.Or(ch.broken(), adapters.ErrLocked)
		}
		held.stamp, _ = proof.Headers[markHeader].(string)
	}
	return nil
}

// release gives up the locks. Each queue handles that after all that was sent to it.
func (s *survey) release() {
	for _, held := range s.held {
		_ = held.ch.Close()
	}
}

// newest gives the slot with the highest mark, or nil if none has a proof.
func newest(held []*slot) (best *slot) {
	number := func(s *slot) uint64 { return readStamp(s.stamp).mark.Number }
	for _, s := range held {
		if s.stamp != "" && (best == nil || number(s) > number(best)) {
			best = s
		}
	}
	return best
}

// move puts a stamp in a new slot, locks that, and deletes the others. keep, which may be
// nil, has the stamp and goes last, so that a crash at any point leaves a copy. furnish
// and strip make and delete whatever belongs with a slot.
func (s *survey) move(keep *slot, stamp string, furnish func(slot string) error, strip func(*slot) error) (*lock, error) {
	remove := func(old *slot) error {
		if err := strip(old); err != nil {
			return err
		}
		// On the lock's own channel, or it could strike after the next connection has chosen this slot.
		return old.ch.explain(old.ch.delete(old.name))
	}
	for _, old := range s.held {
		if old != keep {
			if err := remove(old); err != nil {
				return nil, err
			}
		}
	}
	l, err := s.open(keep)
	if err != nil {
		return nil, err
	}
	l.found = stamp
	if err = furnish(l.queue); err == nil && stamp != "" {
		err = s.conn.briefly(func(ch *channel) error { return ch.store(l.queue, proofMessage(stamp)) })
	}
	if err == nil && keep != nil {
		err = remove(keep)
	}
	return l, err
}

// open declares a free slot and locks it.
func (s *survey) open(keep *slot) (*lock, error) {
	free := slices.DeleteFunc(slotNames(s.base)[:slots], func(name string) bool {
		return slices.Contains(s.away, name) || keep != nil && name == keep.name
	})
	if len(free) == 0 {
		return nil, fmt.Errorf("the nodes that have %s do not answer; start one, or remove it from the cluster", strings.Join(s.away, ", "))
	}
	name := free[rand.N(len(free))]
	if err := s.conn.promptly(maxPatience, func(ch *channel) error { return ch.declareSlot(name) }); errors.Is(err, errNoAnswer) {
		return nil, errNoMajority
	} else if err != nil {
		return nil, err
	}
	l, err := s.conn.lockEmpty(name)
	if err != nil || keep != nil {
		return l, err
	}
	// No lock kept others out meanwhile. Of two that began together, at least one now sees the other.
	others := slices.DeleteFunc(slotNames(s.base), func(other string) bool { return other == name || slices.Contains(s.away, other) })
	if slices.ContainsFunc(s.conn.lookAtAll(others), func(other sight) bool { return other.err == nil }) {
		_ = l.ch.Close()
		return nil, adapters.ErrLocked
	}
	return l, nil
}

var errNoMajority = errors.New("RabbitMQ makes no new queue, as when most of a cluster's nodes are away; start them")
