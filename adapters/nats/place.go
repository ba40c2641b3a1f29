package nats

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/ferry/ferry/adapters"
)

// maxReplicas is JetStream's own limit.
const maxReplicas = 5

// place is an endpoint's parameters, checked.
type place struct {
	stream, subject                       string
	domain, inboxPrefix                   string
	core, tls, tlsFirst, create, startNew bool
	replicas                              int
}

func parsePlace(e adapters.Endpoint) (place, error) {
	faults := []error{e.Allow("stream", "subject", "core", "tls", "tls_first", "start", "create", "replicas", "domain", "inbox_prefix"), checkLogin(e.Login)}
	refuse := func(wrong bool, format string, args ...any) {
		if wrong {
			faults = append(faults, fmt.Errorf(format, args...))
		}
	}
	flag := func(name string) bool {
		value, err := e.Flag(name)
		faults = append(faults, err)
		return value
	}
	given := func(name string) bool {
		_, ok := e.Params[name]
		return ok
	}
	p := place{
		stream: e.Params["stream"], subject: e.Params["subject"], replicas: 1,
		domain: e.Params["domain"], inboxPrefix: e.Params["inbox_prefix"], tlsFirst: flag("tls_first"),
		core: flag("core"), tls: flag("tls"), create: flag("create"), startNew: strings.EqualFold(e.Params["start"], "new"),
	}
	if e.TLS != (adapters.TLS{}) {
		refuse(strings.EqualFold(e.Params["tls"], "false"), "tls=false contradicts the TLS files; remove one or the other")
		p.tls = true
	}
	if p.tlsFirst {
		refuse(strings.EqualFold(e.Params["tls"], "false"), "tls=false contradicts tls_first=true; remove one or the other")
		p.tls = true
	}
	refuse(given("domain") && (p.domain == "" || p.domain != legalName(p.domain)),
		`%.80q cannot name a JetStream domain; use up to %d bytes, with no spaces and none of . * > / \`, p.domain, maxName)
	refuse(given("inbox_prefix") && (checkFilter(p.inboxPrefix) != nil || strings.ContainsAny(p.inboxPrefix, "*>") || len(p.inboxPrefix) > maxName),
		"inbox_prefix must be a subject of up to %d bytes, with no wildcard and no dot at its end, like _INBOX_ferry; it is %.80q", maxName, p.inboxPrefix)
	if given("subject") {
		faults = append(faults, checkFilter(p.subject))
	}
	if given("replicas") {
		p.replicas, _ = strconv.Atoi(e.Params["replicas"])
		refuse(p.replicas < 1 || p.replicas > maxReplicas, "replicas must be from 1 to %d, not %q", maxReplicas, e.Params["replicas"])
		refuse(!p.create, "replicas applies only to a stream that Ferry creates; add create=true, or remove it")
	}
	refuse(e.Path != "", "a NATS URL has no path; write it like nats://host:4222?stream=ORDERS")
	refuse(given("start") && !p.startNew, "start must be new, not %q; leave it out to start at the oldest message", e.Params["start"])
	refuse(given("stream") && (p.stream == "" || p.stream != legalName(p.stream)),
		`%.80q cannot name a stream; use up to %d bytes, with no spaces and none of . * > / \`, p.stream, maxName)
	if p.core {
		refuse(!given("subject"), "core=true needs a subject; add subject=NAME")
		refuse(given("stream") || given("start") || given("domain") || p.create, "core=true uses no stream; remove stream, start, domain and create")
	} else {
		refuse(!given("stream") && !given("subject"), "the endpoint names nothing; add stream=NAME, subject=NAME or both")
	}
	return p, errors.Join(faults...)
}

func parseTarget(e adapters.Endpoint) (place, error) {
	p, err := parsePlace(e)
	if p.startNew {
		err = errors.Join(err, errors.New("start applies only to a source; remove it"))
	}
	if hasWildcard(p.subject) {
		err = errors.Join(err, fmt.Errorf("a target's subject cannot have a wildcard, as %q does; give only stream=NAME to keep each message's own subject", p.subject))
	}
	return p, err
}

// newStream is the stream that create=true makes.
func (p place) newStream() jetstream.StreamConfig {
	config := jetstream.StreamConfig{
		Name: cmp.Or(p.stream, legalName(p.subject)), Subjects: []string{p.subject}, Replicas: p.replicas, AllowAtomicPublish: true,
	}
	if p.subject == "" {
		config.Subjects, config.SubjectTransform = []string{p.stream, p.stream + ".>"}, new(door(p.stream))
	}
	return config
}

// topic is what the bridges of an instance know the place by, before they connect.
func (p place) topic() string { return cmp.Or(p.stream, p.subject) }

// api begins the subjects of JetStream's requests.
func (p place) api() string {
	if p.domain == "" {
		return jetstream.DefaultAPIPrefix
	}
	return "$JS." + p.domain + ".API."
}
