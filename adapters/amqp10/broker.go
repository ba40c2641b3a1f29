package amqp10

import (
	"context"
	"net/url"
	"strings"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/wire/amqp"
)

// product is what Ferry calls a broker.
type product string

const (
	artemis  product = "Artemis"
	activeMQ product = "ActiveMQ"
	rabbitMQ product = "RabbitMQ"
	ferry    product = "Ferry"
	other    product = "AMQP 1.0"
)

// soleConnection is the capability of letting one connection at a time have a container id.
const soleConnection amqp.Symbol = "sole-connection-for-container"

// broker is what the far side is and can do.
type broker struct {
	product                product
	hasTransactions, locks bool
	// prefixes tell a queue's address from a topic's, where the broker asks for that.
	prefixes map[amqp.Kind]string
}

// unmet is what a broker is expected to be before Ferry has connected.
var unmet = broker{product: other, hasTransactions: true, locks: true}

func brokerOf(open *amqp.Open) broker {
	property := func(name amqp.Symbol) string {
		text, _ := open.Properties.Get(name).(string)
		return text
	}
	b := broker{
		product: other, hasTransactions: true, locks: open.Offered.Has(soleConnection),
		prefixes: map[amqp.Kind]string{amqp.Queue: property("queue-prefix"), amqp.Topic: property("topic-prefix")},
	}
	switch name := property("product"); {
	case strings.Contains(strings.ToLower(name), "artemis"):
		b.product = artemis
	case name == "ActiveMQ": // which locks without saying so
		b.product, b.locks = activeMQ, true
		b.prefixes[amqp.TemporaryQueue], b.prefixes[amqp.TemporaryTopic] = "temp-queue://", "temp-topic://"
	case name == "RabbitMQ":
		b.product, b.hasTransactions = rabbitMQ, false
	case name == "Ferry":
		b.product = ferry
	}
	return b
}

// keepsProof is false of a Ferry, whose clients may not use a queue named "ferry.…".
func (b broker) keepsProof() bool { return b.hasTransactions && b.locks && b.product != ferry }

// createsQueues is true of the brokers that by default make a queue of any name.
func (b broker) createsQueues() bool { return b.product == artemis || b.product == activeMQ }

// isOneName is false of a name that the broker reads as a list, a pattern or options.
func (b broker) isOneName(name string) bool {
	special := map[product]string{artemis: "*#?", activeMQ: ",*>?"}[b.product]
	return isOneLine(name) && !strings.ContainsAny(name, special)
}

// address gives a as the broker spells it.
func (b broker) address(a amqp.Address) string {
	if b.product == rabbitMQ {
		return "/queues/" + url.PathEscape(a.Name)
	}
	return b.prefixes[a.Kind] + a.Name
}

// survey finds out what the broker can do for this end. It names the endpoint only where that cannot create it.
func (e *end) survey(ctx context.Context) error {
	switch b := e.broker; {
	case !b.isOneName(e.place.Name):
		return adapters.Unfit("%s reads this name as a pattern, a list or options; name one queue or topic", b.product)
	case b.product == rabbitMQ && e.place.isTopic():
		return adapters.Unfit("RabbitMQ has exchanges instead of topics; use amqp://HOST?exchange=NAME")
	case b.product == rabbitMQ:
		// A consumer, however brief, would end a queue that deletes itself.
		l, err := e.conn.work.attach(ctx, e.senderTo(e.place.Address))
		if err == nil {
			return l.close(ctx)
		} else if isRefusal(err, amqp.NotFound) {
			return err
		}
	case b.product == other:
		if _, err := e.conn.work.coordinator(ctx); ctx.Err() != nil {
			return err
		} else if err != nil {
			e.broker.hasTransactions = false
		}
	default:
		return nil
	}
	// A refusal may have cost the session.
	return e.reconnect(ctx, "")
}
