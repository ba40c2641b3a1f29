package cluster

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/ferry/ferry/broker"
	"github.com/ferry/ferry/internal/failure"
	"github.com/ferry/ferry/internal/hub"
	"github.com/ferry/ferry/internal/inner"
	"github.com/ferry/ferry/internal/store"
)

// A transaction that spans parts is one commit in the database. Each part's broker plans
// its share and stands still; the client's member commits all the shares under their own
// leases, and tells each the outcome. A broker that is not told fences itself.

var errAbandoned = errors.New("another part of the transaction was refused")

// submit is a host's side of "submit" and of "prepare". "wait" follows either.
func (v *visit) submit() error {
	t, terms := broker.Transaction{Acks: v.deliveries(), Key: v.Key, Fingerprint: v.Fingerprint}, inner.Terms{Inside: v.Inside, Kept: v.Kept}
	if v.HasNote {
		terms.Note = append([]byte{}, v.Note...)
	}
	for i, to := range v.SendTo {
		t.Sends = append(t.Sends, broker.Send{To: to, Message: v.Messages[i]})
	}
	if own, _ := v.Post.Part(); v.Parts != 0 && v.Parts != len(v.member.view.Load().parts[wholeOf(own)]) {
		return errMoved // it has been cut anew, so a unit of order belongs elsewhere
	}
	ctx := v.ctx
	if v.Patience > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, v.Patience)
		defer cancel()
	}
	planned, told := make(chan store.Change, 1), make(chan Outcome, 1)
	if v.Op == "prepare" {
		terms.Joint = func(change store.Change) error {
			planned <- v.part.keys.translate(change)
			return v.awaitOutcome(told)
		}
	}
	wait, err := v.guest.session.Submit(ctx, hub.Inner.WithTerms(t, terms))
	if err != nil {
		return err
	}
	if v.Op == "submit" {
		v.forget()
	} else {
		done := make(chan error, 1)
		go func() { done <- wait() }()
		select {
		case change := <-planned:
			v.answer.Change = &change
		case err := <-done: // it is refused, or has nothing to write
			return err
		}
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.waits[v.Call] = func(outcome Outcome) error {
		if told <- outcome; outcome == Landed {
			v.forget()
		}
		return wait()
	}
	return nil
}

func (v *visit) awaitOutcome(told <-chan Outcome) error {
	outcome := Unknown
	select {
	case outcome = <-told:
	case <-v.life.Done():
	case <-time.After(v.member.Lease):
	}
	switch outcome {
	case Landed:
		return nil
	case Abandoned:
		return errAbandoned
	}
	return v.part.keys.fail(errors.New("the outcome of a transaction is unknown"))
}

func (v *visit) wait() error {
	v.mu.Lock()
	wait := v.waits[v.Number]
	delete(v.waits, v.Number)
	v.mu.Unlock()
	if wait == nil {
		return errors.New("the member that holds the destination knows of no such transaction")
	}
	return wait(v.Outcome)
}

// commitJointly is the client's side. The shares are sorted by post, or two transactions
// could wait for each other. Unless it has begun, nothing has changed.
func (s *session) commitJointly(ctx context.Context, t broker.Transaction, shares []*share) (begun bool, err error) {
	var changes []store.Change
	var prepared []*share
	// The first try may have taken the room that a repeat would be refused for.
	if err := s.member.lookUp(t); err != nil {
		return false, err
	}
	outcome := Abandoned
	defer func() { tell(prepared, outcome) }()
	var deadline time.Time
	for _, sh := range shares {
		// The earlier ones stand still meanwhile, and must be told before they give up.
		earlier, stop := prepared, func() bool { return true }
		if sh.Op = "prepare"; len(earlier) > 0 {
			sh.Patience, stop = s.member.Lease/8, time.AfterFunc(time.Until(deadline), func() { tell(earlier, Abandoned) }).Stop
		}
		answer, err := sh.branch.call(ctx, &sh.Request)
		if !stop() {
			prepared, err = nil, cmp.Or(err, errMoved)
		}
		if answer.Change != nil {
			changes, prepared = append(changes, *answer.Change), append(prepared, sh)
			deadline = cmp.Or(deadline, time.Now().Add(s.member.Lease/2))
		}
		if errors.Is(err, context.DeadlineExceeded) {
			err = failure.Of(broker.ErrFull, "%s takes no more just now; try again", sh.Post)
		}
		if err != nil {
			return false, harmless(err)
		}
	}
	if len(changes) == 0 {
		return true, nil
	}
	switch err = s.member.database.CommitAll(changes); {
	case err == nil:
		outcome = Landed
	case errors.Is(err, store.ErrFenced):
		return false, errMoved
	default:
		outcome = Unknown
	}
	return true, err
}

func tell(prepared []*share, outcome Outcome) {
	together(prepared, func(sh *share) {
		// Each one's failure is that of the commit, or follows it.
		_, _ = sh.branch.call(context.Background(), &Request{Op: "wait", Number: sh.Call, Outcome: outcome})
	})
}

// harmless is for a call that has stored nothing even if it was carried out.
func harmless(err error) error {
	if errors.Is(err, errUnanswered) {
		return failure.Of(errMoved, "%v", err)
	}
	return err
}
