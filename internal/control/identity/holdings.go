package identity

import (
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/ferry/ferry/internal/engine/journal"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/schema"
)

// Holding is a place that has messages pending.
type Holding struct {
	// Place is in words, such as "queue orders".
	Place    string
	Messages int64
}

// holdings lists all that it can, even with an error.
func holdings(db *store.DB, journals []string, b *queues.Broker) (all []Holding, err error) {
	note := func(place string, messages int64) {
		if messages > 0 {
			all = append(all, Holding{place, messages})
		}
	}
	for _, name := range journals {
		place := "bridge " + name
		if destination, is := strings.CutPrefix(name, schema.Imported); is {
			place = "the journal of imported destination " + destination
		}
		summary, damage := journal.Peek(db, name)
		if damage != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", place, damage))
		}
		note(place, summary.Held.Messages+int64(summary.Suspects))
	}
	for from, messages := range backlogs(b) {
		if from.From.Topic {
			note("subscription "+from.Subscription+" of topic "+from.From.Name, messages)
		} else {
			note("queue "+from.From.Name, messages)
		}
	}
	return all, err
}

// backlogs gives each queue and subscription, with how many messages it holds.
func backlogs(b *queues.Broker) iter.Seq2[queues.Selection, int64] {
	return func(yield func(queues.Selection, int64) bool) {
		for _, s := range b.Statuses() {
			for _, backlog := range s.Backlogs {
				if !yield(queues.Selection{From: s.Destination, Subscription: backlog.Subscription}, backlog.Messages) {
					return
				}
			}
		}
	}
}
