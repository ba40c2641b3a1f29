package nats

import (
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/ferry/ferry/adapters"
)

// Other writers count as gone after a lull. It grows each time that one of them
// surprises the pipeline, since every surprise costs a new connection.
const (
	firstLull  = 2 * time.Second
	lullGrowth = 4
	longLull   = 10 * time.Minute
)

// ledger is a target's stored state.
type ledger struct {
	incarnation
	// Floor is a stream sequence. Whatever is unanswered landed above it, if at all.
	Floor uint64 `json:"floor"`
	// Known is the stream's last message at the last connect.
	Known stamp `json:"known,omitzero"`

	// Loose has, for each run, the highest number that a proof did not find. NATS
	// cannot cut off a dead connection, so until those are accepted, a late publish
	// of its own (a straggler) may still land them or earlier ones. One that expects
	// a sequence can land no further than Reach.
	Loose map[uint64]uint64 `json:"loose,omitempty"`
	Reach uint64            `json:"reach,omitempty"`

	// Since is a time on the server's clock before which nothing unanswered was
	// sent, and Window names the duplicate window that was open then.
	Since  time.Time `json:"since,omitzero"`
	Window string    `json:"window,omitempty"`

	// Shared is when another writer was last seen, on this machine's clock.
	Shared time.Time     `json:"shared,omitzero"`
	Lull   time.Duration `json:"lull,omitempty"`
}

func (l *ledger) isLoose(mark adapters.Mark) bool { return mark.Number <= l.Loose[mark.Run] }

func (l *ledger) lull() time.Duration { return max(l.Lull, firstLull) }

func (l *ledger) isShared() bool { return time.Since(l.Shared).Abs() < l.lull() }

// noteWriter records a sign of another writer.
func (l *ledger) noteWriter() {
	switch {
	case l.isShared():
	case time.Since(l.Shared) > lullGrowth*longLull:
		l.Lull = 0
	default:
		l.Lull = min(l.lull()*lullGrowth, longLull)
	}
	l.Shared = time.Now()
}

// windowName changes whenever the stream may have forgotten the ids of consumed
// messages early, as it does at a restart. It is empty if that would not show.
func (s *stream) windowName(info *jetstream.StreamInfo) string {
	switch cluster := info.Cluster; {
	case info.Config.Replicas > 1 && cluster.LeaderSince != nil:
		return fmt.Sprint(info.Config.Duplicates, " ", cluster.Leader, " ", cluster.LeaderSince.UnixNano())
	case info.Config.Replicas <= 1 && (cluster == nil || cluster.Leader == s.nc.ConnectedServerName()):
		return fmt.Sprint(info.Config.Duplicates, " ", s.nc.ConnectedServerId())
	}
	return ""
}
