package roster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/ferry/ferry/internal/config"
	"github.com/ferry/ferry/internal/control/api"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/engine/journal"
	"github.com/ferry/ferry/internal/engine/localend"
	"github.com/ferry/ferry/internal/queues"
)

// feed is a bridge's durable subscription to one of this instance's topics.
type feed struct {
	topic        queues.Destination
	subscription string
}

func (r *Roster) feedOf(b engine.Config) (_ feed, has bool) {
	topic, isLocal := config.Local(b.Source)
	return feed{topic, r.subscription(b)}, isLocal && topic.Topic && b.Durable
}

func (f feed) selection() queues.Selection {
	return queues.Selection{From: f.topic, Subscription: f.subscription}
}

// Readers names the defined bridge that reads each subscription of this instance's topics.
func (r *Roster) Readers() map[queues.Selection]string {
	readers := map[queues.Selection]string{}
	for name, e := range r.present.Load().entries {
		if f, has := r.feedOf(e.config); has && e.definedIn != api.Nowhere {
			readers[f.selection()] = name
		}
	}
	return readers
}

// stranded is a feed that no defined bridge reads.
type stranded struct {
	feed
	messages int64
}

// strandedBy gives b's feed if it exists and p leaves it without a reader, or else nil.
func (r *Roster) strandedBy(p *plan, b *engine.Config) *stranded {
	if b == nil {
		return nil
	}
	own, has := r.feedOf(*b)
	if !has {
		return nil
	}
	for _, e := range p.entries {
		if theirs, has := r.feedOf(e.config); has && theirs == own && e.order.Verb != emptied {
			return nil
		}
	}
	status, _ := r.Broker.Status(own.topic) // one that has gone holds nothing
	for _, backlog := range status.Backlogs {
		if backlog.Subscription == own.subscription {
			return &stranded{own, backlog.Messages}
		}
	}
	return nil
}

func (s *stranded) String() string {
	return fmt.Sprintf("subscription %s of %s, which keeps its messages (%d) and goes on filling", s.subscription, s.topic, s.messages)
}

func (s *stranded) advice() string {
	return fmt.Sprintf("to forward them, define the bridge again, or give one with this source \"subscription: %s\"; to discard them, delete the bridge with %s", s.subscription, withForce)
}

// withoutEnded drops the warnings about a subscription that was left behind, and that has
// since been deleted or found a reader.
func (r *Roster) withoutEnded(p *plan, warnings []engine.Warning) []engine.Warning {
	kept := []engine.Warning{}
	for _, w := range warnings {
		if topic, subscription, is := localend.LeftBehind(w.Text); is {
			if w.Lasting = true; !r.isLeftBehind(p, feed{topic, subscription}) {
				continue
			}
		}
		kept = append(kept, w)
	}
	return kept
}

func (r *Roster) isLeftBehind(p *plan, f feed) bool {
	for _, b := range p.bridges() {
		if theirs, has := r.feedOf(b); has && theirs == f {
			return false
		}
	}
	status, err := r.Broker.Status(f.topic)
	if err != nil {
		return !errors.Is(err, queues.ErrNotFound)
	}
	return slices.ContainsFunc(status.Backlogs, func(b queues.Backlog) bool { return b.Subscription == f.subscription && b.Consumers == 0 })
}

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
