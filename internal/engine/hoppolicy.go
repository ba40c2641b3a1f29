package engine

import (
	"context"
	"errors"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/base/await"
	"github.com/ferry/ferry/internal/engine/journal"
)

// hopPolicy is what differs between a lane's two hops.
type hopPolicy interface {
	hop() *hop
	// open connects to the hop's broker and recovers.
	open(context.Context, *journal.Journal) (session, error)
	// isSerial is true if only one batch may be on its way.
	isSerial() bool
	noteDoubt(*journal.Journal, journal.Doubt) error
	// pause is the wait for the next try.
	pause(context.Context, *journal.Journal, time.Duration)

	// These run under lane.mu.
	mayRun() bool
	connected()
	failed(error)
}

// takePolicy is that of the hop from the source to the journal.
type takePolicy struct{ *lane }

func (p takePolicy) hop() *hop    { return &p.source }
func (takePolicy) isSerial() bool { return false }
func (takePolicy) connected()     {}
func (takePolicy) failed(error)   {}

func (takePolicy) noteDoubt(j *journal.Journal, d journal.Doubt) error { return j.NoteDoubt(true, d) }

func (takePolicy) pause(ctx context.Context, _ *journal.Journal, delay time.Duration) {
	await.Sleep(ctx, delay)
}

func (p takePolicy) mayRun() bool {
	return !p.rewinding && (p.mayTake || p.mustSubscribe()) && (p.doubt == nil || !p.doubt.stranger)
}

// confirmPolicy only has the source recover, and takes nothing.
type confirmPolicy struct{ takePolicy }

func (p confirmPolicy) open(ctx context.Context, j *journal.Journal) (session, error) {
	session, err := p.takePolicy.open(ctx, j)
	if err != nil {
		return nil, err
	}
	session.close()
	return nil, errExhausted
}

// handOverPolicy is that of the hop from the journal to the target.
type handOverPolicy struct{ *lane }

func (p handOverPolicy) hop() *hop    { return &p.target }
func (p handOverPolicy) mayRun() bool { return p.doubt == nil }
func (p handOverPolicy) connected()   { p.mayTake, p.targetSeen = true, true }

// A batch takes a worker, and one slow lane must not take several. An inlet has one offer at a time.
func (p handOverPolicy) isSerial() bool { return p.engine.options.Workers > 0 || p.config.hasRoutes() }

func (handOverPolicy) noteDoubt(j *journal.Journal, d journal.Doubt) error {
	return j.NoteDoubt(false, d)
}

func (p handOverPolicy) failed(err error) {
	// What this instance took, it could not hand over to a target that another has or that is unfit.
	p.mayTake = !errors.Is(err, adapters.ErrLocked) && !errors.As(err, new(adapters.UnfitError))
	if !p.mayTake && !p.mustSubscribe() {
		p.source.stopSession()
	}
}

func (p handOverPolicy) pause(ctx context.Context, j *journal.Journal, delay time.Duration) {
	if p.own != nil && !p.config.hasRoutes() {
		p.expireWhileAway(ctx, j, delay)
	} else {
		await.Sleep(ctx, delay)
	}
}
