package cluster

import (
	"context"
	"errors"
	"maps"
	"net"
	"reflect"
	"slices"
	"sync"

	"github.com/ferry/ferry/internal/base/await"
	"github.com/ferry/ferry/internal/base/failure"
	"github.com/ferry/ferry/internal/cluster/assignment"
)

// host answers one peer connection.
type host struct {
	member *Member
	// life ends with the connection.
	life context.Context

	mu       sync.Mutex // guards the fields below, and those of its hosted sessions
	calls    map[uint64]context.CancelFunc
	sessions map[uint64]*hostedSession
	// waits has the work that a finishCall is to end, by its call. It outlasts its branch.
	waits   map[uint64]func(outcome) error
	tickets uint64
}

func (m *Member) host(conn net.Conn) {
	life, end := context.WithCancel(context.Background())
	defer end()
	h := &host{member: m, life: life, calls: map[uint64]context.CancelFunc{}, sessions: map[uint64]*hostedSession{}, waits: map[uint64]func(outcome) error{}}
	p := newPipe(life, end, conn, m.Lease)
	var answering sync.WaitGroup
	receiveAll(p, func(r request) (err error) {
		serve := func(*visit) (any, error) {
			return none{}, errors.New("the member that was asked has an older Ferry, which cannot do that; finish the upgrade first")
		}
		if read := operations[r.Op]; read != nil {
			serve, err = read(p.in)
		} else {
			err = p.in.DecodeValue(reflect.Value{})
		}
		if err == nil {
			answering.Go(func() { h.respond(p, r, serve) })
		}
		return err
	})
	answering.Wait()
	await.Each(slices.Collect(maps.Values(h.sessions)), func(g *hostedSession) { g.session.Close() })
}

// visit is one call.
type visit struct {
	*host
	request
	ctx context.Context
}

func (h *host) respond(p *pipe, r request, serve func(*visit) (any, error)) {
	ctx, cancel := context.WithCancel(h.life)
	defer cancel()
	h.mu.Lock()
	h.calls[r.Call] = cancel
	h.mu.Unlock()
	var answer any = none{}
	err := failure.Of(errMoved, "member %s answers at another member's address; unless it has just been restarted, give each its own listen.http or cluster.advertise", h.member.Name)
	if r.Token == h.member.database.Token() {
		answer, err = serve(&visit{h, r, ctx})
	}
	h.mu.Lock()
	delete(h.calls, r.Call)
	h.mu.Unlock()
	kind, text := kinds.Flatten(err)
	p.send(reply{r.Call, text, kind, answer == none{}}, answer)
}

// atPart runs do with the broker that the call is for.
func atPart[A any](v *visit, do func(*part) (A, error)) (answer A, _ error) {
	p := v.member.partAt(v.Assignment)
	if p == nil {
		return answer, errMoved
	}
	return do(p)
}

// partAt is nil unless the assignment's broker is here, and can still write.
func (m *Member) partAt(name assignment.Name) *part {
	m.mu.Lock()
	defer m.mu.Unlock()
	if t := m.tenures[name]; t != nil && !m.hasLost(m.view.Load(), name, t) {
		return t.part
	}
	return nil
}

type pingCall struct{}

func (pingCall) serve(*visit) (none, error) { return none{}, nil }

// lookCall has a member survey the cluster now.
type lookCall struct{}

func (lookCall) serve(v *visit) (none, error) {
	await.Signal(v.member.look)
	return none{}, nil
}

type cancelCall struct{ Call uint64 }

func (c cancelCall) serve(v *visit) (none, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if cancel := v.calls[c.Call]; cancel != nil {
		cancel()
	}
	return none{}, nil
}

// finishCall ends the work that an earlier call has begun, and waits for it.
type finishCall struct {
	Call    uint64
	Outcome outcome
}

func (c finishCall) serve(v *visit) (none, error) {
	v.mu.Lock()
	wait := v.waits[c.Call]
	delete(v.waits, c.Call)
	v.mu.Unlock()
	if wait == nil {
		return none{}, errors.New("the member that holds the destination knows of no such transaction")
	}
	return none{}, wait(c.Outcome)
}

// leaveToFinish gives the number for the finishCall.
func (v *visit) leaveToFinish(wait func(outcome) error) uint64 {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.waits[v.Call] = wait
	return v.Call
}
