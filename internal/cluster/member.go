// Package cluster makes a Ferry one of several that share PostgreSQL.
//
// Each member renews a lease in the database, and holds some of the assignments. All work out
// the same placement from the same survey, so there is no leader. Taking an assignment raises
// its epoch, which every commit checks; nothing else is needed for safety.
//
// Each part of a destination has a broker of its own at its holder. Broker joins them
// all into one, by calls between the members.
package cluster

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferry/ferry/internal/base/await"
	"github.com/ferry/ferry/internal/cluster/assignment"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/deadletter"
	"github.com/ferry/ferry/internal/store/postgres"
)

// Options say who a member is.
type Options struct {
	// Name is the member's. Cluster is empty for the name that the database has.
	Name, Cluster string
	URL           string
	Password      func() (string, error)
	Lease         time.Duration
	// Advertise is where the others reach this member. Empty is its listener's address.
	Advertise string
	// Waiting is called when Join has to wait.
	Waiting func()
	Limits  store.Limits
	Log     *slog.Logger
}

// Work is what a member does with its assignments, apart from running their brokers.
type Work interface {
	// Terms reads the stored definitions again.
	Terms() (Terms, error)
	// Assign stops what is not held, and starts what is. Lost assignments cannot be written to.
	Assign(held, lost map[assignment.Name]bool) error
	// Answer serves what a member's Work has given to AskHolder or AskAll. changedNothing lets
	// the request be made again at the next holder.
	Answer(ctx context.Context, request []byte) (answer []byte, changedNothing bool)
	// Replay puts dead letters back in the journal of a bridge that is held.
	Replay(context.Context, deadletter.Replay) error
}

// Member is this process's place in a cluster. It is safe for concurrent use.
type Member struct {
	Options
	database *postgres.Store
	db       *store.DB
	trust    trust
	work     Work

	view      atomic.Pointer[view]
	clientIDs queues.ClientIDs
	// branches has each *branch of this member's sessions, by id.
	branches sync.Map
	// lastOwn is the latest broker of its own assignment.
	lastOwn atomic.Pointer[part]
	// look asks for a renewal now, and wake for a round of work.
	look, wake chan struct{}
	// working ends at Stop, and life at Close.
	life, working    context.Context
	end, stopWorking context.CancelFunc
	worker, renewer  sync.WaitGroup
	// numbers is for ids. Sends and consumers take turns in where they begin.
	numbers, turns, consumers atomic.Uint64

	mu   sync.Mutex // guards the fields below
	note note
	// options are those of the whole cluster's destinations.
	options  queues.Options
	tenures  map[assignment.Name]*tenure
	conns    map[string]*peerConn
	revision int64 // rises when the terms may have changed
}

// Join waits for the database, and for the lease of any earlier member of this name to
// run out. The member holds nothing until Start. Close it.
func Join(ctx context.Context, options Options) (*Member, error) {
	m := &Member{Options: options, look: make(chan struct{}, 1), wake: make(chan struct{}, 1), tenures: map[assignment.Name]*tenure{}, conns: map[string]*peerConn{}}
	m.note.Complaints = map[string]string{}
	m.view.Store(newView(nil, nil))
	var takenSince time.Time
	for said := ""; ; {
		err := m.enter()
		taken := errors.Is(err, postgres.ErrNameTaken)
		if !taken || takenSince.IsZero() {
			takenSince = time.Now()
		}
		switch {
		case err == nil:
			m.life, m.end = context.WithCancel(context.Background())
			m.working, m.stopWorking = context.WithCancel(m.life)
			m.renewer.Go(m.keepLease)
			return m, nil
		case taken && time.Since(takenSince) > 2*m.Lease:
			return nil, errors.Join(fmt.Errorf("a member called %s is running already; give each member a name of its own", m.Name), m.closeDatabase())
		case errors.Is(err, store.ErrFenced): // by a member that is founding the cluster too
		case !taken && !errors.Is(err, postgres.ErrAway):
			return nil, errors.Join(err, m.closeDatabase())
		case err.Error() != said:
			said = err.Error()
			m.Log.Warn("waiting to join the cluster", "reason", said)
			m.Waiting()
		}
		if !await.Sleep(ctx, m.beat()) {
			return nil, errors.Join(ctx.Err(), m.closeDatabase())
		}
	}
}

func (m *Member) enter() (err error) {
	if m.database == nil {
		if m.database, err = postgres.Open(m.URL, m.Password, max(m.Lease, 5*time.Second)); err != nil {
			return err
		}
	}
	if err := m.found(); err != nil {
		return err
	}
	if m.db, err = store.New(sharedKeys{m.database, m}, "", m.Limits); err != nil {
		return err
	}
	return m.renew(time.Time{})
}

func (m *Member) closeDatabase() error {
	if m.database == nil {
		return nil
	}
	return m.database.Close()
}

// Store has the journals, the dead letters and the bridges' records.
func (m *Member) Store() *store.DB { return m.db }

// Database is for backups.
func (m *Member) Database() *postgres.Store { return m.database }

// Start begins to take assignments, and returns once a lone member is at work. It takes the
// members' calls out of the listener. That which it gives has the other connections, in
// TLS if secure is not nil, and those on which members pass on HTTP requests.
func (m *Member) Start(work Work, listener net.Listener, secure *tls.Config) net.Listener {
	m.work = work
	m.mu.Lock()
	m.note.Address = cmp.Or(m.Advertise, addressOf(listener))
	m.mu.Unlock()
	rest := m.listen(listener, secure)
	m.renewer.Go(m.keepInTouch)
	first := make(chan struct{})
	m.worker.Go(func() { m.keepWorking(sync.OnceFunc(func() { close(first) })) })
	<-first
	return rest
}

// Address is where members reach this one.
func (m *Member) Address() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.note.Address
}

// Revised has the member read its Work's terms again. With edited set, all members do.
func (m *Member) Revised(edited bool) {
	m.mu.Lock()
	if m.revision++; edited {
		m.note.Edits++
	}
	m.mu.Unlock()
	await.Signal(m.wake)
}

// Stop has the member keep what it holds, and neither take nor give up any more.
func (m *Member) Stop() {
	m.mu.Lock()
	m.note.Stopping = true
	m.mu.Unlock()
	m.stopWorking()
	m.worker.Wait()
}

// Close hands everything over at once. Stop the bridges first.
func (m *Member) Close() error {
	if m.life.Err() != nil {
		return nil //nolint:nilerr // it is closed already
	}
	m.Stop()
	await.Each(slices.Collect(maps.Keys(m.held())), m.vacate)
	m.end()
	m.renewer.Wait()
	if err := m.database.Leave(); err != nil {
		m.Log.Warn("the others take over when this member's lease runs out", "error", err)
	}
	m.tellAll()
	m.hangUp(func(*peerConn) bool { return true })
	return m.database.Close()
}
