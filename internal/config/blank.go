package config

import (
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A key with no value counts as left out. Those of secrets, files, folders and addresses of
// brokers do not, since a template's gap would then drop a protection or move the data.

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

// unlessBlank leaves a field as it is if its key is blank.
func unlessBlank[V any](value reader[V]) reader[V] {
	return reader[V]{value.form, func(l *loader, n *node, into *V) {
		if !n.blank {
			value.read(l, n, into)
		}
	}}
}
