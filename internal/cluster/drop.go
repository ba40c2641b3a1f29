package cluster

import (
	"context"
	"errors"
	"fmt"

	"github.com/ferry/ferry/internal/base/await"
	"github.com/ferry/ferry/internal/base/effect"
	"github.com/ferry/ferry/internal/queues"
)

// Drop has every part stand ready before any deletes, so that a refusal changes nothing.
func (b Broker) Drop(ctx context.Context, s queues.Selection, approve func(effect.Tally) error) (held int64, err error) {
	type readyPart struct {
		peerConn *peerConn
		call     uint64
		failure  error
	}
	var ready []*readyPart
	var all effect.Tally
	m := b.member
	err = b.everyPart(s.From, func(at place) error {
		return m.patientlyAt(ctx, at.assignment, func() error {
			l, err := m.connAt(ctx, at.assignment)
			if err != nil {
				return err
			}
			answer, err := callOn(ctx, l, request{Assignment: at.assignment, Destination: at.name}, dropCall{selecting{Selection: s}})
			if err == nil {
				ready = append(ready, &readyPart{peerConn: l, call: answer.Call})
				all.Add(answer.Tally)
			}
			return harmless(err)
		})
	})
	if err == nil {
		err = approve(all)
	}
	outcome := landed
	if err != nil {
		outcome = abandoned
	}
	// One part may stand still for a joint commit that waits for another to be unsealed.
	await.Each(ready, func(p *readyPart) {
		_, p.failure = callOn(context.Background(), p.peerConn, request{}, finishCall{p.call, outcome})
	})
	for _, p := range ready {
		if err == nil && p.failure != nil {
			err = fmt.Errorf("not every part of %s has deleted its share (%v); delete it again", s.From, p.failure) //nolint:errorlint // no kind of refusal holds any more
		}
	}
	return all.Messages, err
}

// dropCall has a part stand ready. A finishCall follows, and a part that is not told in time deletes nothing.
type dropCall struct{ Of selecting }

type readyToDrop struct {
	Call  uint64
	Tally effect.Tally
}

func (c dropCall) serve(v *visit) (readyToDrop, error) {
	return atPart(v, func(p *part) (readyToDrop, error) {
		tally, finish, err := p.PrepareDrop(c.Of.at(v))
		if err != nil {
			return readyToDrop{}, err
		}
		patience, cancel := context.WithTimeout(v.life, v.member.Lease)
		keep := context.AfterFunc(patience, func() { _ = finish(false) }) // it writes nothing
		return readyToDrop{Tally: tally, Call: v.leaveToFinish(func(told outcome) error {
			defer cancel()
			if !keep() {
				return errors.New("a part was not told in time")
			}
			return finish(told == landed)
		})}, nil
	})
}
