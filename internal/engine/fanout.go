package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/qos"
)

// junction is the adapter for both sides of the inlets. One with no engine can only describe them.
type junction struct{ engine *Engine }

func (junction) DescribeSource(link adapters.Link) (adapters.SourceCaps, error) {
	var level qos.Level
	err := level.UnmarshalText([]byte(link.Endpoint.Params["level"]))
	if link.Endpoint.Scheme != bridgeScheme || len(link.Endpoint.Hosts) > 0 || err != nil {
		return adapters.SourceCaps{}, errJunction
	}
	return routeCaps(link.Endpoint, level), nil
}

func (junction) DescribeTarget(link adapters.Link) (adapters.TargetCaps, error) {
	if link.Endpoint.Scheme != routesScheme || len(link.Endpoint.Hosts) > 0 {
		return adapters.TargetCaps{}, errJunction
	}
	return fanOutCaps(), nil
}

var errJunction = errors.New("this is no broker's URL; for several targets, give the bridge routes")

func (j junction) OpenSource(_ context.Context, link adapters.Link) (adapters.Source, error) {
	caps, err := j.DescribeSource(link)
	at := newCrossing()
	if j.engine != nil {
		at = j.engine.crossing(link.Endpoint.Path)
	}
	s := &routeSource{inlet: at.inlet(j.bridgeOf(link)), caps: caps}
	s.update(func() {
		if s.sender.journal != "" {
			s.caps = routeCaps(link.Endpoint, s.sender.level)
			s.caps.Place = s.sender.place
		}
	})
	return s, err
}

func (j junction) OpenTarget(_ context.Context, link adapters.Link) (adapters.Target, error) {
	if j.engine == nil {
		return &fanOut{}, nil
	}
	return &fanOut{lane: j.engine.lane(j.bridgeOf(link))}, nil
}

func (j junction) bridgeOf(link adapters.Link) string {
	if j.engine == nil {
		return link.Name
	}
	return strings.TrimPrefix(link.Name, linkName(j.engine.db.Name(), ""))
}

func (junction) Forget(context.Context, adapters.Link) error { return nil }

// fanOut is the target of a bridge with routes. It is sent one batch at a time, at ExactlyOnce, so all that came before
// a batch is on disk as done.
type fanOut struct {
	lane    *lane
	journal string
}

func (*fanOut) Caps() adapters.TargetCaps     { return fanOutCaps() }
func (*fanOut) Screen(*message.Message) error { return nil }
func (*fanOut) Check(context.Context) error   { return nil }
func (*fanOut) Close() error                  { return nil }

// Recover has all offered again, since each route knows what it has.
func (f *fanOut) Recover(_ context.Context, checkpoint adapters.Checkpoint) (adapters.Proof, error) {
	f.journal = checkpoint.Journal
	return adapters.Proof{Outcomes: slices.Repeat([]adapters.Outcome{adapters.TryLater}, len(checkpoint.Unanswered))}, nil
}

// share is a route's part of a batch.
type share struct {
	*inlet
	route string
	items []adapters.Item
}

func (f *fanOut) Send(ctx context.Context, items []adapters.Item) func() adapters.Report {
	l, at := f.lane, f.lane.engine.crossing(f.lane.config.Name)
	from := look(l, func(s *state) sender {
		return sender{journal: f.journal, floor: items[0].Mark.Number, level: max(l.config.QoS, s.sourceCaps.Best), place: s.sourceCaps.Place}
	})
	shares := make([]share, len(l.branches))
	for i, b := range l.branches {
		shares[i] = share{at.inlet(b.journal), b.journal, slices.DeleteFunc(slices.Clone(items), func(item adapters.Item) bool { return !b.selector.Matches(item.Message) })}
	}
	at.update(func() { at.sender = from })
	return func() adapters.Report {
		outcome, err := at.handOver(ctx, shares)
		return adapters.Report{Results: slices.Repeat([]adapters.Result{{Outcome: outcome}}, len(items)), Err: err}
	}
}

// handOver offers nothing until every route can take its share. So a batch that waits has reached none
// of them, and a reload may send it anywhere.
func (c *crossing) handOver(ctx context.Context, shares []share) (outcome adapters.Outcome, err error) {
	isUnready := func(s share) bool {
		return (!s.asking || s.isStale()) && slices.ContainsFunc(s.items, func(item adapters.Item) bool { return !s.wasGiven(item) })
	}
	isUnstored := func(s share) bool { return slices.ContainsFunc(s.items, s.hasNotStored) }
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	c.await(waiting, func() bool { return !slices.ContainsFunc(shares, isUnready) }, func(bool) {
		if i := slices.IndexFunc(shares, isUnready); i >= 0 {
			if err = holdsUp(shares[i].route, shares[i].open); !slices.ContainsFunc(shares, func(s share) bool { return slices.ContainsFunc(s.items, s.wasGiven) }) {
				outcome = adapters.TryLater
			}
			return
		}
		for _, s := range shares {
			if fresh := slices.DeleteFunc(slices.Clone(s.items), s.wasGiven); len(fresh) > 0 {
				s.offered, s.asking = fresh, false
			}
		}
	})
	if err != nil {
		return outcome, err
	}
	// A route may need the memory that the bridge has borrowed for a large message, and a new session gives that back.
	waiting, cancel = context.WithTimeout(ctx, patience)
	defer cancel()
	c.await(waiting, func() bool { return !slices.ContainsFunc(shares, isUnstored) }, func(stored bool) {
		if outcome = adapters.Accepted; !stored {
			outcome, err = adapters.Unknown, errAgain
		}
	})
	return outcome, err
}

func holdsUp(route string, takes bool) error {
	if takes {
		return fmt.Errorf("%w: route %s holds up the others; see its status, or give it a larger buffer", adapters.ErrFull, route)
	}
	return fmt.Errorf("%w: route %s takes nothing, and holds up the others; see its status, and start it or remove it", adapters.ErrFull, route)
}
