package config

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/kit"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/store/schema"
)

// Scope reads bridges that come from outside the file, as if they were written at its
// end. They can use what the file names, and nothing else of the server's.
type Scope struct {
	document document
	checks   Checks
}

// Scope gives a scope that so far has only the file's bridges. The adapters are by URL scheme.
func (c Config) Scope(byScheme map[string]adapters.Adapter) *Scope {
	d := *c.kept()
	d.Config, d.mentioned = Config{Broker: c.Broker, Cluster: c.Cluster}, nil
	d.Broker.Destinations = copyOf(c.Broker.Destinations)
	d.readers, d.secretFiles, d.written = copyOf(d.readers), copyOf(d.secretFiles), map[string]*node{}
	d.placements = copyOf(d.placements)
	return &Scope{d, Checks{Adapters: byScheme}}
}

func (c Config) kept() *document { return cmp.Or(c.document, &document{}) }

// copyOf copies a map. Unlike maps.Clone, it never gives nil.
func copyOf[K comparable, V any](m map[K]V) map[K]V { return maps.Collect(maps.All(m)) }

// Read adds a bridge, with its routes. The error is a Mistakes, whose paths begin at the bridge's keys.
func (s *Scope) Read(name string, d Definition) (engine.Config, error) {
	const root = "definition"
	l := &loader{document: &s.document, checks: s.checks, mistakes: map[Mistake]bool{}, secrets: map[string]bool{}}
	n := l.supply(&node{name: name, path: root}, map[string]any(d), 0)
	// Reading marks the nodes that are at fault, and the defaults serve other bridges too.
	n = n.over(s.document.bridgeDefaults.clone())
	for _, key := range endKeys {
		l.confine(n.child(key), s.document.bridgeDefaults.child(key).child("provider"))
	}
	if routes := n.child("routes"); routes != nil {
		for _, route := range routes.children {
			l.confine(route.child("target"), s.document.bridgeDefaults.child("routes").child(route.name).child("target").child("provider"))
		}
	}
	l.addMergedBridge(n)
	if len(l.mistakes) == 0 {
		return s.document.Bridges[len(s.document.Bridges)-1], nil
	}
	mistakes := l.sortedMistakes()
	for i, m := range mistakes {
		mistakes[i].Path = strings.TrimPrefix(strings.TrimPrefix(m.Path, root), ".")
	}
	return engine.Config{}, mistakes
}

func (n *node) clone() *node {
	if n == nil {
		return nil
	}
	copied := *n
	copied.children = nil
	for _, entry := range n.children {
		copied.children = append(copied.children, entry.clone())
	}
	return &copied
}

// confine keeps the file's logins and certificates to the hosts, and the encryption,
// that the file gives them. The usual provider is that of the defaults, or nil.
func (l *loader) confine(end, usual *node) {
	if end == nil {
		return
	}
	url, provider, tls := end.child("url"), end.child("provider"), end.child("tls")
	inherited := func(n *node) bool { return !n.supplied }
	fromFile := func(n *node) bool { return inherited(n) && slices.Contains(providerKeys.names(), n.name) }
	borrows := slices.ContainsFunc(end.children, fromFile) || tls != nil && slices.ContainsFunc(tls.children, inherited)
	const elsewhere = "defaults.bridges has a login or a certificate for this end, which may not go to another address; write the end as a URL or an endpoint's name, not as a map"
	switch {
	case url != nil && url.supplied:
		if borrows {
			l.report(url, elsewhere)
		}
	case borrows && usual != nil && provider != nil && provider.text != usual.text:
		l.report(provider, elsewhere)
	case tls != nil && tls.supplied && len(tls.children) == 0 && tls.text != "true":
		l.report(tls, "can only be turned on here, since the connection is the config file's; remove the key")
	default:
		l.confineSASL(end)
	}
}

// confineSASL keeps the file's password from being sent as it is, unless its provider does so.
func (l *loader) confineSASL(end *node) {
	if provider := end.child("provider"); provider != nil && kit.IsPlain(l.document.providers[provider.text].Params[kit.MechanismParam]) {
		return
	}
	for _, n := range end.children {
		if n.supplied && strings.EqualFold(n.name, kit.MechanismParam) && kit.IsPlain(n.text) {
			l.report(n, "cannot be made plain here, since the connection is the config file's; remove the key, or put sasl=plain in the provider's URL")
		}
	}
}

// Mention adds e to the destinations that Broker gives, if it is a queue or topic of this instance.
func (s *Scope) Mention(e adapters.Endpoint) {
	if d, isLocal := Local(e); isLocal && CheckLocal(e) == nil {
		s.document.mentioned = append(s.document.mentioned, d)
	}
}

// Broker has the file's destinations, and those that have been named since.
func (s *Scope) Broker() queues.Options {
	s.document.declareUndeclared()
	return s.document.Broker
}

// Fingerprint differs for two bridges of one name that would not run alike. Secrets
// count, with the names of their files, and notes do not.
func (s *Scope) Fingerprint(b engine.Config) string {
	b.Notes = ""
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(b) // all that is left encodes
	for _, login := range []adapters.Login{b.Source.Login, b.Target.Login} {
		for _, secret := range []adapters.Secret{login.Password, login.Token, login.Credentials, login.OAuth.ClientSecret} {
			text, _ := secret.Reveal() // the bridge reports a file that has gone
			fmt.Fprintf(hash, "%q", text)
		}
	}
	fmt.Fprintf(hash, "%q", cmp.Or(s.document.secretFiles[b.Name], s.document.secretFiles[schema.BridgeOf(b.Name)]))
	return string(hash.Sum(nil))
}
