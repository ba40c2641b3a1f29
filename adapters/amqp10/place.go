package amqp10

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/kit"
	"github.com/ferry/ferry/internal/wire/amqp"
)

// maxName is the most bytes in a queue's, a topic's or a subscription's name.
const maxName = 1000

// role is also a word in the names of bookkeeping.
type role string

const (
	asEither role = ""
	asSource role = "source"
	asTarget role = "target"
)

// place is the queue or topic that an endpoint names, and how a link uses it.
type place struct {
	amqp.Address
	// durable is set for a lasting subscription to a topic.
	durable bool
	// detectText sends text from a broker that has only bytes as a text message.
	detectText bool
}

func (p place) isTopic() bool { return p.Kind == amqp.Topic }

func (p place) topic() string {
	if p.isTopic() {
		return p.Name
	}
	return ""
}

func (p place) String() string {
	if p.isTopic() {
		return "topic " + p.Name
	}
	return "queue " + p.Name
}

// keeps says whether unacknowledged messages outlive their connection.
func (p place) keeps() bool { return !p.isTopic() || p.durable }

// parsePlace reports all of an endpoint's mistakes at once.
func parsePlace(link adapters.Link, r role) (place, error) {
	e := link.Endpoint
	u, queue, topic := kit.Params{Endpoint: e}, e.Params["queue"], e.Params["topic"]
	p := place{Address: amqp.Address{Name: queue, Kind: amqp.Queue}, detectText: u.Flag("detect_text") || !u.Given("detect_text")}
	if topic != "" {
		p.Address, p.durable = amqp.Address{Name: topic, Kind: amqp.Topic}, link.Durable
	}
	u.Add(e.Allow("queue", "topic", "detect_text"), kit.CheckTLS(e, "amqp10"),
		kit.Logins{Of: "an AMQP 1.0 login", Advice: "give a user and a password"}.Check(e.Login))
	u.Refuse(p.Name == "", "the endpoint names no queue; add queue=NAME or topic=NAME")
	u.Refuse(queue != "" && topic != "", "the endpoint names both a queue and a topic; keep one")
	u.Refuse(e.Path != "", "an AMQP 1.0 URL has no path; write it like amqp10://host:5672?queue=orders, or use amqp:// for a vhost of RabbitMQ")
	u.Refuse(r == asSource && u.Given("detect_text"), "detect_text means nothing for a source; remove it")
	u.Refuse(len(p.Name) > maxName, "the name is %d bytes long; shorten it to %d", len(p.Name), maxName)
	u.Refuse(!isOneLine(p.Name), "the name is %.80q; it must be one line of UTF-8 text, with no space at its ends", p.Name)
	for _, prefix := range []string{"queue://", "topic://", "/queue/", "/topic/", "/queues/"} {
		bare, has := strings.CutPrefix(p.Name, prefix)
		u.Refuse(has, "the name is %.80q; write it without %q, as %.80q", p.Name, prefix, bare)
	}
	u.Refuse(r == asSource && p.durable && (link.Subscription == "" || len(link.Subscription) > maxName),
		"a durable subscription needs a name of 1 to %d bytes", maxName)
	return p, u.Err
}

func isOneLine(name string) bool {
	return utf8.ValidString(name) && !strings.ContainsFunc(name, unicode.IsControl) && name == strings.TrimSpace(name)
}
