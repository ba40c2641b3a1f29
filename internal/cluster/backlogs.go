package cluster

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/ferry/ferry/internal/cluster/assignment"
	"github.com/ferry/ferry/internal/queues"
)

// Backlog is the messages that one part has for a queue or a subscription.
type Backlog struct {
	// Of is the part by the name that clients know, or for those in transit where they are going.
	Of                 queues.Destination
	Subscription       string
	Orphaned, SendOnly bool
	InTransit          bool
	// At and Stored are where its holder has it.
	At     assignment.Name
	Stored queues.Destination
}

// Silence is something that could not be asked for its backlogs: a part, or else a member.
type Silence struct {
	Part     queues.Destination
	SendOnly bool
	Member   string
	Why      string
}

// Backlogs gives all that have messages. Unlike Census, it has the parts of a destination one by
// one, so that one which is away hides no other.
func (m *Member) Backlogs() (all []Backlog, silent []Silence) {
	answers, answered := askAll(m, backlogsCall{}), map[assignment.Name]bool{}
	for _, held := range answers {
		all = append(all, held.Backlogs...)
		for _, name := range held.Assignments {
			answered[name] = true
		}
	}
	v := m.view.Load()
	for _, p := range v.members {
		if _, heard := answers[p.Name]; p.Alive && !heard {
			silent = append(silent, Silence{Member: p.Name, Why: "it does not answer, and may have temporary queues"})
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for whole, parts := range v.parts {
		for _, part := range parts {
			if name := assignment.Of(part); !answered[name] {
				silent = append(silent, Silence{Part: part, SendOnly: m.options.Destinations[whole].SendOnly, Why: v.whySilent(name)})
			}
		}
	}
	slices.SortFunc(all, func(a, b Backlog) int {
		return cmp.Or(cmp.Compare(a.Of.String(), b.Of.String()), cmp.Compare(a.Subscription, b.Subscription), cmp.Compare(a.At, b.At))
	})
	slices.SortFunc(silent, func(a, b Silence) int {
		return cmp.Or(cmp.Compare(b.Member, a.Member), cmp.Compare(a.Part.String(), b.Part.String()))
	})
	return all, silent
}

func (v *view) whySilent(name assignment.Name) string {
	if holder := v.holder(name); holder != nil {
		return fmt.Sprintf("member %s holds it, and does not answer for it", holder.Name)
	}
	return "no member holds it: " + v.whyUnheld(name)
}

// BrowseBacklog is Broker.Browse for one of the Backlogs.
func (m *Member) BrowseBacklog(ctx context.Context, b Backlog, selector string) iter.Seq2[queues.Browsed, error] {
	return func(yield func(queues.Browsed, error) bool) {
		call := browseCall{Of: selecting{Selection: queues.Selection{From: b.Stored, Subscription: b.Subscription, Selector: selector}}}
		for {
			found, err := insist(ctx, m, place{b.At, b.Stored}, call)
			for i := range found.Messages {
				if call.After = found.Positions[i]; !yield(found.browsed(i, call.After), nil) {
					return
				}
			}
			if err != nil {
				yield(queues.Browsed{}, harmless(err))
			}
			if err != nil || len(found.Messages) == 0 {
				return
			}
		}
	}
}

type backlogsCall struct{}

type heldBacklogs struct {
	Assignments []assignment.Name
	Backlogs    []Backlog
}

func (backlogsCall) serve(v *visit) (held heldBacklogs, _ error) {
	for name := range v.member.held() {
		p := v.member.partAt(name)
		if p == nil {
			continue
		}
		held.Assignments = append(held.Assignments, name)
		for _, s := range p.Statuses() {
			b := Backlog{Of: s.Destination, Orphaned: s.Orphaned, SendOnly: s.SendOnly, At: name, Stored: s.Destination}
			if to, is := transitOf(s.Destination); is {
				b.Of, b.InTransit, b.Orphaned, b.SendOnly = to, true, false, false
			} else if member, _ := name.Member(); s.Destination.Temporary() {
				b.Of.Name += temporaryMark + member
			}
			for _, backlog := range s.Backlogs {
				if b.Subscription = backlog.Subscription; backlog.Messages > 0 {
					held.Backlogs = append(held.Backlogs, b)
				}
			}
		}
	}
	return held, nil
}
