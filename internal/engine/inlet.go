package engine

import (
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/qos"
)

// inlet is where a route takes what its bridge offers. The bridge offers a message until the route has stored
// it, and the route stores the message's number with it. A set of numbers, unlike a position, stays right when a
// reload changes the selectors while a batch has reached only some routes.
type inlet struct {
	mu sync.Mutex // guards the rest
	// changed is closed at the next change.
	changed chan struct{}
	offer   offer
	// open is set while the route takes.
	open bool
	// given has the numbers that the route has been given, of those from the offer's floor on. Each is true once it is stored.
	given map[uint64]bool
	// journal is the id of the bridge's journal that gave out those numbers.
	journal string
}

// offer is a batch's messages for one route.
type offer struct {
	journal string
	// floor is a number below which the bridge will never offer one again.
	floor uint64
	items []adapters.Item
	// level and place are those of the bridge's source.
	level qos.Level
	place adapters.Place
}

func (e *Engine) inlet(route string) *inlet {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.inlets[route] == nil {
		e.inlets[route] = &inlet{changed: make(chan struct{}), given: map[uint64]bool{}}
	}
	return e.inlets[route]
}

func (in *inlet) update(change func()) {
	in.mu.Lock()
	defer in.mu.Unlock()
	change()
	close(in.changed)
	in.changed = make(chan struct{})
}

// await calls ready under in.mu, until it is true or the context ends.
func (in *inlet) await(ctx context.Context, ready func() bool) bool {
	for {
		in.mu.Lock()
		ok, changed := ready(), in.changed
		in.mu.Unlock()
		if ok {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}

// The methods below need in.mu.

func (in *inlet) hasStored(item adapters.Item) bool {
	return in.journal == in.offer.journal && in.given[item.Mark.Number]
}

// waiting gives the offered items that the route has not been given.
func (in *inlet) waiting() []adapters.Item {
	return slices.DeleteFunc(slices.Clone(in.offer.items), func(item adapters.Item) bool {
		_, given := in.given[item.Mark.Number]
		return given && in.journal == in.offer.journal
	})
}

// give notes items as given, and returns the route's State with them: the journal's id, and the gaps between the numbers.
func (in *inlet) give(items []adapters.Item) (state []byte) {
	maps.DeleteFunc(in.given, func(number uint64, _ bool) bool { return number < in.offer.floor || in.journal != in.offer.journal })
	in.journal = in.offer.journal
	for _, item := range items {
		in.given[item.Mark.Number] = false
	}
	state, last := append([]byte(in.journal), 0), uint64(0)
	for _, number := range slices.Sorted(maps.Keys(in.given)) {
		state, last = binary.AppendUvarint(state, number-last), number
	}
	return state
}

// resume undoes give.
func (in *inlet) resume(state []byte) {
	end := slices.Index(state, 0)
	in.journal, in.given = string(state[:max(end, 0)]), map[uint64]bool{}
	for rest, last := state[end+1:], uint64(0); end >= 0 && len(rest) > 0; {
		gap, width := binary.Uvarint(rest)
		if width <= 0 {
			return
		}
		rest, last = rest[width:], last+gap
		in.given[last] = true
	}
}

// routeSource is a route's side of its inlet.
type routeSource struct {
	*inlet
	caps adapters.SourceCaps
}

func (s *routeSource) Caps() adapters.SourceCaps { return s.caps }

func (s *routeSource) Recover(_ context.Context, checkpoint adapters.Checkpoint) (adapters.Proof, error) {
	s.update(func() {
		s.resume(checkpoint.State)
		s.open = true
	})
	return adapters.Proof{}, nil
}

func (s *routeSource) Receive(ctx context.Context, limit adapters.Limit) (d adapters.Delivery, err error) {
	var items []adapters.Item
	s.await(ctx, func() bool {
		if items = s.waiting(); len(items) == 0 {
			return false
		}
		if s.offer.level != s.caps.Best || s.offer.place != s.caps.Place {
			items, err = nil, fmt.Errorf("the bridge has learnt more of its source: %w", errSmaller) // which opens it again at once
			return true
		}
		for size := 0; len(d.Messages) < min(len(items), limit.Messages) && size < limit.Bytes; {
			m := items[len(d.Messages)].Message
			d.Messages, size = append(d.Messages, *m), size+m.Size()
		}
		items = items[:len(d.Messages)]
		d.State = s.give(items)
		return true
	})
	if len(items) == 0 {
		return adapters.Delivery{}, err
	}
	d.Ack = func(context.Context, adapters.Mark) error {
		s.update(func() {
			for _, item := range items {
				s.given[item.Mark.Number] = true
			}
		})
		return nil
	}
	return d, nil
}

func (*routeSource) Drain(context.Context) (adapters.Delivery, error) {
	return adapters.Delivery{}, nil
}

func (s *routeSource) Check(context.Context) (int64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return int64(len(s.waiting())), nil
}

func (s *routeSource) Close() error {
	s.update(func() { s.open = false })
	return nil
}
