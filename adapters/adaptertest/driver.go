package adaptertest

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/qos"
)

const (
	// batchSize is the most messages in one Send or Receive.
	batchSize = 4
	// overlap is the most Sends or deliveries that are unanswered at once.
	overlap = 3
	// plenty fills the overlap more than once, and ends in a short batch.
	plenty = 2*overlap*batchSize + 1
)

// driver stands in for the engine and its journal, for one link. taker and
// sender build on it.
type driver struct {
	*rig
	link   adapters.Link
	end    end // nil while closed
	stored adapters.Checkpoint
	mark   adapters.Mark  // the latest one issued
	proof  adapters.Proof // the latest one given
	// settle is told what a recovery found of each unanswered item.
	settle func(adapters.Item, adapters.Outcome)
	// troubled is set once the test has caused a fault. Until then any error
	// fails it, and every level must be exact.
	troubled bool
	// forgetful drops answers, as a crash does with those not yet stored.
	forgetful bool
	ledger
}

func newDriver(r *rig, link adapters.Link) *driver {
	return &driver{
		rig: r, link: link,
		stored: adapters.Checkpoint{Level: r.level, Journal: "journal" + strconv.FormatUint(rand.Uint64(), 36)},
		mark:   adapters.Mark{Run: rand.Uint64()},
		ledger: ledger{prefix: "m", excused: map[string]bool{}},
	}
}

// nextMark leaves holes, as filtered messages do.
func (d *driver) nextMark() adapters.Mark {
	if d.mark.Number++; d.mark.Number%5 == 0 {
		d.mark.Number++
	}
	return d.mark
}

func (d *driver) store(state []byte) {
	if state != nil {
		d.stored.State = slices.Clone(state)
	}
}

// tryConnect opens and recovers, unless the end is open.
func (d *driver) tryConnect() (err error) {
	d.t.Helper()
	for d.end == nil {
		if d.end, err = d.open(d.ctx, d.link); err != nil {
			return err
		}
		if d.proof, err = d.recover(d.end, d.stored); err != nil {
			d.disconnect()
			return err
		}
		if d.applyProof() {
			d.store(d.proof.State)
		} else {
			d.disconnect()
		}
	}
	return nil
}

func (d *driver) recover(e end, checkpoint adapters.Checkpoint) (adapters.Proof, error) {
	ctx, cancel := context.WithCancel(d.ctx)
	defer cancel()
	checkpoint.Unanswered, checkpoint.State = slices.Clone(checkpoint.Unanswered), slices.Clone(checkpoint.State)
	return e.Recover(ctx, checkpoint)
}

// applyProof settles every unanswered item, and says whether none was in doubt.
func (d *driver) applyProof() (certain bool) {
	d.t.Helper()
	if d.proof.Stranger != "" {
		d.t.Fatalf("Recover takes the link's own past for a stranger's: %s", d.proof.Stranger)
	}
	certain = true
	for i, item := range d.stored.Unanswered {
		outcome := adapters.Unknown
		if i < len(d.proof.Outcomes) {
			outcome = d.proof.Outcomes[i]
		}
		if outcome == adapters.Accepted {
			d.stored.Last = item.Mark
		} else if outcome != adapters.TryLater {
			if !d.MayDoubt || d.proof.Doubt == "" {
				d.t.Fatalf("item %d is in doubt, which takes MayDoubt and a reason; proof: %+v", item.Mark.Number, d.proof)
			}
			outcome, certain = adapters.Unknown, false
		}
		d.settle(item, outcome)
	}
	d.stored.Unanswered = nil
	for _, mark := range d.proof.Marks {
		if mark.Number > d.mark.Number {
			d.t.Fatalf("the proof has mark %v, which this link never issued", mark)
		}
		d.stored.Last = mark
	}
	return certain
}

func (d *driver) connect() {
	d.t.Helper()
	d.eventually(func() string {
		err := d.tryConnect()
		if err == nil {
			return ""
		}
		if !errors.Is(err, adapters.ErrLocked) {
			d.survive(err)
		}
		return "cannot open and recover: " + err.Error()
	})
}

func (d *driver) disconnect() {
	d.t.Helper()
	if d.end != nil {
		d.close(d.end)
		d.end = nil
	}
}

// survive closes the end after an error, if the test has given cause for one.
func (d *driver) survive(err error) {
	d.t.Helper()
	if err == nil {
		return
	}
	if !d.troubled || d.ctx.Err() != nil {
		d.t.Fatalf("after %d of %d messages: %v", len(d.arrived), len(d.given), err)
	}
	d.t.Log("recovering from:", err)
	d.disconnect()
}

// crash ends the connection with no goodbye, and opens the journal again.
func (d *driver) crash() {
	d.troubled, d.forgetful = true, false
	d.proxy.Cut()
	d.disconnect()
	d.mark.Run = rand.Uint64()
}

// judge fails the test if what arrived breaks the promise that holds.
func (d *driver) judge() {
	d.t.Helper()
	level := qos.ExactlyOnce
	if d.troubled {
		level = d.level
	}
	if fault := d.fault(level); fault != "" {
		d.t.Fatalf("%s\ngiven:   %.12q\narrived: %.12q", fault, d.given, d.arrived)
	}
}
