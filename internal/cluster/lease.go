package cluster

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/ferry/ferry/internal/base/await"
	"github.com/ferry/ferry/internal/base/release"
	"github.com/ferry/ferry/internal/cluster/assignment"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/deadletter"
	"github.com/ferry/ferry/internal/store/postgres"
	"github.com/ferry/ferry/internal/store/schema"
)

// beat is the time between renewals, each of which also surveys the cluster.
func (m *Member) beat() time.Duration { return min(m.Lease/4, time.Second) }

func (m *Member) keepLease() {
	// After an outage every lease has run out, and the first member back must not take all.
	var spareUntil time.Time
	for {
		select {
		case <-m.life.Done():
			return
		case <-m.look:
		case <-time.After(m.beat()):
		}
		last := m.view.Load()
		if last.trouble != nil {
			spareUntil = time.Now().Add(m.Lease)
		}
		switch err := m.renew(spareUntil); {
		case err != nil:
			if last.trouble == nil {
				m.Log.Error("this member acknowledges nothing until the database is back", "error", err)
			}
			if errors.Is(err, postgres.ErrLost) { // which the other members may be unable to see
				m.complain("database", fmt.Errorf("member %s has stopped its work: %w", m.Name, err))
			}
			troubled := *last
			troubled.trouble, troubled.stale = err, make(chan struct{})
			m.show(&troubled)
		case last.trouble != nil:
			m.complain("database", nil)
			m.Log.Info("the database is back")
		}
	}
}

func (m *Member) renew(spareUntil time.Time) error {
	m.mu.Lock()
	m.note.Protocol, m.note.Version = protocol, release.Version()
	text, _ := json.Marshal(m.note) // it has only text and numbers
	m.mu.Unlock()
	last, asked := m.view.Load(), time.Now()
	survey, err := m.database.Renew(m.Name, m.Lease, text)
	if err != nil {
		return err
	}
	m.database.ServeUntil(asked.Add(m.Lease))
	members := make([]*peer, len(survey.Members))
	for i, row := range survey.Members {
		members[i] = m.readPeer(row, last.member(row.Name))
		members[i].spared = !row.Left && asked.Before(spareUntil) && last.member(row.Name).up()
	}
	v := newView(members, survey.Assignments)
	v.asked = asked
	m.reckon(v)
	m.show(v)
	m.hangUp(func(l *peerConn) bool {
		return v.find(func(p *peer) bool { return p.Token == l.token && p.up() }) == nil
	})
	return nil
}

func (m *Member) show(v *view) {
	close(m.view.Swap(v).stale)
	await.Signal(m.wake)
}

// readPeer leaves out terms that cannot be read, until the next renewal.
func (m *Member) readPeer(row postgres.Member, before *peer) *peer {
	p := &peer{Member: row}
	_ = json.Unmarshal(row.Note, &p.note) // a member without a note is given nothing
	if before != nil && before.terms != nil && before.Terms == p.Terms {
		p.terms = before.terms
	} else if p.Alive && p.Terms != "" {
		if text, err := m.get(schema.Terms + p.Name); err == nil && digest(text) == p.Terms {
			_ = json.Unmarshal(text, &p.terms) // as above
		} else if before != nil && before.Token == p.Token {
			p.terms, p.Terms = before.terms, before.Terms
		}
	}
	return p
}

func digest(text []byte) string {
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:12])
}

// publish tells the others of this member's terms.
func (m *Member) publish(terms Terms) error {
	text, _ := json.Marshal(terms) // it has only text and numbers
	m.mu.Lock()
	known := m.note.Terms == digest(text)
	m.mu.Unlock()
	if known {
		return nil
	}
	lease, err := m.db.Acquire("terms")
	if err == nil {
		err = m.db.Commit(store.Change{Lease: lease, Puts: []store.Put{{Key: schema.Terms + m.Name, Value: text}}})
	}
	if err == nil {
		m.mu.Lock()
		m.note.Terms = digest(text)
		m.mu.Unlock()
	}
	return err
}

// reckon has what the other members hold count against the quota.
func (m *Member) reckon(v *view) {
	var used, letters store.Usage
	for _, p := range v.members {
		if p.up() && p.Name != m.Name {
			used, letters = used.Plus(p.Used), letters.Plus(p.Letters)
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.note.Used, m.note.Letters = m.db.Reckon(func(owner string) bool {
		if owner == deadletter.Owner {
			return m.tenures[assignment.Coordinator] != nil
		}
		return m.tenures[assignment.Name(owner)] != nil && owner != string(assignment.Coordinator) || m.tenures[assignment.OfBridge(owner)] != nil
	}, used, letters)
}

// Trouble says why the member can do nothing, or is nil.
func (m *Member) Trouble() error {
	switch v := m.view.Load(); {
	case v.trouble != nil:
		return unavailable("member %s cannot use the database: %v", m.Name, v.trouble)
	case m.lapsed(v):
		return unavailable("member %s has not renewed its lease for %s: the database does not answer", m.Name, time.Since(v.asked).Round(time.Second))
	}
	return nil
}

// lapsed is true once others may have taken this member's assignments.
func (m *Member) lapsed(v *view) bool { return time.Since(v.asked) >= m.Lease }

// refresh waits for a view that shows all that has been done so far.
func (m *Member) refresh() (*view, error) {
	for since, timeout := time.Now(), time.After(m.Lease); ; {
		v := m.view.Load()
		if err := m.Trouble(); err != nil || v.asked.After(since) {
			return v, err
		}
		await.Signal(m.look)
		select {
		case <-v.stale:
		case <-timeout:
			return v, fmt.Errorf("%w: the database does not answer", errUnavailable)
		case <-m.life.Done():
			return v, errStopping
		}
	}
}
