package rabbitmq

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferry/ferry/adapters"
)

// identityQueue stays empty. Its length limit is a random number by which all
// Ferries know the vhost. The cluster's name alone will not do: many brokers are
// rabbit@localhost.
const identityQueue = "ferry.identity"

var currentLimit = regexp.MustCompile(`inequivalent arg 'x-max-length'.* but current is '(\d+)'$`)

// identify says where a place is, however its URL is spelt. A bridge works without
// that, so a refusal is no error.
func (c *connection) identify(p place) (adapters.Place, error) {
	vhost, err := c.vhostIdentity()
	switch {
	case err != nil && c.IsClosed():
		return adapters.Place{}, p.explain(err)
	case err != nil:
		c.link.WarnWhile(fmt.Sprintf("a loop through RabbitMQ %s will end only at max_hops, because Ferry cannot tell which broker this is: %v", p, err))
		return adapters.Place{}, nil
	}
	// Imported definitions bring the number along, into a vhost of another name.
	if name := c.link.Endpoint.Path; name != "" && name != "/" {
		vhost += " " + strconv.Quote(name)
	}
	where := adapters.Place{ID: fmt.Sprintf("amqp %v %s %s", c.Properties["cluster_name"], vhost, p), BySubject: p.isExchange()}
	if p.routingKey != anyKey {
		where.Subject = p.routingKey
	}
	return where, nil
}

// vhostIdentity offers a new number, and learns from the refusal which one stands.
// A message would need a lock that all bridges queue for, and an alarm would block
// its publisher.
func (c *connection) vhostIdentity() (string, error) {
	offer := rand.Int64()
	err := c.briefly(func(ch *channel) error {
		return ch.declare(identityQueue, amqp.Table{"x-queue-type": classicQueue, "x-max-length": offer})
	})
	if err == nil {
		return strconv.FormatInt(offer, 10), nil
	}
	if current := currentLimit.FindStringSubmatch(err.Error()); current != nil {
		return current[1], nil
	}
	return "", err
}
