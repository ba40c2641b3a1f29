package cluster

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/base/failure"
	"github.com/ferry/ferry/internal/cluster/assignment"
	"github.com/ferry/ferry/internal/queues"
)

// temporaryMark comes between a temporary queue's name at its member, and that member's.
const temporaryMark = "@"

// place is a part: its assignment, and its name at that assignment's broker.
type place struct {
	assignment assignment.Name
	name       queues.Destination
}

// layout is a destination as a client names it, with its parts.
type layout struct {
	name   queues.Destination
	places []place
}

// find gives the parts that there are. A part's own name means that part alone.
func (m *Member) find(v *view, d queues.Destination) layout {
	r := layout{name: d}
	if name, member, found := strings.Cut(d.Name, temporaryMark); found && d.Temporary() {
		if v.member(member).up() {
			r.places = []place{{assignment.OfMember(member), queues.Destination{Topic: d.Topic, Name: name}}}
		}
		return r
	}
	for _, part := range v.parts[wholeOf(d)] {
		if part == d || indexOf(d) == 0 {
			r.places = append(r.places, place{assignment.Of(part), part})
		}
	}
	return r
}

// existing is find, for a destination that must be there.
func (m *Member) existing(d queues.Destination) (layout, error) {
	r := m.find(m.view.Load(), d)
	if len(r.places) > 0 {
		return r, nil
	}
	v, err := m.refresh() // another member may just have made it
	if r = m.find(v, d); err != nil || len(r.places) > 0 {
		return r, err
	}
	own, err := m.rules()
	if err == nil {
		_, err = own.Status(d)
	}
	if err != nil {
		return r, err
	}
	return m.open(d) // it is declared, and its assignments are about to be added
}

// open is find, for a destination that its first use may create.
func (m *Member) open(d queues.Destination) (layout, error) {
	if r := m.find(m.view.Load(), d); len(r.places) > 0 {
		return r, nil
	}
	if err := m.screenByConfig(d, &message.Message{}); errors.Is(err, queues.ErrNotFound) {
		return m.existing(d)
	} else if err != nil && !errors.Is(err, queues.ErrTooLarge) {
		return layout{}, err
	}
	if _, isTransit := transitOf(d); isTransit || indexOf(d) > 0 || len(d.Name) > assignment.MaxName {
		return layout{}, failure.Of(queues.ErrInvalid, `in a cluster a name has at most %d bytes, and does not end in "~" and a number or begin %q; choose another`, assignment.MaxName, transitPrefix)
	}
	if err := m.create(d); err != nil {
		return layout{}, err
	}
	r := m.find(m.view.Load(), d)
	if len(r.places) == 0 {
		return r, errMoved // it had nothing in it, and has been swept away
	}
	return r, nil
}

// openWhole is open for sends, which would take a unit of order out of its part if they
// could name another.
func (m *Member) openWhole(d queues.Destination) (layout, error) {
	if indexOf(d) > 0 && !d.Temporary() {
		return layout{}, failure.Of(queues.ErrInvalid, `in a cluster a name does not end in "~" and a number, which mean a part; send to %s`, wholeOf(d))
	}
	return m.open(d)
}

// rules gives this member's own broker, for what the config alone decides. It never waits,
// and may be closed: a bridge asks about each message, also while it is being stopped.
func (m *Member) rules() (*part, error) {
	if own := m.lastOwn.Load(); own != nil {
		return own, nil
	}
	return nil, cmp.Or(m.Trouble(), errMoved)
}

func (m *Member) screenByConfig(to queues.Destination, msg *message.Message) error {
	own, err := m.rules()
	if err != nil {
		return err
	}
	return own.Screen(wholeOf(to), msg)
}

// patiently tries again while an assignment is on the move, for as long as a failover takes.
func (m *Member) patiently(ctx context.Context, try func(*view) error) error {
	var timeout <-chan time.Time
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, m.beat()) {
		if err := m.Trouble(); err != nil {
			return err
		}
		v := m.view.Load()
		err := try(v)
		if !errors.Is(err, errMoved) {
			return err
		}
		if timeout == nil {
			timeout = time.After(min(m.Lease+3*time.Second, 20*time.Second))
		}
		select {
		case <-v.stale:
		case <-time.After(pause):
		case <-timeout:
			return unavailable("%v", err)
		case <-ctx.Done():
			return unavailable("%v", err)
		case <-m.working.Done():
			return errStopping
		}
	}
}

// connAt leads to an assignment's holder.
func (m *Member) connAt(ctx context.Context, name assignment.Name) (*peerConn, error) {
	v := m.view.Load()
	holder := v.holder(name)
	if m.Holds(name) { // the view may not show it yet
		holder = v.member(m.Name)
	}
	if holder == nil {
		return nil, failure.Of(errMoved, "no member holds %s: %s", name, v.whyUnheld(name))
	}
	return m.connTo(ctx, holder)
}

// ask makes one call to an assignment's holder.
func ask[A any](ctx context.Context, m *Member, at place, c call[A]) (answer A, err error) {
	l, err := m.connAt(ctx, at.assignment)
	if err != nil {
		return answer, err
	}
	return callOn(ctx, l, request{Assignment: at.assignment, Destination: at.name}, c)
}

// insist is ask, with patience.
func insist[A any](ctx context.Context, m *Member, at place, c call[A]) (answer A, err error) {
	err = m.patientlyAt(ctx, at.assignment, func() (err error) {
		answer, err = ask(ctx, m, at, c)
		return err
	})
	return answer, err
}

// patientlyAt does not wait for an assignment that is no more.
func (m *Member) patientlyAt(ctx context.Context, name assignment.Name, try func() error) error {
	return m.patiently(ctx, func(v *view) error {
		if _, exists := v.assignments[name]; !exists {
			return unavailable("%s has just been deleted or cut anew; try again", name)
		}
		return try()
	})
}
