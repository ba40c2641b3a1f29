package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/ferry/ferry/adapters"
)

// session is one connection of one hop, as the pump sees it. Its methods get a
// context that ends only when the bridge breaks off.
type session interface {
	// next receives a batch of at most size messages, filters it and sends it on.
	// It gives no flight if it had to do something else, or if running has ended.
	next(ctx, active context.Context, size int) (*flight, error)
	// last is next for a stop: it sends on only what the session already holds.
	last(ctx context.Context) (*flight, error)
	close()
}

// flight is a batch that has been sent.
type flight struct {
	size int
	// settle waits for the answer, and tells the batch's origin. moved says
	// whether any message got further. After an error the session is over, but
	// the flights behind this one are settled all the same.
	settle func() (moved bool, err error)
}

// errSmaller marks a failure that a smaller batch may get round at once.
var errSmaller = errors.New("trying a smaller batch")

// errAgain ends a session that is to be opened again at once, and is no trouble.
var errAgain = errors.New("it connects again")

// maxSplits is enough to halve the largest batch down to one message.
const maxSplits = 16

// pump overlaps a session's batches and keeps their order. It outlives sessions,
// since it remembers how large a batch the link can take.
type pump struct {
	config Config
	size   int
	// splits counts the failures since a message last moved.
	splits int
	// serial keeps one batch on its way at a time.
	serial bool
	// report is told of each flight's outcome, up to the first failure.
	report func(error)
}

type launched struct {
	*flight
	slots int64
	at    time.Time
}

// run pumps until running ends or something fails, and then settles all that is
// on its way.
func (p *pump) run(ctx, active context.Context, s session, window int64) (moved bool, err error) {
	active, halt := context.WithCancel(active)
	defer halt()
	slots := semaphore.NewWeighted(window)
	flights := make(chan launched, window)
	// While batches are reduced they go one at a time, so the slots order every
	// use of p.size; at full size only a failure, which halts the pump, changes it.
	var settleErr error
	var failedSize int
	settled := make(chan struct{})
	go func() {
		defer close(settled)
		for f := range flights {
			progress, err := f.settle()
			moved = moved || progress
			if settleErr == nil {
				if settleErr, failedSize = err, f.size; err != nil {
					halt()
				} else if f.slots == window && time.Since(f.at) < p.config.TransactionTimeout/4 {
					p.size = min(2*p.size, p.config.Batch.Size)
				}
				if !errors.Is(err, errAgain) {
					p.report(err)
				}
			}
			slots.Release(f.slots)
		}
	}()

	for alone := p.goesAlone(); err == nil; {
		need := int64(1)
		if alone {
			need = window
		}
		if slots.Acquire(active, need) != nil {
			break
		}
		alone = p.goesAlone()
		var f *flight
		if f, err = s.next(ctx, active, p.size); f == nil {
			slots.Release(need)
		} else {
			flights <- launched{flight: f, slots: need, at: time.Now()}
		}
	}
	if err != nil && !errors.Is(err, errExhausted) && !errors.Is(err, errAgain) {
		p.report(err)
	}
	close(flights)
	<-settled

	if moved {
		p.splits = 0
	}
	switch {
	case settleErr != nil:
		return moved, p.shrink(settleErr, failedSize)
	case err != nil:
		return moved, p.shrink(err, p.size)
	}
	f, err := s.last(ctx)
	if f != nil {
		_, err = f.settle()
	}
	return moved, err
}

func (p *pump) goesAlone() bool { return p.serial || p.size < p.config.Batch.Size }

// shrink halves the batch after a failure that its size may have caused.
func (p *pump) shrink(err error, size int) error {
	split := errors.Is(err, adapters.ErrSplit)
	if split || errors.Is(err, errTimeout) {
		p.size = max(1, min(p.size, size)/2)
	}
	if errors.Is(err, adapters.ErrFull) {
		p.size = 1
	}
	if p.splits++; split && p.splits <= maxSplits {
		return fmt.Errorf("%w; %w", err, errSmaller)
	}
	return err
}
