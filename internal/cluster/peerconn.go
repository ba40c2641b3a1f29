package cluster

import (
	"context"
	"errors"
	"net"
	"reflect"
	"sync"
	"time"

	"github.com/ferry/ferry/internal/base/await"
	"github.com/ferry/ferry/internal/base/failure"
)

// peerConn is a connection to a member, which may be this one. The sessions there end with it.
type peerConn struct {
	member *Member
	token  string
	// dialled closes once pipe or err is set.
	dialled chan struct{}
	pipe    *pipe
	err     error
	life    context.Context
	end     context.CancelFunc
	// calls has an *awaited for each, by number.
	calls sync.Map
}

// connTo fails with errMoved, since the assignment may move soon.
func (m *Member) connTo(ctx context.Context, p *peer) (*peerConn, error) {
	m.mu.Lock()
	l := m.conns[p.Token]
	if l == nil || l.life.Err() != nil {
		l = &peerConn{member: m, token: p.Token, dialled: make(chan struct{})}
		l.life, l.end = context.WithCancel(context.Background())
		m.conns[p.Token] = l
		go l.run(p)
	}
	m.mu.Unlock()
	select {
	case <-l.dialled:
		return l, l.err
	case <-ctx.Done():
		return nil, failure.Of(errMoved, "member %s does not answer at %s", p.Name, p.Address)
	}
}

func (l *peerConn) run(p *peer) {
	defer l.end()
	m := l.member
	var conn net.Conn
	if p.Token == m.database.Token() {
		var far net.Conn
		conn, far = net.Pipe()
		go m.host(far)
	} else if conn, l.err = m.dial(l.life, p.Address, callsFollow); l.err != nil {
		l.err = failure.Of(errMoved, "member %s cannot be reached at %s (%v); if it is up, check its listen.http and cluster.advertise", p.Name, p.Address, l.err)
		close(l.dialled)
		return
	}
	l.pipe = newPipe(l.life, l.end, conn, m.Lease)
	close(l.dialled)
	go receiveAll(l.pipe, l.deliver)
	for await.Sleep(l.life, m.beat()) {
		notify(l, pingCall{})
	}
}

// awaited is a call that is on its way.
type awaited struct {
	// answer points to one of the call's type.
	answer any
	done   chan error
}

func (l *peerConn) deliver(r reply) error {
	found, is := l.calls.LoadAndDelete(r.Call)
	if !is {
		return l.pipe.in.DecodeValue(reflect.Value{})
	}
	waiting := found.(*awaited)
	if r.Empty {
		waiting.answer = nil
	}
	err := l.pipe.in.Decode(waiting.answer)
	if err == nil {
		waiting.done <- kinds.Restore(r.Kind, r.Failure)
	}
	return err
}

// notify makes a call whose answer nobody waits for.
func notify[C call[none]](l *peerConn, c C) {
	l.pipe.send(request{Op: reflect.TypeFor[C]().Name(), Token: l.token}, c)
}

// callOn asks the other side to break off when the context ends, and still waits for the
// answer, since that may have messages in it.
func callOn[A any](ctx context.Context, l *peerConn, r request, c call[A]) (nothing A, _ error) {
	if l.life.Err() != nil {
		return nothing, errMoved
	}
	r.Op, r.Token, r.Call = reflect.TypeOf(c).Name(), l.token, l.member.numbers.Add(1)
	answer, done := new(A), make(chan error, 1)
	l.calls.Store(r.Call, &awaited{answer, done})
	l.pipe.send(r, c)
	var again <-chan time.Time
	for cancelled := ctx.Done(); ; {
		select {
		case err := <-done:
			return *answer, err
		case <-l.life.Done():
			return nothing, errUnanswered
		case <-cancelled:
		case <-again: // the last may have overtaken the call
		}
		cancelled, again = nil, time.After(50*time.Millisecond)
		notify(l, cancelCall{r.Call})
	}
}

// isLost is true of a call that its session at the other side has not outlived.
func isLost(err error) bool { return errors.Is(err, errMoved) || errors.Is(err, errUnanswered) }

func (m *Member) hangUp(wanted func(*peerConn) bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for token, l := range m.conns {
		if wanted(l) {
			l.end()
			delete(m.conns, token)
		}
	}
}

// askAll gives the answers of the members that are up, by name. It leaves out those that
// take longer than a moment.
func askAll[A any](m *Member, c call[A]) map[string]A {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	type result struct {
		name   string
		answer A
	}
	members := m.view.Load().members
	results := make(chan result, len(members))
	var asking sync.WaitGroup
	for _, p := range members {
		asking.Go(func() {
			if !p.Alive {
				return
			}
			if l, err := m.connTo(ctx, p); err == nil {
				if answer, err := callOn(ctx, l, request{}, c); err == nil {
					results <- result{p.Name, answer}
				}
			}
		})
	}
	go func() { asking.Wait(); cancel() }()
	<-ctx.Done()
	answers := map[string]A{}
	for range len(results) {
		r := <-results
		answers[r.name] = r.answer
	}
	return answers
}

// tellAll spares the others the wait for their next survey.
func (m *Member) tellAll() { askAll(m, lookCall{}) }
