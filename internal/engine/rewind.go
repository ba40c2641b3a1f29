package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/base/failure"
	"github.com/ferry/ferry/internal/engine/journal"
)

// ErrCannotRewind is the kind of a rewind that is refused, and has changed nothing.
var ErrCannotRewind = errors.New("the bridge cannot be rewound")

// Rewind is what it takes to read a bridge's log again from a time.
type Rewind struct {
	// Messages is how many are read again.
	Messages int64
	// Warnings are whole sentences on what that count does not show.
	Warnings []string
	// Basis differs after each rewind, and for another source.
	Basis string
}

// Rewind has a bridge read its log again from a time, behind what its journal holds, unless approve
// refuses. The messages get new numbers, so no proof takes them for repeats. approve may be called
// more than once. Nothing may add, remove or rewind the bridge meanwhile.
func (e *Engine) Rewind(ctx context.Context, name string, to time.Time, approve func(Rewind) error) (Rewind, error) {
	b := e.Bridge(name)
	if b == nil {
		return Rewind{}, failure.Of(ErrCannotRewind, "bridge %s cannot be rewound: it is not set up; see its status", name)
	}
	// A dry run or a refusal ends here, and so never disturbs the bridge.
	if _, _, err := b.planRewind(ctx, to, approve); err != nil {
		return Rewind{}, err
	}
	for _, l := range b.lanes {
		defer l.update(func() { l.rewinding = false })
		if !l.haltSource(ctx) {
			return Rewind{}, ctx.Err()
		}
	}
	sum, plans, err := b.planRewind(ctx, to, approve)
	if err != nil {
		return Rewind{}, err
	}
	for i, l := range b.lanes {
		if err := l.rewind(plans[i], to); err != nil {
			return Rewind{}, err
		}
	}
	return sum, nil
}

// haltSource returns once all that was taken is in the journal, and false if the context ends first.
func (l *lane) haltSource(ctx context.Context) bool {
	l.update(func() {
		l.rewinding = true
		l.source.stopSession()
	})
	return l.await(ctx, func() bool { return !l.source.inSession })
}

// planRewind gives a plan for each lane.
func (b *Bridge) planRewind(ctx context.Context, to time.Time, approve func(Rewind) error) (sum Rewind, plans []adapters.Rewound, _ error) {
	for _, l := range b.lanes {
		from, err := l.position()
		if err != nil {
			return sum, nil, err
		}
		plan, err := l.planRewind(ctx, from, to)
		if err != nil {
			return sum, nil, failure.Of(ErrCannotRewind, "bridge %s cannot be rewound: %v", b.name, err)
		}
		plans = append(plans, plan)
		sum.Messages, sum.Basis = sum.Messages+plan.Messages, sum.Basis+fmt.Sprintln(l.config.Source, from.Rewinds)
		for _, warning := range l.rewindWarnings(plan) {
			if !slices.Contains(sum.Warnings, warning) {
				sum.Warnings = append(sum.Warnings, warning)
			}
		}
	}
	return sum, plans, approve(sum)
}

func (l *lane) position() (journal.Position, error) {
	if j := look(l, (*state).openJournal); j != nil {
		return j.Position()
	}
	return journal.PeekPosition(l.engine.db, l.config.Name)
}

func (l *lane) planRewind(ctx context.Context, from journal.Position, to time.Time) (plan adapters.Rewound, err error) {
	source := l.config.Source
	log, isLog := l.engine.options.Adapters[source.Scheme].(adapters.Rewinder)
	if !isLog {
		return plan, fmt.Errorf("its source %s is no log, and keeps nothing that has been taken; a Kafka topic or a JetStream stream does", source)
	}
	if l.describeDoubt() != nil {
		return plan, errors.New("it is in doubt; resolve that first")
	}
	if !sameKind(from.URL, source.String()) {
		from.State = nil
	}
	err = l.config.timed(ctx, func(ctx context.Context) (err error) {
		plan, err = log.Rewind(ctx, l.config.link(source, l.engine.db.Name()), from.State, to)
		return err
	})
	if err != nil {
		return plan, endError{forSource, source, err}
	}
	return plan, nil
}

func (l *lane) rewindWarnings(plan adapters.Rewound) (warnings []string) {
	if plan.Messages == 0 {
		return nil
	}
	if plan.Fewer != "" {
		warnings = append(warnings, "The count is an upper bound: "+plan.Fewer+".")
	}
	if l.config.hasSelector() {
		warnings = append(warnings, "The count includes messages that the selector does not match.")
	}
	if look(l, func(s *state) bool { return s.phase != running }) {
		warnings = append(warnings, "The bridge is stopped or draining, so the messages come once it is started.")
	}
	return warnings
}

// rewind is one commit, so a crash leaves it done or not.
func (l *lane) rewind(plan adapters.Rewound, to time.Time) error {
	count := english.Plural(int(plan.Messages), "message", "")
	if plan.Fewer != "" && plan.Messages > 0 {
		count = "up to " + count
	}
	warning := fmt.Sprintf("the source was rewound to %s, to read %s again", to.UTC().Format(time.RFC3339Nano), count)
	err := l.withJournal(func(j *journal.Journal) error { return j.Rewind(plan.State, warning) })
	if err == nil {
		l.log.Warn(warning)
	}
	return err
}
