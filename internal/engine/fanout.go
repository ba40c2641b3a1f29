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
	s := &routeSource{inlet: &inlet{changed: make(chan struct{})}, caps: caps}
	if j.engine != nil {
		s.inlet = j.engine.inlet(j.bridgeOf(link))
	}
	s.update(func() {
		if s.offer.journal != "" {
			s.caps = routeCaps(link.Endpoint, s.offer.level)
			s.caps.Place = s.offer.place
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

func (f *fanOut) Send(ctx context.Context, items []adapters.Item) func() adapters.Report {
	l := f.lane
	all := look(l, func(s *state) offer {
		return offer{journal: f.journal, floor: items[0].Mark.Number, level: max(l.config.QoS, s.sourceCaps.Best), place: s.sourceCaps.Place}
	})
	inlets := make([]*inlet, len(l.branches))
	for i, b := range l.branches {
		own := all
		own.items = slices.DeleteFunc(slices.Clone(items), func(item adapters.Item) bool { return !b.selector.Matches(item.Message) })
		inlets[i] = l.engine.inlet(b.journal)
		inlets[i].update(func() { inlets[i].offer = own })
	}
	return func() (report adapters.Report) {
		waiting, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		left := map[uint64]bool{}
		for i, in := range inlets {
			in.await(waiting, func() bool {
				return !slices.ContainsFunc(in.offer.items, func(item adapters.Item) bool { return !in.hasStored(item) })
			})
			in.update(func() {
				for _, item := range in.offer.items {
					if !in.hasStored(item) {
						if left[item.Mark.Number] = true; report.Err == nil {
							report.Err = holdsUp(l.branches[i].journal, in.open)
						}
					}
				}
				in.offer.items = nil
			})
		}
		report.Results = make([]adapters.Result, len(items))
		for i, item := range items {
			if report.Results[i].Outcome = adapters.Accepted; left[item.Mark.Number] {
				report.Results[i].Outcome = adapters.TryLater
			}
		}
		return report
	}
}

func holdsUp(route string, takes bool) error {
	if takes {
		return fmt.Errorf("%w: route %s holds up the others; see its status, or give it a larger buffer", adapters.ErrFull, route)
	}
	return fmt.Errorf("%w: route %s takes nothing, and holds up the others; see its status, and start it or remove it", adapters.ErrFull, route)
}
