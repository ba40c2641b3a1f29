package nats

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/qos"
)

// target publishes to a stream.
type target struct {
	*stream
	prefix idPrefix
	room   room
	// door goes before a subject that the stream does not capture, if it has one.
	door     string
	searches *searches
	// exact is set from the checkpoint's level.
	exact   bool
	jobs    chan *job
	running sync.WaitGroup
	// unchecked counts the messages offered since the stream's settings were last read.
	unchecked atomic.Int64
}

// job is one Send.
type job struct {
	ctx     context.Context
	release func() bool
	started time.Time
	items   []adapters.Item
	report  adapters.Report
	// sequences has the place of each item that the stream was heard to store.
	sequences []uint64
	// open counts its publishes in the pipeline.
	open int
	done chan struct{}
}

func newTarget(s *stream, searches *searches) *target {
	return &target{
		stream: s, prefix: newIDPrefix(s.link), door: doorPrefix(s.config), searches: searches, exact: true,
		room: room{total: bound(int(s.config.MaxMsgSize), int(s.nc.MaxPayload())), headers: maxHeaders},
	}
}

func (t *target) Caps() adapters.TargetCaps {
	caps := targetCaps(t.place, t.config, t.version)
	caps.Place = t.identity()
	return caps
}

func (t *target) Recover(ctx context.Context, checkpoint adapters.Checkpoint) (adapters.Proof, error) {
	defer t.guard(ctx)()
	t.exact = checkpoint.Level == qos.ExactlyOnce
	proof, start, err := t.prove(ctx, checkpoint)
	if err != nil {
		return adapters.Proof{}, err
	}
	s, err := newSender(t, start)
	if err != nil {
		return adapters.Proof{}, err
	}
	t.jobs = make(chan *job, 16)
	t.running.Go(s.run)
	return proof, nil
}

// subjectOf is the subject to publish on.
func (t *target) subjectOf(m *message.Message) string {
	switch {
	case t.place.subject != "":
		return t.place.subject
	case t.door == "" || captures(t.config, m.Subject) && !strings.HasPrefix(m.Subject, t.door):
		return m.Subject
	case m.Subject == "":
		return t.config.Name
	}
	return t.door + m.Subject
}

func (t *target) Screen(m *message.Message) error {
	subject := t.subjectOf(m)
	if t.place.subject == "" {
		own := cmp.Or(m.Subject, subject)
		if err := checkFilter(own); err != nil {
			return err
		}
		if hasWildcard(own) {
			return fmt.Errorf("the subject %q has a wildcard, which no reader could ask for by name; give the target a subject", own)
		}
		if !captures(t.config, subject) {
			return notCaptured(t.config, own)
		}
	}
	// A stream would stay full for a message that is larger than all its room.
	const recordRoom = 34
	room := t.room
	if t.config.MaxBytes > 0 {
		room.total = int(min(int64(room.total), t.config.MaxBytes-int64(recordRoom+len(subject))))
	}
	extra := fenceRoom
	if t.exact {
		extra += idRoom
	}
	return room.admit(m, subject, false, extra)
}

func (t *target) Send(ctx context.Context, items []adapters.Item) func() adapters.Report {
	j := &job{
		ctx: ctx, release: t.guard(ctx), started: time.Now(), items: items, sequences: make([]uint64, len(items)), done: make(chan struct{}),
		report: adapters.Report{Results: slices.Repeat([]adapters.Result{{Outcome: adapters.TryLater}}, len(items))},
	}
	t.jobs <- j
	return func() adapters.Report {
		<-j.done
		return j.report
	}
}

func (t *target) Check(ctx context.Context) error {
	defer t.guard(ctx)()
	_, err := t.info(ctx)
	return err
}

// info is the stream's. It reports republishing that began unseen, since the copies keep
// the headers that order them here, and a stream that captures them obeys those too.
func (t *target) info(ctx context.Context) (*jetstream.StreamInfo, error) {
	info, err := t.stream.info(ctx)
	if info == nil {
		return nil, err
	}
	if sent := t.unchecked.Swap(0); sent > 0 && t.place.republishes(info.Config) && !t.place.republishes(t.config) {
		t.link.Warn(fmt.Sprintf("stream %q began to republish while Ferry was sending; it has every message, but a stream that captures the copies of up to %d messages may have refused them",
			t.config.Name, sent))
	}
	return info, err
}

func (t *target) Close() error {
	err := t.conn.Close()
	if t.jobs != nil {
		close(t.jobs)
		t.running.Wait()
		t.jobs = nil
	}
	return err
}
