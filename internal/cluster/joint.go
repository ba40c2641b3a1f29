package cluster

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/ferry/ferry/internal/base/await"
	"github.com/ferry/ferry/internal/base/failure"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/store"
)

// A transaction that spans parts is one commit in the database. Each part's broker plans
// its share and stands still; the client's member commits all the shares under their own
// leases, and tells each the outcome. A broker that is not told fences itself.

var errAbandoned = errors.New("another part of the transaction was refused")

// outcome is what became of a joint commit.
type outcome int

const (
	unknown outcome = iota
	landed
	abandoned
)

// submitCall is a transaction's share for one part. A finishCall follows.
type submitCall struct {
	// Joint has the part only plan its share.
	Joint bool
	// Messages go to To, one each. Parts is how many the sender took their destination to have.
	Messages         messages
	To               []queues.Destination
	Parts            int
	Acks             []queues.Ticket
	Key, Fingerprint string
	Note             []byte
	HasNote          bool
	Inside, Kept     bool
	// Patience, unless it is zero, bounds a wait for room.
	Patience time.Duration
}

type submitted struct {
	Call uint64
	// Change is the part's share of a joint commit, if it has one.
	Change *store.Change
}

func (c submitCall) serve(v *visit) (submitted, error) {
	return inSession(v, func(g *hostedSession) (submitted, error) { return c.submit(v, g) })
}

func (c submitCall) submit(v *visit, g *hostedSession) (answer submitted, _ error) {
	acks := c.Acks // what waits for the finish must not keep the messages
	t := queues.Transaction{Acks: v.deliveries(g.part, acks), Key: c.Key, Fingerprint: c.Fingerprint, Terms: queues.Terms{Inside: c.Inside, Kept: c.Kept}}
	if c.HasNote {
		t.Terms.Note = append([]byte{}, c.Note...)
	}
	for i, to := range c.To {
		t.Sends = append(t.Sends, queues.Send{To: to, Message: c.Messages[i]})
	}
	if own, _ := v.Assignment.Part(); c.Parts != 0 && c.Parts != len(v.member.view.Load().parts[wholeOf(own)]) {
		return answer, errMoved // it has been cut anew, so a unit of order belongs elsewhere
	}
	ctx := v.ctx
	if c.Patience > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.Patience)
		defer cancel()
	}
	planned, told := make(chan store.Change, 1), make(chan outcome, 1)
	if c.Joint {
		t.Terms.Joint = func(change store.Change) error {
			planned <- g.part.keys.translate(change)
			return v.awaitOutcome(g.part, told)
		}
	}
	wait, err := g.session.Submit(ctx, t)
	if err != nil {
		return answer, err
	}
	if c.Joint {
		done := make(chan error, 1)
		go func() { done <- wait() }()
		select {
		case change := <-planned:
			answer.Change = &change
		case err := <-done: // it is refused, or has nothing to write
			return answer, err
		}
	} else {
		v.forget(acks)
	}
	answer.Call = v.leaveToFinish(func(o outcome) error {
		if told <- o; o == landed {
			v.forget(acks)
		}
		return wait()
	})
	return answer, nil
}

func (v *visit) awaitOutcome(p *part, told <-chan outcome) error {
	outcome := unknown
	select {
	case outcome = <-told:
	case <-v.life.Done():
	case <-time.After(v.member.Lease):
	}
	switch outcome {
	case landed:
		return nil
	case abandoned:
		return errAbandoned
	}
	return p.keys.fail(errors.New("the outcome of a transaction is unknown"))
}

// commitJointly is the client's side. The shares are sorted by assignment, or two transactions
// could wait for each other. Unless it has begun, nothing has changed.
func (s *session) commitJointly(ctx context.Context, t queues.Transaction, shares []*share) (begun bool, err error) {
	var changes []store.Change
	var prepared []*share
	// The first try may have taken the room that a repeat would be refused for.
	if err := s.member.lookUp(t); err != nil {
		return false, err
	}
	outcome := abandoned
	defer func() { tell(prepared, outcome) }()
	var deadline time.Time
	for _, sh := range shares {
		// The earlier ones stand still meanwhile, and must be told before they give up.
		earlier, stop := prepared, func() bool { return true }
		if sh.Joint = true; len(earlier) > 0 {
			sh.Patience, stop = s.member.Lease/8, time.AfterFunc(time.Until(deadline), func() { tell(earlier, abandoned) }).Stop
		}
		answer, err := inBranch(ctx, sh.branch, sh.submitCall)
		if !stop() {
			prepared, err = nil, cmp.Or(err, errMoved)
		}
		if answer.Change != nil {
			sh.call = answer.Call
			changes, prepared = append(changes, *answer.Change), append(prepared, sh)
			deadline = cmp.Or(deadline, time.Now().Add(s.member.Lease/2))
		}
		if errors.Is(err, context.DeadlineExceeded) {
			err = failure.Of(queues.ErrFull, "%s takes no more just now; try again", sh.assignment)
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
		outcome = landed
	case errors.Is(err, store.ErrFenced):
		return false, errMoved
	default:
		outcome = unknown
	}
	return true, err
}

func tell(prepared []*share, outcome outcome) {
	await.Each(prepared, func(sh *share) {
		// Each one's failure is that of the commit, or follows it.
		_, _ = inBranch(context.Background(), sh.branch, finishCall{sh.call, outcome})
	})
}

// harmless is for a call that has stored nothing even if it was carried out.
func harmless(err error) error {
	if errors.Is(err, errUnanswered) {
		return failure.Of(errMoved, "%v", err)
	}
	return err
}
