package weblogic

import (
	"cmp"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/ferry/ferry/adapters"
)

// maxAliases ends a circle of foreign destinations that name each other.
const maxAliases = 8

// place is a queue or topic, here or on another broker.
type place struct {
	remote
	kind, name string
	// bound is what the JNDI name led to, if this domain has it.
	bound *binding
}

func nowhere(format string, args ...any) place {
	return place{remote: remote{problem: fmt.Sprintf(format, args...)}}
}

func (p place) node() *yaml.Node {
	switch {
	case p.problem != "":
		return plain("UNKNOWN")
	case p.scheme == "":
		return text(p.kind + ":" + p.name)
	}
	var k keys
	k.set("provider", text(p.provider))
	k.set(p.kind, text(p.name))
	n := k.node()
	n.Style = yaml.FlowStyle
	return n
}

// endpoint is p as Ferry will read it, but for its login.
func (p place) endpoint() adapters.Endpoint {
	if p.scheme == "" {
		return adapters.Endpoint{Scheme: p.kind, Path: p.name}
	}
	hosts, _ := expandHosts(strings.Join(p.url.hosts(), ",") + ":" + p.port)
	return adapters.Endpoint{Scheme: p.scheme, Hosts: hosts, Params: map[string]string{p.kind: p.name}}
}

// resolve finds a JNDI name at r. The kind counts only where nothing else tells it.
func (im *importer) resolve(r remote, jndiName *element, kind string) place {
	var first *binding
	for range maxAliases {
		switch {
		case r.problem != "":
			return place{remote: r}
		case jndiName.value() == "":
			return nowhere("it has no JNDI name for the destination")
		case strings.Contains(jndiName.text, "://"):
			return nowhere("its JNDI name is a URL, which Ferry cannot look up")
		case r.isActiveMQ():
			p := im.atActiveMQ(r, jndiName, kind)
			p.bound = first
			return p
		case r.scheme != "":
			wanted := im.withoutMember(jndiName)
			name := destinationName(wanted)
			if name != wanted {
				im.note(jndiName, "Ferry does not take this name, so it becomes %q, as an import of that domain has it", name)
			}
			return place{r, kind, name, first}
		}
		b := im.lookUp(jndiName, kind)
		if b.server == nil {
			return place{remote{problem: b.problem}, b.kind, b.localName, b}
		}
		b.get("local-jndi-name")
		first, r, jndiName = cmp.Or(first, b), b.server.remote, b.get("remote-jndi-name")
	}
	return nowhere("its JNDI name leads through foreign destinations in a circle")
}

// withoutMember turns SERVER@NAME, one member of a distributed destination, into NAME.
func (im *importer) withoutMember(jndiName *element) string {
	name := dotted(jndiName.text)
	if at := strings.LastIndex(name, "@"); at > 0 && at < len(name)-1 {
		im.note(jndiName, "names one member of a distributed destination; Ferry chooses the part itself, so the whole is used")
		return name[at+1:]
	}
	return name
}

// lookUp makes up a destination for a name that the domain does not have.
func (im *importer) lookUp(jndiName *element, kind string) *binding {
	name := dotted(jndiName.text)
	if im.jndi[name] == nil {
		name = im.withoutMember(jndiName)
	}
	b := im.jndi[name]
	if b == nil {
		b = &binding{element: jndiName, kind: kind, localName: im.name(jndiName, im.names.of(kind), name, destinationName)}
		im.jndi[name] = b
	}
	if strings.HasSuffix(b.name, "jndi-name") {
		im.note(jndiName, "no module that was read has %.80q, so it is taken for this Ferry's own %s %q", jndiName.text, b.kind, b.localName)
	}
	return b
}

func (im *importer) atActiveMQ(r remote, jndiName *element, kind string) place {
	p := place{remote: r, kind: kind, name: jndiName.text}
	known := false
	for _, form := range [][2]string{{"queue", "dynamicQueues/"}, {"topic", "dynamicTopics/"}} {
		if name, isDynamic := strings.CutPrefix(jndiName.text, form[1]); isDynamic {
			p.kind, p.name, known = form[0], name, true
		} else if property := r.properties[form[0]+"."+jndiName.text]; property != nil {
			property.close()
			p.kind, p.name, known = form[0], property.peek("value").value(), true
		}
	}
	if name, _, hasOptions := strings.Cut(p.name, "?"); hasOptions {
		p.name = name
		im.note(jndiName, "the options after the destination's name are not carried over")
	}
	if !known {
		im.note(jndiName, "no JNDI property says which %s of ActiveMQ this is, so it is taken for the name there", kind)
	}
	return p
}

// bridgeEnd is a jms-bridge-destination, with its name under endpoints.
type bridgeEnd struct {
	place
	endpointName string
}

var destinationTypes = map[string]string{"Queue": "queue", "Topic": "topic"}

// addEndpoints gives the bridge destinations by their titles.
func (im *importer) addEndpoints() map[string]bridgeEnd {
	ends := map[string]bridgeEnd{}
	all := im.domain.all("jms-bridge-destination", "bridge-destination")
	for _, e := range all {
		im.names.endpoints.reserve(e.title())
	}
	for _, e := range all {
		if _, repeated := ends[e.title()]; repeated {
			im.skip(e, "repeats the name of another, and bridges get the first")
			continue
		}
		end := bridgeEnd{im.bridgePlace(e), im.name(e, im.names.endpoints, e.title(), otherName)}
		ends[e.title()] = end
		im.out.endpoints = append(im.out.endpoints, entry{end.endpointName, im.notes(e), end.node(), end.problem})
		if end.problem != "" {
			im.skip(e, "commented out: "+end.problem)
		}
	}
	return ends
}

func (im *importer) bridgePlace(e *element) place {
	if e.name == "bridge-destination" {
		return nowhere("it is a general bridge destination, which needs a resource adapter")
	}
	kind, _ := choice(&im.report, e.get("destination-type"), destinationTypes)
	r := im.locate(e.get("connection-url"), e.get("initial-context-factory"))
	p := im.resolve(r, e.get("destination-jndi-name"), cmp.Or(kind, "queue"))
	if p.scheme == "" {
		return p
	}
	own := loginOf(e)
	if p.bound != nil {
		// A foreign server's provider will do, unless the bridge logs in as someone else.
		server := p.bound.server
		own = cmp.Or(own, loginOf(server.factories[dotted(e.peek("connection-factory-jndi-name").value())]))
		if own == (login{}) || own == server.login {
			return p
		}
	}
	p.remote = im.addProvider(e, p.remote, own)
	return p
}
