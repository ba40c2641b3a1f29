package linkserver

import (
	"context"
	"sync"
	"time"

	"github.com/ferry/ferry/internal/wire/link"
)

// sequence gives numbered calls their turns in order, however they arrive, and no number two.
type sequence struct {
	mu sync.Mutex // guards the fields below
	// next is the number whose turn it is.
	next uint64
	// turns has a channel for each call that has arrived, which closes at its turn.
	turns map[uint64]chan struct{}
}

func newSequence() *sequence { return &sequence{next: 1, turns: map[uint64]chan struct{}{}} }

// turn is a call's place in a sequence.
type turn <-chan struct{}

func (l *sequence) enter(number uint64) (turn, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case number < l.next || l.turns[number] != nil:
		return nil, errRepeat
	case number-l.next >= link.Window:
		return nil, errGap
	}
	mine := make(chan struct{})
	if l.turns[number] = mine; number == l.next {
		close(mine)
	}
	return mine, nil
}

func (t turn) wait(ctx context.Context, patience time.Duration) error {
	select {
	case <-t:
	case <-ctx.Done():
	case <-time.After(patience):
		return errGap
	}
	return context.Cause(ctx)
}

// pass ends the present turn. A call that fails does not pass, so none follows it.
func (l *sequence) pass() {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.turns, l.next)
	if l.next++; l.turns[l.next] != nil {
		close(l.turns[l.next])
	}
}
