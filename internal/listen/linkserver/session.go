package linkserver

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/client"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/wire/link"
)

// A live client is heard every link.HoldTime and a round trip.
const (
	// silentForRival is how long a session must be unheard to lose its link to another.
	silentForRival = 5 * time.Second
	// silentForGood is longer, so that a congested line alone ends no session.
	silentForGood = 30 * time.Second
)

// ending is why a session is over, where no call of it was wrong.
type ending string

func (e ending) Error() string { return string(e) }

const (
	errNoSession ending = "the Ferry that was called has restarted or ended the session; behind a load balancer, all requests must reach the same one"
	errStopping  ending = "the Ferry that was called is stopping"
	errGone      ending = "a connection between the two Ferries broke"
	errSilent    ending = "the Ferry that was called heard nothing from this one for too long"
	errReplaced  ending = "the same bridge has connected again; if its data folder was copied, run ferry reset-identity on the copy"
	errRepeat    ending = "a request arrived twice, as when a proxy tries again"
	errGap       ending = "a request did not arrive, so those behind it were dropped"
)

// session is a source or a target that another Ferry has open.
type session struct {
	h        *Handler
	id, user string
	client   *client.Connection
	link     adapters.Link
	// local is whichever of source and target is set.
	local interface {
		Recover(context.Context, adapters.Checkpoint) (adapters.Proof, error)
		Close() error
	}
	source engine.MeteredSource
	target adapters.Target

	life   context.Context
	cancel context.CancelCauseFunc
	ended  sync.Once
	// recovering is set once Recover has been called, and ready once it has worked.
	recovering, ready atomic.Bool
	// journal and exact are the client's, and are set before ready.
	journal string
	exact   bool
	// inUse is shared by the calls into local. Recover and Close have it alone.
	inUse            sync.RWMutex
	writes, receives *sequence

	mu       sync.Mutex // guards the fields below
	heard    time.Time
	reaper   *time.Timer
	warnings []string
	// parts are the start of a frame. They count as the client's memory.
	parts []byte
	polls
}

func (s *session) begin() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.life, s.cancel = context.WithCancelCause(s.client.Context())
	s.heard, s.reaper = time.Now(), time.AfterFunc(silentForGood, func() { _ = s.end(errSilent) })
}

func (s *session) hear() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.life.Err() == nil {
		s.heard = time.Now()
		s.reaper.Reset(silentForGood)
	}
}

func (s *session) silence() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Since(s.heard)
}

// end returns once the session's lock and messages are free, and gives the first
// cause that it was called with.
func (s *session) end(cause error) error {
	s.cancel(cause)
	s.ended.Do(func() {
		s.inUse.Lock()
		_ = s.local.Close() // it never fails
		s.inUse.Unlock()
		s.client.Close()

		s.mu.Lock()
		s.reaper.Stop()
		s.parts = nil
		s.mu.Unlock()

		s.h.mu.Lock()
		delete(s.h.sessions, s.id)
		s.h.mu.Unlock()
	})
	return context.Cause(s.life)
}

func (s *session) warn(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.warnings = append(s.warnings, text)
}

// use makes a call into local, unless the session is over or has not recovered.
func (s *session) use(do func() error) error {
	s.inUse.RLock()
	defer s.inUse.RUnlock()
	switch {
	case s.life.Err() != nil:
		return context.Cause(s.life)
	case !s.ready.Load():
		return errNotRecovered
	}
	return do()
}

func (s *session) serve(c *call, name string, number uint64) (answer link.Answer, items []adapters.Item, err error) {
	// A client never gives up on a call and goes on with the session.
	defer context.AfterFunc(c.r.Context(), func() { _ = s.end(errGone) })()
	switch isSource := s.source != nil; {
	case name == link.Part, name == link.Recover, name == link.Send && !isSource, name == link.Ack && isSource:
		answer, err = s.write(c, name, number)
	case name == link.Receive && isSource:
		items, err = s.receive(c, number)
	default:
		answer, err = s.serveUnnumbered(c, name)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	answer.Warnings, s.warnings = s.warnings, nil
	return answer, items, err
}

func (s *session) serveUnnumbered(c *call, name string) (answer link.Answer, err error) {
	request, err := c.request()
	switch {
	case err != nil:
	case name == link.Hold:
		select {
		case <-s.life.Done():
			err = context.Cause(s.life)
		case <-time.After(link.HoldTime):
		}
	case name == link.Close:
		_ = s.end(errGone)
	case name == link.Drain:
		s.drain(request.Receive)
	case name == link.Check:
		answer, err = s.check()
	default:
		err = unknownCall(name)
	}
	return answer, err
}

func (s *session) check() (answer link.Answer, err error) {
	err = s.use(func() (err error) {
		if s.target != nil {
			return s.target.Check(s.life)
		}
		answer.Backlog, err = s.source.Check(s.life) // local allows it beside a Receive
		return err
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	answer.Delivered = s.delivered
	return answer, err
}
