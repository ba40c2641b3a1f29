package api

import (
	"encoding/json"

	"github.com/ferry/ferry/internal/base/nullable"
	"github.com/ferry/ferry/internal/queues"
)

// Queues answers GET /v1/queues.
type Queues struct {
	Queues []Queue `json:"queues"`
}

// Topics answers GET /v1/topics.
type Topics struct {
	Topics []Topic `json:"topics"`
}

// Subscriptions answers GET /v1/subscriptions.
type Subscriptions struct {
	Subscriptions []Subscription `json:"subscriptions"`
}

// Queue is a queue at one moment.
type Queue struct {
	Destination
	Backlog `nullif:"CountsUnknown"`
}

// MarshalJSON writes what is not known as null.
func (q Queue) MarshalJSON() ([]byte, error) {
	type plain Queue
	return nullable.Marshal(plain(q), q.CountsUnknown)
}

// Topic is a topic at one moment.
type Topic struct {
	Destination
	Subscriptions `nullif:"CountsUnknown"`
}

// MarshalJSON writes what is not known as null.
func (t Topic) MarshalJSON() ([]byte, error) {
	type plain Topic
	return nullable.Marshal(plain(t), t.CountsUnknown)
}

// Subscription is a subscription at one moment.
type Subscription struct {
	Topic    string `json:"topic"`
	Name     string `json:"name"`
	Selector string `json:"selector"`
	Durable  bool   `json:"durable"`
	// Bridge is the defined bridge that reads it, if any.
	Bridge string `json:"bridge,omitempty"`
	Backlog
}

// State is the gravest thing that holds of a queue or topic.
type State string

// The states, gravest first.
const (
	// Damaged has met a damaged page of the store since the start.
	Damaged   State = "damaged"
	Orphaned  State = "orphaned"
	Full      State = "full"
	Congested State = "congested"
	// Unavailable has a part that no member of its cluster answers for. Its counts are unknown.
	Unavailable State = "unavailable"
	Paused      State = "paused"
	Open        State = "open"
)

// Destination is what queues and topics share.
type Destination struct {
	Name           string  `json:"name"`
	State          State   `json:"state"`
	IncomingPaused bool    `json:"incoming_paused" nullif:"CountsUnknown"`
	OutgoingPaused bool    `json:"outgoing_paused" nullif:"CountsUnknown"`
	WaitingSends   int     `json:"waiting_sends" nullif:"CountsUnknown"`
	FlowLimit      float64 `json:"flow_limit" nullif:"CountsUnknown"`
	// CountsUnknown is set while it is Unavailable.
	CountsUnknown bool `json:"counts_unknown,omitempty"`
}

// Backlog is what a queue or a subscription holds.
type Backlog struct {
	Messages      int64  `json:"messages"`
	Bytes         int64  `json:"bytes"`
	InFlight      int    `json:"in_flight"`
	Consumers     int    `json:"consumers"`
	OldestAge     string `json:"oldest_age"`
	QuotaMessages int64  `json:"quota_messages"`
	QuotaBytes    int64  `json:"quota_bytes"`
	queues.Books
}

// Transaction is the body of POST /v1/transactions.
type Transaction struct {
	Acks  []string `json:"acks"`
	Sends []struct {
		Destination string            `json:"destination"`
		Messages    []json.RawMessage `json:"messages"`
	} `json:"sends"`
}

// Sent answers a send or a transaction.
type Sent struct {
	IDs []string `json:"ids"`
	// Repeated is set if the idempotency key showed that all was stored before.
	Repeated bool `json:"repeated"`
}

// Received answers a receive. Receipt is empty if there is nothing to settle.
type Received struct {
	Messages []json.RawMessage `json:"messages"`
	Receipt  string            `json:"receipt"`
}

// Browsed is one page of messages that stay where they are.
type Browsed struct {
	Messages []json.RawMessage `json:"messages"`
	// Next is the "after" that gives the next page, or nil on the last.
	Next *string `json:"next"`
}

// Count answers with how many messages were settled, purged, moved or deleted.
type Count struct {
	Count int64 `json:"count"`
}
