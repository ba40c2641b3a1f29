package queues

import (
	"cmp"
	"slices"
	"time"
)

// Books count what has become of the messages of a queue or subscription. Received
// is the sum of the others and of those that it still holds.
type Books struct {
	Received     int64 `json:"received"`
	Acknowledged int64 `json:"acknowledged"`
	Expired      int64 `json:"expired"`
	// Failed went past the redelivery limit, or were damaged.
	Failed int64 `json:"failed"`
	// Dropped were purged, or made way in a full subscription.
	Dropped int64 `json:"dropped"`
	Moved   int64 `json:"moved"`
}

func acknowledged(b *Books) *int64 { return &b.Acknowledged }
func expired(b *Books) *int64      { return &b.Expired }
func failed(b *Books) *int64       { return &b.Failed }
func dropped(b *Books) *int64      { return &b.Dropped }
func moved(b *Books) *int64        { return &b.Moved }

// Status is a queue or a topic at one moment.
type Status struct {
	Destination Destination
	// Orphaned has left the config with messages or subscriptions in it.
	Orphaned bool
	// SendOnly is an imported destination.
	SendOnly bool
	Paused   Pause
	// CarriedMessages and CarriedBytes are in the journals of bridges that read it, and count against its quota.
	CarriedMessages, CarriedBytes int64
	// WaitingSends are waiting for room.
	WaitingSends int
	// FlowLimit is the messages a second that flow control allows each producer, or zero.
	FlowLimit float64
	// Backlogs has a queue's one, or one for each of a topic's subscriptions, by name.
	Backlogs []Backlog
}

// Backlog is what a queue or a subscription holds.
type Backlog struct {
	Subscription, Selector string
	Durable                bool
	// Messages and Bytes include those that are in flight or delayed.
	Messages, Bytes           int64
	QuotaMessages, QuotaBytes int64
	InFlight, Consumers       int
	// Congested has reached its high threshold, and is not yet down to the low one.
	Congested bool
	// Damaged has met a damaged page of the store since the start.
	Damaged bool
	// Oldest is when the oldest message arrived, or zero.
	Oldest time.Time
	Books  Books

	queue *queue
	bands uint16
}

// Statuses describes every destination: the queues and then the topics, by name.
func (b *Broker) Statuses() []Status {
	var all []Status
	b.mu.Lock()
	for _, d := range b.destinations {
		if d.exists() {
			all = append(all, d.status())
		}
	}
	b.mu.Unlock()
	for i := range all {
		all[i].complete()
	}
	slices.SortFunc(all, func(a, b Status) int { return cmp.Compare(a.Destination.String(), b.Destination.String()) })
	return all
}

// Status describes one destination.
func (b *Broker) Status(name Destination) (status Status, err error) {
	b.mu.Lock()
	d, err := b.find(name)
	if err == nil {
		status = d.status()
	}
	b.mu.Unlock()
	status.complete()
	return status, err
}

// status needs Broker.mu.
func (d *destination) status() Status {
	s := Status{
		Destination: d.Destination, Orphaned: d.orphaned(), SendOnly: d.settings().SendOnly, Paused: d.marks.Paused,
		CarriedMessages: d.carried.Messages, CarriedBytes: d.carried.Bytes,
		WaitingSends: d.waiters, FlowLimit: d.flow.rate(d.settings(), time.Now()),
	}
	for _, q := range d.queues {
		s.Backlogs = append(s.Backlogs, Backlog{
			Subscription: q.definition.Subscription, Selector: q.definition.Selector, Durable: !q.definition.NonDurable,
			Messages: q.counts.Stored.Messages, Bytes: q.counts.Stored.Bytes, QuotaMessages: q.quota().Messages, QuotaBytes: q.quota().Bytes,
			Consumers: q.consumers, Congested: q.congested, Damaged: q.damaged.Load(), Books: q.counts.Books, queue: q, bands: q.counts.Bands,
		})
	}
	return s
}

// complete adds what needs the store or a queue's own lock.
func (s *Status) complete() {
	slices.SortFunc(s.Backlogs, func(a, b Backlog) int { return cmp.Compare(a.Subscription, b.Subscription) })
	for i := range s.Backlogs {
		backlog, q := &s.Backlogs[i], s.Backlogs[i].queue
		q.mu.Lock()
		backlog.InFlight = int(min(int64(len(q.held)), backlog.Messages))
		q.mu.Unlock()
		var oldest int64
		for band := range bands {
			if backlog.bands&(1<<band) == 0 {
				continue
			}
			// An age that cannot be read is left out.
			if rows, _, _ := q.page(span{positionOf(band, 0), positionOf(band+1, 0)}, 1); len(rows) > 0 {
				oldest = earlier(oldest, rows[0].arrived)
			}
		}
		if backlog.queue, backlog.bands = nil, 0; oldest != 0 {
			backlog.Oldest = time.UnixMilli(oldest)
		}
	}
}
