package nats

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/ferry/ferry/adapters"
)

// maxReplicas is JetStream's own limit.
const maxReplicas = 5

// place is an endpoint's parameters, checked.
type place struct {
	stream, subject             string
	core, tls, create, startNew bool
	replicas                    int
}

func parsePlace(e adapters.Endpoint) (place, error) {
	faults := []error{e.Allow("stream", "subject", "core", "tls", "start", "create", "replicas"), checkLogin(e.Login)}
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
		core: flag("core"), tls: flag("tls"), create: flag("create"), startNew: strings.EqualFold(e.Params["start"], "new"),
	}
	if e.TLS != (adapters.TLS{}) {
		refuse(strings.EqualFold(e.Params["tls"], "false"), "tls=false contradicts the TLS files; remove one or the other")
		p.tls = true
	}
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
		refuse(given("stream") || given("start") || p.create, "core=true uses no stream; remove stream, start and create")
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
	subjects := []string{p.subject}
	if p.subject == "" {
		subjects = []string{p.stream, p.stream + ".>"}
	}
	return jetstream.StreamConfig{
		Name: cmp.Or(p.stream, legalName(p.subject)), Subjects: subjects, Replicas: p.replicas, AllowAtomicPublish: true,
	}
}

func (p place) suitsSource(config jetstream.StreamConfig) error {
	switch {
	case p.startNew && config.Retention == jetstream.WorkQueuePolicy:
		return fmt.Errorf("stream %q is a work queue, which is always read from its start; remove start=new", config.Name)
	case p.subject != "" && keepsOwnSubjects(config) &&
		!slices.ContainsFunc(config.Subjects, func(s string) bool { return overlap(s, p.subject) }):
		return notCaptured(config, p.subject)
	}
	return nil
}

func (p place) suitsTarget(config jetstream.StreamConfig) error {
	switch {
	case len(config.Subjects) == 0:
		return fmt.Errorf("stream %q has no subjects, so nothing can be published to it; send to the stream that it copies", config.Name)
	case config.Sealed:
		return fmt.Errorf("stream %q is sealed and takes no messages; send to another", config.Name)
	case config.NoAck:
		return fmt.Errorf("stream %q does not confirm messages; turn its no_ack off, or use core=true", config.Name)
	case p.subject != "" && !captures(config, p.subject):
		return notCaptured(config, p.subject)
	}
	return nil
}

// narrows says whether the stream may hold messages that the subject leaves out.
func (p place) narrows(config jetstream.StreamConfig) bool {
	return p.subject != "" && p.subject != ">" && (!keepsOwnSubjects(config) ||
		slices.ContainsFunc(config.Subjects, func(s string) bool { return !covers(p.subject, s) }))
}

// keepsOwnSubjects says whether a stream holds only the subjects that it lists.
func keepsOwnSubjects(config jetstream.StreamConfig) bool {
	return config.Mirror == nil && len(config.Sources) == 0 && config.SubjectTransform == nil
}

func captures(config jetstream.StreamConfig, subject string) bool {
	return slices.ContainsFunc(config.Subjects, func(s string) bool { return covers(s, subject) })
}

func notCaptured(config jetstream.StreamConfig, subject string) error {
	return fmt.Errorf("stream %q does not capture the subject %q, only %s; change the subject, or add it to the stream",
		config.Name, subject, strings.Join(config.Subjects, ", "))
}
