package cluster

import (
	"cmp"
	"context"
	"errors"
	"hash/crc32"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/ferry/ferry/internal/cluster/assignment"
	"github.com/ferry/ferry/internal/queues"
)

// share is what a transaction asks of one part.
type share struct {
	submitCall
	assignment assignment.Name
	branch     *branch
	// call is what its finishCall is to name.
	call uint64
}

func isGone(err error) bool { return errors.Is(err, queues.ErrNotFound) }

// Submit waits while a part is on the move. An error that it returns has stored nothing.
func (s *session) Submit(ctx context.Context, t queues.Transaction) (wait func() error, err error) {
	turn := s.member.turns.Add(uint64(min(len(t.Sends), 1)))
	// What may go to any part looks for one with room, before it waits at the last.
	for range s.member.choices(t) - 1 {
		wait, err = s.offer(ctx, t, turn, time.Nanosecond)
		if !errors.Is(err, queues.ErrFull) && !errors.Is(err, queues.ErrPaused) && !errors.Is(err, context.DeadlineExceeded) {
			return wait, err
		}
		turn++
	}
	return s.offer(ctx, t, turn, 0)
}

// choices is how many parts could each take all of a transaction.
func (m *Member) choices(t queues.Transaction) int {
	if t.Key != "" || len(t.Acks) > 0 || len(t.Sends) == 0 ||
		slices.ContainsFunc(t.Sends, func(send queues.Send) bool { return send.To != t.Sends[0].To || queues.UnitOf(&send.Message) != "" }) {
		return 1
	}
	return len(m.view.Load().parts[t.Sends[0].To])
}

func (s *session) offer(ctx context.Context, t queues.Transaction, turn uint64, patience time.Duration) (wait func() error, err error) {
	err = s.member.patiently(ctx, func(v *view) (err error) {
		s.mu.Lock()
		failed, alone := s.failed, len(s.claimed) > 1
		s.mu.Unlock()
		if failed != nil {
			return unavailable("an earlier write has failed: %v", failed)
		}
		shares, err := s.divide(ctx, v, t, turn)
		for _, sh := range shares {
			sh.Patience = patience
		}
		if err == nil {
			wait, err = s.submit(ctx, t, shares)
		}
		if errors.Is(err, queues.ErrSettled) && t.Key != "" {
			err = cmp.Or(s.member.ruleOut(t), err)
		}
		// A link's writes land in order, and only one part can see to that by itself.
		if err == nil && alone {
			wait = known(wait())
		}
		return err
	})
	return wait, err
}

func (s *session) submit(ctx context.Context, t queues.Transaction, shares []*share) (wait func() error, err error) {
	if len(shares) == 0 {
		return known(nil), nil
	}
	var begun bool
	var answer submitted
	if len(shares) > 1 {
		if begun, err = s.commitJointly(ctx, t, shares); err != nil && s.relay {
			s.fail(err) // the parts that were prepared take no more from it
		}
	} else if answer, err = inBranch(ctx, shares[0].branch, shares[0].submitCall); err == nil {
		b, done := shares[0].branch, make(chan error, 1)
		go func() {
			_, err := inBranch(context.Background(), b, finishCall{Call: answer.Call})
			if errors.Is(err, errMoved) {
				err = errUnanswered // it had been accepted
			}
			done <- s.outcome(t, err)
		}()
		return sync.OnceValue(func() error { return <-done }), nil
	} else {
		begun = errors.Is(err, errUnanswered)
	}
	if !begun {
		return nil, err
	}
	return known(s.outcome(t, err)), nil
}

func known(outcome error) (wait func() error) { return func() error { return outcome } }

// outcome is that of a transaction that has begun. If it failed, its acks are released.
func (s *session) outcome(t queues.Transaction, err error) error {
	if err == nil {
		return nil
	}
	if s.relay {
		s.fail(err)
	}
	_ = s.GiveBack(queues.Failed, t.Acks...) // they come back either way
	return err
}

func (s *session) fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failed = cmp.Or(s.failed, err)
}

// divide gives each part's share of a transaction, sorted by assignment.
func (s *session) divide(ctx context.Context, v *view, t queues.Transaction, turn uint64) ([]*share, error) {
	m, terms, byAssignment := s.member, t.Terms, map[assignment.Name]*share{}
	at := func(name assignment.Name) *share {
		if byAssignment[name] == nil {
			byAssignment[name] = &share{assignment: name, submitCall: submitCall{Inside: terms.Inside, Kept: terms.Kept}}
		}
		return byAssignment[name]
	}
	for _, d := range t.Acks {
		b := m.branchOf(d)
		if !b.live() {
			return nil, errVoid
		}
		sh := at(b.assignment)
		sh.Acks = append(sh.Acks, d.Ticket)
	}
	// The first send decides where the key goes, so that every try meets the same writer.
	var keeper *share
	layouts := map[queues.Destination]layout{}
	for _, send := range t.Sends {
		r, found := layouts[send.To]
		if !found {
			var err error
			if r, err = m.openWhole(send.To); err != nil {
				return nil, err
			}
			layouts[send.To] = r
		}
		to := v.choose(r, cmp.Or(queues.UnitOf(&send.Message), t.Key), turn)
		sh := at(to.assignment)
		if sh.Messages, sh.To = append(sh.Messages, send.Message), append(sh.To, to.name); !send.To.Temporary() {
			sh.Parts = len(r.places)
		}
		keeper = cmp.Or(keeper, sh)
	}
	s.mu.Lock()
	if len(byAssignment) == 0 && terms.Note != nil && len(s.claimed) > 0 {
		at(s.claimed[0].assignment)
	}
	s.mu.Unlock()
	shares := slices.SortedFunc(maps.Values(byAssignment), func(a, b *share) int { return cmp.Compare(a.assignment, b.assignment) })
	for _, sh := range shares {
		var err error
		if sh.branch, err = s.branchAt(ctx, sh.assignment); err != nil {
			return nil, err
		}
		keeper = cmp.Or(keeper, sh)
	}
	if keeper != nil {
		keeper.Key, keeper.Fingerprint, keeper.Note, keeper.HasNote = t.Key, t.Fingerprint, terms.Note, terms.Note != nil
	}
	return shares, nil
}

// choose gives the same part for the same text, always: stored messages depend on it.
// Without one, the parts that are held take turns.
func (v *view) choose(r layout, text string, turn uint64) place {
	n := uint64(len(r.places))
	if text != "" {
		return r.places[uint64(crc32.ChecksumIEEE([]byte(text)))%n]
	}
	for i := range n {
		if at := r.places[(turn+i)%n]; v.holder(at.assignment) != nil {
			return at
		}
	}
	return r.places[turn%n]
}
