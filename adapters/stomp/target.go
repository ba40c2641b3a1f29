package stomp

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/wire/stomp"
	"github.com/ferry/ferry/qos"
)

// What ActiveMQ takes by default. Past these it closes the connection.
const (
	maxLine    = 10 << 10
	maxHeaders = 1000
	maxFrame   = 100 << 20
)

// target sends each batch in a transaction, at every level: it takes one sync, and
// leaves no gap behind a message that fails.
type target struct {
	end
	exact bool
	// serial is the latest marker's, or below ExactlyOnce just names transactions.
	serial uint64
	// acks remove the marker that Recover found.
	acks []*stomp.Frame
	// broken is set after a Send has failed. Later ones only meet its error again.
	broken bool
}

func (t *target) Caps() adapters.TargetCaps {
	caps := targetCaps(t.place)
	caps.Place = t.locate(&caps.Caps)
	return caps
}

func (t *target) Recover(ctx context.Context, checkpoint adapters.Checkpoint) (adapters.Proof, error) {
	if t.exact = checkpoint.Level == qos.ExactlyOnce; !t.exact {
		return adapters.Proof{}, t.explain(t.settle(ctx, ""))
	}
	// Lock before reading the proof, or the old connection could commit after it.
	if err := t.settle(ctx, t.markerQueue()); err != nil {
		return adapters.Proof{}, t.explain(err)
	}
	newest, acks, err := t.readMarkers(ctx)
	if err != nil {
		return adapters.Proof{}, t.explain(fmt.Errorf("reading the proof in queue %q: %w", t.markerQueue(), err))
	}
	t.serial, t.acks = newest.serial, acks
	proof := checkpoint.Through(newest.mark)
	if newest.serial == 0 {
		proof.Marks = []adapters.Mark{adapters.Origin()}
	}
	if proof.Doubt != "" {
		return proof, nil // the origin waits for the first Send, so that a restart meets the same doubt
	}
	return proof, t.explain(t.markOrigin(ctx))
}

// markOrigin stores a marker if the link has none.
func (t *target) markOrigin(ctx context.Context) error {
	if !t.exact || t.serial > 0 {
		return nil
	}
	t.serial++
	return t.conn.call(ctx, t.markerFrame(marker{adapters.Origin(), t.serial}))
}

func (t *target) Screen(m *message.Message) error {
	// The margins are for the transaction's header, and for line ends.
	f := toFrame(m, t.place, time.Now())
	if len(f.Headers) >= maxHeaders {
		return fmt.Errorf("the message needs %d headers, and ActiveMQ takes %d; move some properties into the body", len(f.Headers)+1, maxHeaders)
	}
	size := len(f.Body) + 2*maxHeaders
	for _, h := range f.Headers {
		line := h.Size()
		if size += line; line > maxLine {
			return fmt.Errorf("header %.40q takes %d bytes, and ActiveMQ takes %d; move large properties into the body", h.Name, line, maxLine)
		}
	}
	if size > maxFrame {
		return fmt.Errorf("the message takes %d bytes, and ActiveMQ takes %d; send smaller messages", size, maxFrame)
	}
	return nil
}

// Send returns once it has asked for the commit. The next batch follows at once,
// and cannot be committed unless this one was.
func (t *target) Send(ctx context.Context, items []adapters.Item) func() adapters.Report {
	if len(items) == 0 {
		return func() adapters.Report { return adapters.Report{} }
	}
	err := t.markOrigin(ctx)
	t.serial++
	transaction := strconv.FormatUint(t.serial, 10)
	if err == nil {
		err = t.conn.call(ctx, t.fill(transaction, items)...)
	}
	if err != nil {
		t.conn.fail(err)
		report := t.uncommitted(len(items), err)
		t.broken = true
		return func() adapters.Report { return report }
	}
	stop := t.conn.watch(ctx)
	receipt, err := t.conn.send(true, stomp.New("COMMIT", "transaction", transaction))
	stop()
	return func() adapters.Report {
		if err == nil {
			err = t.conn.awaitReceipt(ctx, receipt)
		}
		if err != nil {
			t.conn.fail(err)
			return adapters.Report{Err: t.explain(err)}
		}
		return adapters.Report{Results: slices.Repeat([]adapters.Result{{Outcome: adapters.Accepted}}, len(items))}
	}
}

// fill gives a transaction's frames, up to its commit. No message may ask for a
// receipt: ActiveMQ would then refuse it alone, and commit the rest.
func (t *target) fill(transaction string, items []adapters.Item) []*stomp.Frame {
	frames, now := append(make([]*stomp.Frame, 0, len(items)+4), stomp.New("BEGIN")), time.Now()
	for _, item := range items {
		frames = append(frames, toFrame(item.Message, t.place, now))
	}
	if t.exact {
		frames, t.acks = append(frames, t.acks...), nil
		for _, earlier := range t.conn.takeInbox() {
			frames = append(frames, ackFrame(earlier))
		}
		frames = append(frames, t.markerFrame(marker{items[len(items)-1].Mark, t.serial}))
	}
	for _, f := range frames {
		f.Add("transaction", transaction)
	}
	if !t.exact {
		frames = append(frames, ping()...)
	}
	return frames
}

// uncommitted reports a transaction that has died with its connection. Only a
// limit on size, lower than the default, is the fault of a message.
func (t *target) uncommitted(count int, err error) adapters.Report {
	result := adapters.Result{Outcome: adapters.TryLater}
	switch tooLarge := !t.broken && (says(err, frameTooLarge) || says(err, bodyTooLarge)); {
	case tooLarge && count == 1:
		result = adapters.Result{Outcome: adapters.Refused, Reason: err.Error() + "; raise the connector's wireFormat.maxFrameSize"}
	case tooLarge:
		err = fmt.Errorf("%w: %w", adapters.ErrSplit, err)
	}
	return adapters.Report{Results: slices.Repeat([]adapters.Result{result}, count), Err: t.explain(err)}
}

// AfterEnd makes it adapters.Watched.
func (t *target) AfterEnd(f func()) func() bool { return context.AfterFunc(t.conn.life, f) }

func (t *target) Check(ctx context.Context) error { return t.explain(t.conn.call(ctx, ping()...)) }
