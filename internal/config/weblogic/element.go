package weblogic

import (
	"encoding/xml"
	"slices"
	"strings"
)

// element is an XML element, by its local name. The methods that look into one
// take nil for an element that is absent.
type element struct {
	file          string
	line          int
	name, text    string
	nameAttribute string
	// attributes are the names of the others that say something.
	attributes []string
	isNil      bool
	parent     *element
	children   []*element
	byName     map[string][]*element
	// read is set once the element has had its effect. If closed is set too, so has
	// all that is in it.
	read, closed bool
}

func newElement(start xml.StartElement, parent *element, file string, line int) *element {
	e := &element{file: file, line: line, name: start.Name.Local, parent: parent}
	for _, a := range start.Attr {
		switch {
		case a.Name.Space == "xmlns", a.Name.Local == "xmlns", a.Name.Local == "schemaLocation":
		case a.Name.Local == "nil":
			e.isNil = strings.EqualFold(a.Value, "true") || a.Value == "1"
		case a.Name.Local == "name":
			e.nameAttribute = strings.TrimSpace(a.Value)
		case a.Name.Space == "" || a.Name.Local != "type":
			e.attributes = append(e.attributes, a.Name.Local)
		}
	}
	if parent != nil {
		if parent.byName == nil {
			parent.byName = map[string][]*element{}
		}
		parent.children, parent.byName[e.name] = append(parent.children, e), append(parent.byName[e.name], e)
	}
	return e
}

func (e *element) isEmpty() bool {
	return e.isNil || e.text == "" && e.nameAttribute == "" && len(e.children)+len(e.attributes) == 0
}

// peek follows a path such as "thresholds/bytes-high" to an element that says
// something, or else to nil. It marks nothing as read but empty elements.
func (e *element) peek(path string) *element {
	for name := range strings.SplitSeq(path, "/") {
		if e == nil || e.byName[name] == nil {
			return nil
		}
		if e = e.byName[name][0]; e.isEmpty() {
			e.read = true
			return nil
		}
	}
	return e
}

// get is peek for an element that will have its effect.
func (e *element) get(path string) *element { return e.peek(path).use() }

// use marks e as read, and so all that it is in.
func (e *element) use() *element {
	for at := e; at != nil; at = at.parent {
		at.read = true
	}
	return e
}

// close marks e and all that is in it as read.
func (e *element) close() {
	if e.use() != nil {
		e.closed = true
	}
}

// all gives the children that have one of names, and marks none.
func (e *element) all(names ...string) (found []*element) {
	for _, name := range names {
		for _, child := range e.byName[name] {
			if !child.isEmpty() {
				found = append(found, child)
			}
		}
	}
	return found
}

func (e *element) value() string {
	if e == nil {
		return ""
	}
	return e.text
}

// list splits a value at its commas.
func (e *element) list() (items []string) {
	for item := range strings.SplitSeq(e.value(), ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// title is what references call e: an attribute in a module, a child in config.xml.
func (e *element) title() string {
	if e.nameAttribute != "" {
		return e.nameAttribute
	}
	return e.peek("name").value()
}

// index has elements by title.
type index map[string]*element

// indexOf gives elements or bindings by title. The first of a title wins.
func indexOf[T interface{ title() string }](all []T) map[string]T {
	byTitle := map[string]T{}
	for _, item := range slices.Backward(all) {
		byTitle[item.title()] = item
	}
	return byTitle
}

// layers are an element and those that fill in what it leaves out.
type layers []*element

func (l layers) peek(path string) *element {
	for _, e := range l {
		if found := e.peek(path); found != nil {
			return found
		}
	}
	return nil
}

// get also marks the values that lose, since they have no effect in WebLogic either.
func (l layers) get(path string) *element {
	for _, e := range l {
		e.get(path)
	}
	return l.peek(path)
}
