package cluster

import (
	"context"
	"errors"
	"maps"
	"net"
	"slices"
	"sync"

	"github.com/ferry/ferry/broker"
	"github.com/ferry/ferry/internal/failure"
	"github.com/ferry/ferry/internal/hub"
	"github.com/ferry/ferry/internal/imported"
	"github.com/ferry/ferry/internal/post"
	"github.com/ferry/ferry/internal/store"
)

// host answers one line.
type host struct {
	member *Member
	// life ends with the connection.
	life context.Context

	mu     sync.Mutex // guards the fields below, and those of its guests
	calls  map[uint64]context.CancelFunc
	guests map[uint64]*guest
	// waits has the transactions that are on their way. They outlast their branches.
	waits   map[uint64]func(Outcome) error
	tickets uint64
}

func (m *Member) host(conn net.Conn) {
	life, end := context.WithCancel(context.Background())
	defer end()
	h := &host{member: m, life: life, calls: map[uint64]context.CancelFunc{}, guests: map[uint64]*guest{}, waits: map[uint64]func(Outcome) error{}}
	p := newPipe(life, end, conn, m.Lease)
	var answering sync.WaitGroup
	receiveAll(p, func(r *Request) { answering.Go(func() { send(p, h.respond(r)) }) })
	answering.Wait()
	var closing sync.WaitGroup
	for _, g := range h.guests {
		closing.Go(g.session.Close)
	}
	closing.Wait()
}

// visit is one call.
type visit struct {
	*host
	*Request
	ctx    context.Context
	answer *Answer
	// part is set for a call to a post, and guest for one to a branch.
	part  *part
	guest *guest
}

func (h *host) respond(r *Request) *Answer {
	answer := &Answer{Call: r.Call}
	ctx, cancel := context.WithCancel(h.life)
	defer cancel()
	h.mu.Lock()
	h.calls[r.Call] = cancel
	h.mu.Unlock()
	answer.fail((&visit{host: h, Request: r, ctx: ctx, answer: answer}).serve())
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.calls, r.Call)
	return answer
}

func (v *visit) serve() error {
	m := v.member
	if v.Token != "" && v.Token != m.database.Token() {
		return failure.Of(errMoved, "member %s answers at another member's address; unless it has just been restarted, give each its own listen.http or cluster.advertise", m.Name)
	}
	switch v.Op {
	case "ping":
	case "look":
		signal(m.look)
	case "cancel":
		v.mu.Lock()
		defer v.mu.Unlock()
		if cancel := v.calls[v.Number]; cancel != nil {
			cancel()
		}
	case "wait":
		return v.wait()
	case "report":
		v.answer.Bytes = m.work.Report()
	case "statuses":
		v.answer.Statuses = m.heldStatuses()
	case "revive bridge":
		if v.Revival.Messages = v.Messages; !m.Serves(v.Post) {
			return errMoved
		}
		return m.work.Revive(v.ctx, v.Revival)
	default:
		if v.Branch != 0 {
			return v.serveBranch()
		}
		if v.part = m.partAt(v.Post); v.part == nil {
			return errMoved
		}
		return v.manage()
	}
	return nil
}

// partAt is nil unless the post's broker is here, and can still write.
func (m *Member) partAt(name post.Name) *part {
	m.mu.Lock()
	defer m.mu.Unlock()
	if t := m.tenures[name]; t != nil && !m.hasLost(m.view.Load(), name, t) {
		return t.part
	}
	return nil
}

// heldStatuses has one for each part that is held, with no backlogs if it is not in use.
func (m *Member) heldStatuses() (all []broker.Status) {
	for _, name := range slices.Sorted(maps.Keys(m.held())) {
		p := m.partAt(name)
		if p == nil {
			continue
		}
		own, isPart := name.Part()
		member, _ := name.Member()
		found := !isPart
		for _, s := range p.Statuses() {
			if _, isOutbox := outboxOf(s.Destination); s.Destination.Temporary() {
				s.Destination.Name += temporaryMark + member
			} else if !isOutbox && (!isPart || s.Destination != own) {
				continue
			}
			all, found = append(all, s), found || s.Destination == own
		}
		if !found {
			all = append(all, broker.Status{Destination: own, Orphaned: true})
		}
	}
	return all
}

// manage serves the calls that need no session.
func (v *visit) manage() (err error) {
	p, a, d := v.part, v.answer, v.Destination
	v.Selection.From = d
	switch v.Op {
	case "status":
		a.Statuses = make([]broker.Status, 1)
		a.Statuses[0], err = p.Status(d)
	case "largest":
		var largest int
		largest, err = p.Largest(d)
		a.Count = int64(largest)
	case "idle":
		if name := string(v.Post); len(p.Statuses()) > 0 || v.member.db.HasLetters(name) || v.member.db.HasLetters(imported.Prefix+d.Name) {
			err = broker.ErrInUse
		}
	case "room":
		a.Room.Messages, a.Room.Bytes = hub.Inner.Of(p.broker).RoomIn(d, v.Kept)
	case "browse":
		return v.browse()
	case "count":
		a.Tally, err = p.Count(v.ctx, v.Selection, v.Within)
	case "purge":
		a.Count, err = p.Purge(v.ctx, v.Selection, v.Within)
	case "move":
		a.Count, err = p.move(v.ctx, v.Selection, v.To, v.Within)
	case "pause":
		err = p.Pause(d, v.Sides)
	case "resume":
		err = p.Resume(d, v.Sides)
	case "prepare drop":
		return v.prepareDrop()
	case "expire":
		a.Bytes = []byte(p.ExpireCarried(d, v.Key, v.Messages[0]))
	case "revive":
		v.Revival.Messages = v.Messages
		err = p.Revive(v.ctx, d, v.Text, v.Revival)
	default:
		err = errors.New("the member that holds the destination has another release of Ferry, and cannot do that; finish the upgrade first")
	}
	return err
}

// browse gives a page, from after the position in Number.
func (v *visit) browse() error {
	a, room := v.answer, store.Usage{Messages: 100, Bytes: 1 << 20}
	for m, err := range v.part.Browse(v.ctx, v.Selection, v.Number) {
		if err != nil {
			return err
		}
		a.Messages, a.Numbers, a.InFlight = append(a.Messages, m.Message), append(a.Numbers, m.Position), append(a.InFlight, m.InFlight)
		if room = room.Minus(store.Usage{Messages: 1, Bytes: int64(m.Size())}); room.Messages <= 0 || room.Bytes <= 0 {
			break
		}
	}
	return nil
}
