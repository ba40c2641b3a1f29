package weblogic

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Finding is something that was not carried over, or that changes its meaning.
type Finding struct {
	File string
	Line int
	// Name says which element, such as `queue "Orders": destination-key`.
	Name   string
	Reason string
}

// Harmless is true of what changes nothing for messages or their senders and consumers.
func (f Finding) Harmless() bool {
	return slices.ContainsFunc(harmless, func(beginning string) bool { return strings.HasPrefix(f.Reason, beginning) })
}

func (f Finding) rank() int {
	if f.Harmless() {
		return 1
	}
	return 0
}

func (f Finding) String() string {
	return fmt.Sprintf("%s:%d: %s: %s", f.File, f.Line, f.Name, f.Reason)
}

// findings is a set, since many destinations may meet one fault in their template.
type findings map[Finding]bool

func (all findings) add(at *element, reason string) {
	all[Finding{at.file, at.line, at.path(), reason}] = true
}

// sorted puts the harmless last, and the files in the order of their roots.
func (all findings) sorted(roots []*element) []Finding {
	rank := map[string]int{}
	for i, root := range slices.Backward(roots) {
		rank[root.file] = i
	}
	return slices.SortedFunc(maps.Keys(all), func(a, b Finding) int {
		return cmp.Or(a.rank()-b.rank(), rank[a.File]-rank[b.File], a.Line-b.Line, strings.Compare(a.Name, b.Name), strings.Compare(a.Reason, b.Reason))
	})
}

// report has the findings, and the faults that stop the import.
type report struct{ findings, faults findings }

func (r *report) note(at *element, format string, args ...any) {
	r.findings.add(at.use(), fmt.Sprintf(format, args...))
}

// skip reports an element with all that is in it, if it is there.
func (r *report) skip(e *element, reason string) {
	if e != nil {
		r.findings.add(e, reason)
		e.close()
	}
}

func (e *element) path() string {
	step := fmt.Sprintf("%.80s", e.name)
	title := e.title()
	if key := e.peek("key").value(); e.name == "jndi-property" && plainKey.MatchString(key) {
		title = key
	}
	if title != "" {
		step += fmt.Sprintf(" %.80q", title)
	}
	if e.parent == nil || e.parent.parent == nil {
		return step
	}
	return e.parent.path() + ": " + step
}

// sweep reports all in e that has had no effect, and keeps its notes as comments.
func (im *importer) sweep(e *element) {
	for _, name := range e.attributes {
		im.note(e, "the attribute %.80q is unknown, and not carried over", name)
	}
	for _, child := range e.children {
		reason := reasonFor(child)
		isFirst := e.byName[child.name][0] == child
		switch {
		case child.closed, child.isNil, child.name == "name" && isFirst:
		case child.read:
			im.sweep(child)
		case child.isEmpty() && (reason != "" || child.name == "notes"):
		case child.name == "notes" && isFirst:
			im.out.comments = append(im.out.comments, e.path()+": "+im.notes(e))
		case !isFirst && child.text != "":
			im.findings.add(child, fmt.Sprintf("repeats the element on line %d, and is not carried over", e.byName[child.name][0].line))
		case child.title() == "" && len(child.children) > 0 && slices.Contains(groups, child.name):
			im.sweep(child)
		default:
			im.findings.add(child, cmp.Or(reason, "unknown, and not carried over"))
		}
	}
}
