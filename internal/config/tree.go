package config

import (
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// The limits of all files together. They count what aliases expand to, so that
// a few lines cannot stand for gigabytes.
const (
	maxNodes = 1_000_000
	maxBytes = 64 << 20
	maxDepth = 64
)

// nodeKind is the kind of a node, in the words that mistakes use.
type nodeKind string

const (
	emptyNode  nodeKind = "nothing"
	scalarNode nodeKind = "a single value"
	listNode   nodeKind = "a list"
	mapNode    nodeKind = "a map"
)

// node is a YAML value with its aliases and merge keys resolved.
type node struct {
	file string
	line int // of its key, if it has one
	path string
	name string // its key
	// bare is set for a key with no value inside braces, which is what YAML
	// makes of the rest of a value that has a comma.
	bare bool
	// blank is set for a key that was given no value, as far as can be told on purpose.
	blank bool
	kind  nodeKind
	text  string // as written, with its variables
	// isText is set for a value that is in quotes, or a string in JSON.
	isText   bool
	children []*node
	// supplied is set for what comes from a Definition, and not from a file.
	supplied bool
	// failed is set by a mistake, so that its consequences are not reported too.
	failed bool
}

// child gives the entry of this name, or nil. n may be nil too.
func (n *node) child(name string) *node {
	if n == nil {
		return nil
	}
	if i := slices.IndexFunc(n.children, func(c *node) bool { return c.name == name }); i >= 0 {
		return n.children[i]
	}
	return nil
}

// items are those of a list, or n alone if it is a single value.
func (n *node) items() []*node {
	switch {
	case n == nil || n.kind == emptyNode:
		return nil
	case n.kind == listNode:
		return n.children
	}
	return []*node{n}
}

// find follows a path such as "batch.size" as far as it exists.
func (n *node) find(path string) *node {
	for name := range strings.SplitSeq(path, ".") {
		next := n.child(name)
		if next == nil || name == "" {
			break
		}
		n = next
	}
	return n
}

func (n *node) byName() map[string]*node {
	index := make(map[string]*node, len(n.children))
	for _, c := range n.children {
		index[c.name] = c
	}
	return index
}

// over gives n with the keys that only base has, also in nested maps.
func (n *node) over(base *node) *node {
	if n.blank && base != nil && base.kind == scalarNode {
		return base
	}
	if base == nil || base.kind != mapNode || (n.kind != mapNode && n.kind != emptyNode) {
		return n
	}
	merged := *n
	merged.kind, merged.blank, merged.children = mapNode, false, nil
	own, inherited := n.byName(), base.byName()
	for _, c := range n.children {
		merged.children = append(merged.children, c.over(inherited[c.name]))
	}
	for _, c := range base.children {
		if own[c.name] == nil {
			merged.children = append(merged.children, c)
		}
	}
	return &merged
}

func (l *loader) overLimit() bool { return l.nodes > maxNodes || l.bytes > maxBytes }

// spend counts one value against the limits, and reports the one that crosses them.
func (l *loader) spend(n *node, bytes int) bool {
	if l.overLimit() {
		return false
	}
	l.nodes, l.bytes = l.nodes+1, l.bytes+bytes
	if l.overLimit() {
		l.reportAt(n, "", "with aliases expanded and files included, the config has more than %d values or %d MiB; use fewer of them", maxNodes, maxBytes>>20)
	}
	return !l.overLimit()
}

// build fills in n, whose place is set, from y.
func (l *loader) build(n *node, y *yaml.Node, depth int) *node {
	n.kind = emptyNode
	if y.Kind == yaml.AliasNode {
		y = y.Alias
	}
	if !l.spend(n, len(y.Value)+len(n.name)+len(n.path)) {
		return n
	}
	switch {
	case depth > maxDepth:
		l.reportAt(n, "", "values nest more than %d deep; look for an alias inside its own anchor", maxDepth)
		l.nodes = maxNodes + 1
	case y.Style&yaml.TaggedStyle != 0 && !slices.Contains(plainTags, y.Tag):
		l.report(n, `YAML takes a value that begins with "!" for a tag; put it in quotes`)
	case y.Kind == yaml.MappingNode:
		l.buildMap(n, y, depth)
	case y.Kind == yaml.SequenceNode:
		n.kind = listNode
		for _, item := range y.Content {
			n.children = append(n.children, l.build(&node{file: n.file, line: item.Line, path: n.path}, item, depth+1))
		}
	case y.Tag != "!!null":
		n.kind, n.text, n.isText = scalarNode, y.Value, y.Tag == "!!str" && y.Style != 0
	}
	return n
}

var plainTags = []string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!map", "!!seq"}

func (l *loader) buildMap(n *node, y *yaml.Node, depth int) {
	n.kind = mapNode
	seen := map[string]*node{}
	var merged []*node
	for pair := range slices.Chunk(y.Content, 2) {
		if l.overLimit() {
			return
		}
		k, v := pair[0], pair[1]
		entry := &node{file: n.file, line: k.Line, path: n.path, blank: l.isBlank(k, v)}
		if k.Kind == yaml.ScalarNode {
			entry.name = k.Value
		}
		entry.bare = !entry.blank && y.Style&yaml.FlowStyle != 0 && v.Kind == yaml.ScalarNode && v.Tag == "!!null" && v.Value == "" &&
			n.path != "queues" && n.path != "topics" // there a name alone declares one
		if k.Tag == "!!merge" {
			merged = append(merged, l.mergedKeys(l.build(entry, v, depth+1))...)
			continue
		}
		if entry.nameCanShow() {
			entry.path = strings.TrimPrefix(n.path+"."+entry.name, ".")
		}
		l.build(entry, v, depth+1)
		if first := seen[entry.name]; first != nil {
			l.report(entry, "repeats the key on line %d; keep one, or rename it", first.line)
			continue
		}
		seen[entry.name] = entry
		n.children = append(n.children, entry)
	}
	// As YAML has it, a map's own keys win, and then the earlier merge.
	for _, entry := range merged {
		if seen[entry.name] == nil {
			seen[entry.name] = entry
			n.children = append(n.children, entry)
		}
	}
}

// mergedKeys gives the entries that a "<<" brings.
func (l *loader) mergedKeys(from *node) (entries []*node) {
	sources := []*node{from}
	if from.kind == listNode {
		sources = from.children
	}
	for _, source := range sources {
		if source.kind != mapNode && !l.overLimit() {
			l.report(source, `"<<" merges maps, not %s; write it like <<: *anchor`, source.kind)
			continue
		}
		entries = append(entries, source.children...)
	}
	return entries
}

// swallowed is a comment that was likely meant as the value, as in "routing_key: #.eu".
var swallowed = regexp.MustCompile(`^#(\S|\s*$)`)

// isBlank says whether a key was written with its colon and nothing else. Inside braces, YAML
// makes a key with no colon of the rest of a value that has a comma.
func (l *loader) isBlank(key, value *yaml.Node) bool {
	switch {
	case value.Kind == yaml.AliasNode:
		return value.Alias.Tag == "!!null"
	case value.Tag != "!!null":
		return false
	case value.Value != "": // null or ~
		return true
	}
	if swallowed.MatchString(key.LineComment) || swallowed.MatchString(value.LineComment) || key.Line > len(l.lines) {
		return false
	}
	// A line may hold a whole config, so this goes by no more than the key's own columns.
	line := l.lines[key.Line-1]
	end := min(len(line), key.Column+len(key.Value)+len(`"" `))
	return strings.ContainsRune(string(line[min(key.Column, end):end]), ':')
}
