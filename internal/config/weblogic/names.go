package weblogic

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/ferry/ferry/internal/store/schema"
)

// These lengths leave room for a suffix within Ferry's limits, in bytes.
const (
	maxDestinationName = 190
	maxOtherName       = 88
	maxInstanceName    = 64
)

var (
	// Ferry reads these as wildcards, lists or parts of a login.
	notInDestination = regexp.MustCompile(`[*>,:@=\pC]|[^\PZ ]`)
	likeALogin       = regexp.MustCompile(`(?i)(password|token) `)
	notInOtherName   = regexp.MustCompile(`[^\pL\pM\pN._-]+`)
	notFirstInName   = regexp.MustCompile(`^[^\pL\pN]+`)
	notInInstance    = regexp.MustCompile(`[^A-Za-z0-9._-]+`)
	notInVariable    = regexp.MustCompile(`[^A-Z0-9]+`)
)

// dotted spells a JNDI name in one of the two ways that WebLogic treats alike.
func dotted(jndiName string) string { return strings.ReplaceAll(jndiName, "/", ".") }

// destinationName depends on nothing but its argument, so two imported domains agree.
func destinationName(wanted string) string {
	name := likeALogin.ReplaceAllString(notInDestination.ReplaceAllString(wanted, "_"), "${1}_")
	return cmp.Or(strings.TrimSpace(shorten(avoid("ferry.", name), maxDestinationName)), "unnamed")
}

// otherName suits a bridge, a provider or an endpoint.
func otherName(wanted string) string {
	name := notFirstInName.ReplaceAllString(notInOtherName.ReplaceAllString(wanted, "-"), "")
	return cmp.Or(shorten(name, maxOtherName), "unnamed")
}

func bridgeName(wanted string) string { return avoid(schema.Imported, otherName(wanted)) }

// importedName names both a queue and the bridge behind it.
func importedName(wanted string) string { return avoid("ferry.", otherName(wanted)) }

func instanceName(wanted string) string {
	return shorten(notInInstance.ReplaceAllString(wanted, "-"), maxInstanceName)
}

func variableName(provider string) string {
	name := cmp.Or(strings.Trim(notInVariable.ReplaceAllString(strings.ToUpper(provider), "_"), "_"), "PROVIDER")
	if name[0] <= '9' {
		return "_" + name
	}
	return name
}

// avoid changes a name that begins with one of Ferry's own prefixes, which end in a dot.
func avoid(prefix, name string) string {
	if rest, isOwn := strings.CutPrefix(name, prefix); isOwn {
		return prefix[:len(prefix)-1] + "-" + rest
	}
	return name
}

func shorten(s string, bytes int) string { return strings.ToValidUTF8(s[:min(len(s), bytes)], "") }

// namespace hands out each name once.
type namespace struct {
	// fold gives the same for names that clash.
	fold      func(string) string
	separator string
	// reserved are kept for those who want just that name.
	taken, reserved map[string]bool
	clashes         map[string]int
}

type namespaces struct{ queues, topics, bridges, endpoints, providers, variables *namespace }

func newNamespaces() namespaces {
	same := func(name string) string { return name }
	space := func(fold func(string) string, separator string) *namespace {
		return &namespace{fold, separator, map[string]bool{}, map[string]bool{}, map[string]int{}}
	}
	// Subscriptions are named after their bridges, and there "." and "_" count as one.
	subscription := func(name string) string { return strings.ReplaceAll(name, ".", "_") }
	return namespaces{space(same, "-"), space(same, "-"), space(subscription, "-"), space(same, "-"), space(same, "-"), space(same, "_")}
}

func (n *namespace) reserve(wanted string) { n.reserved[wanted] = true }

// take hands out the name legal, with a suffix if another has taken or reserved it.
func (n *namespace) take(wanted, legal string) string {
	name := legal
	for n.taken[n.fold(name)] || name != wanted && n.reserved[name] {
		n.clashes[legal]++
		name = fmt.Sprint(legal, n.separator, n.clashes[legal]+1)
	}
	n.taken[n.fold(name)] = true
	return name
}

// name gives e its name in Ferry, and reports one that is not as wanted.
func (r *report) name(e *element, in *namespace, wanted string, legalize func(string) string) string {
	legal := legalize(wanted)
	name := in.take(wanted, legal)
	if name != legal {
		r.note(e, "the name %q clashes with another, so this one is %q", legal, name)
	} else if name != wanted {
		r.note(e, "Ferry does not take the name %.80q, so it becomes %q", wanted, name)
	}
	return name
}
