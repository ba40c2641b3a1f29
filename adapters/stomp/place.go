package stomp

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/base/spelling"
	"github.com/ferry/ferry/internal/wire/stomp"
)

// maxName is the most bytes in a queue's, a topic's or a subscription's name.
const maxName = 1000

type role int

const (
	asEither role = iota
	asSource
	asTarget
)

// place is the queue or topic that an endpoint names, and how a link uses it.
type place struct {
	// One of queue and topic is set.
	queue, topic       string
	maps, forwardEmpty bool
	// durable is set for a lasting subscription to a topic.
	durable bool
	// selector is the one that the broker applies.
	selector string
	// detectText sends text from a broker that has only bytes as a text message.
	detectText bool
	// server is empty until the endpoint is open.
	server server
	// javaText is set where the broker needs texts in Java's encoding.
	javaText bool
}

func (p place) destination() string {
	if p.topic != "" {
		return "/topic/" + p.topic
	}
	return "/queue/" + p.queue
}

func (p place) String() string {
	broker := "ActiveMQ"
	if p.server.isFerry() {
		broker = "STOMP"
	}
	if p.topic != "" {
		return broker + " topic " + p.topic
	}
	return broker + " queue " + p.queue
}

// keeps says whether unacknowledged messages outlive their connection.
func (p place) keeps() bool { return p.queue != "" || p.durable }

// exclusive is false with a selector, or nobody could take what it leaves behind.
func (p place) exclusive() bool { return p.queue != "" && p.selector == "" }

// parsePlace reports all of an endpoint's mistakes at once.
func parsePlace(link adapters.Link, r role) (place, error) {
	e := link.Endpoint
	p := place{queue: e.Params["queue"], topic: e.Params["topic"]}
	p.durable = p.topic != "" && link.Durable
	// ActiveMQ empties a durable subscription, without a word, when its selector
	// changes. So there the engine selects.
	if r == asSource && !p.durable {
		p.selector = link.Selector
	}
	var mapsErr error
	p.maps, mapsErr = e.Flag("maps")
	_, createErr := e.Flag("create")
	detect, detectErr := e.Flag("detect_text")
	_, detectGiven := e.Params["detect_text"]
	p.detectText = detect || !detectGiven
	faults := []error{
		e.Allow("queue", "topic", "maps", "empty_bodies", "detect_text", "create"), mapsErr, createErr, detectErr, checkLogin(e),
		checkName("queue", p.queue), checkName("topic", p.topic),
	}
	refuse := func(wrong bool, format string, args ...any) {
		if wrong {
			faults = append(faults, fmt.Errorf(format, args...))
		}
	}
	if value, given := e.Params["empty_bodies"]; given {
		p.forwardEmpty = spelling.Fold(value) == "forward"
		refuse(!p.forwardEmpty && spelling.Fold(value) != spelling.Fold("dead-letter"),
			"empty_bodies cannot be %q; %s", value, spelling.Suggest(value, []string{"forward", "dead-letter"}))
		refuse(r == asTarget, "empty_bodies means nothing for a target; remove it")
	}
	refuse(r == asSource && detectGiven, "detect_text means nothing for a source; remove it")
	refuse(p.queue == "" && p.topic == "", "the endpoint names no queue; add queue=NAME or topic=NAME")
	refuse(p.queue != "" && p.topic != "", "the endpoint names both a queue and a topic; keep one")
	refuse(e.Path != "", "an ActiveMQ URL has no path; write it like stomp://host:61613?queue=orders")
	refuse(stomp.Header{Name: "selector", Value: p.selector}.Size() > maxLine,
		"the selector is longer than the %d bytes that ActiveMQ takes; shorten it, or set unmatched", maxLine)
	refuse(r == asSource && p.durable && (link.Subscription == "" || len(link.Subscription) > maxName),
		"a durable subscription needs a name of 1 to %d bytes", maxName)
	return p, errors.Join(faults...)
}

func checkName(what, name string) error {
	switch {
	case len(name) > maxName:
		return fmt.Errorf("%s is %d bytes long; shorten it to %d", what, len(name), maxName)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) || name != strings.TrimSpace(name):
		return fmt.Errorf("%s is %q; it must be one line of UTF-8 text, with no space at its ends", what, name)
	case strings.ContainsAny(name, ",*>?"):
		return fmt.Errorf(`%s is %q, and ActiveMQ reads "," as a list, "*" and ">" as wildcards and "?" as options; name one %s`, what, name, what)
	case strings.HasPrefix(name, "/queue/"), strings.HasPrefix(name, "/topic/"):
		return fmt.Errorf("%s is %q; write the name alone, as in %s=%s", what, name, name[1:6], name[7:])
	}
	return nil
}
