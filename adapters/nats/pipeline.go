package nats

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ferry/ferry/adapters"
)

// chains says whether a message may expect the id of the one before. A sequence alone
// lets a later message land once another writer has filled the places of those that failed.
// In every version each replica checks the id for itself, and one that has caught up from
// its leader does not know it, so it would drop what the others store. An older mirror
// checks it too, and would stop at a message whose forerunner it lacks.
func chains(config jetstream.StreamConfig, v version) bool {
	return config.Replicas <= 1 && !v.before(cleanMirrors)
}

// launch puts one item into the pipeline, unless it has no room for the headers.
func (s *sender) launch(j *job, index int) (launched bool) {
	out := s.prepare(s.scratch, j.items[index])
	s.expectLast(out)
	switch {
	case s.room.spare(out) < optionalRoom:
		return false
	case s.exact:
		out.Header[jetstream.ExpectedLastMsgIDHeader] = []string{s.lastID}
	case chains(s.config, s.version) && s.config.Retention == jetstream.LimitsPolicy && s.config.SubjectTransform == nil && out.Subject == s.lastSubject:
		// With no ids, this at least makes the rest fail where a writer of other subjects
		// takes the place of one of ours. Other kinds may have removed the message before.
		out.Header[jetstream.ExpectedLastSubjSeqHeader] = out.Header[jetstream.ExpectedLastSeqHeader]
	}
	out.Reply = s.newReply()
	j.report.Results[index].Outcome = adapters.Unknown
	if err := s.nc.PublishMsg(out); err != nil {
		s.halt(s.fault(err))
		return true
	}
	s.flights[s.tokens] = flight{j, index}
	j.open++
	s.advance(s.last+1, 1)
	s.lastSubject, s.lastID = out.Subject, out.Header.Get(jetstream.MsgIDHeader)
	for len(s.replies) > 0 {
		s.land(<-s.replies)
	}
	return true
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
