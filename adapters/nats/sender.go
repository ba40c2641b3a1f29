package nats

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ferry/ferry/adapters"
)

const (
	// maxInFlight bounds the publishes that wait for an answer.
	maxInFlight = 4096
	// The most that Ferry's own headers take: the id, the expected sequence, and
	// those that a message can go without.
	idRoom, fenceRoom, optionalRoom = 64, 51, 160
)

// sender is the goroutine that publishes a target's jobs, in order.
//
// It has two ways. A step sends one message or one atomic batch and waits for the
// answer, which keeps the order whoever else writes. The pipeline does not wait:
// each message expects the sequence of the one before, so after a failure the
// rest fail too, for as long as Ferry is the only writer.
type sender struct {
	*target
	opening
	inbox   string
	replies chan *nats.Msg
	tokens  uint64
	// flights are the pipeline's unanswered publishes, by reply token.
	flights map[uint64]flight
	// unfinished are the jobs that have no report yet, oldest first.
	unfinished []*job
	// lastSubject is that of the message at the sequence last, if it is ours.
	lastSubject string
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
		flights: map[uint64]flight{}, watch: watch{looked: start.last, offered: map[uint64]uint64{}},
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
	size := 1
	if s.config.AllowAtomicPublish {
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
			s.launch(j, i)
			i++
		default:
			var taken int
			taken, size = s.step(j, i, size)
			i += taken
			inLine = taken > 0 && j.sequences[i-1] == s.last && j.sequences[i-1] != 0 && !s.config.AllowAtomicPublish && !s.isShared()
		}
	}
}

func (s *sender) healthy(j *job) bool {
	s.halt(cmp.Or(context.Cause(s.life), silence(j.ctx)))
	return s.halted == nil
}

func (s *sender) halt(err error) { s.halted = cmp.Or(s.halted, err) }

// prepare gives the message for an item, with its id.
func (s *sender) prepare(item adapters.Item) *nats.Msg {
	out := encode(item.Message, s.subjectOf(item.Message), false)
	if s.exact {
		out.Header[jetstream.MsgIDHeader] = []string{s.prefix.id(item.Mark)}
		s.offered[item.Mark.Run] = max(s.offered[item.Mark.Run], item.Mark.Number)
	}
	return out
}

func (s *sender) expectLast(out *nats.Msg) {
	out.Header[jetstream.ExpectedLastSeqHeader] = []string{strconv.FormatUint(s.last, 10)}
}

func (s *sender) newReply() string {
	s.tokens++
	return s.inbox + strconv.FormatUint(s.tokens, 10)
}

// launch puts one item into the pipeline.
func (s *sender) launch(j *job, index int) {
	out := s.prepare(j.items[index])
	s.expectLast(out)
	// This makes the rest fail even where a writer of other subjects takes the
	// place of one of ours. A replicated stream refuses it in a pipeline, and
	// other kinds may have removed the message before.
	if s.config.Replicas <= 1 && s.config.Retention == jetstream.LimitsPolicy && s.config.SubjectTransform == nil &&
		out.Subject == s.lastSubject && s.room.spare(out) >= optionalRoom {
		out.Header[jetstream.ExpectedLastSubjSeqHeader] = out.Header[jetstream.ExpectedLastSeqHeader]
	}
	out.Reply = s.newReply()
	j.report.Results[index].Outcome = adapters.Unknown
	if err := s.nc.PublishMsg(out); err != nil {
		s.halt(s.fault(err))
		return
	}
	s.flights[s.tokens] = flight{j, index}
	j.open++
	s.advance(s.last+1, 1)
	s.lastSubject = out.Subject
	for len(s.replies) > 0 {
		s.land(<-s.replies)
	}
}

// awaitFlight takes one answer of the pipeline, unless a job comes first.
func (s *sender) awaitFlight(jobs <-chan *job) *job {
	reply, j, err := s.await(jobs)
	if reply != nil {
		s.land(reply)
	}
	if err != nil {
		s.halt(err)
		for _, f := range s.flights {
			f.job.open--
		}
		clear(s.flights)
		s.finishJobs()
	}
	return j
}

// await gives the next reply or job.
func (s *sender) await(jobs <-chan *job) (*nats.Msg, *job, error) {
	if len(s.replies) > 0 {
		return <-s.replies, nil, nil
	}
	for wait, flushed := time.Second, false; ; wait, flushed = answerWait, true {
		select {
		case reply := <-s.replies:
			return reply, nil, nil
		case j := <-jobs:
			return nil, j, nil
		case <-s.life.Done():
			return nil, nil, context.Cause(s.life)
		case <-time.After(wait):
		}
		if flushed {
			return nil, nil, fmt.Errorf("stream %q left messages unanswered for %s; it may be overloaded or changing its leader", s.config.Name, answerWait)
		}
		// On a slow link the server may not have the messages yet.
		if err := s.flush(); err != nil {
			return nil, nil, err
		}
	}
}

func (s *sender) land(reply *nats.Msg) {
	token, _ := strconv.ParseUint(strings.TrimPrefix(reply.Subject, s.inbox), 10, 64)
	f, ours := s.flights[token]
	if !ours {
		return
	}
	delete(s.flights, token)
	a := s.readAnswer(reply)
	if a.duplicate {
		// It took no place, so those behind it expect the wrong one.
		s.halt(again{fmt.Errorf("stream %q already had one of the messages", s.config.Name)})
	}
	if a.overtaken && s.halted == nil {
		s.noteWriter()
	}
	s.record(f.job, f.index, a)
	f.job.open--
	s.finishJobs()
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
		s.link.Warn(fmt.Sprintf("the order may be broken near message %d of stream %q, where another connection wrote among Ferry's messages; allow atomic publish on the stream to prevent that",
			sequence, s.config.Name))
	case !s.stuck:
		if delete(s.landed, mark); mark.Number >= s.Loose.Number {
			s.Loose, s.Reach = adapters.Mark{}, 0
			clear(s.landed)
		}
		if len(s.landed) == 0 && sequence > s.Floor {
			s.Floor, s.Since = sequence, s.clock.Add(j.started.Sub(s.synced))
		}
	}
}
