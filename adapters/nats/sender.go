package nats

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ferry/ferry/adapters"
)

const (
	// maxInFlight bounds the publishes that wait for an answer.
	maxInFlight = 4096
	// settingsInterval is how often a busy sender looks for an edit of the stream.
	settingsInterval = 5 * time.Second
	// The most that Ferry's own headers take: the id, the expected sequence, and
	// those that a message can go without.
	idRoom, fenceRoom, optionalRoom = 64, 51, 160
)

// sender is the goroutine that publishes a target's jobs, in order.
//
// It has two ways. A step sends one message or one atomic batch and waits for the
// answer, which keeps the order whoever else writes. The pipeline does not wait:
// each message expects the sequence and the id of the one before, so after a failure
// the rest fail too.
type sender struct {
	*target
	opening
	inbox   string
	replies chan *nats.Msg
	tokens  uint64
	// scratch serves each publish of the pipeline in turn.
	scratch *nats.Msg
	// flights are the pipeline's unanswered publishes, by reply token.
	flights map[uint64]flight
	// unfinished are the jobs that have no report yet, oldest first.
	unfinished []*job
	// lastSubject and lastID are those of the message at the sequence last, if it is ours.
	lastSubject, lastID string
	// try counts the ids that the stream has spent of the item in hand.
	try int
	// bare is set where a message must go with no header that a stream obeys, but its id.
	bare bool
	// lit is the subscription to the beacon, or nil.
	lit *nats.Subscription
	// settingsRead is when the stream's settings were last seen to be the same.
	settingsRead time.Time
	// halted is the first failure. Nothing is published after it.
	halted error
	// stuck is set once a report has an item that was not taken. The floor stays.
	stuck, disordered bool
	watch
}

type flight struct {
	job   *job
	index int
}

func newSender(t *target, start opening) (*sender, error) {
	s := &sender{
		target: t, opening: start, inbox: t.nc.NewInbox() + ".", replies: make(chan *nats.Msg, 2*maxInFlight),
		bare: t.place.republishes(t.config), settingsRead: time.Now(),
		scratch: nats.NewMsg(""), flights: map[uint64]flight{}, watch: watch{looked: start.last, offered: map[uint64]uint64{}},
	}
	_, err := t.nc.ChanSubscribe(s.inbox+"*", s.replies)
	return s, t.fault(err)
}

func (s *sender) run() {
	for {
		j, more := s.nextJob()
		if !more {
			return
		}
		s.unfinished = append(s.unfinished, j)
		j.open++ // it is not finished while it is being offered
		s.offer(j)
		j.open--
		s.finishJobs()
	}
}

// nextJob takes the pipeline's answers while it waits.
func (s *sender) nextJob() (*job, bool) {
	for len(s.flights) > 0 {
		if j := s.awaitFlight(s.jobs); j != nil {
			return j, true
		}
	}
	j, more := <-s.jobs
	return j, more
}

func (s *sender) offer(j *job) {
	// The engine checks only an idle target.
	if time.Since(s.settingsRead) > settingsInterval && s.healthy(j) {
		_, err := s.info(j.ctx)
		s.halt(err)
		s.settingsRead = time.Now()
	}
	size := 1
	if s.config.AllowAtomicPublish && !s.bare {
		size = maxAtomic
	}
	// An empty pipeline starts with a step. If someone wrote in the meantime, its
	// first messages would fail and a later one would land.
	inLine := len(s.flights) > 0
	for i := 0; i < len(j.items) && s.healthy(j); {
		switch mark := j.items[i].Mark; {
		case s.landed[mark]:
			j.report.Results[i].Outcome = adapters.Accepted
			i++
		case len(s.flights) >= maxInFlight:
			s.awaitFlight(nil)
		case inLine:
			if inLine = s.launch(j, i); inLine {
				i++
			}
		case len(s.flights) > 0:
			s.awaitFlight(nil)
		default:
			var taken int
			taken, size = s.step(j, i, size)
			i += taken
			inLine = taken > 0 && j.sequences[i-1] == s.last && j.sequences[i-1] != 0 && s.mayPipeline()
		}
	}
}

func (s *sender) mayPipeline() bool {
	return !s.bare && !s.config.AllowAtomicPublish && !s.isShared() && (!s.exact || chains(s.config, s.version))
}

func (s *sender) healthy(j *job) bool {
	s.halt(cmp.Or(context.Cause(s.life), silence(j.ctx)))
	return s.halted == nil
}

func (s *sender) halt(err error) { s.halted = cmp.Or(s.halted, err) }

// prepare makes out the message for an item, with its id.
func (s *sender) prepare(out *nats.Msg, item adapters.Item) *nats.Msg {
	encodeInto(out, item.Message, s.subjectOf(item.Message), false)
	s.unchecked.Add(1)
	if s.exact {
		out.Header[jetstream.MsgIDHeader] = []string{s.prefix.id(item.Mark, s.try)}
		s.offered[item.Mark.Run] = max(s.offered[item.Mark.Run], item.Mark.Number)
	}
	return out
}

func (s *sender) expectLast(out *nats.Msg) {
	out.Header[jetstream.ExpectedLastSeqHeader] = []string{strconv.FormatUint(s.last, 10)}
}

func (s *sender) newReply() string {
	s.tokens++
	var digits [20]byte
	return s.inbox + string(strconv.AppendUint(digits[:0], s.tokens, 10))
}

func (s *sender) record(j *job, index int, a answer) {
	result := adapters.Result{Outcome: a.outcome}
	switch {
	case a.outcome == adapters.Accepted && !a.duplicate:
		j.sequences[index] = a.sequence
	case a.outcome == adapters.Refused:
		// The engine must store the refusal before anything passes it.
		result.Reason, a.err = a.err.Error(), again{a.err}
	case a.overtaken && s.isLoose(j.items[index].Mark):
		// What overtook it may be its own straggler.
		result.Outcome = adapters.Unknown
	}
	j.report.Results[index] = result
	s.halt(a.err)
}

// finishJobs reports on the oldest jobs, as far as they have all their answers.
func (s *sender) finishJobs() {
	for len(s.unfinished) > 0 && s.unfinished[0].open == 0 {
		j := s.unfinished[0]
		s.unfinished[0], s.unfinished = nil, s.unfinished[1:]
		for i := range j.items {
			s.settle(j, i)
		}
		if twin, ok := errors.AsType[twinError](s.halted); ok {
			s.Floor = min(s.Floor, twin.sequence-1)
		}
		j.report.State = encodeState(s.ledger)
		j.release()
		close(j.done)
	}
}

// settle moves the ledger past one item, if all before it were taken.
func (s *sender) settle(j *job, index int) {
	mark, sequence := j.items[index].Mark, j.sequences[index]
	switch outcome := j.report.Results[index].Outcome; {
	case outcome == adapters.Unknown || outcome == adapters.TryLater:
		s.stuck, j.report.Err = true, s.halted
	case s.stuck && sequence != 0 && !s.disordered:
		s.disordered, s.Shared = true, time.Now()
		s.link.Warn(fmt.Sprintf("the order may be broken near message %d of stream %q, where another connection wrote among Ferry's messages; exactly-once prevents that, and so does atomic publish on the stream",
			sequence, s.config.Name))
	case !s.stuck:
		s.pass(mark)
		if len(s.landed) == 0 && sequence > s.Floor {
			s.Floor, s.Since = sequence, s.clock.Add(j.started.Sub(s.synced))
		}
	}
}

// pass forgets the stragglers of all items up to this one.
func (s *sender) pass(mark adapters.Mark) {
	if len(s.Loose) == 0 {
		return
	}
	delete(s.landed, mark)
	if maps.DeleteFunc(s.Loose, func(_, number uint64) bool { return number <= mark.Number }); len(s.Loose) == 0 {
		s.Reach = 0
		clear(s.landed)
	}
}
