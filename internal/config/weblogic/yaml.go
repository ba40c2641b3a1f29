package weblogic

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

	"go.yaml.in/yaml/v3"
)

// document is the ferry.yaml, in parts.
type document struct {
	comments                                           []string
	instance                                           keys
	providers, endpoints, queues, topics, saf, bridges []entry
}

// entry is one named thing in a section.
type entry struct {
	name, comment string
	value         *yaml.Node
	// problem, if there is one, has the entry commented out.
	problem string
}

// keys is a YAML map that keeps its order.
type keys struct{ content []*yaml.Node }

func (k *keys) node() *yaml.Node { return &yaml.Node{Kind: yaml.MappingNode, Content: k.content} }

// set takes a path such as "batch.size". The innermost map of a path is written on one line.
func (k *keys) set(path string, value *yaml.Node) {
	content := &k.content
	steps := strings.Split(path, ".")
	for depth, step := range steps[:len(steps)-1] {
		at := keyIndex(*content, step)
		if at < 0 {
			inner := &yaml.Node{Kind: yaml.MappingNode}
			if depth == len(steps)-2 && value.LineComment == "" {
				inner.Style = yaml.FlowStyle
			}
			at, *content = len(*content), append(*content, plain(step), inner)
		}
		content = &(*content)[at+1].Content
	}
	*content = append(*content, plain(steps[len(steps)-1]), value)
}

func keyIndex(content []*yaml.Node, name string) int {
	for i := 0; i < len(content); i += 2 {
		if content[i].Value == name {
			return i
		}
	}
	return -1
}

// plain is for Ferry's own words and for numbers, never for a user's text.
func plain(value string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: value} }

// key is a user's text as a name, where Ferry expands no variable.
func key(s string) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: s}
	if s == "<<" || strings.ContainsFunc(s, func(r rune) bool { return r == '\'' || !unicode.IsPrint(r) }) {
		n.Style = yaml.DoubleQuotedStyle // which keeps it on one line
	}
	return n
}

func text(s string) *yaml.Node { return key(strings.ReplaceAll(s, "${", "$${")) }

func number(n int64) *yaml.Node { return plain(strconv.FormatInt(n, 10)) }

func boolean(b bool) *yaml.Node { return plain(strconv.FormatBool(b)) }

func duration(d time.Duration) *yaml.Node {
	if d == 0 {
		return plain("0s")
	}
	return inUnits(d.Milliseconds(), []string{"ms", "s", "m", "h"}, 1000, 60, 60)
}

func size(bytes int64) *yaml.Node {
	return inUnits(bytes, []string{"", "KiB", "MiB", "GiB"}, 1024, 1024, 1024)
}

// inUnits writes n in the largest unit that leaves it whole.
func inUnits(n int64, units []string, factors ...int64) *yaml.Node {
	i := 0
	for ; i < len(factors) && n%factors[i] == 0; i++ {
		n /= factors[i]
	}
	return plain(fmt.Sprint(n, units[i]))
}

func (d *document) render() (string, error) {
	var b strings.Builder
	b.WriteString("# Imported from WebLogic. The import's report lists what is not carried over.\n")
	for _, c := range d.comments {
		writeComment(&b, "", c)
	}
	instance, err := encode(d.instance.node())
	if err != nil {
		return "", err
	}
	b.WriteString(instance)
	for _, section := range []struct {
		name    string
		entries []entry
	}{{"providers", d.providers}, {"endpoints", d.endpoints}, {"queues", d.queues}, {"topics", d.topics}, {"saf", d.saf}, {"bridges", d.bridges}} {
		if len(section.entries) > 0 {
			fmt.Fprintf(&b, "\n%s:\n", section.name)
		}
		for _, e := range section.entries {
			if err := e.write(&b); err != nil {
				return "", err
			}
		}
	}
	return b.String(), nil
}

func (e entry) write(b *strings.Builder) error {
	const indent = "  "
	lines, err := encode(&yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{key(e.name), e.value}})
	writeComment(b, indent, e.comment)
	prefix := indent
	if e.problem != "" {
		writeComment(b, indent, "Not imported: "+e.problem)
		prefix += "# "
	}
	for line := range strings.Lines(lines) {
		b.WriteString(prefix + line)
	}
	return err
}

func encode(n *yaml.Node) (string, error) {
	var b strings.Builder
	encoder := yaml.NewEncoder(&b)
	encoder.SetIndent(2)
	if err := encoder.Encode(n); err != nil {
		return "", err
	}
	err := encoder.Close()
	return b.String(), err
}

// writeComment blanks control characters, since YAML has more line breaks than "\n".
func writeComment(b *strings.Builder, indent, comment string) {
	for line := range strings.Lines(comment) {
		line = strings.Map(func(r rune) rune {
			if r == '\uFEFF' || unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control) {
				return ' '
			}
			return r
		}, line)
		b.WriteString(indent + strings.TrimSpace("# "+strings.TrimSpace(line)) + "\n")
	}
}
