package config

import (
	"slices"

	"github.com/ferry/ferry/internal/base/spelling"
)

// form describes what a value looks like, apart from where it is stored.
type form struct {
	// about completes "write …".
	about string
	// keys are a map's fixed keys.
	keys []namedForm
	// each is the form of every value of a map whose keys the user chooses.
	each *form
	// items is the form of a list's, unless they are single values.
	items *form
}

type namedForm struct {
	name string
	form
}

func (f form) names() []string {
	names := make([]string, len(f.keys))
	for i, k := range f.keys {
		names[i] = k.name
	}
	return names
}

// reader stores a node in a T, or reports why it cannot.
type reader[T any] struct {
	form
	read func(l *loader, n *node, into *T)
}

// key is one line of a table of keys that together fill a T.
type key[T any] struct {
	name string
	reader[T]
}

// field is a key that fills one field.
func field[T, V any](name string, value reader[V], at func(*T) *V) key[T] {
	return key[T]{name, reader[T]{value.form, func(l *loader, n *node, into *T) { value.read(l, n, at(into)) }}}
}

// fields are keys that together fill one field.
func fields[T, V any](keys []key[V], at func(*T) *V) (lifted []key[T]) {
	for _, k := range keys {
		lifted = append(lifted, field(k.name, k.reader, at))
	}
	return lifted
}

// group is a key with keys of its own.
func group[T any](name string, keys ...key[T]) key[T] {
	return key[T]{name, section(keys...)}
}

// section reads a map of fixed keys, in the order given. A key that is left out
// keeps what its field holds.
func section[T any](keys ...key[T]) reader[T] {
	f := form{about: "a map"}
	for _, k := range keys {
		f.keys = append(f.keys, namedForm{k.name, k.form})
	}
	names := f.names()
	return reader[T]{f, func(l *loader, n *node, into *T) {
		if !l.isMap(n, "{"+names[0]+": …}") {
			return
		}
		for _, entry := range n.children {
			if !slices.Contains(names, entry.name) {
				l.unknownKey(n, entry, f)
			}
		}
		for _, k := range keys {
			if entry := n.child(k.name); entry != nil {
				k.read(l, entry, into)
			}
		}
	}}
}

// named is a key whose map gives a name to each of its values.
func named(name string, each form, add func(*loader, *node)) key[document] {
	return key[document]{name, reader[document]{form{about: "a map", each: &each}, func(l *loader, n *node, _ *document) {
		if !l.isMap(n, "NAME: …") {
			return
		}
		for _, entry := range n.children {
			switch {
			case !entry.nameCanShow():
				l.report(entry, `a name is missing here, or has such as ":", "=" or "@" in it; check the indentation, and that a space follows each colon`)
			case entry.kind == scalarNode && slices.Contains(each.names(), entry.name):
				l.report(entry, "this key belongs under a name; indent it further")
			default:
				add(l, entry)
			}
		}
	}}}
}

// later keeps a node, to be read once more is known.
func later(f form) reader[*node] {
	return reader[*node]{f, func(_ *loader, n *node, into **node) { *into = n }}
}

// defaultsFor keeps the map that each of a kind starts from. It reads the map
// too, so that its mistakes show even if nothing uses it.
func defaultsFor[T any](keys reader[T]) reader[*node] {
	return reader[*node]{keys.form, func(l *loader, n *node, into **node) {
		keys.read(l, n, new(T))
		*into = n
	}}
}

// isMap also takes nothing at all, as is left when every key is commented out.
func (l *loader) isMap(n *node, example string) bool {
	if n.kind == mapNode || n.kind == emptyNode {
		return true
	}
	l.report(n, "expected a map but found %s; write it like %s, with a space after each colon", n.kind, example)
	return false
}

func (l *loader) unknownKey(parent, entry *node, f form) {
	if !entry.nameCanShow() {
		l.reportAt(entry, parent.path, "%s", strayText)
		return
	}
	for _, k := range f.keys {
		if slices.Contains(k.names(), entry.name) {
			l.reportAt(entry, parent.path, "unknown key %q; did you mean to indent it under %q?", entry.name, k.name)
			return
		}
	}
	l.reportAt(entry, parent.path, "unknown key %q; %s", entry.name, spelling.Suggest(entry.name, f.names()))
}

const strayText = `this is not a key; put a space after each colon, and inside {…} put quotes round a value that has a comma`
