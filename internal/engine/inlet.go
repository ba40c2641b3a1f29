package engine

import (
	"context"
	"encoding/binary"
	"maps"
	"slices"
	"sync"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/qos"
)

// crossing is where a bridge meets its routes. One lock covers all of them, so that a batch goes to all or to none.
type crossing struct {
	mu sync.Mutex // guards the rest, and the inlets
	// changed is closed at the next change.
	changed chan struct{}
	// inlets are by the routes' names as bridges.
	inlets map[string]*inlet
	// sender is the zero value until the bridge has had something to send.
	sender sender
}

// sender is what the routes know of their bridge.
type sender struct {
	journal string
	// floor is a number below which the bridge will never offer one again.
	floor uint64
	// level and place are those of the bridge's source.
	level qos.Level
	place adapters.Place
}

// inlet is one route's place at a crossing. The route stores each message's number with the message, so
// it takes none twice when a crash has come between the routes' commits. A set of numbers, unlike a position,
// stays right if the selectors have changed meanwhile.
type inlet struct {
	*crossing
	// open is set while the route is connected, and asking while it is bound to take what is offered.
	open, asking bool
	offered      []adapters.Item
	// caps are those with which the route has connected.
	caps adapters.SourceCaps
	// given has the numbers that the route has been given, of those from the sender's floor on. Each is true once it is stored.
	given map[uint64]bool
	// journal is the id of the bridge's journal that gave out those numbers.
	journal string
}

func newCrossing() *crossing {
	return &crossing{changed: make(chan struct{}), inlets: map[string]*inlet{}}
}

func (e *Engine) crossing(bridge string) *crossing {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.crossings[bridge] == nil {
		e.crossings[bridge] = newCrossing()
	}
	return e.crossings[bridge]
}

func (c *crossing) inlet(route string) *inlet {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.inlets[route] == nil {
		c.inlets[route] = &inlet{crossing: c, given: map[uint64]bool{}}
	}
	return c.inlets[route]
}

func (c *crossing) update(change func()) {
	c.await(context.Background(), func() bool { return true }, func(bool) { change() })
}

// await waits until ready is true or the context ends, and then makes a change. It holds c.mu from that answer through the change.
func (c *crossing) await(ctx context.Context, ready func() bool, change func(isReady bool)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for !ready() && ctx.Err() == nil {
		changed := c.changed
		c.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		c.mu.Lock()
	}
	change(ready())
	close(c.changed)
	c.changed = make(chan struct{})
}

// The methods below need in.mu.

// isStale is true if the bridge has learnt more of its source since the route has connected.
func (in *inlet) isStale() bool {
	return in.sender.journal != "" && (in.sender.level != in.caps.Best || in.sender.place != in.caps.Place)
}

func (in *inlet) has(item adapters.Item) (stored, given bool) {
	if in.journal == in.sender.journal {
		stored, given = in.given[item.Mark.Number]
	}
	return stored, given
}

func (in *inlet) hasNotStored(item adapters.Item) bool {
	stored, _ := in.has(item)
	return !stored
}

func (in *inlet) wasGiven(item adapters.Item) bool {
	_, given := in.has(item)
	return given
}

// give notes items as given, and returns the route's State with them: the journal's id, and the gaps between the numbers.
func (in *inlet) give(items []adapters.Item) (state []byte) {
	maps.DeleteFunc(in.given, func(number uint64, _ bool) bool { return number < in.sender.floor || in.journal != in.sender.journal })
	in.journal = in.sender.journal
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
	// caps become the inlet's at Recover, since a check opens a source too.
	caps adapters.SourceCaps
}

func (s *routeSource) Caps() adapters.SourceCaps { return s.caps }

func (s *routeSource) Recover(_ context.Context, checkpoint adapters.Checkpoint) (adapters.Proof, error) {
	s.update(func() {
		s.resume(checkpoint.State)
		s.open, s.inlet.caps = true, s.caps
	})
	return adapters.Proof{}, nil
}

// Receive takes all of an offer, which is one of the bridge's batches, even past its own limit.
func (s *routeSource) Receive(ctx context.Context, _ adapters.Limit) (d adapters.Delivery, err error) {
	var items []adapters.Item
	s.update(func() { s.asking = true })
	s.await(ctx, func() bool { return len(s.offered) > 0 || s.isStale() }, func(bool) {
		if items, s.offered, s.asking = s.offered, nil, false; len(items) > 0 {
			d.State = s.give(items)
		} else if s.isStale() {
			err = errAgain
		}
	})
	if len(items) == 0 {
		return adapters.Delivery{}, err
	}
	for _, item := range items {
		d.Messages = append(d.Messages, *item.Message)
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

// Check counts nothing: what waits is in the bridge's books.
func (*routeSource) Check(context.Context) (int64, error) { return 0, nil }

func (s *routeSource) Close() error {
	s.update(func() { s.open = false })
	return nil
}
