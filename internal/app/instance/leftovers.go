package instance

import (
	"cmp"
	"context"
	"log/slog"

	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/queues"
)

// holder is a bridge, an imported destination, a queue or a subscription.
type holder struct {
	// names say which, in a log line.
	names    []any
	pending  int64
	orphaned bool
	detail   string
}

func (in *Instance) bridges() (all []engine.Status) {
	if in.roster == nil || in.roster.Engine == nil { // a single bridge, or a start that failed
		return in.Engine.Statuses()
	}
	for _, s := range in.roster.Statuses() {
		all = append(all, s.Status)
	}
	return all
}

func (in *Instance) holders() (all []holder) {
	if in.member != nil {
		return nil // what one member leaves is another's to go on with
	}
	for _, s := range in.bridges() {
		all = append(all, holder{[]any{"bridge", s.Name, "source", s.Source, "target", s.Target}, s.Pending, s.State == engine.Orphaned, s.Detail})
	}
	if in.agent == nil {
		return all
	}
	counted := map[queues.Destination]bool{}
	for _, s := range in.agent.Statuses() {
		all = append(all, holder{[]any{"saf", s.Name, "target", s.Target}, s.Pending, s.State == engine.Orphaned, s.Detail})
		counted[queues.Queue(s.Name)] = s.State != engine.Orphaned || s.SourceBacklog > 0
	}
	for _, s := range in.own.Statuses() {
		for _, backlog := range s.Backlogs {
			h := holder{[]any{"queue", s.Destination.Name}, backlog.Messages, s.Orphaned, "it has left the config with messages in it; declare it again, or drain it"}
			if s.Destination.Topic {
				h.names = []any{"topic", s.Destination.Name, "subscription", backlog.Subscription}
				h.detail = "its topic has left the config; declare that again, or delete the subscription"
			}
			if !counted[s.Destination] {
				all = append(all, h)
			}
		}
	}
	return all
}

// WarnOfOrphans logs what holds messages and is not defined. Advice, unless it is
// empty, replaces that for a config file.
func (in *Instance) WarnOfOrphans(advice string) {
	for _, h := range in.holders() {
		if h.orphaned {
			in.log.Warn(string(engine.Orphaned), append(h.names, "pending", h.pending, "detail", cmp.Or(advice, h.detail))...)
		}
	}
}

// reportLeftovers logs the messages that a stop leaves behind. With drain: all that
// is an error, since the data folder may not outlast the process.
func (in *Instance) reportLeftovers() {
	level := slog.LevelInfo
	if in.config.Load().Shutdown.DrainAll {
		level = slog.LevelError
	}
	for _, h := range in.holders() {
		if h.pending > 0 {
			in.log.Log(context.Background(), level, "messages are left in the data folder; keep it for the next start", append(h.names, "pending", h.pending)...)
		}
	}
}
