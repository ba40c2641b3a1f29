package roster

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/ferry/ferry/internal/config"
	"github.com/ferry/ferry/internal/control/api"
	"github.com/ferry/ferry/internal/engine/journal"
)

const (
	// settleTime is how long the batches in flight get before a bridge is broken off.
	settleTime = 5 * time.Second
	retryTime  = time.Second
)

// Load replaces the config, unless dryRun is set, and says what that changes. With an error
// it changes nothing. It calls decided once it can no longer fail, before its first change.
func (r *Roster) Load(c config.Config, dryRun bool, decided func()) (changes []api.Change, err error) {
	err = r.operate(func(present *plan) error {
		next := r.plan(c, maps.Clone(present.records), everything, present.held)
		if changes = r.changes(present, next); dryRun {
			return nil
		}
		decided()
		r.saveOrWarn(next)
		if err := r.reconcile(present, r.withFirstSubscriptions(next)); err != nil {
			r.log.Warn("the config is in force, and what could not start yet will be tried again", "error", err)
		}
		r.awaitSubscriptions()
		return nil
	})
	return changes, err
}

// amend replaces one bridge's record. If the store fails, nothing else happens.
func (r *Roster) amend(name string, amended record) error {
	return r.amendFamily(name, map[string]record{name: amended})
}

// amendFamily is amend for the records of a bridge, and of its routes or matches.
func (r *Roster) amendFamily(name string, amended map[string]record) error {
	present := r.present.Load()
	records := maps.Clone(present.records)
	maps.Copy(records, amended)
	next := r.plan(present.config, records, name, present.held)
	if why := next.rivalry(name); why != "" {
		return refuse("%s; stop it first", why)
	}
	changed := map[string]record{}
	for _, one := range append(next.family(name), name) {
		changed[one] = next.records[one]
	}
	if err := r.save(changed); err != nil {
		return err
	}
	defer r.awaitSubscriptions()
	return r.reconcile(present, r.withFirstSubscriptions(next))
}

// reconcile stops all that changes before it starts anything: the successor of a
// bridge may have another name, and two readers of one source would break order.
func (r *Roster) reconcile(present, next *plan) error {
	r.present.Store(next)
	r.Engine.Expect(next.bridges())
	var stopping sync.WaitGroup
	for name, e := range present.entries {
		if e.held && !e.sameAs(next.entries[name]) {
			delete(r.unstarted, name)
			stopping.Go(func() { r.remove(name, e) })
		}
	}
	stopping.Wait()
	err := r.Broker.Configure(next.broker)
	for _, name := range slices.Sorted(maps.Keys(next.entries)) {
		if e := next.entries[name]; e.held && !e.sameAs(present.entries[name]) && r.life.Err() == nil {
			if failed := r.add(name, e); failed != nil {
				err = errors.Join(err, failed)
				r.startLater(name)
			}
		}
	}
	return err
}

// startLater tries an entry again until it starts, or leaves the plan. An imported destination
// cannot start while a cluster's database is away.
func (r *Roster) startLater(name string) {
	r.unstarted[name] = true
	r.watchers.Go(func() {
		for again := true; again; again = r.retry(name) {
			select {
			case <-r.life.Done():
			case <-time.After(retryTime):
			}
		}
	})
}

func (r *Roster) retry(name string) (again bool) {
	r.operating.Lock()
	defer r.operating.Unlock()
	if r.life.Err() != nil || r.unstarted[name] && r.add(name, r.present.Load().entries[name]) == nil {
		delete(r.unstarted, name)
	}
	return r.unstarted[name]
}

func (e entry) sameAs(other entry) bool {
	return e.fingerprint == other.fingerprint && e.held == other.held
}

func (r *Roster) remove(name string, e entry) {
	if e.imported != nil {
		r.Agent.Remove(e.imported.Name)
		return
	}
	r.stopSearch(name)
	ctx, cancel := context.WithTimeout(r.life, settleTime)
	defer cancel()
	r.Engine.Remove(ctx, name)
}

func (r *Roster) add(name string, e entry) error {
	switch {
	case e.fault != nil:
		r.log.Error("failed", "bridge", name, "detail", e.misfit())
		return nil //nolint:nilerr // it fails alone
	case e.imported != nil:
		return r.Agent.Add(*e.imported)
	case e.config.HasSources():
		r.startSearch(e.config)
		return nil
	case e.config.Draining && r.isDrained(name):
		e.config.Started = false
	}
	b, err := r.Engine.Add(e.config)
	if err != nil || e.order.Verb != emptied {
		return err
	}
	r.watchers.Go(func() {
		select {
		case <-r.life.Done():
		case <-b.Done():
		}
		// If this fails, the orphan shows as drained until it is deleted.
		_ = r.operate(func(present *plan) error {
			if r.Engine.Bridge(name) != b {
				return nil
			}
			return r.amend(name, record{Last: present.records[name].Last})
		})
	})
	return nil
}

func (r *Roster) isDrained(name string) bool {
	summary, err := journal.Peek(r.db, name)
	return err == nil && summary.Held.Messages == 0
}
