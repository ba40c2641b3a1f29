package config

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/base/spelling"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/queues"
)

// endpoint is a provider or an endpoint, as far as it could be read.
type endpoint struct {
	adapters.Endpoint
	// written is where each parameter that a map gives is.
	written map[string]*node
	// sources is set if a parameter is a list.
	sources engine.Sources
	// secretFiles names the files of its login.
	secretFiles string
	// failed is set if too little was read for an adapter to check it.
	failed bool
}

var endpointForm = form{about: "a URL, an endpoint's name, or a map such as {provider: rabbit, queue: orders}"}

func (l *loader) addProvider(n *node) {
	var e endpoint
	if n.kind == scalarNode {
		l.readURL(n, &e)
	} else if l.readConnection(n, &e); n.kind != listNode && n.child("url") == nil {
		l.report(n, "has no url; add one, such as url: amqp://host:5672")
	}
	e.failed = e.failed || e.Scheme == ""
	l.document.providers[n.name] = e
}

func (l *loader) addEndpoint(n *node) {
	l.document.endpoints[n.name] = l.endpointInFull(n)
}

// endpoint reads an endpoint in any of its forms.
func (l *loader) endpoint(n *node) endpoint {
	if n.kind != scalarNode {
		return l.endpointInFull(n)
	}
	name, ok := l.scalar(n, endpointForm.about, verbatim)
	if !ok {
		return endpoint{failed: true}
	}
	if strings.ContainsAny(name, ":/@=") {
		return l.endpointInFull(n)
	}
	e, defined := l.document.endpoints[name]
	if _, isProvider := l.document.providers[name]; !defined && isProvider {
		l.report(n, "%s is a provider, not an endpoint; write it like {provider: NAME, queue: orders}", n.shown())
	} else if _, isQueue := l.document.Broker.Destinations[queues.Queue(name)]; !defined && isQueue {
		l.report(n, "%s is a queue, not an endpoint's name; write it like queue:NAME", n.shown())
	} else if !defined {
		l.undefined(n, name, "endpoint", l.document.endpoints)
	}
	e.failed = e.failed || !defined
	return e
}

// endpointInFull reads a URL or a map.
func (l *loader) endpointInFull(n *node) endpoint {
	if n.kind == listNode {
		l.report(n, "cannot be a list itself; a source can have several names, as in {queue: [a, b]} or {provider: rabbit, queue: [a, b]}")
		return endpoint{failed: true}
	}
	if n.kind != mapNode {
		var e endpoint
		l.readURL(n, &e)
		e.failed = n.failed
		return e
	}
	if len(n.children) == 1 && (n.child("queue") != nil || n.child("topic") != nil) {
		only := n.children[0]
		e := endpoint{Endpoint: adapters.Endpoint{Scheme: only.name, Params: map[string]string{}}}
		var ok bool
		e.Path, ok = l.names(only, "", "a name", &e)
		e.failed = !ok
		return e
	}
	e := l.provider(n)
	connection := *n
	connection.children = nil
	var parameters []*node
	for _, entry := range n.children {
		if slices.Contains(providerKeys.names(), entry.name) {
			connection.children = append(connection.children, entry)
		} else if entry.name != "provider" {
			parameters = append(parameters, entry)
		}
	}
	l.readConnection(&connection, &e)
	for _, entry := range parameters {
		l.readParameter(n, entry, &e)
	}
	e.failed = e.failed || e.Scheme == "" || slices.ContainsFunc(parameters, (*node).anyFailed) || n.failed
	return e
}

// provider gives a copy of the provider that an endpoint's map starts from.
func (l *loader) provider(n *node) endpoint {
	from, url := n.child("provider"), n.child("url")
	switch {
	case from == nil && url == nil:
		l.report(n, "has neither provider nor url; add one of them, or for this instance's own give only queue or topic")
	case from != nil && url != nil:
		l.report(n, "has both provider and url; keep one")
	case from != nil:
		name, ok := l.scalar(from, "a provider's name", verbatim)
		e, defined := l.document.providers[name]
		if ok && !defined {
			l.undefined(from, name, "provider", l.document.providers)
		}
		e.Params, e.written = maps.Clone(e.Params), maps.Clone(e.written)
		return e
	}
	return endpoint{}
}

func (l *loader) readConnection(n *node, e *endpoint) {
	providerKeys.read(l, n, e)
	l.outrightOrFile(n, "password")
	l.outrightOrFile(n, "token")
	for _, entry := range append(slices.Clip(n.children), n.child("oauth").child("client_secret_file")) {
		if entry != nil && strings.HasSuffix(entry.name, "_file") {
			e.secretFiles += strconv.Quote(beside(entry.file, entry.text))
		}
	}
	// Half a login would only make the adapter complain of it again.
	if n.anyFailed() {
		e.Login = adapters.Login{}
	}
}

// outrightOrFile refuses a secret that is given in both ways.
func (l *loader) outrightOrFile(n *node, secret string) {
	if file := n.child(secret + "_file"); file != nil && n.child(secret) != nil {
		l.report(file, "%s is set too; keep one", secret)
	}
}

func (l *loader) readURL(n *node, e *endpoint) {
	url, ok := l.scalar(n, "a URL, such as amqp://host:5672?queue=orders", asURL)
	if !ok {
		return
	}
	var err error
	if e.Endpoint, err = adapters.ParseEndpoint(url); err != nil {
		l.report(n, "%v", err)
	}
	password, _ := e.Login.Password.Reveal() // given outright, so it cannot fail
	l.keepSecret(password)
}

// readTLS reads a map of files, or the URL's parameter tls=true.
func (l *loader) readTLS(n *node, e *endpoint) {
	if n.kind == scalarNode {
		var on bool
		if boolean.read(l, n, &on); !n.failed {
			e.set("tls", strconv.FormatBool(on), n)
		}
		return
	}
	tlsKeys.read(l, n, &e.TLS)
	if (e.TLS.Cert == "") != (e.TLS.Key == "") && !n.anyFailed() {
		l.report(n, "has only one of cert and key; give both")
	}
}

// readOAuth replaces all of a provider's oauth keys, so that its secret goes to no other token_url.
func (l *loader) readOAuth(n *node, e *endpoint) {
	if n.supplied {
		l.report(n, "only the config file can name a token_url and its secret; put this connection under providers there, and name the provider here")
		return
	}
	e.Login.OAuth = adapters.OAuth{}
	oauthKeys.read(l, n, &e.Login.OAuth)
	for _, name := range []string{"token_url", "client_id", "client_secret_file"} {
		if n.child(name) == nil && !n.anyFailed() {
			l.report(n, "has no %s; give token_url, client_id and client_secret_file", name)
		}
	}
}

// readParameter takes any name, since only the adapter knows its parameters.
// But a mistyped password must not become one, for parameters are shown.
func (l *loader) readParameter(parent, n *node, e *endpoint) {
	if !n.nameCanShow() {
		l.reportAt(n, parent.path, "%s", strayText)
		return
	}
	name := strings.ToLower(n.name)
	synonym := spelling.Synonym(name, providerKeys.names())
	for _, known := range append(providerKeys.names(), "provider") {
		// RabbitMQ's parameter auth is one letter from oauth.
		if known == synonym || name != "auth" && levenshtein.ComputeDistance(name, known) <= 1+len(known)/8 {
			l.reportAt(n, parent.path, "unknown key %q; did you mean %q?", n.name, known)
			return
		}
	}
	// A gap in a template must not lead to the provider's queue or topic.
	if _, inherited := e.Params[name]; n.blank && !inherited {
		return
	}
	if first := e.written[name]; first != nil {
		l.report(n, "repeats the key on line %d; keep one", first.line)
	} else if value, ok := l.names(n, name, "text", e); ok {
		e.set(name, value, n)
	}
}

// names reads a parameter's value. That of a list, which becomes e's sources, only shows them.
func (l *loader) names(n *node, param, about string, e *endpoint) (value string, ok bool) {
	if n.kind == listNode && param == "subject" {
		l.report(n, "cannot be a list, since subjects can overlap; use a wildcard, or a list of streams")
		return "", false
	}
	if n.kind != listNode || !slices.Contains([]string{"", "queue", "topic", "stream", "exchange"}, param) {
		return l.scalar(n, about, verbatim)
	}
	if len(n.children) == 0 || len(e.sources.Names) > 0 {
		l.report(n, "must be the only list of its endpoint, and have at least one name")
	}
	e.sources = engine.Sources{Param: param}
	for _, item := range n.children {
		if name, ok := l.scalar(item, "a name", verbatim); ok {
			e.sources.Names = append(e.sources.Names, name)
		}
	}
	e.sources.Names = slices.Compact(slices.Sorted(slices.Values(e.sources.Names)))
	return strings.Join(e.sources.Names, ","), !n.anyFailed()
}

func (e *endpoint) set(name, value string, at *node) {
	if e.Params == nil {
		e.Params = map[string]string{}
	}
	if e.written == nil {
		e.written = map[string]*node{}
	}
	e.Params[name], e.written[name] = value, at
}

func (n *node) anyFailed() bool {
	return n.failed || slices.ContainsFunc(n.children, (*node).anyFailed)
}
