package engine

import (
	"context"
	"slices"

	"github.com/ferry/ferry/internal/base/await"
)

// Bridge is a set of lanes that start, stop and show as one. No lane waits for another.
// It is safe for concurrent use.
type Bridge struct {
	name  string
	lanes []*lane
	done  chan struct{}
}

func (b *Bridge) start() {
	for _, l := range b.lanes {
		l.start()
	}
	go func() {
		defer close(b.done)
		for _, l := range b.lanes {
			<-l.done
		}
	}()
}

func (b *Bridge) stop(ctx context.Context, drain Drain) {
	await.Each(b.lanes, func(l *lane) { l.stop(ctx, drain) })
	<-b.done
}

// Done closes when the bridge has stopped.
func (b *Bridge) Done() <-chan struct{} { return b.done }

// Status describes the bridge as it is now. The lane in most trouble speaks for it.
func (b *Bridge) Status() Status {
	sum := b.lanes[0].status()
	for _, l := range b.lanes[1:] {
		if next := l.status(); next.State.Gravity() > sum.State.Gravity() {
			sum = next.Plus(sum)
		} else {
			sum = sum.Plus(next)
		}
	}
	sum.Name = b.name
	return sum
}

// Doubt gives what the first lane in doubt needs decided, or nil. A stopped bridge keeps its
// doubt, to be settled once it runs.
func (b *Bridge) Doubt() *Doubt {
	for _, l := range b.lanes {
		if doubt := l.describeDoubt(); doubt != nil {
			return doubt
		}
	}
	return nil
}

// Resolve settles what Doubt gives, by Resend or Skip, and lets its lane go on.
func (b *Bridge) Resolve(decision Decision) error {
	_, err := b.ResolveIf(decision, func(*Doubt) error { return nil })
	return err
}

// ResolveIf is Resolve, unless approve refuses the doubt as it is at that moment. approve must not
// use the bridge. ResolveIf says how many messages it has settled.
func (b *Bridge) ResolveIf(decision Decision, approve func(*Doubt) error) (settled int, err error) {
	first := slices.IndexFunc(b.lanes, func(l *lane) bool { return l.describeDoubt() != nil })
	return b.lanes[max(first, 0)].resolve(decision, approve)
}

// Retry ends every wait for a next try.
func (b *Bridge) Retry() {
	for _, l := range b.lanes {
		l.retry()
	}
}

// Drain has the bridge take no more, and stop once its journals are empty. Done tells when.
func (b *Bridge) Drain() {
	for _, l := range b.lanes {
		l.drain()
	}
}
