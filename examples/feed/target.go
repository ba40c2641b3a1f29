package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/qos"
)

const maxEvent = 1 << 20

// target appends to a feed. The service can store no mark beside the events, so
// it has no proof to give, and says so.
type target struct {
	*client
	failed error
}

func targetCaps(e adapters.Endpoint) adapters.TargetCaps {
	return adapters.TargetCaps{Caps: qos.Caps{
		Name: "feed " + e.Path, Best: qos.DuplicateOkay, Obstacle: "it cannot say whether an unanswered request arrived",
		Limits: []string{"only a message's body arrives"},
	}}
}

func (t *target) Caps() adapters.TargetCaps { return targetCaps(t.link.Endpoint) }

func (t *target) Recover(context.Context, adapters.Checkpoint) (adapters.Proof, error) {
	return adapters.Proof{}, nil
}

func (t *target) Screen(m *message.Message) error {
	if len(m.Body) > maxEvent {
		return fmt.Errorf("its body has %d bytes, and a feed takes %d", len(m.Body), maxEvent)
	}
	return nil
}

// Send does its work before it returns, since requests that overlap could
// overtake one another.
func (t *target) Send(ctx context.Context, items []adapters.Item) func() adapters.Report {
	outcome := adapters.TryLater // nothing may land behind a failure
	if t.failed == nil {
		outcome = adapters.Unknown
		if t.failed = t.post(ctx, items); t.failed == nil {
			outcome = adapters.Accepted
		}
	}
	report := adapters.Report{Results: slices.Repeat([]adapters.Result{{Outcome: outcome}}, len(items)), Err: t.failed}
	return func() adapters.Report { return report }
}

func (t *target) post(ctx context.Context, items []adapters.Item) error {
	var events [][]byte
	for _, item := range items {
		events = append(events, item.Message.Body)
	}
	body, err := json.Marshal(events)
	if err != nil {
		return err
	}
	return t.call(ctx, http.MethodPost, "", body, &page{})
}

func (t *target) Check(ctx context.Context) error {
	_, err := t.get(ctx, 0, 0)
	return err
}
