package cluster

import (
	"context"
	"sync"
	"time"

	"github.com/ferry/ferry/internal/base/await"
	"github.com/ferry/ferry/internal/base/failure"
)

// complain has every member's status show what is wrong about something, until it is
// called with nil.
func (m *Member) complain(about string, wrong error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if wrong == nil {
		delete(m.note.Complaints, about)
		return
	}
	if m.note.Complaints[about] == "" {
		m.Log.Warn(wrong.Error())
	}
	m.note.Complaints[about] = wrong.Error()
}

// keepInTouch complains of a member that renews its lease and cannot be reached. One that
// has failed is out of reach for a lease at most.
func (m *Member) keepInTouch() {
	reached := map[string]time.Time{}
	for await.Sleep(m.life, m.beat()) {
		members := m.view.Load().members
		failures := make([]error, len(members))
		var calling sync.WaitGroup
		for i, p := range members {
			if p.Alive && p.willing() && m.Trouble() == nil {
				calling.Go(func() { failures[i] = m.ping(p) })
			}
		}
		calling.Wait()
		for i, p := range members {
			if failures[i] == nil || reached[p.Name].IsZero() {
				reached[p.Name] = time.Now()
			}
			if time.Since(reached[p.Name]) <= m.Lease+m.beat() {
				failures[i] = nil
			}
			m.complain("member "+p.Name, failures[i])
		}
	}
}

func (m *Member) ping(p *peer) error {
	l, err := m.connTo(m.life, p)
	if err == nil {
		done := make(chan error, 1) // a call outlasts its context
		go func() {
			_, err := callOn(context.Background(), l, request{}, pingCall{})
			done <- err
		}()
		select {
		case err = <-done:
		case <-m.life.Done():
		}
	}
	if err != nil {
		return failure.Of(errMoved, "from member %s: %v", m.Name, err)
	}
	return nil
}
