package weblogic

import (
	"cmp"
	"slices"
)

// binding is a destination that the domain has a name for.
type binding struct {
	*element
	// kind is "queue" or "topic", and localName its name in Ferry. An imported
	// destination is a queue there.
	kind, localName string
	// server is set in their place for a foreign destination.
	server *foreignServer
	// problem is set for an imported destination that is commented out.
	problem string
}

var destinationKinds = map[string]string{
	"queue": "queue", "uniform-distributed-queue": "queue", "distributed-queue": "queue",
	"topic": "topic", "uniform-distributed-topic": "topic", "distributed-topic": "topic",
}

func (n namespaces) of(kind string) *namespace {
	if kind == "topic" {
		return n.topics
	}
	return n.queues
}

// bindNames gives each destination of each module its name in Ferry. A module that is deployed
// nowhere, such as an old copy, gets only the names that are left.
func (im *importer) bindNames() {
	im.bindNamesOf(slices.DeleteFunc(slices.Clone(im.modules), (*module).isIdle))
	im.bindNamesOf(slices.DeleteFunc(slices.Clone(im.modules), func(m *module) bool { return !m.isIdle() }))
}

func (m *module) isIdle() bool {
	return !slices.ContainsFunc(append(m.resource.all("sub-deployment"), m.resource), func(e *element) bool { return e.peek("target") != nil })
}

func (im *importer) bindNamesOf(modules []*module) {
	type claim struct {
		*binding
		wanted   string
		legalize func(string) string
	}
	var withJNDI, without []claim
	want := func(b *binding, jndiName string, legalize func(string) string) {
		if im.bind(jndiName, b); jndiName == "" {
			without = append(without, claim{b, b.title(), legalize})
			return
		}
		im.names.of(b.kind).reserve(dotted(jndiName))
		withJNDI = append(withJNDI, claim{b, dotted(jndiName), legalize})
	}
	for _, m := range modules {
		for _, e := range m.root.children {
			if kind := destinationKinds[e.name]; kind != "" && !e.isEmpty() {
				b := &binding{element: e.use(), kind: kind}
				m.destinations = append(m.destinations, b)
				global, local := e.get("jndi-name"), e.get("local-jndi-name")
				if want(b, cmp.Or(global, local).value(), destinationName); global != nil && local != nil {
					im.bind(local.text, b)
					im.note(local, "a destination has one name in Ferry, which comes from jndi-name")
				}
			}
		}
		for _, group := range m.root.all("saf-imported-destinations") {
			for _, e := range group.use().all("saf-queue", "saf-topic") {
				b := &binding{element: e.use(), kind: "queue"}
				m.imported = append(m.imported, b)
				want(b, group.get("jndi-prefix").value()+cmp.Or(e.get("local-jndi-name"), e.get("remote-jndi-name")).value(), importedName)
			}
		}
		for _, e := range m.root.all("foreign-server") {
			server := im.addForeignServer(e)
			for _, d := range e.all("foreign-destination") {
				im.bind(d.peek("local-jndi-name").value(), &binding{element: d, server: server})
			}
		}
	}
	// Another domain knows a destination only by its JNDI name, so those choose first.
	for _, c := range append(withJNDI, without...) {
		c.localName = im.name(c.element, im.names.of(c.kind), c.wanted, c.legalize)
	}
}

func (im *importer) bind(jndiName string, b *binding) {
	switch first := im.jndi[dotted(jndiName)]; {
	case jndiName == "", first == b:
	case first == nil:
		im.jndi[dotted(jndiName)], im.spellings = b, append(im.spellings, jndiName)
	default:
		im.note(b.element, "%s has the JNDI name %.80q too, and what looks it up gets that one", first.path(), jndiName)
	}
}
