package roster

import (
	"context"
	"errors"

	"github.com/ferry/ferry/internal/control/api"
	"github.com/ferry/ferry/internal/store/deadletter"
)

// StopBridge stops a bridge until StartBridge, through restarts. It also ends a drain.
func (r *Roster) StopBridge(name, by string) (api.Bridge, error) {
	return r.order(name, func(e entry, kept *record) error {
		if kept.Order = newOrder(stopped, by); e.definedIn == api.Nowhere {
			kept.Order = order{}
		}
		return nil
	})
}

// StartBridge starts a bridge, even if its definition says that it is not started.
func (r *Roster) StartBridge(name, by string) (api.Bridge, error) {
	return r.order(name, func(e entry, kept *record) error {
		kept.Order = newOrder(started, by)
		if e.definedIn == api.Nowhere {
			return refuse("bridge %s is no longer defined; drain it, or define it again", name)
		}
		return e.mayRun(name)
	})
}

// Drain has a bridge or an orphan take no more, empty its journal and stay stopped.
func (r *Roster) Drain(name, by string) (api.Bridge, error) {
	return r.order(name, func(e entry, kept *record) error {
		if kept.Order = newOrder(drained, by); e.definedIn != api.Nowhere {
			// An earlier drain may have ended, with dead letters replayed since.
			present, err := r.present.Load(), e.mayRun(name)
			for _, one := range append(present.matches(name), name) {
				if e := present.entries[one]; r.Engine.Bridge(one) != nil && e.config.Draining {
					r.remove(one, e)
					err = errors.Join(err, r.add(one, e))
				}
			}
			return err
		}
		if kept.Order.Verb = emptied; kept.Last == nil {
			return refuse("the definition of bridge %s is not on record, so its selector is unknown; define a bridge with this name to forward its messages", name)
		}
		if len(kept.Last.Routes) > 0 {
			return refuse("the routes of bridge %s have gone with it; define it again to forward its messages", name)
		}
		if left := r.strandedBy(r.present.Load(), kept.Last); left != nil && r.isDrained(name) {
			return refuse("a drain empties only the journal, and that of bridge %s is empty. It has left behind %s; %s", name, left, left.advice())
		}
		if _, err := r.present.Load().lend(*kept.Last).Plan(r.byScheme); err != nil {
			return refuse("bridge %s cannot run as it was last defined (%v); define it again", name, err)
		}
		return nil
	})
}

func (e entry) mayRun(name string) error {
	if e.fault != nil {
		return refuse("bridge %s cannot run, since %s; edit it, or correct the file and reload", name, e.misfit())
	}
	return nil
}

// order lets the function give change a bridge's record, and then acts on the record.
func (r *Roster) order(name string, give func(entry, *record) error) (status api.Bridge, err error) {
	err = r.operate(func(present *plan) error {
		if status, err = r.Status(name); err != nil {
			return err
		}
		kept := present.records[name]
		if err := give(present.entries[name], &kept); err != nil {
			return err
		}
		// The order holds for all the bridge's matches, but those that have been deleted.
		amended := map[string]record{name: kept}
		for _, match := range present.matches(name) {
			if own := present.records[match]; own.Order.Verb != deleted {
				own.Order = order{}
				amended[match] = own
			}
		}
		if err := r.amendFamily(name, amended); err != nil {
			return err
		}
		if now, gone := r.Status(name); gone == nil { // an empty orphan does not show
			status = now
		}
		return nil
	})
	return status, err
}

// Replay puts dead letters back in their bridge's journal. It waits for any other
// operation, since a delete that has found the journal empty would discard them.
func (r *Roster) Replay(ctx context.Context, letters deadletter.Replay) error {
	return r.operate(func(*plan) error { return r.Engine.Replay(ctx, letters) })
}

// RetryAll ends every wait for a next try.
func (r *Roster) RetryAll() {
	for name := range r.present.Load().entries {
		if b := r.Engine.Bridge(name); b != nil {
			b.Retry()
		}
	}
}
