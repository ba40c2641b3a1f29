package roster

import (
	"context"
	"sync"
	"time"

	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/engine/journal"
	"github.com/ferry/ferry/internal/queues"
)

// subscribeTime is how long a start or an operation waits for first subscriptions on other
// brokers. It is short, since Ferry must serve while they are away.
const subscribeTime = 3 * time.Second

func (r *Roster) awaitSubscriptions() {
	ctx, cancel := context.WithTimeout(r.life, subscribeTime)
	defer cancel()
	r.Engine.AwaitSubscriptions(ctx)
}

// withFirstSubscriptions has the broker make the subscriptions of bridges that have yet to read
// this instance's topics, in the same step as the topics. One that a bridge has read and that is
// gone stays so, for the bridge to notice and report.
func (r *Roster) withFirstSubscriptions(p *plan) *plan {
	sources := sync.OnceValue(func() map[string]journal.End {
		ends, _ := journal.Sources(r.db, "topic:") // if the store cannot say, a subscription too many is the lesser harm
		return ends
	})
	for _, b := range p.bridges() {
		if f, has := r.feedOf(b); has && b.Started && !b.Draining && !b.HasSubscribed(sources()[b.Name], r.db.Name()) {
			p.broker.Subscriptions = append(p.broker.Subscriptions, queues.Subscription{Topic: f.topic.Name, Name: f.subscription, Selector: b.SourceSelector()})
		}
	}
	return p
}

// bridges gives those that can run, on any member.
func (p *plan) bridges() (all []engine.Config) {
	for _, e := range p.entries {
		if e.fault == nil {
			all = append(all, e.config)
		}
	}
	return all
}
