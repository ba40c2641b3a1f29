package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/qos"
)

// rereadEvery is how soon a busy target learns of new partitions and a changed config.
const rereadEvery = 10 * time.Second

// target sends one batch at a time, while the next ones are translated.
type target struct {
	*cluster
	rules atomic.Pointer[rules]
	// turn is closed once the latest Send has finished.
	turn chan struct{}

	// Whoever has the turn owns the rest.
	producer producer
	level    qos.Level
	// topicID is that of the topic which the proof is about.
	topicID topicID
	proof   proof
	// failed stops every later batch, which would break the order or pass a refusal.
	failed error
}

func newTarget(c *cluster) *target {
	t := &target{cluster: c, turn: make(chan struct{})}
	t.rules.Store(&defaultRules)
	close(t.turn)
	return t
}

func (t *target) Caps() adapters.TargetCaps {
	caps := targetCaps(t.place, t.rules.Load())
	caps.Place = t.whereabouts()
	caps.Best, caps.Obstacle = t.best()
	return caps
}

// best is the strongest level that the broker and the topic can keep, with the obstacle to a stronger one.
func (t *target) best() (qos.Level, string) {
	switch {
	case t.rules.Load().unclean && t.layout.Load().replicated:
		return qos.AtMostOnce, "it has unclean.leader.election.enable=true, so it can drop records that it has confirmed; set that to false"
	case !t.offered.transacts():
		return qos.DuplicateOkay, "the broker lacks the transactions of Kafka 2.5 and later"
	}
	return qos.ExactlyOnce, ""
}

func (t *target) Recover(ctx context.Context, checkpoint adapters.Checkpoint) (proof adapters.Proof, err error) {
	t.level = checkpoint.Level
	if err = t.ensureTopic(ctx); err == nil && t.rules.Load() == &defaultRules {
		err = t.readRules(ctx)
	}
	if err == nil {
		err = t.checkLevel()
	}
	if err == nil {
		t.watchGuide(ctx)
		t.topicID = t.layout.Load().topicID
		// Fence before reading the proof. Otherwise the old producer could commit
		// just after our read, and we would send its batch again.
		err = t.startProducer(ctx)
	}
	if err == nil && t.isExact() {
		proof, err = t.prove(ctx, checkpoint)
	}
	return proof, t.explain(err)
}

func (t *target) isExact() bool { return t.level == qos.ExactlyOnce }

// checkLevel is for a config that the bridge's level was not agreed on: one that has changed since, or
// that of a topic which Ferry has just created.
func (t *target) checkLevel() error {
	if best, obstacle := t.best(); best > t.level {
		return adapters.Unfit("it cannot keep %s: %s", t.level, obstacle)
	}
	return nil
}

func (t *target) Send(ctx context.Context, items []adapters.Item) func() adapters.Report {
	now, maxAge, records := time.Now(), t.rules.Load().maxAge, make([]*record, len(items))
	for i, item := range items {
		records[i] = encode(item.Message, t.keyFrom, now, maxAge)
	}
	var report adapters.Report
	before, done := t.turn, make(chan struct{})
	t.turn = done
	go func() {
		defer close(done)
		if <-before; len(items) > 0 {
			report = t.send(ctx, records, items[len(items)-1].Mark)
		}
	}()
	return func() adapters.Report {
		<-done
		return report
	}
}

func (t *target) send(ctx context.Context, records []*record, last adapters.Mark) adapters.Report {
	results := slices.Repeat([]adapters.Result{{Outcome: adapters.TryLater}}, len(records))
	if t.failed != nil {
		return adapters.Report{Results: results, Err: t.failed}
	}
	report := adapters.Report{Results: results}
	err := t.keepUp(ctx, rereadEvery)
	if err == nil && t.isExact() {
		err = t.transact(ctx, t.divide(records, results), last)
	} else if err == nil {
		err = t.produce(ctx, t.divide(records, results))
	}
	if err == nil {
		return report
	}
	t.failed = t.explain(err)
	if !errors.Is(err, errRefused) || slices.ContainsFunc(results, isOpen) {
		report.Err = t.failed
	} else if !t.isExact() {
		t.failed = nil // nothing is left behind, and there is no proof to pass it
	}
	return report
}

func isOpen(r adapters.Result) bool {
	return r.Outcome == adapters.TryLater || r.Outcome == adapters.Unknown
}

// keepUp reads again what is of this age, and renews the proof. It needs the turn.
func (t *target) keepUp(ctx context.Context, age time.Duration) error {
	if time.Since(t.rules.Load().at) >= age {
		if err := t.refresh(ctx); err != nil {
			return err
		}
		if err := t.readRules(ctx); err != nil {
			return err
		}
		if err := t.checkLevel(); err != nil {
			t.failed = t.explain(err)
			return err
		}
	}
	if !t.isExact() {
		return nil
	}
	if t.topicID != (topicID{}) && t.topicID != t.layout.Load().topicID {
		return errors.New("it was re-created, and has lost Ferry's proof")
	}
	return t.renew(ctx)
}

func (t *target) Check(ctx context.Context) error {
	select {
	case <-t.turn:
	case <-ctx.Done():
		return t.explain(fmt.Errorf("a batch is still on its way: %w", ctx.Err()))
	}
	if t.failed != nil {
		return t.failed
	}
	return t.explain(t.keepUp(ctx, 0))
}

func (t *target) Close() error {
	t.close()
	<-t.turn
	return nil
}
