package engine

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/engine/journal"
	"github.com/ferry/ferry/internal/store/deadletter"
	"github.com/ferry/ferry/qos"
)

// handOver is a session of the hop from the journal to the target.
type handOver struct {
	lane      *lane
	journal   *journal.Journal
	target    adapters.Target
	level     qos.Level
	waypoint  waypoint
	reshapers reshapers
	// topic is the target's, if it has one, and spelt what its URL alone says of that.
	// subscribersSeen is the engine's count of changes when no subscriber was left to wait for.
	topic, spelt    string
	isLog           bool
	subscribersSeen int64
	opened          time.Time
	// cursor is the last number that this session has read.
	cursor uint64
	// paid is set if the next batch has waited for the rate limit already.
	paid bool
	// unknown is set once a result was. Only settle uses it.
	unknown bool
	// settled closes once the latest batch has been settled without a failure.
	settled chan struct{}
}

// notTakenError is a failure of a target that had connected.
type notTakenError struct{ error }

func (e notTakenError) Unwrap() error { return e.error }

func (p handOverPolicy) open(ctx context.Context, j *journal.Journal) (session, error) {
	l := p.lane
	described, _ := l.config.describeTarget(l.engine.options.Adapters) // newBridge has checked it
	h := &handOver{lane: l, journal: j, spelt: described.Topic, settled: make(chan struct{})}
	close(h.settled)
	err := l.config.timed(ctx, func(ctx context.Context) (err error) {
		h.target, err = l.engine.options.Adapters[l.config.Target.Scheme].OpenTarget(ctx, l.link(&l.target, j))
		return err
	})
	if err != nil {
		return nil, err
	}
	learn := func() {
		l.targetCaps = h.target.Caps()
		h.waypoint, h.topic, h.isLog, h.opened = waypoint{place: l.targetCaps.Place}, l.targetCaps.Topic, l.targetCaps.IsLog, time.Now()
	}
	agreement, err := l.agree(learn)
	if err == nil {
		if h.level = agreement.HandOver.Level; l.config.hasRoutes() {
			h.level = qos.ExactlyOnce
		}
		err = h.recover(ctx)
	}
	if err == nil {
		err = j.Reshape(l.config.shape())
	}
	if err == nil {
		h.reshapers, err = l.config.reshapersOf(j)
		h.reshapers.addressToday()
	}
	if err == nil {
		_, err = l.agree(learn) // the place is known by now
	}
	if err != nil {
		h.close()
		return nil, err
	}
	j.Attend()
	return h, nil
}

func (h *handOver) close() {
	h.journal.Shed()
	_ = h.target.Close() // every send has been settled
}

func (h *handOver) last(context.Context) (*flight, error) { return nil, nil }

func (h *handOver) next(ctx, active context.Context, size int) (*flight, error) {
	before, paid := h.cursor, h.paid
	entries, err := h.read(active, size)
	switch {
	case err != nil || active.Err() != nil:
		return nil, err
	case len(entries) == 0:
		return nil, h.lane.config.timed(ctx, h.target.Check)
	case journal.HaveLoan(entries) && (h.lane.rate.isSet() && !paid || h.mayWaitForSubscribers()):
		// These waits can be long, and others may need the memory. The entries are read again afterwards.
		messages, bytes := len(entries), h.bytesOf(entries)
		h.cursor = before
		h.journal.Shed()
		h.paid = h.awaitSubscribers(active) && (paid || h.lane.rate.wait(active, messages, bytes))
		h.journal.Attend()
		return nil, nil
	case !h.awaitSubscribers(active):
		return nil, nil
	}
	h.paid = false
	// Settle syncs the unwanted before a proof can pass them, or a recovery would
	// take them for forwarded.
	entries, outgoing, unwanted := h.filter(entries)
	if len(unwanted) > 0 {
		if err := h.settle(unwanted, nil); err != nil {
			return nil, err
		}
		if h.journal.Summary().Books.Pending == 0 {
			h.lane.noteResult(&h.lane.target, nil) // nothing waits for the target any more
		}
	}
	if len(entries) == 0 || !paid && !h.lane.rate.wait(active, len(entries), h.bytesOf(entries)) || h.lane.engine.workers.Acquire(active, h.workers()) != nil {
		return nil, nil //nolint:nilerr // the lane is stopping
	}
	if err := h.journal.Reserve(entries, h.level, h.lane.config.transientQoS()); err != nil {
		h.lane.engine.workers.Release(h.workers())
		return nil, err
	}
	return h.send(ctx, entries, outgoing), nil
}

// workers is how many a batch takes. A bridge with routes needs none, since it waits for those that do.
func (h *handOver) workers() int64 {
	if h.lane.config.hasRoutes() {
		return 0
	}
	return 1
}

// bytesOf counts only for a rate limit.
func (h *handOver) bytesOf(entries []*journal.Entry) (bytes int) {
	for i := 0; h.lane.rate.isSet() && i < len(entries); i++ {
		bytes += entries[i].Message.Size()
	}
	return bytes
}

// idleCheck is how often an idle target is checked that would not notice a closed connection by itself.
const idleCheck = 5 * time.Second

// read gives the next batch, or none if the target is due for a check.
func (h *handOver) read(active context.Context, size int) ([]*journal.Entry, error) {
	idle := h.lane.config.MaxIdle
	watched, isWatched := h.target.(adapters.Watched)
	if !isWatched {
		idle = min(idle, idleCheck)
	}
	waiting, cancel := context.WithTimeout(active, idle)
	defer cancel()
	if isWatched {
		// A batch that fails ends the session, and tells the cause better than a check would.
		settled := h.settled
		defer watched.AfterEnd(func() {
			select {
			case <-settled:
				cancel()
			case <-waiting.Done():
			}
		})()
	}
	// Once the bridge takes no more, no batch will fill.
	interval := h.lane.config.Batch.Interval
	if h.lane.taking.Err() != nil {
		interval = 0
	} else if interval > 0 {
		defer context.AfterFunc(h.lane.taking, cancel)()
	}
	entries, err := h.journal.Next(waiting, h.cursor, h.lane.rate.limit(h.lane.batchLimit(size)), interval)
	if len(entries) > 0 {
		h.cursor = entries[len(entries)-1].Mark.Number
	}
	return entries, err
}

func (h *handOver) send(ctx context.Context, entries []*journal.Entry, outgoing []adapters.Item) *flight {
	ctx, finish := h.lane.config.deadline(ctx)
	wait, settled := h.target.Send(ctx, outgoing), make(chan struct{})
	h.settled = settled
	return &flight{size: len(entries), settle: func() (bool, error) {
		report := wait()
		h.lane.engine.workers.Release(h.workers())
		verdicts, taken := judge(entries, report.Results)
		if h.unknown {
			report.State = nil // it need not serve to prove the earlier batch
		}
		h.unknown = h.unknown || len(verdicts) < len(entries)
		var failure error
		if taken < len(entries) {
			failure = notTakenError{cmp.Or(report.Err, errors.New("the target did not take a batch"))}
		}
		failure = finish(failure)
		if err := cmp.Or(h.settle(verdicts, report.State), failure); err != nil {
			return taken > 0, err
		}
		close(settled)
		return taken > 0, nil
	}}
}

func (h *handOver) settle(verdicts []journal.Verdict, state []byte) error {
	l := h.lane
	for _, v := range verdicts {
		if v.Reason != "" {
			l.logDead.Do(func() { l.log.Warn("messages become dead letters", "reason", v.Reason, "detail", v.Detail) })
		}
	}
	return l.settle(h.journal, verdicts, state)
}

// judge turns results into verdicts, and counts the entries that are finished
// with. An unknown result has no verdict: it is left to the next recovery.
func judge(entries []*journal.Entry, results []adapters.Result) (verdicts []journal.Verdict, taken int) {
	verdicts = make([]journal.Verdict, 0, len(entries))
	for i, result := range results[:min(len(results), len(entries))] {
		switch e := entries[i]; result.Outcome {
		case adapters.Accepted:
			verdicts, taken = append(verdicts, journal.Verdict{Entry: e, Fate: journal.Forwarded}), taken+1
		case adapters.Refused:
			verdicts, taken = append(verdicts, dead(e, deadletter.Refused, result.Reason)), taken+1
		case adapters.TryLater:
			verdicts = append(verdicts, journal.Verdict{Entry: e, Fate: journal.Resend})
		}
	}
	return verdicts, taken
}

func dead(e *journal.Entry, reason deadletter.Reason, detail string) journal.Verdict {
	return journal.Verdict{Entry: e, Fate: journal.DeadLettered, Reason: reason, Detail: detail}
}
