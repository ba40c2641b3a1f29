package cluster

import (
	"cmp"
	"slices"

	"github.com/ferry/ferry/internal/cluster/assignment"
)

// rule is how one assignment is placed. Every member finds the same, even if their configs differ.
type rule struct {
	assignment.Placement
	// family is the assignment of the whole destination, or the assignment itself.
	family assignment.Name
	// able are the members that may take it now.
	able []string
	// defined is set if a member's config or a stored definition has it.
	defined bool
}

func (v *view) ruleOf(name assignment.Name) rule {
	r := rule{family: name}
	var defaults assignment.Name
	if part, is := name.Part(); is {
		r.family = assignment.Of(wholeOf(part))
		part.Name = ""
		defaults = assignment.Of(part)
	}
	defines := func(p *peer) bool {
		_, has := p.terms.Placements[r.family]
		return has
	}
	// The first member that defines it decides, and only those that do may hold it.
	if first := v.find(func(p *peer) bool { return p.willing() && defines(p) }); first != nil {
		r.Placement, r.defined = first.terms.Placements[r.family], true
	} else if first := v.find((*peer).willing); first != nil {
		r.Placement = first.terms.Placements[defaults]
	}
	if owner, is := name.Member(); is {
		r.Members = []string{owner}
	}
	for _, p := range v.members {
		if p.willing() && r.allows(p.Name) && (!r.defined || defines(p)) {
			r.able = append(r.able, p.Name)
		}
	}
	return r
}

func (r rule) allows(member string) bool {
	return len(r.Members) == 0 || slices.Contains(r.Members, member)
}

// bound gives the only member that is to hold an assignment, if its rule leaves no choice.
// That member may be down.
func (v *view) bound(name assignment.Name, r rule) string {
	p, able := v.assignments[name], func(member string) bool { return slices.Contains(r.able, member) }
	switch {
	case able(p.Pinned):
		return p.Pinned
	case r.Migration == assignment.Off && v.member(p.Member) != nil && r.allows(p.Member):
		// Parts still spread over the members that are up, or the first would keep them all.
		if !r.Distributed || !able(p.Member) {
			return p.Member
		}
	case r.Migration == assignment.Off && p.Member == "", able(r.Preferred):
		return r.Preferred
	}
	return ""
}

// place says which member should hold each assignment, or "" if none can. It moves an assignment
// only if that evens out the parts of its destination, or else the members' loads.
func (v *view) place() map[assignment.Name]string {
	type share struct {
		family assignment.Name
		member string
	}
	places, rules := map[assignment.Name]string{}, map[assignment.Name]rule{}
	shares, loads := map[share]int{}, map[string]int{}
	weigh := func(name assignment.Name, sign int) {
		// The rest take no work to speak of.
		if _, isPart := name.Part(); isPart || rules[name].defined {
			shares[share{rules[name].family, places[name]}] += sign
			loads[places[name]] += sign
		}
	}
	var free []assignment.Name
	for _, name := range v.names() {
		r := v.ruleOf(name)
		member := v.bound(name, r)
		if holder := v.holder(name); member == "" && len(r.able) > 0 {
			if free = append(free, name); holder != nil {
				member = holder.Name
			}
		}
		if !slices.Contains(r.able, member) {
			member = ""
		}
		places[name], rules[name] = member, r
		weigh(name, 1)
	}
	settle := func(name assignment.Name) (moved bool) {
		r, now := rules[name], places[name]
		lighter := func(a, b string) int {
			return cmp.Or(cmp.Compare(shares[share{r.family, a}], shares[share{r.family, b}]), cmp.Compare(loads[a], loads[b]))
		}
		weigh(name, -1)
		defer weigh(name, 1)
		if best := slices.MinFunc(r.able, lighter); now == "" || lighter(best, now) < 0 {
			places[name] = best
		}
		return places[name] != now
	}
	// Those without a member first, since that may leave nothing to even out.
	for _, name := range free {
		if places[name] == "" {
			settle(name)
		}
	}
	for moved := true; moved; {
		moved = false
		for _, name := range free {
			_, isPart := name.Part()
			if r := rules[name]; (r.Migration != assignment.Off || r.Distributed) && (isPart || r.defined) {
				moved = settle(name) || moved
			}
		}
	}
	return places
}
