package config

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Definition is a bridge's keys as JSON. Its values are strings, json.Numbers,
// booleans, and lists and maps of them.
type Definition map[string]any

// UnmarshalJSON keeps numbers as they are written.
func (d *Definition) UnmarshalJSON(text []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode((*map[string]any)(d))
}

// supply fills in n, whose place is set, from a value of a Definition.
func (l *loader) supply(n *node, value any, depth int) *node {
	n.supplied, n.kind = true, emptyNode
	if depth > maxDepth {
		l.reportAt(n, "", "values nest more than %d deep", maxDepth)
		return n
	}
	switch v := value.(type) {
	case nil:
		n.blank = n.name != ""
	case []any:
		n.kind = listNode
		for _, item := range v {
			n.children = append(n.children, l.supply(&node{path: n.path}, item, depth+1))
		}
	case map[string]any:
		n.kind = mapNode
		for _, name := range slices.Sorted(maps.Keys(v)) {
			entry := &node{name: name, path: n.path}
			if entry.nameCanShow() {
				entry.path += "." + name
			}
			n.children = append(n.children, l.supply(entry, v[name], depth+1))
		}
	default:
		_, n.isText = v.(string)
		n.kind, n.text = scalarNode, fmt.Sprint(v)
	}
	return n
}

// Written gives one of the file's bridges as the file has it, or nil.
func (c Config) Written(name string) Definition {
	n := c.kept().written[name]
	if n == nil {
		return nil
	}
	keys, _ := n.value().(map[string]any) // there are none if defaults give all
	return keys
}

// BridgeDefaults gives defaults.bridges as the file has it, without the ends, which may hold secrets.
func (c Config) BridgeDefaults() Definition {
	keys := Definition{}
	if n := c.kept().bridgeDefaults; n != nil {
		for _, entry := range n.children {
			if !slices.Contains(endKeys, entry.name) && entry.name != "routes" {
				keys[entry.name] = entry.value()
			}
		}
	}
	return keys
}

var wholeNumber = regexp.MustCompile(`^(0|[1-9]\d{0,14})$`)

func (n *node) value() any {
	if n.kind == listNode || n.kind == emptyNode && n.name == "members" {
		items := []any{}
		for _, item := range n.children {
			items = append(items, item.value())
		}
		return items
	}
	if n.kind != scalarNode {
		keys := map[string]any{}
		for _, entry := range n.children {
			if !entry.blank || entry.name == "members" { // no members undo those of the defaults
				keys[entry.name] = entry.value()
			}
		}
		return keys
	}
	switch text := n.text; {
	case n.isText:
		return text
	case text == "true", text == "false":
		return text == "true"
	case wholeNumber.MatchString(text), n.isTyped() && strings.Contains(n.path, ".transform.set"):
		return json.Number(text)
	default:
		return text
	}
}
