package roster

import (
	"fmt"

	"github.com/ferry/ferry/internal/config"
	"github.com/ferry/ferry/internal/control/api"
	"github.com/ferry/ferry/internal/engine"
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
