package engine

import (
	"cmp"
	"slices"
	"time"

	"github.com/ferry/ferry/internal/engine/journal"
	"github.com/ferry/ferry/qos"
)

// State is what a bridge is doing, in one word.
type State string

// The states.
const (
	Stopped    State = "stopped"
	Connecting State = "connecting"
	Forwarding State = "forwarding"
	// Blocked: the target is full or away, or the store has no room.
	Blocked State = "blocked"
	// InDoubt: an operator must decide; see Bridge.Doubt.
	InDoubt State = "in-doubt"
	// Failed: the bridge cannot run as it is configured.
	Failed State = "failed"
	// Standby: another instance runs the bridge.
	Standby State = "standby"
	// Orphaned: the bridge is no longer defined, and its journal holds messages.
	Orphaned State = "orphaned"
)

// Gravity is higher for a state that needs an operator sooner.
func (s State) Gravity() int {
	return slices.Index([]State{Forwarding, Connecting, Standby, Stopped, Orphaned, Blocked, Failed, InDoubt}, s)
}

// Status is a bridge at one moment.
type Status struct {
	Name   string `json:"name"`
	State  State  `json:"state"`
	Detail string `json:"detail"`
	// QoS is the level that holds, not the one asked for.
	QoS    qos.Level `json:"qos"`
	Source string    `json:"source"`
	Target string    `json:"target"`
	// WaitingFor is "source", "target", "store", "operator" or empty.
	WaitingFor string `json:"waiting_for"`
	// Since is when State and WaitingFor began.
	Since     time.Time `json:"since"`
	LastError string    `json:"last_error"`
	// NextRetry is nil unless the bridge waits to try again.
	NextRetry *time.Time `json:"next_retry"`
	// SourceBacklog is what waits at the source. With SourceBacklogUnknown it is only the
	// last that was heard, which may be stale or a bound.
	SourceBacklog        int64 `json:"source_backlog" nullif:"SourceBacklogUnknown"`
	SourceBacklogUnknown bool  `json:"source_backlog_unknown,omitempty"`
	// OldestPendingAge is a duration such as "1m30s".
	OldestPendingAge string `json:"oldest_pending_age" nullif:"BooksUnknown"`
	Books            `nullif:"BooksUnknown"`
	// BooksUnknown is set if the journal cannot be read. Books and OldestPendingAge then mean nothing.
	BooksUnknown bool `json:"books_unknown,omitempty"`
	// Doubt is nil unless an operator has a decision to make, which a stopped bridge keeps for its start.
	Doubt     *DoubtSummary `json:"doubt"`
	Guarantee qos.Agreement `json:"guarantee"`
	// Warnings are the latest gaps, breaks in order and the like, oldest first.
	Warnings []Warning `json:"warnings"`
	// EarlierWarnings counts those that have made way for later ones, and are only in the log.
	EarlierWarnings int    `json:"earlier_warnings"`
	Notes           string `json:"notes"`
}

// Plus adds another lane's figures and warnings to s.
func (s Status) Plus(other Status) Status {
	s.Books = s.Books.Plus(other.Books)
	mine, _ := time.ParseDuration(s.OldestPendingAge) // zero for none
	theirs, _ := time.ParseDuration(other.OldestPendingAge)
	s.OldestPendingAge, s.SourceBacklog = max(mine, theirs).String(), s.SourceBacklog+other.SourceBacklog
	s.BooksUnknown, s.SourceBacklogUnknown = s.BooksUnknown || other.BooksUnknown, s.SourceBacklogUnknown || other.SourceBacklogUnknown
	s.Warnings, s.EarlierWarnings = append(slices.Clip(s.Warnings), other.Warnings...), s.EarlierWarnings+other.EarlierWarnings
	s.Doubt = cmp.Or(s.Doubt, other.Doubt)
	return s
}

// DoubtSummary is a Doubt without its messages.
type DoubtSummary struct {
	Why      string `json:"why"`
	Count    int    `json:"count"`
	Stranger bool   `json:"stranger"`
}

// Books count a bridge's messages over the life of its journal. Received is the sum of the others.
type Books = journal.Books

// Warning is something that an operator should know, though it stopped nothing.
type Warning struct {
	At   time.Time `json:"at"`
	Text string    `json:"text"`
	// Lasting is about a cause that still holds, and goes with it. The others tell of past events, and stay.
	Lasting bool `json:"lasting"`
}
