package config

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/ferry/ferry/adapters/kit"
	"github.com/ferry/ferry/internal/engine"
)

// claim is a queue or a subscription on a broker. Only brokers that are spelt alike have equal ones.
type claim struct {
	broker, queue, from, subscription string
}

// claimOf gives what a bridge takes from, if it is started and other readers would lose what it takes.
func claimOf(b engine.Config) (c claim, takes bool) {
	e := b.Source
	queue, topic, competes := kit.Reads(e)
	if !b.Started || b.Draining || !competes {
		return claim{}, false
	}
	c.broker = strings.TrimSuffix(e.Scheme, "s") + "://" + strings.Join(asSet(e.Hosts), ",") + "/" + strings.TrimPrefix(e.Path, "/")
	if c.queue = queue; e.Scheme == "queue" {
		c.queue = e.Path
	}
	if c.queue == "" {
		// All of a RabbitMQ vhost's exchanges share their subscriptions' names, and NATS writes "_" for a dot.
		c.from = topic
		c.subscription = strings.ReplaceAll(cmp.Or(b.Subscription, "/"+b.Name), ".", "_")
	}
	return c, true
}

// Rivalry says why b cannot run beside other, or gives "".
func Rivalry(b, other engine.Config) string {
	own, takes := claimOf(b)
	theirs, takesToo := claimOf(other)
	shared := "has the same subscription"
	if own.queue != "" {
		shared = "takes from the same queue"
	}
	if !takes || !takesToo || own != theirs || own.queue != "" && !b.Overlaps(other) {
		return ""
	}
	return fmt.Sprintf("bridge %s %s, and each would get only some of its messages", other.Name, shared)
}

// claimSource refuses two bridges that would split the messages of one queue or
// subscription between them.
func (l *loader) claimSource(n *node, b engine.Config) {
	c, takes := claimOf(b)
	// A stored bridge may be a stopped clone, which only the roster knows.
	if !takes || c.queue != "" && n.supplied {
		return
	}
	key, advice := "subscription", "give each a subscription of its own"
	if c.queue != "" {
		key, advice = "source", "to give both all of them, bridge the queue to a topic and have both read that"
	}
	rivals := l.document.readers[c]
	for _, other := range rivals {
		if why := Rivalry(b, other); why != "" {
			l.add(place(n, key, endpoint{}, why+"; "+advice))
			break
		}
	}
	l.document.readers[c] = append(rivals[:len(rivals):len(rivals)], b) // a Scope shares the file's
}
