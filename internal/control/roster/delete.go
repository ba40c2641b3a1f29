package roster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/base/effect"
	"github.com/ferry/ferry/internal/config"
	"github.com/ferry/ferry/internal/control/api"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/engine/journal"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/saf"
	"github.com/ferry/ferry/internal/store/schema"
)

const withForce = "--force (force=true)"

// Delete removes a bridge's subscription, bookkeeping, journal and stored definition.
// One that the file defines stays, stopped: were it to start, it would subscribe
// again, and read a log from its start.
func (r *Roster) Delete(ctx context.Context, name, by string, force bool, gate *effect.Gate) (done api.Deleted, err error) {
	present := r.present.Load()
	if e := present.entries[name]; e.definedIn != api.Nowhere && e.isRouteNamed(name) {
		return done, refuse("%s is a route, and its bridge would wait for it; take it out of the definition of %s first", name, schema.BridgeOf(name))
	}
	if last := present.records[name].Last; last != nil && (last.HasSources() || len(last.Routes) > 0) {
		return r.deleteFamily(ctx, name, by, force, gate)
	}
	return r.deleteOne(ctx, name, by, force, gate)
}

// deleteFamily deletes each route or match, while their logins are still defined, and then the bridge.
func (r *Roster) deleteFamily(ctx context.Context, name, by string, force bool, gate *effect.Gate) (done api.Deleted, err error) {
	present := r.present.Load()
	family := slices.DeleteFunc(present.family(name), func(one string) bool { return present.records[one].Last == nil })
	withJournals, gone := family, map[string]record{name: {Order: newOrder(deleted, by)}}
	if !present.records[name].Last.HasSources() {
		withJournals = append(slices.Clip(family), name)
	}
	// Any refusal is to come before the first is gone.
	f := effect.Finding{State: strings.Join(family, " ")}
	for _, one := range withJournals {
		_, refusal := r.deleteOne(ctx, one, by, force, effect.Trial())
		if tried, is := errors.AsType[*effect.DryRun](refusal); is {
			f.Count, f.Uncounted = f.Count+tried.Count, f.Uncounted || tried.Uncounted
		} else if err = refusal; err != nil {
			break
		}
	}
	if f.Warn("That also deletes its routes or matches (%d), and any subscription.", len(family)); err == nil {
		err = gate.Pass(f)
	}
	done.LeftBehind, done.StillInFile = []string{}, present.entries[name].definedIn == api.InFile
	for i := 0; i < len(withJournals) && err == nil; i++ {
		var one api.Deleted
		one, err = r.deleteOne(ctx, withJournals[i], by, force, new(effect.Gate))
		done.Count, done.Uncounted, done.LeftBehind = done.Count+one.Count, done.Uncounted || one.Uncounted, append(done.LeftBehind, one.LeftBehind...)
	}
	if err != nil {
		return done, err
	}
	for _, one := range family {
		gone[one] = record{} // so that a start of the bridge starts it too
	}
	return done, r.operate(func(*plan) error { return r.amendFamily(name, gone) })
}

func (r *Roster) deleteOne(ctx context.Context, name, by string, force bool, gate *effect.Gate) (done api.Deleted, err error) {
	if err := r.mayDelete(ctx, name, force); err != nil {
		return done, err
	}
	err = r.operate(func(present *plan) error {
		e, before := present.entries[name], present.records[name]
		b, kept := r.lastKnown(present, name), before
		backlog, known := r.subscribed(ctx, present, b)
		if done.Uncounted = !known; !known && !force {
			return refuse("bridge %s is not connected to its source, so Ferry cannot count the messages in any subscription there; delete it while it is defined and forwards, or discard them with %s", name, withForce)
		}
		var pending, finished, count int64
		approve := func(local effect.Tally) error {
			if count = pending + local.Messages + backlog; count > 0 && !force {
				return stillPending(name, count)
			}
			// Each arrival raises the sum, or the extent.
			f := effect.Finding{Effect: effect.Effect{Count: count, Uncounted: !known}, State: fmt.Sprint(finished+count, local.Extent)}
			if local.Messages+backlog > 0 {
				f.Warn("That counts its journal (%d) and its subscription to %s (%d).", pending, b.Source, local.Messages+backlog)
			}
			if !known {
				f.Warn("It is not connected to %s, so Ferry cannot count the messages in any subscription there. They are discarded too.", b.Source)
			}
			return gate.Pass(f)
		}
		pending, finished = r.inJournal(name)
		local, err := r.inFeed(ctx, present, b)
		if err == nil {
			err = approve(local)
		}
		if err != nil {
			return err
		}
		if kept.Order = newOrder(stopped, by); e.definedIn == api.Nowhere {
			kept.Order = order{}
		}
		if err := r.amend(name, kept); err != nil {
			return err
		}
		// It may have taken more while it stopped.
		pending, finished = r.inJournal(name)
		own, has := r.ownFeed(present, b)
		if has {
			_, err = r.Broker.Drop(ctx, own, approve)
		}
		if !has || errors.Is(err, queues.ErrNotFound) {
			err = approve(local)
		}
		if err != nil {
			return errors.Join(err, r.amend(name, before))
		}
		done.Count = count
		var unreached error
		if done.LeftBehind, unreached = r.forget(present, b); unreached != nil && !force {
			advice := "try again"
			if e.definedIn == api.Nowhere && (config.LacksLogin(b.Source) || config.LacksLogin(b.Target)) {
				advice = "Ferry does not store logins, so if that broker needs one, add a provider with its URL and login to the config, reload, and delete again"
			}
			return refuse("bridge %s is stopped, but not all of its bookkeeping could be removed (%s); %s, or leave that behind with %s", name, oneLine(unreached), advice, withForce)
		}
		done.StillInFile = e.definedIn == api.InFile
		return r.discard(name, by)
	})
	return done, err
}

// mayDelete refuses what it can foresee, while the bridge is still undisturbed.
func (r *Roster) mayDelete(ctx context.Context, name string, force bool) error {
	present := r.present.Load()
	// One that has left the config with an empty journal does not show, but may have a subscription on another broker.
	if _, err := r.Status(name); err != nil && (present.records[name].Last == nil || strings.HasPrefix(name, schema.Imported)) {
		return err
	}
	if force {
		return nil
	}
	pending, _ := r.inJournal(name)
	if local, _ := r.inFeed(ctx, present, r.lastKnown(present, name)); pending+local.Messages > 0 { // Delete meets any error again
		return stillPending(name, pending+local.Messages)
	}
	if e := present.entries[name]; e.definedIn != api.Nowhere && e.fault == nil {
		if agreement, err := impatient(e.config).Probe(ctx, r.byScheme, r.db.Name()); err != nil && agreement.Take.End == "" {
			return refuse("bridge %s cannot reach an end (%s); try again, or delete it with %s, which may leave a subscription or bookkeeping there", name, oneLine(err), withForce)
		}
	}
	return nil
}

func stillPending(name string, n int64) error {
	return refuse("bridge %s still has messages (%d) in its journal or its subscription; let it forward them, or discard them with %s", name, n, withForce)
}

// lastKnown is enough of a bridge to find what it has on its brokers.
func (r *Roster) lastKnown(present *plan, name string) engine.Config {
	if e, planned := present.entries[name]; planned && e.fault == nil {
		return e.config
	}
	if last := present.records[name].Last; last != nil {
		return present.lend(*last)
	}
	// What cannot be read here is reported as left behind.
	b := engine.Defaults()
	summary, _ := journal.Peek(r.db, name)
	b.Name = name
	b.Source, _ = adapters.ParseEndpoint(summary.Source)
	b.Target, _ = adapters.ParseEndpoint(summary.Target)
	return present.lend(b)
}

// subscribed counts the messages that would go with b's subscription on another broker.
func (r *Roster) subscribed(ctx context.Context, present *plan, b engine.Config) (messages int64, known bool) {
	if _, isLocal := config.Local(b.Source); isLocal || r.heir(present, b) != "" || present.records[b.Name].Order.Verb == deleted {
		return 0, true
	}
	return r.Engine.Subscribed(ctx, impatient(b))
}

// inJournal counts the messages that a bridge's journal holds, and those that it is done with.
func (r *Roster) inJournal(name string) (pending, finished int64) {
	// The store lags behind a bridge that runs.
	if running := r.Engine.Bridge(name); running != nil {
		if status := running.Status(); status.State != engine.Stopped {
			return status.Pending, status.Received - status.Pending
		}
	}
	summary, err := journal.Peek(r.db, name)
	if err != nil {
		return 1, 0 // a damaged journal may hold any number
	}
	return summary.Held.Messages + int64(summary.Suspects), summary.Books.Received - summary.Books.Pending
}

// ownFeed gives the subscription on this instance that would go with b.
func (r *Roster) ownFeed(present *plan, b engine.Config) (_ queues.Selection, has bool) {
	own, _ := r.feedOf(b) // one that is durable may have outlasted a change to durable: false
	return own.selection(), own.topic.Topic && r.heir(present, b) == ""
}

// inFeed counts the messages in the subscription that ownFeed gives.
func (r *Roster) inFeed(ctx context.Context, present *plan, b engine.Config) (effect.Tally, error) {
	own, has := r.ownFeed(present, b)
	if !has {
		return effect.Tally{}, nil
	}
	t, err := r.Broker.Count(ctx, own, nil)
	if errors.Is(err, queues.ErrNotFound) {
		return effect.Tally{}, nil
	}
	return t, err
}

func (r *Roster) subscription(b engine.Config) string {
	return cmp.Or(b.Subscription, "ferry."+r.db.Name()+"."+b.Name)
}

// heir names another bridge that has b's subscription, as after a renaming. It goes by
// the name alone, since one broker can be spelt in many ways. NATS writes "_" for a dot.
func (r *Roster) heir(present *plan, b engine.Config) string {
	folded := func(b engine.Config) string { return strings.ReplaceAll(r.subscription(b), ".", "_") }
	for name, e := range present.entries {
		if name != b.Name && e.definedIn != api.Nowhere && e.fault == nil && (b.Subscription != "" || e.config.Subscription != "") && folded(e.config) == folded(b) {
			return name
		}
	}
	return ""
}

// forget removes what b has on its brokers, and says what is left.
func (r *Roster) forget(present *plan, b engine.Config) (left []string, err error) {
	left = []string{}
	subscription := r.subscription(b)
	if heir := r.heir(present, b); heir != "" {
		left = append(left, fmt.Sprintf("the subscription %s, which bridge %s has too", subscription, heir))
		b.Subscription = "ferry." + r.db.ID() // none has this name
	}
	if err = r.Engine.Forget(r.life, impatient(b)); err != nil {
		left = append(left, fmt.Sprintf("any subscription or bookkeeping named after %s at: %s", subscription, oneLine(err)))
	}
	return left, err
}

// discard drops the journal before the record, so that a crash leaves a stopped bridge
// and never an orphan without its definition.
func (r *Roster) discard(name, by string) error {
	e, planned := r.present.Load().entries[name]
	r.remove(name, e)
	err := r.Engine.Discard(name)
	if planned {
		err = errors.Join(err, r.add(name, e))
	}
	if err != nil {
		return err
	}
	// A match stays found, or its pattern would find it again and read it from its start.
	return r.amend(name, record{Order: newOrder(deleted, by), Found: r.present.Load().records[name].Found})
}

// DeleteImported discards an imported destination that has left the config, with its
// messages. It removes the bookkeeping at its target if that can be reached.
func (r *Roster) DeleteImported(name string, force bool, gate *effect.Gate) (done api.Deleted, err error) {
	err = r.operate(func(present *plan) error {
		b := r.lastKnown(present, schema.Imported+name)
		status, err := r.Agent.Status(name)
		if !present.holds(b.Name) { // another member has it by now
			return fmt.Errorf("%w called %.200q", saf.ErrNotFound, name)
		}
		remove := func() error { return r.Agent.Delete(name) }
		switch {
		case errors.Is(err, saf.ErrNotFound) && present.records[b.Name].Last != nil:
			err, remove = nil, func() error { return r.Engine.Discard(b.Name) } // it left with no messages
		case err != nil:
		case status.State != engine.Orphaned:
			err = refuse("%s is in the config; remove it there first, or move its messages", name)
		case status.Pending > 0 && !force:
			err = refuse("%s still has messages (%d); move them, or discard them with %s", name, status.Pending, withForce)
		}
		if err == nil { // an orphan takes no sends, so its count holds
			err = gate.Pass(effect.Finding{Effect: effect.Effect{Count: status.Pending, Uncounted: status.BooksUnknown}, State: fmt.Sprint(status.Received)})
		}
		if err == nil {
			err = remove()
		}
		if err != nil {
			return err
		}
		done.Count = status.Pending
		done.LeftBehind, _ = r.forget(present, b)
		return r.amend(b.Name, record{})
	})
	return done, err
}

func oneLine(err error) string { return strings.ReplaceAll(err.Error(), "\n", "; ") }
