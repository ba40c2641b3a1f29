package kafka

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/qos"
)

// source reads every partition of a topic. Its goroutines only talk to brokers;
// the caller's goroutine owns every field.
type source struct {
	// lastCount is the size of the latest delivery, and the guess for the next.
	lastCount int
	*cluster
	position position
	// followed is the layout that position was last fitted to.
	followed *layout
	// moved is set while position has changes that no delivery has told.
	moved bool
	// failed waits for the next Receive, behind the messages that came before it.
	failed error

	fetcher
	unpacker unpacker
	lag      *lagReport // nil if the link has no group
}

func newSource(c *cluster) *source {
	return &source{cluster: c, fetcher: fetcher{
		fetches: map[string]*fetch{}, answered: make(chan *fetch),
		turns: map[string]int32{}, troubled: map[int32]time.Time{}, fruitless: map[string]bool{},
		unsure: map[int32]bool{}, bare: map[int32]bool{}, askedAt: map[string]time.Time{},
	}}
}

func (s *source) Caps() adapters.SourceCaps {
	caps := sourceCaps(s.place, s.link)
	caps.Place = s.whereabouts()
	if l := s.layout.Load(); len(l.leaders) > 0 && !l.hasID() {
		caps.OnceLimits = append(caps.OnceLimits, "the source topic has no id, so a partition that loses records which Ferry has read looks re-created. It is read again, and the records that may be repeats become dead letters")
	}
	return caps
}

func (s *source) Recover(ctx context.Context, checkpoint adapters.Checkpoint) (proof adapters.Proof, err error) {
	defer func() { err = s.explain(err) }()
	if err := s.ensureTopic(ctx); err != nil {
		return proof, err
	}
	s.watchGuide(ctx)
	claims := s.link.Durable && checkpoint.Level == qos.ExactlyOnce
	if claims && !checkpoint.TakeOver {
		if proof.Stranger, err = s.stranger(ctx, checkpoint.Journal); err != nil || proof.Stranger != "" {
			return proof, err
		}
	}
	if s.position, err = s.resume(ctx, checkpoint.State); err != nil {
		return proof, err
	}
	s.follow()
	if s.link.Durable {
		lag := newLagReport(s.cluster, checkpoint.Journal, slices.Clone(s.position.Next))
		if claims {
			if err := lag.commit(ctx); err != nil {
				return proof, err
			}
		}
		s.lag = lag
		s.workers.Go(lag.run)
	}
	s.moved = false
	return adapters.Proof{State: s.position.encode()}, nil
}

// follow fits the position and the fetches to the newest layout.
func (s *source) follow() {
	l := s.layout.Load()
	if l == s.followed {
		return
	}
	s.followed = l
	recreated := s.position.follow(l)
	if recreated {
		s.report(fmt.Sprintf("topic %q was re-created, or is on another cluster; it is read from its start, and whatever Ferry had not read of the old one is lost", s.topic))
	}
	s.dropStale(recreated)
}

// report has a jump in the position stored, and gives its warning if it has one.
func (s *source) report(warning string) {
	if s.moved = true; warning != "" {
		s.link.Warn(warning)
	}
}

func (s *source) Receive(ctx context.Context, limit adapters.Limit) (adapters.Delivery, error) {
	var messages []message.Message
	for size := 0; s.failed == nil && ctx.Err() == nil && len(messages) < limit.Messages && size < limit.Bytes; {
		if len(s.ready) == 0 {
			if !s.await(ctx, limit, len(messages) == 0 && !s.moved) {
				break
			}
			continue
		}
		if m, found := s.step(); found {
			if messages == nil {
				messages = make([]message.Message, 0, min(limit.Messages, s.lastCount+s.lastCount/8+1))
			}
			messages = append(messages, m)
			size += messages[len(messages)-1].Size()
		}
	}
	if s.failed == nil && limit.Ahead > 0 {
		s.launch(limit)
	}
	if len(messages) == 0 && (!s.moved || s.failed != nil || ctx.Err() != nil) {
		return adapters.Delivery{}, s.explain(s.failed)
	}
	s.moved, s.lastCount = false, len(messages)
	next := slices.Clone(s.position.Next)
	return adapters.Delivery{Messages: messages, State: s.position.encode(), Ack: func(context.Context, adapters.Mark) error {
		if s.lag != nil {
			s.lag.latest.Store(&next)
		}
		return nil
	}}, nil
}

// step goes a little way into the oldest answer.
func (s *source) step() (m message.Message, found bool) {
	f := s.ready[0]
	if len(f.slices) == 0 {
		s.finish(f)
		return m, false
	}
	part := &f.slices[0]
	p := part.partition
	next := &s.position.Next[p]
	before := *next
	part.stamp = s.position.stamp(p)
	rec, found, err := part.step(&s.unpacker, next)
	if *next != before || s.position.Stamps != nil && part.stamp != s.position.stamp(p) {
		s.moved = true
		s.position.passed(p, before, part.epoch, part.stamp)
	}
	switch {
	case found:
		return s.messageOf(&rec, p, part.previous), true
	case err == nil:
		return m, false
	case errors.Is(err, errReplaced):
		s.report(s.position.restart(p, 0, fmt.Sprintf("has a record at offset %d that it did not have before", before-1)))
	case !errors.Is(err, io.EOF):
		s.failed = unreadable(f.leader, p, before, err)
	case part.begun:
		delete(s.unsure, p)
	}
	f.slices = f.slices[1:]
	return m, false
}

// messageOf translates a record, and sets it aside if it is not to be forwarded.
func (s *source) messageOf(rec *record, partition int32, offset int64) message.Message {
	m := decode(rec)
	if rec.flaw != "" {
		adapters.SetAside(&m, adapters.Unreadable, s.position.where(partition)+", "+rec.flaw)
	} else if s.position.give(partition, offset, rec.timestamp) {
		adapters.SetAside(&m, adapters.MayRepeat, fmt.Sprintf(
			"%s, offset %d: Ferry has taken this record before if the partition was truncated, and has not if the topic was re-created", s.position.where(partition), offset))
	}
	return m
}

// unreadable is for damage that hides where a batch ends, and so where to go on.
func unreadable(broker string, partition int32, offset int64, cause error) error {
	return fmt.Errorf("broker %s: partition %d, offset %d: %w; repair the log, or pass over it with kafka-delete-records", broker, partition, offset, cause)
}

// Drain gives nothing: Kafka neither times nor counts deliveries, so what has been
// fetched can wait, and only Receive fetches more.
func (s *source) Drain(context.Context) (adapters.Delivery, error) { return adapters.Delivery{}, nil }

// Check counts offsets, so markers and holes count until Receive has passed them. A partition
// without a leader counts as one. Receive reports it, and reads the others meanwhile.
func (s *source) Check(ctx context.Context) (backlog int64, err error) {
	if err := errors.Join(s.failed, s.refresh(ctx)); err != nil {
		return 0, s.explain(err)
	}
	s.follow()
	led := slices.DeleteFunc(s.followed.partitions(), func(p int32) bool { return s.followed.leader(p) == "" })
	ends, err := s.offsets(ctx, stableEnd, led)
	if err != nil {
		return 0, s.explain(err)
	}
	backlog = int64(len(s.followed.leaders) - len(led))
	for i, p := range led {
		backlog += max(0, ends[i]-s.position.Next[p])
	}
	return backlog, nil
}

func (s *source) Close() error {
	if s.lag != nil {
		s.lag.stop()
	}
	s.close()
	s.unpacker.close()
	return nil
}
