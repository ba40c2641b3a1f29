package cluster

import (
	"context"
	"errors"
	"fmt"

	"github.com/ferry/ferry/broker"
	"github.com/ferry/ferry/internal/effect"
	"github.com/ferry/ferry/internal/hub"
)

// Drop has every part stand ready before any deletes, so that a refusal changes nothing.
func (b Broker) Drop(ctx context.Context, s broker.Selection, approve func(effect.Tally) error) (held int64, err error) {
	type readyPart struct {
		line    *line
		call    uint64
		failure error
	}
	var ready []*readyPart
	var all effect.Tally
	m := b.member
	err = b.everyPart(s.From, func(at place) error {
		return m.patientlyAt(ctx, at.post, func() error {
			l, err := m.lineAt(ctx, at.post)
			if err != nil {
				return err
			}
			r := &Request{Op: "prepare drop", Post: at.post, Destination: at.name, Selection: s}
			answer, err := l.call(ctx, r)
			if err == nil {
				ready = append(ready, &readyPart{line: l, call: r.Call})
				all.Add(answer.Tally)
			}
			return harmless(err)
		})
	})
	if err == nil {
		err = approve(all)
	}
	outcome := Landed
	if err != nil {
		outcome = Abandoned
	}
	// One part may stand still for a joint commit that waits for another to be unsealed.
	together(ready, func(p *readyPart) {
		_, p.failure = p.line.call(context.Background(), &Request{Op: "wait", Number: p.call, Outcome: outcome})
	})
	for _, p := range ready {
		if err == nil && p.failure != nil {
			err = fmt.Errorf("not every part of %s has deleted its share (%v); delete it again", s.From, p.failure) //nolint:errorlint // no kind of refusal holds any more
		}
	}
	return all.Messages, err
}

// prepareDrop is a host's side. "wait" follows, and a part that is not told in time deletes nothing.
func (v *visit) prepareDrop() error {
	tally, finish, err := hub.Inner.Of(v.part.broker).PrepareDrop(v.Selection)
	if v.answer.Tally = tally; err != nil {
		return err
	}
	patience, cancel := context.WithTimeout(v.life, v.member.Lease)
	keep := context.AfterFunc(patience, func() { _ = finish(false) }) // it writes nothing
	v.mu.Lock()
	defer v.mu.Unlock()
	v.waits[v.Call] = func(outcome Outcome) error {
		defer cancel()
		if !keep() {
			return errors.New("a part was not told in time")
		}
		return finish(outcome == Landed)
	}
	return nil
}
