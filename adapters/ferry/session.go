package ferry

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/wire/link"
)

const (
	// goodbyeTime is how long Close tries to tell the far side.
	goodbyeTime = 500 * time.Millisecond
	// minSilence keeps a short transaction_timeout from ending a session that is only idle.
	minSilence = 3 * time.Second
)

var errClosed = errors.New("the link is closed")

// session is what a source and a target share. Its first failure ends it.
type session struct {
	*peer
	adapter *adapter
	link    adapters.Link
	id      string
	maxBody int
	writes  sequence
	// roundTrip is how long the quicker of the opening and the recovery took.
	roundTrip time.Duration

	life context.Context
	fail context.CancelCauseFunc
	// requests are the goroutines that Close waits for.
	requests sync.WaitGroup
}

func (a *adapter) open(ctx context.Context, l adapters.Link, asSource bool) (*session, link.Answer, error) {
	began := time.Now()
	p, opened, err := a.greet(ctx, l, link.Open, asSource)
	if err != nil {
		return nil, opened, err
	}
	p.met = true
	s := &session{peer: p, adapter: a, link: l, id: opened.Session, maxBody: a.recall(l).maxBody, roundTrip: time.Since(began)}
	s.writes.session = s
	s.life, s.fail = context.WithCancelCause(context.Background())
	s.requests.Go(s.hold)
	return s, opened, nil
}

// hold keeps a request standing. By it the far side knows that this process lives,
// and learns at once when it dies.
func (s *session) hold() {
	silence := link.HoldTime + max(s.link.Timeout, minSilence)
	for s.life.Err() == nil {
		timer := time.AfterFunc(silence, func() { s.fail(fmt.Errorf("nothing was heard for %s; check the network", silence)) })
		_, _ = s.call(s.life, link.Hold, link.Request{}) // a failure ends the session
		timer.Stop()
	}
}

// call makes a call that has no number.
func (s *session) call(ctx context.Context, name string, request link.Request) (link.Answer, error) {
	defer s.endWith(ctx)()
	answer, err := s.ask(s.life, s.id+"/"+name, request)
	if err != nil {
		return answer, s.failed(err)
	}
	s.passOn(answer.Warnings)
	return answer, nil
}

// endWith ends the session if the context ends before stop is called.
func (s *session) endWith(ctx context.Context) (stop func() bool) {
	return context.AfterFunc(ctx, func() { s.fail(fmt.Errorf("the other Ferry did not answer in time: %w", ctx.Err())) })
}

// failed ends the session, and gives the first cause of that.
func (s *session) failed(err error) error {
	s.fail(err)
	return fmt.Errorf("%s: %w", s.place, context.Cause(s.life))
}

func (s *session) passOn(warnings []string) {
	for _, text := range warnings {
		s.link.Warn("at " + s.place.hosts + ", " + text)
	}
}

func (s *session) Recover(ctx context.Context, checkpoint adapters.Checkpoint) (adapters.Proof, error) {
	request := link.Request{
		Level: checkpoint.Level, Journal: checkpoint.Journal, Last: link.Mark(checkpoint.Last),
		State: checkpoint.State, TakeOver: checkpoint.TakeOver,
	}
	for _, item := range checkpoint.Unanswered {
		request.Unanswered = append(request.Unanswered, link.Mark(item.Mark))
	}
	began := time.Now()
	c := s.writes.begin(link.Recover, request, nil)
	if err := c.wait(ctx); err != nil {
		return adapters.Proof{}, err
	}
	s.roundTrip = min(s.roundTrip, time.Since(began))
	proof := adapters.Proof{Doubt: c.answer.Doubt, Stranger: c.answer.Stranger, State: c.answer.State}
	for i := range len(c.answer.Outcomes) {
		proof.Outcomes = append(proof.Outcomes, c.answer.Outcomes.At(i))
	}
	for _, mark := range c.answer.Marks {
		proof.Marks = append(proof.Marks, adapters.Mark(mark))
	}
	return proof, nil
}

func (s *session) Close() error {
	// Breaking off the Hold says the same, but not through every proxy.
	healthy := s.life.Err() == nil
	s.fail(errClosed)
	if healthy {
		ctx, cancel := context.WithTimeout(context.Background(), goodbyeTime)
		defer cancel()
		_, _ = s.ask(ctx, s.id+"/"+link.Close, link.Request{}) // the next opening says it again
	}
	s.adapter.remember(s.link, func(p *past) { p.abandon(s.id) })
	s.requests.Wait()
	s.transport.CloseIdleConnections()
	return nil
}

// maxAbandoned covers a few connects in a row whose close went unheard.
const maxAbandoned = 4

// past is what a link's next session gains from the earlier ones.
type past struct {
	// abandoned are sessions that the far side may take for alive.
	abandoned []string
	// maxBody is the largest request that is thought to pass the proxies.
	maxBody int
}

func (a *adapter) remember(l adapters.Link, change func(*past)) {
	key := l.Name + " " + l.Endpoint.String()
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.pasts[key] == nil {
		a.pasts[key] = &past{maxBody: link.MaxBody}
	}
	change(a.pasts[key])
}

func (a *adapter) recall(l adapters.Link) (now past) {
	a.remember(l, func(p *past) { now = *p })
	return now
}

func (p *past) abandon(session string) {
	p.abandoned = append([]string{session}, p.abandoned[:min(len(p.abandoned), maxAbandoned-1)]...)
}
