package nats

import (
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ferry/ferry/adapters"
)

const (
	// maxAtomic is the server's default limit for an atomic batch.
	maxAtomic = 1000
	// fencedTries is how often in a row a step may be overtaken before it goes
	// without an expected sequence, which busy writers would never let it meet.
	fencedTries = 2
	// lookInterval is how often the messages of busy writers are examined.
	lookInterval = time.Second
)

// watch is what a sender knows of the messages that others write.
type watch struct {
	// looked is the sequence up to which the stream has been examined, and when.
	looked   uint64
	lookedAt time.Time
	// offered has the highest number that this connection has sent of each run.
	offered map[uint64]uint64
	// overtaken counts the steps in a row that another writer got ahead of.
	overtaken int
}

// twinError is the sight of a message with this link's id that it did not send.
type twinError struct {
	stream   string
	sequence uint64
}

func (e twinError) Error() string {
	return fmt.Sprintf("message %d of stream %q came from another Ferry with this bridge's name", e.sequence, e.stream)
}

// step sends up to size items, from first on, as one, and waits for the answer.
// It says how many are taken, and what size to go on with.
func (s *sender) step(j *job, first, size int) (taken, nextSize int) {
	batch := s.gatherStep(j.items[first:min(first+size, len(j.items))])
	// The expected sequence is what keeps this publish from landing late, should
	// the connection die.
	switch {
	case !s.exact:
	case !s.bare && s.overtaken < fencedTries:
		s.expectLast(batch[0])
	default:
		if s.halt(s.light()); s.halted != nil {
			return 0, size
		}
	}
	a := s.exchange(batch)
	switch {
	case a.unheard && s.awaitRoute(s.synced):
		return 0, size
	case a.spent && s.spendsIDs():
		s.try++
		return 0, size
	case a.overtaken:
		// What overtook a loose item may be its own straggler, under any of its ids.
		if s.try++; !s.spendsIDs() || s.isLoose(j.items[first].Mark) {
			s.try = 0
		}
		s.overtaken++
		s.noteWriter()
		s.look(j)
		return 0, size
	case len(batch) > 1 && errorCode(a.err) != 0 && a.outcome != adapters.Unknown:
		// None landed, and the server does not say which one it objects to.
		return 0, len(batch) / 2
	}
	s.try = 0
	for i := range batch {
		each := a
		if a.outcome == adapters.Accepted {
			each.sequence -= uint64(len(batch) - 1 - i)
		}
		s.record(j, first+i, each)
	}
	if a.outcome == adapters.Accepted && !a.duplicate {
		s.noteStored(j, a.sequence, batch)
	}
	return len(batch), size
}

// gatherStep prepares the first of the items, and those that can go with it.
func (s *sender) gatherStep(items []adapters.Item) []*nats.Msg {
	var batch []*nats.Msg
	for _, item := range items {
		out := s.prepare(nats.NewMsg(""), item)
		if s.landed[item.Mark] || s.room.spare(out) < fenceRoom+optionalRoom {
			if batch == nil {
				batch = append(batch, out)
			}
			break
		}
		batch = append(batch, out)
	}
	return batch
}

// exchange publishes one message, or several as an atomic batch.
func (s *sender) exchange(batch []*nats.Msg) answer {
	final := batch[len(batch)-1]
	final.Reply = s.newReply()
	if len(batch) > 1 {
		id := []string{rand.Text()[:16]}
		for i, out := range batch {
			out.Header["Nats-Batch-Id"], out.Header["Nats-Batch-Sequence"] = id, []string{strconv.Itoa(i + 1)}
		}
		final.Header.Set("Nats-Batch-Commit", "1")
	}
	var err error
	for i := 0; i < len(batch) && err == nil; i++ {
		err = s.fault(s.nc.PublishMsg(batch[i]))
	}
	for err == nil {
		var reply *nats.Msg
		if reply, _, err = s.await(nil); err == nil && reply.Subject == final.Reply {
			return s.readAnswer(reply)
		}
	}
	names := func(out *nats.Msg) bool {
		return strings.Contains(err.Error(), "Publish to "+strconv.Quote(out.Subject))
	}
	if errors.Is(err, nats.ErrPermissionViolation) && slices.ContainsFunc(batch, names) {
		return answer{outcome: adapters.TryLater, err: err}
	}
	return answer{err: err}
}

// noteStored takes in that a step's messages end at this sequence.
func (s *sender) noteStored(j *job, sequence uint64, batch []*nats.Msg) {
	before, count := s.last, uint64(len(batch))
	s.advance(sequence, count)
	s.lastSubject, s.lastID = batch[count-1].Subject, batch[count-1].Header.Get(jetstream.MsgIDHeader)
	if sequence == before+count {
		if s.overtaken = 0; !s.bare && !s.isShared() {
			s.dim()
		}
		return
	}
	s.noteWriter()
	if s.exact && (before < s.Reach || time.Since(s.lookedAt) > lookInterval) {
		s.look(j)
	}
}

// advance moves the last sequence to the end of count messages of our own.
func (s *sender) advance(sequence, count uint64) {
	if s.last = sequence; s.looked+count == sequence {
		s.looked = sequence
	}
}

// look examines what others have written. A straggler's messages must not be
// sent again, and another Ferry's must come before the engine, by way of Recover.
func (s *sender) look(j *job) {
	info, err := s.info(j.ctx)
	if err != nil {
		s.halt(err)
		return
	}
	after, last := s.looked, info.State.LastSeq
	if len(s.Loose) == 0 {
		after = max(after, s.tailStart(last))
	}
	s.halt(s.scan(j.ctx, after, last, func(e entry) {
		switch mark, ours := s.prefix.mark(e.id); {
		case !ours:
		case s.isLoose(mark):
			s.landed[mark] = true
		case mark.Number > s.offered[mark.Run]:
			s.halt(again{twinError{s.config.Name, e.sequence}})
		}
	}))
	s.last, s.lastSubject, s.looked, s.lookedAt = last, "", last, time.Now()
}
