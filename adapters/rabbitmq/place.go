package rabbitmq

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/base/spelling"
)

// maxShort is the most bytes in AMQP's short string: a name, a routing key or a
// standard property.
const maxShort = 255

type role string

const (
	asSource role = "source"
	asTarget role = "target"
	asEither role = ""
)

// place is the queue or exchange that an endpoint names, with its parameters.
type place struct {
	// One of queue and exchange is set.
	queue, exchange string
	routingKey      string
	hasRoutingKey   bool

	create                  bool
	queueType, exchangeType string
	// statedType is queue_type if it is given, and otherwise "".
	statedType string

	// rejects and neverRejects are what rejects_when_full says, if it is given.
	rejects, neverRejects bool
}

func (p place) isExchange() bool { return p.exchange != "" }

func (p place) String() string {
	if p.isExchange() {
		return fmt.Sprintf("exchange %q", p.exchange)
	}
	return fmt.Sprintf("queue %q", p.queue)
}

// parsePlace reports all of an endpoint's mistakes at once.
func parsePlace(link adapters.Link, r role) (place, error) {
	e := link.Endpoint
	given := func(name string) bool { _, ok := e.Params[name]; return ok }
	p := place{
		queue: e.Params["queue"], exchange: e.Params["exchange"],
		routingKey: e.Params["routing_key"], hasRoutingKey: given("routing_key"),
	}
	var createErr, rejectsErr, queueTypeErr, exchangeTypeErr error
	p.create, createErr = e.Flag("create")
	p.rejects, rejectsErr = e.Flag("rejects_when_full")
	p.neverRejects = given("rejects_when_full") && !p.rejects
	p.queueType, queueTypeErr = choice(e, "queue_type", classicQueue, quorumQueue)
	if given("queue_type") {
		p.statedType = p.queueType
	}
	p.exchangeType, exchangeTypeErr = choice(e, "exchange_type", "topic", "direct", "fanout", "headers")

	faults := []error{
		checkParameters(e, "queue", "exchange", "routing_key", "create", "queue_type", "exchange_type", "rejects_when_full", "auth"),
		createErr, rejectsErr, queueTypeErr, exchangeTypeErr, checkLogin(e),
		checkName("queue", p.queue), checkName("exchange", p.exchange),
		checkName("routing_key", p.routingKey), checkName("the vhost", e.Path),
	}
	refuse := func(wrong bool, why string) {
		if wrong {
			faults = append(faults, errors.New(why))
		}
	}
	refuse(p.queue == "" && p.exchange == "", "the endpoint names no queue; add queue=NAME or exchange=NAME")
	refuse(p.queue != "" && p.exchange != "", "the endpoint names both a queue and an exchange; keep one")
	refuse(p.hasRoutingKey && !p.isExchange(), "routing_key goes with exchange=NAME; a queue needs none")
	refuse(given("exchange_type") && (!p.isExchange() || !p.create), "exchange_type goes with exchange=NAME and create=true")
	refuse(given("queue_type") && !p.create && !p.isExchange() && r == asSource, "queue_type is for a queue that Ferry creates; add create=true, or remove it")
	if p.isExchange() && r == asSource {
		faults = append(faults, checkName("the subscription", link.Subscription))
		refuse(p.exchangeType == "direct" && !p.hasRoutingKey, "a direct exchange has no wildcards, so the subscription would get nothing; add routing_key=KEY")
		refuse(link.Subscription == "", "an exchange source needs a subscription name")
		refuse(strings.HasPrefix(link.Subscription, "amq."), `the subscription begins with "amq.", which RabbitMQ reserves; choose another name`)
		refuse(p.queueType == quorumQueue && !link.Durable, "queue_type=quorum needs a durable subscription; set durable: true")
	}
	return p, errors.Join(faults...)
}

// choice reads a parameter that is one of options, and by default the first.
func choice(e adapters.Endpoint, name string, options ...string) (string, error) {
	value, given := e.Params[name]
	switch {
	case !given:
		return options[0], nil
	case slices.Contains(options, spelling.Fold(value)):
		return spelling.Fold(value), nil
	}
	return "", fmt.Errorf("%s cannot be %q; %s", name, value, spelling.Suggest(value, options))
}

func checkName(what, name string) error {
	switch {
	case len(name) > maxShort:
		return fmt.Errorf("%s is %d bytes long, and RabbitMQ allows %d; shorten it", what, len(name), maxShort)
	case !utf8.ValidString(name) || strings.ContainsAny(name, "\r\n"):
		// RabbitMQ drops line ends from a name when it declares, but not when it routes.
		return fmt.Errorf("%s is %q; it must be one line of UTF-8 text", what, name)
	}
	return nil
}
