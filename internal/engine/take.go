package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/base/budget"
	"github.com/ferry/ferry/internal/engine/journal"
	"github.com/ferry/ferry/qos"
)

// take is a session of the hop from the source to the journal.
type take struct {
	lane    *lane
	journal *journal.Journal
	source  adapters.Source
	level   qos.Level
	keeping journal.Keeping
	caps    adapters.SourceCaps

	// holding is set while the source may have deliveries that Receive has not given.
	holding bool
	// fullSince is when the journal ran out of room, or zero.
	fullSince time.Time
	watch     watch
	// failed stops the acks behind a failed one, since they would cover it too.
	// Only settle uses it.
	failed error
	// begun closes once the latest overlapping ack has begun, or is nil.
	begun chan struct{}
	// confirmed closes once the latest batch that must be acknowledged alone has been, or is nil.
	confirmed chan struct{}
}

const (
	// patience is how long a source is made to wait for the target. Then what it
	// has delivered goes to the journal, because brokers time deliveries out, and
	// drop a message that they have had to deliver too often.
	patience = time.Second
	// roomPoll is how often a full store is looked at.
	roomPoll = 100 * time.Millisecond
)

func (p takePolicy) open(ctx context.Context, j *journal.Journal) (session, error) {
	l := p.lane
	t := &take{lane: l, journal: j, watch: watch{busy: true}}
	err := l.config.timed(ctx, func(ctx context.Context) (err error) {
		t.source, err = l.engine.options.Adapters[l.config.Source.Scheme].OpenSource(ctx, l.link(&l.source, j))
		return err
	})
	if err != nil {
		return nil, err
	}
	learn := func() {
		t.caps = t.source.Caps()
		l.sourceCaps, l.counted = t.caps, false
	}
	agreement, err := l.agree(learn)
	if err == nil {
		err = l.claimQueue(j, t.caps)
	}
	if err == nil {
		if l.config.policy != nil || l.config.isRoute() {
			agreement.Take.Level = qos.ExactlyOnce
		}
		t.level, t.keeping = agreement.Take.Level, l.config.keeping(agreement, t.caps)
		err = t.recover(ctx)
	}
	if err == nil {
		_, err = l.agree(learn) // the place is known by now
	}
	if err == nil {
		err = l.claimQueue(j, t.caps)
	}
	if errors.As(err, new(adapters.UnfitError)) {
		// Or the other hop would fail by these caps too, and never let this one ask again.
		l.update(func() { l.sourceCaps, _ = l.config.DescribeSource(l.engine.options.Adapters) })
	}
	if err != nil {
		t.close()
		return nil, err
	}
	if l.mustSubscribe() {
		l.subscriber.subscribed.Store(true)
	}
	return t, nil
}

// keeping spares the disk where nothing asks for it.
func (c Config) keeping(a qos.Agreement, source adapters.SourceCaps) journal.Keeping {
	switch {
	case a.Take.Level == qos.ExactlyOnce && source.TwoPhase:
		return journal.Prepared
	case a.Take.Level == qos.ExactlyOnce, a.HandOver.Level == qos.ExactlyOnce, c.hasRoutes(), c.Batch.Interval > 0:
		return journal.Stored
	}
	return journal.Volatile
}

func (t *take) close() {
	_ = t.source.Close() // the next recovery finds out what a failed close left
	t.lane.noteRoom(nil)
}

func (t *take) next(ctx, active context.Context, size int) (*flight, error) {
	// A batch that was taken now would only wait in line, since each is handed over after
	// its own ack. What arrives meanwhile can share the next one.
	if t.confirmed != nil {
		<-t.confirmed
	}
	changed := t.journal.Changed()
	if err := t.watchSource(ctx); err != nil {
		return nil, err
	}
	if look(t.lane, (*state).isFinishing) && t.journal.Summary().Held.Messages == 0 {
		if backlog, err := t.check(ctx); err != nil || backlog == 0 {
			return nil, cmp.Or(err, errExhausted)
		}
	}
	limit, noRoom := t.room(size)
	if limit.Messages <= 0 || limit.Bytes <= 0 {
		return t.waitForRoom(ctx, active, changed, noRoom)
	}
	t.lane.noteRoom(nil)
	t.fullSince, t.holding = time.Time{}, true

	loan := t.lane.engine.memory.NewLoan(t.lane.usualBytes(), journal.Copies)
	f, err := t.receive(ctx, active, limit, loan)
	if f == nil {
		loan.Return()
		return nil, err
	}
	settle := f.settle
	f.settle = func() (bool, error) {
		defer loan.Return()
		return settle()
	}
	return f, err
}

// receiveWithin has the loan cover a delivery. Another broker does not tell a message's size before it
// sends it, so there the wait for memory only keeps the lane from copying it and from taking more.
func (t *take) receiveWithin(active context.Context, limit adapters.Limit, loan *budget.Loan) (adapters.Delivery, error) {
	waiting, cancel := context.WithTimeout(active, t.quietLimit())
	defer cancel()
	if metered, is := t.source.(MeteredSource); is {
		return metered.ReceiveWithin(waiting, limit, loan)
	}
	delivery, err := t.source.Receive(waiting, limit)
	size := 0
	for i := range delivery.Messages {
		size += delivery.Messages[i].Size()
	}
	// A lane that stops stores what it has, and so does one whose broker might otherwise take it back.
	_ = loan.GiveUpAfter(t.lane.config.TransactionTimeout).Reach(active, size)
	return delivery, err
}

func (t *take) receive(ctx, active context.Context, limit adapters.Limit, loan *budget.Loan) (*flight, error) {
	delivery, err := t.receiveWithin(active, limit, loan)
	switch {
	case err != nil:
		return nil, err
	case delivery.Ack == nil && active.Err() == nil:
		return t.afterQuiet(ctx)
	case delivery.Ack == nil:
		return nil, nil
	case limit.Ahead > 0:
		return t.send(ctx, delivery)
	}
	// Drain before the ack, which would let the broker deliver more.
	rest, err := t.drain(ctx)
	if err != nil {
		return nil, err
	}
	return t.send(ctx, delivery, rest)
}

func (t *take) last(ctx context.Context) (*flight, error) {
	if !t.holding {
		return nil, nil
	}
	delivery, err := t.drain(ctx)
	if err != nil {
		return nil, err
	}
	return t.send(ctx, delivery)
}

func (t *take) drain(ctx context.Context) (delivery adapters.Delivery, err error) {
	t.holding = false
	err = t.lane.config.timed(ctx, func(ctx context.Context) (err error) {
		delivery, err = t.source.Drain(ctx)
		return err
	})
	return delivery, err
}

func (t *take) waitForRoom(ctx, active context.Context, changed <-chan struct{}, noRoom error) (*flight, error) {
	if t.fullSince.IsZero() {
		t.fullSince = time.Now()
	}
	if time.Since(t.fullSince) >= patience {
		if t.lane.noteRoom(noRoom); t.holding {
			return t.last(ctx)
		}
	}
	select {
	case <-changed:
	case <-time.After(roomPoll):
	case <-active.Done():
	}
	return nil, t.journal.Err()
}

// send appends deliveries to the journal. It gives no flight if all are empty.
func (t *take) send(ctx context.Context, deliveries ...adapters.Delivery) (*flight, error) {
	deliveries = slices.DeleteFunc(deliveries, func(d adapters.Delivery) bool { return d.Ack == nil })
	if len(deliveries) == 0 {
		return nil, nil
	}
	f := &flight{}
	var acks []func() error
	for _, d := range deliveries {
		f.size += len(d.Messages)
		if t.level == qos.AtMostOnce {
			if err := t.ack(ctx, d, adapters.Mark{}); err != nil {
				// A log is read again from the stored position, whatever the ack did.
				if t.caps.Destructive || t.caps.TwoPhase || d.State == nil {
					t.journal.Lose(len(d.Messages))
				}
				return nil, err
			}
		}
		acks = append(acks, t.ackOnceSafe(ctx, d, t.journal.Append(t.filter(d))))
	}
	t.watch.took(f.size)
	confirmed := make(chan struct{})
	if t.keeping == journal.Prepared && deliveries[0].BeginAck == nil {
		t.confirmed = confirmed
	}
	f.settle = func() (bool, error) {
		defer close(confirmed)
		for _, ack := range acks {
			if err := ack(); t.failed == nil {
				if t.failed = err; err == nil && t.keeping == journal.Prepared {
					t.journal.Confirm()
				}
			}
		}
		return t.failed == nil, t.failed
	}
	return f, nil
}

// filter drops what the selector does not want. Dead letters are left to the
// other hop, since a prepared batch may yet be taken again.
func (t *take) filter(d adapters.Delivery) journal.Batch {
	batch := journal.Batch{Messages: d.Messages, State: d.State, Keeping: t.keeping}
	if t.level == qos.AtMostOnce && d.State != nil {
		// A position that is lost in a crash would bring these messages again.
		batch.Keeping = journal.Stored
	}
	if config := t.lane.config; config.hasSelector() && (config.Unmatched == Drop || config.Unmatched == "" && !t.caps.Selects) {
		// Clone, or one wanted message would keep the whole delivery in memory.
		batch.Messages = slices.Clone(slices.DeleteFunc(d.Messages, func(m message.Message) bool {
			flaw, _ := adapters.TakeFlaw(&m) // what could not be read may be what matches
			unwanted := flaw != adapters.Unreadable && !t.lane.selector.Matches(&m)
			if unwanted {
				t.lane.logDeparture(&m, time.Time{}, "filtered", "")
			}
			return unwanted
		}))
		batch.Filtered = len(d.Messages) - len(batch.Messages)
	}
	if t.lane.config.isRoute() {
		return batch // its bridge has begun the trail
	}
	source := waypoint{place: t.caps.Place}
	for i := range batch.Messages {
		source.arrive(&batch.Messages[i], t.caps.Destructive)
	}
	return batch
}

// ackOnceSafe gives a function that returns when the source has been told that it
// may let go of a delivery. Only settle calls it.
func (t *take) ackOnceSafe(ctx context.Context, d adapters.Delivery, receipt journal.Receipt) func() error {
	if d.BeginAck == nil || t.level == qos.AtMostOnce {
		return func() error {
			if t.failed != nil {
				return t.failed
			}
			if err := t.journal.Safe(ctx, receipt, patience); err != nil || t.level == qos.AtMostOnce {
				return err
			}
			return t.ack(ctx, d, receipt.Mark())
		}
	}
	before, begun := t.begun, make(chan struct{})
	t.begun = begun
	var wait func() error
	go func() {
		defer close(begun)
		if before != nil {
			<-before
		}
		// A journal that has failed stays so, which stops the acks behind this one.
		if err := t.journal.Safe(ctx, receipt, patience); err != nil {
			wait = func() error { return err }
			return
		}
		ctx, finish := t.lane.config.deadline(ctx)
		answer := d.BeginAck(ctx, receipt.Mark())
		wait = func() error { return finish(answer()) }
	}()
	return func() error {
		<-begun
		return wait()
	}
}

func (t *take) ack(ctx context.Context, d adapters.Delivery, mark adapters.Mark) error {
	return t.lane.config.timed(ctx, func(ctx context.Context) error { return d.Ack(ctx, mark) })
}
