package adaptertest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/qos"
)

// sender drives a target.
type sender struct {
	*driver
	waiting []adapters.Item
	refused []*message.Message
	batch   int
}

func newSender(r *rig, link adapters.Link) *sender {
	r.t.Helper()
	s := &sender{driver: newDriver(r, link), batch: batchSize}
	s.settle = s.settleItem
	s.connect()
	return s
}

func (s *sender) target() adapters.Target { return s.end.(adapters.Target) }

// queue puts n new messages in the journal.
func (s *sender) queue(n int) {
	for _, body := range s.give(n) {
		s.queueMessage(&message.Message{Body: []byte(body)})
	}
}

func (s *sender) queueMessage(m *message.Message) {
	s.waiting = append(s.waiting, adapters.Item{Mark: s.nextMark(), Message: m})
}

func (s *sender) settleItem(item adapters.Item, outcome adapters.Outcome) {
	switch {
	case outcome == adapters.Accepted:
		if s.level == qos.ExactlyOnce {
			s.stored.Last = item.Mark
		}
	case outcome == adapters.Refused:
		s.refused = append(s.refused, item.Message)
	case outcome == adapters.TryLater, s.level == qos.DuplicateOkay:
		s.waiting = append(s.waiting, item)
		slices.SortFunc(s.waiting, func(a, b adapters.Item) int { return cmp.Compare(a.Mark.Number, b.Mark.Number) })
	default:
		s.excused[string(item.Message.Body)] = true
	}
}

func (s *sender) nextBatch() (batch []adapters.Item) {
	for ; len(s.waiting) > 0 && len(batch) < s.batch; s.waiting = s.waiting[1:] {
		if item := s.waiting[0]; s.target().Screen(item.Message) == nil {
			batch = append(batch, item)
		} else {
			s.settleItem(item, adapters.Refused)
		}
	}
	return batch
}

// step makes overlapping Sends, while another goroutine waits for their reports.
func (s *sender) step(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var batches [][]adapters.Item
	var reports []adapters.Report
	var waiter sync.WaitGroup
	waits := make(chan func() adapters.Report, overlap)
	waiter.Go(func() {
		for wait := range waits {
			reports = append(reports, wait())
		}
	})
	for range overlap {
		if batch := s.nextBatch(); len(batch) > 0 {
			batches = append(batches, batch)
			waits <- s.target().Send(ctx, slices.Clone(batch))
		}
	}
	close(waits)
	waiter.Wait()

	var failure error
	for i, report := range reports {
		if s.forgetful {
			report = adapters.Report{Err: report.Err}
		}
		// A later State need not prove what an earlier report left unknown.
		if failure == nil {
			s.store(report.State)
		}
		failure = cmp.Or(failure, s.record(batches[i], report))
	}
	if errors.Is(failure, adapters.ErrSplit) {
		s.batch = max(1, s.batch/2)
	}
	return failure
}

func (s *sender) record(batch []adapters.Item, report adapters.Report) error {
	for i, item := range batch {
		var result adapters.Result
		if i < len(report.Results) {
			result = report.Results[i]
		}
		open := result.Outcome == adapters.Unknown || result.Outcome == adapters.TryLater
		if open && report.Err == nil && !s.forgetful || result.Outcome == adapters.Refused && result.Reason == "" {
			s.t.Errorf("the report does not say why item %d was not accepted: %+v", item.Mark.Number, report)
		}
		if result.Outcome == adapters.Unknown && s.level == qos.ExactlyOnce {
			s.stored.Unanswered = append(s.stored.Unanswered, item)
		} else {
			s.settleItem(item, result.Outcome)
		}
	}
	if report.Err != nil {
		return fmt.Errorf("sending from item %d: %w", batch[0].Mark.Number, report.Err)
	}
	return nil
}

// sendAll goes on until nothing waits and nothing is unanswered.
func (s *sender) sendAll() {
	s.t.Helper()
	for s.connect(); len(s.waiting) > 0; s.connect() {
		s.survive(s.step(s.ctx))
	}
}

func (s *sender) send(n int) {
	s.t.Helper()
	s.queue(n)
	s.sendAll()
}

// sendUnheard sends on a link that gives no answer, and gives up on it.
func (s *sender) sendUnheard() {
	s.t.Helper()
	s.troubled = true
	s.queue(overlap * batchSize)
	_ = s.briefly("Send", s.step) // the results say what is known
}

// readBack judges what the senders have put in their endpoint.
func readBack(r *rig, senders ...*sender) {
	r.t.Helper()
	var bodies []string
	r.hook(func() { bodies = r.Read() })
	for _, body := range bodies {
		s := senders[max(0, slices.IndexFunc(senders, func(s *sender) bool { return strings.HasPrefix(body, s.prefix) }))]
		s.arrived = append(s.arrived, body)
	}
	for _, s := range senders {
		for _, m := range s.refused {
			if slices.Contains(s.given, string(m.Body)) {
				r.t.Errorf("the good message %q was refused", m.Body)
			}
		}
		s.judge()
	}
}
