package roster

import (
	"errors"
	"slices"

	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/engine/localend"
	"github.com/ferry/ferry/internal/queues"
)

// withoutEnded drops the warnings about a subscription that was left behind, and that has
// since been deleted or found a reader.
func (r *Roster) withoutEnded(p *plan, warnings []engine.Warning) []engine.Warning {
	kept := []engine.Warning{}
	for _, w := range warnings {
		if topic, subscription, is := localend.LeftBehind(w.Text); is {
			if w.Lasting = true; !r.isLeftBehind(p, feed{topic, subscription}) {
				continue
			}
		}
		kept = append(kept, w)
	}
	return kept
}

func (r *Roster) isLeftBehind(p *plan, f feed) bool {
	for _, b := range p.bridges() {
		if theirs, has := r.feedOf(b); has && theirs == f {
			return false
		}
	}
	status, err := r.Broker.Status(f.topic)
	if err != nil {
		return !errors.Is(err, queues.ErrNotFound)
	}
	return slices.ContainsFunc(status.Backlogs, func(b queues.Backlog) bool { return b.Subscription == f.subscription && b.Consumers == 0 })
}
