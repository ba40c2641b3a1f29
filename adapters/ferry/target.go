package ferry

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/wire/link"
)

type target struct {
	*session
	caps    adapters.TargetCaps
	largest int
}

func (t *target) Caps() adapters.TargetCaps {
	t.caps.RoundTrip = t.roundTrip
	return t.caps
}

func (t *target) Screen(m *message.Message) error {
	switch size := m.Size(); {
	case size > link.MaxMessage:
		return fmt.Errorf("the message has %s bytes with its headers, and the link between Ferries carries at most %s",
			humanize.Comma(int64(size)), humanize.IBytes(link.MaxMessage))
	case size > t.largest:
		return fmt.Errorf("the message has %s bytes with its headers, and %s takes at most %s; raise max_message_size or quota.bytes there",
			humanize.Comma(int64(size)), t.place, humanize.Comma(int64(t.largest)))
	}
	return nil
}

func (t *target) Send(ctx context.Context, items []adapters.Item) func() adapters.Report {
	c, count := t.writes.begin(link.Send, link.Request{}, items), len(items)
	return func() adapters.Report {
		report := adapters.Report{Results: make([]adapters.Result, count), Err: c.wait(ctx)}
		for i := range report.Results {
			if report.Results[i].Outcome = c.answer.Outcomes.At(i); c.unapplied {
				report.Results[i].Outcome = adapters.TryLater
			}
		}
		if report.State = c.answer.State; c.answer.Failure != nil {
			report.Err = fmt.Errorf("%s: %w", t.place, c.answer.Failure)
		}
		return report
	}
}

// AfterEnd makes it adapters.Watched.
func (t *target) AfterEnd(f func()) func() bool { return context.AfterFunc(t.life, f) }

func (t *target) Check(ctx context.Context) error {
	_, err := t.call(ctx, link.Check, link.Request{})
	return err
}
