package control

import (
	"cmp"
	"iter"
	"strings"
	"time"

	"github.com/ferry/ferry/internal/cluster/assignment"
	"github.com/ferry/ferry/internal/control/api"
	"github.com/ferry/ferry/internal/engine/journal"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/store/deadletter"
	"github.com/ferry/ferry/internal/store/schema"
)

// placeOf tells a part's number from its name only in a cluster, since elsewhere any name may end so.
func (s *Service) placeOf(d queues.Destination, subscription string, imported bool) api.Place {
	place := api.Place{Kind: api.InQueue, Name: d.Name, Subscription: subscription}
	if imported {
		place.Kind = api.InImported
	} else if d.Topic {
		place.Kind = api.InTopic
	}
	if s.Cluster != nil {
		place.Name, place.Part = assignment.Whole(d.Name)
	}
	return place
}

func (s *Service) findInBacklogs(f *finder) {
	if s.Cluster != nil {
		s.findInParts(f)
		return
	}
	all, _ := s.Broker.Census() // only a cluster has any that are unavailable
	for _, d := range all {
		for _, b := range d.Backlogs {
			if b.Messages > 0 {
				from := queues.Selection{From: d.Destination, Subscription: b.Subscription, Selector: f.text}
				f.browse(s.placeOf(d.Destination, b.Subscription, s.isImported(d)), "ready", s.Broker.Browse(f.ctx, from, 0))
			}
		}
	}
}

func (s *Service) findInParts(f *finder) {
	all, silent := s.Cluster.Backlogs()
	for _, one := range silent {
		if one.Member != "" {
			f.miss(api.Place{Kind: api.AtMember, Name: one.Member}, one.Why)
		} else {
			f.miss(s.placeOf(one.Part, "", one.SendOnly), one.Why)
		}
	}
	for _, b := range all {
		state := "ready"
		if b.InTransit {
			state = "in-transit"
		}
		imported := s.isImported(queues.Status{Destination: b.Of, Orphaned: b.Orphaned, SendOnly: b.SendOnly})
		f.browse(s.placeOf(b.Of, b.Subscription, imported), state, s.Cluster.BrowseBacklog(f.ctx, b, f.text))
	}
}

// browse notes messages that the broker has selected.
func (f *finder) browse(place api.Place, usualState string, matches iter.Seq2[queues.Browsed, error]) {
	f.search(place, func() error {
		for m, err := range matches {
			match := api.Match{Place: place, State: usualState}
			if m.InFlight {
				match.State = "in-flight"
			} else if m.DeliverAt.After(time.Now()) {
				match.State = "delayed"
			}
			if err != nil || !f.add(match, &m.Message, m.Arrived) {
				return err
			}
		}
		return nil
	})
}

// findInJournals reads the store, which in a cluster has every member's journals. So it finds
// those of orphans too, and of a member that is away.
func (s *Service) findInJournals(f *finder) {
	names, err := journal.Names(s.DB, "")
	if err != nil {
		f.miss(api.Place{Kind: api.InBridge, Name: "*"}, err.Error())
	}
	for _, name := range names {
		place := api.Place{Kind: api.InBridge, Name: name}
		if queue, is := strings.CutPrefix(name, schema.Imported); is {
			place = s.placeOf(queues.Queue(queue), "", true)
		}
		f.search(place, func() error {
			for held, err := range journal.Holdings(s.DB, name) {
				if err = cmp.Or(err, f.ctx.Err()); err != nil {
					return err
				}
				if f.filter.Matches(held.Message) && !f.add(api.Match{Place: place, State: string(held.Stage)}, held.Message, held.Taken) {
					break
				}
			}
			return nil
		})
	}
}

func (s *Service) findInLetters(f *finder) {
	f.search(api.Place{Kind: api.InDeadLetters}, func() error {
		var ended error
		err := deadletter.Scan(s.DB, "", func(l deadletter.Letter) bool {
			if ended = f.ctx.Err(); ended != nil || !f.filter.Matches(l.Message) {
				return ended == nil
			}
			place := api.Place{Kind: api.InDeadLetters, Name: l.Origin, Subscription: l.Subscription}
			return f.add(api.Match{Place: place, State: string(l.Reason), Letter: l.ID}, l.Message, l.At)
		})
		return cmp.Or(err, ended)
	})
}
