package config

import (
	"cmp"
	"strings"

	"github.com/ferry/ferry/bridge"
)

// claim is a subscription on a broker.
type claim struct {
	broker, from, subscription string
}

// claimSubscription refuses two bridges that would split one subscription's
// messages between them. It sees only brokers that are spelt alike.
func (l *loader) claimSubscription(n *node, b bridge.Config) {
	e := b.Source
	if !b.Started || e.Scheme == "queue" || e.Params["queue"] != "" || e.Params["core"] != "" {
		return
	}
	// All of a RabbitMQ vhost's exchanges share their subscriptions' names, and
	// NATS writes "_" for a dot.
	c := claim{
		broker:       e.Scheme + "://" + strings.Join(e.Hosts, ",") + "/" + e.Path,
		from:         cmp.Or(e.Params["stream"], e.Params["topic"], e.Params["subject"]),
		subscription: strings.ReplaceAll(cmp.Or(b.Subscription, "/"+b.Name), ".", "_"),
	}
	if other, taken := l.document.readers[c]; taken {
		l.add(place(n, "subscription", endpoint{},
			"bridge "+other+" has the same subscription, and each would get only some of its messages; give each a subscription of its own"))
	}
	l.document.readers[c] = b.Name
}
