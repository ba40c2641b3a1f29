package cluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/ferry/ferry/internal/base/failure"
	"github.com/ferry/ferry/internal/base/spelling"
	"github.com/ferry/ferry/internal/cluster/assignment"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/schema"
)

// Status describes the cluster as this member last saw it.
func (m *Member) Status() Status {
	v := m.view.Load()
	c := Status{Name: m.Cluster, Member: m.Name, Lease: m.Lease.String(), Members: []MemberStatus{}, Work: []WorkStatus{}, Warnings: v.disagreements()}
	if err := m.Trouble(); err != nil {
		c.Trouble = err.Error()
	}
	holds, warned := map[string]int{}, map[assignment.Name]bool{}
	for _, name := range v.names() {
		w, shown := m.describe(v, name)
		if !shown {
			continue
		}
		c.Work, holds[w.Member] = append(c.Work, w), holds[w.Member]+1
		if w.Member == "" {
			c.Warnings = append(c.Warnings, fmt.Sprintf("no member holds %s %s: %s", w.Kind, w.Name, w.Detail))
		}
		r := v.ruleOf(name)
		if r.Preferred != "" && v.member(r.Preferred) == nil {
			c.Warnings = append(c.Warnings, fmt.Sprintf("%s %s prefers %s, which is not a member; start it, or correct the name", w.Kind, w.Name, r.Preferred))
		}
		if whole, is := r.family.Part(); is && r.defined && len(v.parts[whole]) != r.Parts() && !warned[r.family] {
			warned[r.family] = true
			c.Warnings = append(c.Warnings, fmt.Sprintf("%s is to have %s, and keeps its %d until it is not paused and has no message or durable subscription", whole, english.Plural(r.Parts(), "part", ""), len(v.parts[whole])))
		}
	}
	for _, p := range v.members {
		if p.up() {
			c.Warnings = append(c.Warnings, slices.Sorted(maps.Values(p.Complaints))...)
		}
		if p.state() == "lost" && c.Trouble == "" {
			c.Warnings = append(c.Warnings, fmt.Sprintf(`member %s is lost; start it again, or if it is gone for good, use "ferry cluster forget %[1]s"`, p.Name))
		}
		c.Members = append(c.Members, MemberStatus{
			Name: p.Name, Address: p.Address, State: p.state(), Version: p.Version, Silent: p.Silent.Round(time.Millisecond).String(), Holds: holds[p.Name],
		})
	}
	return c
}

// Settled is true while every assignment is where the placement has it, as far as this member has seen.
func (m *Member) Settled() bool {
	v := m.view.Load()
	for name, member := range v.place() {
		if holder := cmp.Or(v.holder(name), &peer{}); holder.Name != member || member == m.Name && !m.Serves(name) {
			return false
		}
	}
	return v.find(func(p *peer) bool { return p.up() && !p.willing() }) == nil
}

func (p *peer) state() string {
	switch {
	case p.Left:
		return "stopped"
	case !p.up():
		return "lost"
	case p.Stopping:
		return "stopping"
	}
	return "up"
}

// describe shows destinations, and the bridges that are defined.
func (m *Member) describe(v *view, name assignment.Name) (w WorkStatus, shown bool) {
	r := v.ruleOf(name)
	w = WorkStatus{Preferred: r.Preferred, Migration: r.Migration.String(), Epoch: v.assignments[name].Epoch}
	w.Kind, w.Name, _ = strings.Cut(string(name), ":")
	part, isPart := name.Part()
	m.mu.Lock()
	if isPart && m.options.Destinations[wholeOf(part)].SendOnly {
		w.Kind = "saf"
	}
	m.mu.Unlock()
	if holder := v.holder(name); holder != nil {
		w.Member = holder.Name
	} else {
		w.Detail = v.whyUnheld(name)
	}
	return w, isPart || r.defined
}

func (v *view) whyUnheld(name assignment.Name) string {
	switch r := v.ruleOf(name); {
	case v.bound(name, r) != "" && !slices.Contains(r.able, v.bound(name, r)):
		return fmt.Sprintf(`its migration is off, so it waits for member %s; start that, or use "ferry cluster migrate"`, v.bound(name, r))
	case len(r.able) == 0 && len(r.Members) > 0:
		return fmt.Sprintf("none of its members (%s) is up; start one, or change its placement", strings.Join(r.Members, ", "))
	}
	return "it is being taken up"
}

// disagreements compares the configs of the members that are up.
func (v *view) disagreements() []string {
	all, members := []string{}, slices.DeleteFunc(slices.Clone(v.members), func(p *peer) bool { return !p.willing() })
	for i := 1; i < len(members); i++ {
		if a, b := members[0], members[i]; a.Version != b.Version { // digests hold within a release
			all = append(all, fmt.Sprintf("member %s runs Ferry %s and member %s runs %s; finish the upgrade", a.Name, a.Version, b.Name, b.Version))
			continue
		}
		first, other := members[0].terms.Digests, members[i].terms.Digests
		keys := slices.Concat(slices.Collect(maps.Keys(first)), slices.Collect(maps.Keys(other)))
		slices.Sort(keys)
		keys = slices.DeleteFunc(slices.Compact(keys), func(key string) bool { return first[key] == other[key] })
		if len(keys) > 10 {
			keys = append(keys[:10], fmt.Sprintf("and %d more", len(keys)-10))
		}
		if len(keys) > 0 {
			all = append(all, fmt.Sprintf("the configs of members %s and %s disagree on %s; make them the same, and reload or restart each", members[0].Name, members[i].Name, strings.Join(keys, ", ")))
		}
	}
	return all
}

func (w *worker) warnOfDisagreements(v *view) {
	now := v.disagreements()
	for _, text := range now {
		if !slices.Contains(w.disagreements, text) {
			w.Log.Warn(text)
		}
	}
	w.disagreements = now
}

// Migrate moves a bridge or a part to a member, and keeps it there while that is up.
func (m *Member) Migrate(ctx context.Context, order Migration) (WorkStatus, error) {
	v, err := m.refresh()
	if err != nil {
		return WorkStatus{}, err
	}
	name, err := m.named(v, order.Name)
	if err != nil {
		return WorkStatus{}, err
	}
	switch r, target := v.ruleOf(name), v.member(order.Member); {
	case target == nil:
		return WorkStatus{}, failure.Of(queues.ErrNotFound, "there is no member %.80q; %s", order.Member, spelling.Suggest(order.Member, r.able))
	case !target.willing():
		return WorkStatus{}, failure.Of(queues.ErrInUse, "member %s is %s; start it, or choose another", target.Name, target.state())
	case !slices.Contains(r.able, target.Name):
		return WorkStatus{}, failure.Of(queues.ErrInUse, "the placement of %s or the config of member %s does not let that hold it; choose one of %s", name, target.Name, strings.Join(r.able, ", "))
	}
	if err := m.database.Pin(string(name), order.Member); err != nil {
		return WorkStatus{}, unavailable("%v", err)
	}
	go m.tellAll()
	err = m.patiently(ctx, func(now *view) error {
		if v = now; v.holder(name) == nil || v.holder(name).Name != order.Member {
			return failure.Of(errMoved, "%s is still on its way to member %s; see ferry cluster status", name, order.Member)
		}
		return nil
	})
	w, _ := m.describe(v, name)
	return w, err
}

// named finds the assignment that an operator means.
func (m *Member) named(v *view, given string) (assignment.Name, error) {
	var found []assignment.Name
	var names, parts []string
	for _, name := range v.names() {
		w, shown := m.describe(v, name)
		whole, index := assignment.Whole(w.Name)
		means := func(text string) bool { return given == text || given == w.Kind+":"+text }
		switch {
		case !shown:
		case means(w.Name) || given == string(name):
			found = append(found, name)
		case index > 0 && means(whole):
			parts = append(parts, w.Name)
		default:
			names = append(names, w.Name)
		}
	}
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return "", failure.Of(queues.ErrInvalid, "%.80q could be %s or %s; write one of those", given, found[0], found[1])
	case len(parts) > 0:
		return "", failure.Of(queues.ErrInvalid, "%.80q is distributed; name one of its parts: %s", given, strings.Join(parts, ", "))
	}
	return "", failure.Of(queues.ErrNotFound, "the cluster has no bridge or destination called %.80q; %s", given, spelling.Suggest(given, names))
}

// Forget removes a member that is gone for good. What waited for it goes to another.
func (m *Member) Forget(name string) error {
	v, err := m.refresh()
	switch p := v.member(name); {
	case err != nil:
		return err
	case p == nil:
		return failure.Of(queues.ErrNotFound, "there is no member %.80q; see ferry cluster status", name)
	case p.up():
		return failure.Of(queues.ErrInUse, "member %s is up; stop it first", name)
	}
	lease, err := m.db.Acquire("forget")
	if err == nil {
		err = m.db.Commit(store.Change{Lease: lease, Deletes: []store.Range{store.Only(schema.Terms + name)}})
	}
	if err == nil {
		err = m.database.ForgetMember(name)
	}
	if err == nil {
		_, err = m.refresh()
	}
	return err
}
