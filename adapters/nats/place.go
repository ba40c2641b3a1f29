package nats

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/kit"
)

// maxReplicas is JetStream's own limit.
const maxReplicas = 5

// place is an endpoint's parameters, checked.
type place struct {
	stream, subject                       string
	domain, inboxPrefix                   string
	core, tls, tlsFirst, create, startNew bool
	replicas                              int
	startAt                               time.Time
}

// parsePlace reports every mistake at once.
func parsePlace(e adapters.Endpoint) (place, error) {
	u := kit.Params{Endpoint: e}
	u.Add(e.Allow("stream", "subject", "core", "tls", "tls_first", "start", "create", "replicas", "domain", "inbox_prefix"), checkLogin(e.Login))
	hasFiles, tlsOff := e.TLS != adapters.TLS{}, strings.EqualFold(e.Params["tls"], "false")
	start, startAt := u.Start("new")
	p := place{
		stream: e.Params["stream"], subject: e.Params["subject"], replicas: 1,
		domain: e.Params["domain"], inboxPrefix: e.Params["inbox_prefix"], tlsFirst: u.Flag("tls_first"),
		core: u.Flag("core"), tls: u.Flag("tls"), create: u.Flag("create"), startNew: start == "new", startAt: startAt,
	}
	p.tls = p.tls || hasFiles || p.tlsFirst
	u.Refuse(tlsOff && hasFiles, "tls=false contradicts the TLS files; remove one or the other")
	u.Refuse(tlsOff && p.tlsFirst, "tls=false contradicts tls_first=true; remove one or the other")
	u.Refuse(u.Given("domain") && (p.domain == "" || p.domain != legalName(p.domain)),
		`%.80q cannot name a JetStream domain; use up to %d bytes, with no spaces and none of . * > / \`, p.domain, maxName)
	u.Refuse(u.Given("inbox_prefix") && (checkFilter(p.inboxPrefix) != nil || strings.ContainsAny(p.inboxPrefix, "*>") || len(p.inboxPrefix) > maxName),
		"inbox_prefix must be a subject of up to %d bytes, with no wildcard and no dot at its end, like _INBOX_ferry; it is %.80q", maxName, p.inboxPrefix)
	if u.Given("subject") {
		u.Add(checkFilter(p.subject))
	}
	if u.Given("replicas") {
		p.replicas, _ = strconv.Atoi(e.Params["replicas"])
		u.Refuse(p.replicas < 1 || p.replicas > maxReplicas, "replicas must be from 1 to %d, not %q", maxReplicas, e.Params["replicas"])
		u.Refuse(!p.create, "replicas applies only to a stream that Ferry creates; add create=true, or remove it")
	}
	u.Refuse(e.Path != "", "a NATS URL has no path; write it like nats://host:4222?stream=ORDERS")
	u.Refuse(u.Given("stream") && (p.stream == "" || p.stream != legalName(p.stream)),
		`%.80q cannot name a stream; use up to %d bytes, with no spaces and none of . * > / \`, p.stream, maxName)
	if p.core {
		u.Refuse(!u.Given("subject"), "core=true needs a subject; add subject=NAME")
		u.Refuse(u.Given("stream") || u.Given("start") || u.Given("domain") || p.create, "core=true uses no stream; remove stream, start, domain and create")
	} else {
		u.Refuse(!u.Given("stream") && !u.Given("subject"), "the endpoint names nothing; add stream=NAME, subject=NAME or both")
	}
	return p, u.Err
}

func parseTarget(e adapters.Endpoint) (place, error) {
	p, err := parsePlace(e)
	u := kit.Params{Endpoint: e, Err: err}
	u.Refuse(u.Given("start"), "start applies only to a source; remove it")
	u.Refuse(hasWildcard(p.subject), "a target's subject cannot have a wildcard, as %q does; give only stream=NAME to keep each message's own subject", p.subject)
	return p, u.Err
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
