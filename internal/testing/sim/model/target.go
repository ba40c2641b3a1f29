package model

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/qos"
)

// target is what the recipes share.
type target struct {
	*connection
	largest int
}

func (t target) Caps() adapters.TargetCaps {
	caps, _ := describe(t.link)
	return adapters.TargetCaps{Caps: caps}
}

func (t target) Screen(m *message.Message) error {
	if len(m.Body) > t.largest {
		return fmt.Errorf("a body takes at most %d bytes", t.largest)
	}
	return nil
}

func (t target) Check(ctx context.Context) error {
	_, err := t.ask(ctx, request{Verb: count})
	return err
}

// joinWith holds the link only at exactly-once.
func (t target) joinWith(ctx context.Context, checkpoint adapters.Checkpoint, h hold) (adapters.Mark, error) {
	if checkpoint.Level != qos.ExactlyOnce {
		h = ""
	}
	return t.join(ctx, checkpoint, request{Hold: h})
}

func (t target) recordsOf(items []adapters.Item) (records []record) {
	for _, item := range items {
		records = append(records, record{Mark: t.marking(item.Mark), Message: encode(item.Message)})
	}
	return records
}

func allOf(items []adapters.Item, outcome adapters.Outcome, err error) adapters.Report {
	return adapters.Report{Results: slices.Repeat([]adapters.Result{{Outcome: outcome, Reason: string(poisoned)}}, len(items)), Err: err}
}

type transactional struct{ target }

func (t transactional) Recover(ctx context.Context, checkpoint adapters.Checkpoint) (adapters.Proof, error) {
	held, err := t.joinWith(ctx, checkpoint, fence)
	if err != nil {
		return adapters.Proof{}, err
	}
	return t.proveByMark(ctx, checkpoint, held)
}

func (t transactional) Send(ctx context.Context, items []adapters.Item) func() adapters.Report {
	asked := t.begin(ctx, request{Verb: commit, Records: t.recordsOf(items), Mark: t.marking(items[len(items)-1].Mark)})
	return func() adapters.Report {
		switch a, err := t.wait(ctx, asked); {
		case err == nil:
			return allOf(items, adapters.Accepted, nil)
		case a.Refusal == "":
			return allOf(items, adapters.Unknown, err)
		case a.Refusal == poisoned && len(items) == 1:
			return allOf(items, adapters.Refused, err)
		default:
			return allOf(items, adapters.TryLater, err)
		}
	}
}

type scanned struct{ target }

// stateAt says that all which is yet to be proved lies behind this id.
func (t scanned) stateAt(id int) []byte {
	if !t.exact {
		return nil
	}
	return []byte(t.queue + " " + strconv.Itoa(id))
}

func (t scanned) Recover(ctx context.Context, checkpoint adapters.Checkpoint) (proof adapters.Proof, err error) {
	if _, err := t.joinWith(ctx, checkpoint, lock); err != nil || !t.exact {
		return proof, err
	}
	from, _ := strconv.Atoi(strings.TrimPrefix(string(checkpoint.State), t.queue+" ")) // zero for another queue's
	a, err := t.ask(ctx, request{Verb: scan, ID: from})
	for _, r := range a.Records {
		if r.Mark != (adapters.Mark{}) {
			proof.Marks = append(proof.Marks, r.Mark)
		}
	}
	for _, item := range checkpoint.Unanswered {
		outcome := adapters.TryLater
		if slices.Contains(proof.Marks, item.Mark) {
			outcome = adapters.Accepted
		} else if a.Trimmed > from {
			outcome, proof.Doubt = adapters.Unknown, "retention has passed where they would be"
		}
		proof.Outcomes = append(proof.Outcomes, outcome)
	}
	proof.Marks, proof.State = proof.Marks[max(0, len(proof.Marks)-1):], t.stateAt(a.LastID)
	return proof, err
}

func (t scanned) Send(ctx context.Context, items []adapters.Item) func() adapters.Report {
	asked := t.begin(ctx, request{Verb: push, Records: t.recordsOf(items)})
	return func() adapters.Report {
		a, err := t.wait(ctx, asked)
		switch {
		case a.Refusal != "":
			return allOf(items, adapters.TryLater, err)
		case a.Results == nil:
			return allOf(items, adapters.Unknown, errors.Join(err, errors.New("the broker did not say what it stored")))
		}
		report := allOf(items, adapters.Unknown, nil)
		for i, outcome := range a.Results {
			report.Results[i].Outcome = outcome
		}
		report.State = t.stateAt(a.LastID)
		return report
	}
}
