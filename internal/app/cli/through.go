package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/control/api"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/wire/msgjson"
)

// throughInstance lets send and receive use a running instance's queue or topic
// over its API, as they use any endpoint. It keeps no proofs, so it is not for bridges.
type throughInstance struct {
	client *api.Client
	name   queues.Destination
	// durable is the subscription that the user named, if any.
	durable string
}

func newThroughInstance(cmd *cobra.Command, e adapters.Endpoint) (adapters.Adapter, error) {
	name, err := queues.ParseDestination(e.Scheme + ":" + e.Path)
	if err != nil {
		return nil, usageError{err}
	}
	params, err := flagParams(cmd, "subscription")
	if err != nil {
		return nil, err
	}
	client, err := newClient(cmd)
	return throughInstance{client: client, name: name, durable: params["subscription"]}, err
}

func (throughInstance) DescribeSource(adapters.Link) (adapters.SourceCaps, error) {
	return adapters.SourceCaps{}, nil
}

func (throughInstance) DescribeTarget(adapters.Link) (adapters.TargetCaps, error) {
	return adapters.TargetCaps{}, nil
}

func (throughInstance) Forget(context.Context, adapters.Link) error { return nil }

func (throughInstance) Recover(context.Context, adapters.Checkpoint) (adapters.Proof, error) {
	return adapters.Proof{}, nil
}

func (t throughInstance) OpenTarget(ctx context.Context, _ adapters.Link) (adapters.Target, error) {
	target := instanceTarget{t}
	return target, target.Check(ctx)
}

func (t throughInstance) OpenSource(_ context.Context, link adapters.Link) (adapters.Source, error) {
	s := &instanceSource{throughInstance: t, timeout: link.Timeout}
	if t.name.Topic && t.durable == "" {
		s.nonDurable = link.Subscription
	}
	return s, nil
}

type instanceTarget struct{ throughInstance }

func (instanceTarget) Caps() adapters.TargetCaps     { return adapters.TargetCaps{} }
func (instanceTarget) Screen(*message.Message) error { return nil }
func (instanceTarget) Close() error                  { return nil }

func (t instanceTarget) Check(ctx context.Context) error {
	_, err := t.client.Send(ctx, t.name, nil)
	return err
}

func (t instanceTarget) Send(ctx context.Context, items []adapters.Item) func() adapters.Report {
	messages, report := make([][]byte, len(items)), adapters.Report{Results: make([]adapters.Result, len(items))}
	for i, item := range items {
		messages[i], report.Results[i].Outcome = msgjson.Encode(item.Message, "", time.Now()), adapters.TryLater
	}
	// A request is all or none. Halving it finds the message that does not fit.
	for from, step := 0, len(items); from < len(items) && report.Err == nil; {
		to, outcome := min(from+step, len(items)), adapters.Accepted
		_, err := t.client.Send(ctx, t.name, messages[from:to])
		refusal, refused := errors.AsType[*api.Refusal](err)
		switch {
		case refused && to-from > 1 && (refusal.Status == http.StatusRequestEntityTooLarge || refusal.Status == http.StatusTooManyRequests):
			step = (to - from) / 2
			continue
		case refused && refusal.Status != http.StatusInternalServerError:
			outcome = adapters.TryLater
		case err != nil:
			outcome = adapters.Unknown
		}
		for report.Err = err; from < to; from++ {
			report.Results[from].Outcome = outcome
		}
	}
	return func() adapters.Report { return report }
}

type instanceSource struct {
	throughInstance
	timeout time.Duration
	// nonDurable is the subscription that ends with this run, if any.
	nonDurable string
	// receipt is that of the messages in hand.
	receipt string
}

func (*instanceSource) Caps() adapters.SourceCaps { return adapters.SourceCaps{} }
func (*instanceSource) Drain(context.Context) (adapters.Delivery, error) {
	return adapters.Delivery{}, nil
}

// Check has nothing to add, since each Receive hears from the instance.
func (*instanceSource) Check(context.Context) (int64, error) { return 0, nil }

// Receive waits in short turns. A request that was broken off could leave
// messages under a receipt that nobody has.
func (s *instanceSource) Receive(ctx context.Context, limit adapters.Limit) (adapters.Delivery, error) {
	const turn = 500 * time.Millisecond
	params := api.Params{"max": strconv.Itoa(limit.Messages), "subscription": cmp.Or(s.durable, s.nonDurable), "receipt_timeout": "1m"}
	if s.nonDurable != "" {
		params["durable"] = "false"
	}
	for ctx.Err() == nil {
		wait := turn
		if deadline, set := ctx.Deadline(); set {
			wait = max(min(wait, time.Until(deadline)), time.Millisecond)
		}
		params["wait"] = wait.Round(time.Millisecond).String()
		got, err := postTo[api.Received](s.client, s.timeout, api.DestinationAt(s.name)+"/receive", params)
		if err != nil {
			return adapters.Delivery{}, err
		}
		if s.receipt = got.Receipt; len(got.Messages) > 0 {
			messages, err := decodeReceived(got.Messages)
			return adapters.Delivery{Messages: messages, Ack: s.acknowledge}, err
		}
	}
	return adapters.Delivery{}, nil
}

func decodeReceived(all []json.RawMessage) (messages []message.Message, err error) {
	messages = make([]message.Message, len(all))
	for i, text := range all {
		var delivery struct {
			Count int `json:"delivery_count"`
		}
		if messages[i], err = msgjson.Decode(text, time.Now()); err != nil {
			return nil, err
		}
		_ = json.Unmarshal(text, &delivery) // Decode has checked it
		messages[i].DeliveryCount = delivery.Count
	}
	return messages, nil
}

func (s *instanceSource) acknowledge(ctx context.Context, _ adapters.Mark) error {
	_, err := api.Post[api.Count](ctx, s.client, api.ReceiptAt(s.receipt)+"/ack", nil)
	s.receipt = ""
	return err
}

// Close hastens what would happen by itself within a minute.
func (s *instanceSource) Close() (err error) {
	if s.receipt != "" {
		_, err = postTo[api.Count](s.client, time.Second, api.ReceiptAt(s.receipt)+"/release", nil)
	}
	if s.nonDurable != "" {
		_, err = postTo[struct{}](s.client, time.Second, api.DestinationAt(s.name)+"/leave", api.Params{"subscription": s.nonDurable})
	}
	return err
}

func postTo[T any](client *api.Client, timeout time.Duration, path api.Path, params api.Params) (T, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	return api.Post[T](ctx, client, path, params)
}
