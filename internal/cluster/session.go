package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ferry/ferry/internal/base/await"
	"github.com/ferry/ferry/internal/base/failure"
	"github.com/ferry/ferry/internal/cluster/assignment"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/queues/provider"
)

// session has a branch at each part that it uses.
type session struct {
	member  *Member
	options queues.SessionOptions
	relay   bool
	life    context.Context
	end     context.CancelFunc

	mu       sync.Mutex // guards the fields below, and is held while a branch opens
	branches map[assignment.Name]*branch
	// claimed is set once it has a link. A branch that it then loses is not replaced.
	claimed []place
	// failed is a relay's first failed write.
	failed error
}

// branch is a session at one part's broker, for one tenure.
type branch struct {
	peerConn   *peerConn
	assignment assignment.Name
	id         uint64
	lost       atomic.Bool
}

var errSessionClosed = failure.Of(queues.ErrClosed, "the session is closed")

// NewSession implements provider.Broker.
func (b Broker) NewSession(options queues.SessionOptions) (provider.Session, error) {
	if b.member.life.Err() != nil {
		return nil, errStopping
	}
	return b.newSession(options, false), nil
}

// NewRelay implements provider.Broker.
func (b Broker) NewRelay() (provider.Session, error) {
	if b.member.life.Err() != nil {
		return nil, errStopping
	}
	return b.newSession(queues.SessionOptions{}, true), nil
}

func (b Broker) newSession(options queues.SessionOptions, relay bool) *session {
	options.ClientID = cmp.Or(options.ClientID, rand.Text())
	s := &session{member: b.member, options: options, relay: relay, branches: map[assignment.Name]*branch{}}
	s.life, s.end = context.WithCancel(context.Background())
	return s
}

func inBranch[A any](ctx context.Context, b *branch, c call[A]) (A, error) {
	answer, err := callOn(ctx, b.peerConn, request{Assignment: b.assignment, Branch: b.id}, c)
	if isLost(err) && !b.lost.Swap(true) {
		go b.close()
	}
	return answer, err
}

func (b *branch) close() {
	b.peerConn.member.branches.Delete(b.id)
	_, _ = callOn(context.Background(), b.peerConn, request{Assignment: b.assignment, Branch: b.id}, closeCall{}) // it ends with its peer connection anyway
}

// branchOf gives the branch that has a delivery in hand, or nil.
func (m *Member) branchOf(d queues.Delivery) *branch {
	found, _ := m.branches.Load(d.Ticket.Session)
	b, _ := found.(*branch)
	return b
}

func (b *branch) live() bool { return b != nil && !b.lost.Load() && b.peerConn.life.Err() == nil }

// branchAt fails with errMoved while the assignment has no holder that answers.
func (s *session) branchAt(ctx context.Context, name assignment.Name) (*branch, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch b := s.branches[name]; {
	case s.life.Err() != nil:
		return nil, errSessionClosed
	case b.live():
		return b, nil
	case s.claimed != nil:
		return nil, unavailable("%s has moved to another member", name)
	}
	l, err := s.member.connAt(ctx, name)
	if err != nil {
		return nil, err
	}
	b := &branch{peerConn: l, assignment: name, id: s.member.numbers.Add(1)}
	if _, err := inBranch(ctx, b, openCall{s.options, s.relay}); err != nil {
		return nil, harmless(err)
	}
	if before := s.branches[name]; before != nil {
		s.member.branches.Delete(before.id)
	}
	s.branches[name] = b
	s.member.branches.Store(b.id, b)
	return b, nil
}

// callAt is for calls that may be made again at the next holder.
func callAt[A any](s *session, name assignment.Name, c call[A]) (answer A, err error) {
	err = s.member.patientlyAt(s.life, name, func() error {
		b, err := s.branchAt(s.life, name)
		if err == nil {
			answer, err = inBranch(s.life, b, c)
		}
		return harmless(err)
	})
	return answer, err
}

func (s *session) Temporary(topic bool) (queues.Destination, error) {
	d, err := callAt(s, assignment.OfMember(s.member.Name), temporaryCall{topic})
	d.Name += temporaryMark + s.member.Name
	return d, err
}

// Claim takes the link at every part. They share its note, which is final once the last
// has seen to it that nothing more can land.
func (s *session) Claim(link string, on queues.Destination) (note []byte, err error) {
	r, err := s.member.open(on)
	if isGone(err) {
		r, err = layout{places: []place{{assignment: assignment.OfMember(s.member.Name)}}}, nil // its note can still be removed
	}
	for i := 0; i < len(r.places) && err == nil; i++ {
		note, err = callAt(s, r.places[i].assignment, claimCall{link})
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.claimed = r.places
	return note, err
}

// GiveBack passes over what was at a part that has moved, which comes again anyway.
func (s *session) GiveBack(why queues.Why, deliveries ...queues.Delivery) (err error) {
	byBranch := map[*branch][]queues.Ticket{}
	for _, d := range deliveries {
		if b := s.member.branchOf(d); b.live() {
			byBranch[b] = append(byBranch[b], d.Ticket)
		}
	}
	for b, tickets := range byBranch {
		if _, failed := inBranch(context.Background(), b, releaseCall{tickets, why}); !isLost(failed) {
			err = cmp.Or(err, failed)
		}
	}
	return err
}

func (s *session) Rollback() (err error) {
	for _, b := range s.opened() {
		if _, failed := inBranch(context.Background(), b, rollbackCall{}); !isLost(failed) {
			err = cmp.Or(err, failed)
		}
	}
	return err
}

func (s *session) Close() {
	s.end()
	await.Each(s.opened(), (*branch).close)
}

func (s *session) opened() []*branch {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.branches))
}
