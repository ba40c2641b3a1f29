package roster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/bridge"
	"github.com/ferry/ferry/internal/api"
	"github.com/ferry/ferry/internal/config"
	"github.com/ferry/ferry/internal/imported"
	"github.com/ferry/ferry/internal/journal"
	"github.com/ferry/ferry/saf"
)

const withForce = "--force (force=true)"

// Delete removes a bridge's subscription, bookkeeping, journal and stored definition.
// One that the file defines stays, stopped: were it to start, it would subscribe
// again, and read a log from its start.
func (r *Roster) Delete(ctx context.Context, name, by string, force bool) (done api.Deleted, err error) {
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
		if backlog > 0 && !force {
			return stillPending(name, backlog)
		}
		if kept.Order = newOrder(stopped, by); e.definedIn == api.Nowhere {
			kept.Order = order{}
		}
		if err := r.amend(name, kept); err != nil {
			return err
		}
		// It may have taken more while it stopped.
		if done.Count = r.atStake(b) + backlog; done.Count > 0 && !force {
			return errors.Join(stillPending(name, done.Count), r.amend(name, before))
		}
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
	if _, err := r.Status(name); err != nil && (present.records[name].Last == nil || strings.HasPrefix(name, imported.Prefix)) {
		return err
	}
	if force {
		return nil
	}
	if n := r.atStake(r.lastKnown(present, name)); n > 0 {
		return stillPending(name, n)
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
func (r *Roster) lastKnown(present *plan, name string) bridge.Config {
	if e, planned := present.entries[name]; planned && e.fault == nil {
		return e.config
	}
	if last := present.records[name].Last; last != nil {
		return present.lend(*last)
	}
	// What cannot be read here is reported as left behind.
	b := bridge.Defaults()
	summary, _ := journal.Peek(r.db, name)
	b.Name = name
	b.Source, _ = adapters.ParseEndpoint(summary.Source)
	b.Target, _ = adapters.ParseEndpoint(summary.Target)
	return present.lend(b)
}

// subscribed counts the messages that would go with b's subscription on another broker.
func (r *Roster) subscribed(ctx context.Context, present *plan, b bridge.Config) (messages int64, known bool) {
	if _, isLocal := config.Local(b.Source); isLocal || r.heir(present, b) != "" || present.records[b.Name].Order.Verb == deleted {
		return 0, true
	}
	return r.Engine.Subscribed(ctx, impatient(b))
}

// atStake counts the messages that would go with a bridge: those in its journal and in
// its subscription on this instance. A queue keeps its backlog.
func (r *Roster) atStake(b bridge.Config) int64 {
	summary, err := journal.Peek(r.db, b.Name)
	n := summary.Held.Messages + int64(summary.Suspects)
	if err != nil {
		n = max(n, 1) // a damaged journal may hold any number
	}
	// The store lags behind a bridge that runs.
	if running := r.Engine.Bridge(b.Name); running != nil && running.Status().State != bridge.Stopped {
		n = running.Status().Pending
	}
	if r.heir(r.present.Load(), b) != "" {
		return n
	}
	if topic, isLocal := config.Local(b.Source); isLocal && topic.Topic {
		status, _ := r.Broker.Status(topic) // one that has gone holds nothing
		for _, backlog := range status.Backlogs {
			if backlog.Subscription == r.subscription(b) {
				n += backlog.Messages
			}
		}
	}
	return n
}

func (r *Roster) subscription(b bridge.Config) string {
	return cmp.Or(b.Subscription, "ferry."+r.db.Name()+"."+b.Name)
}

// heir names another bridge that has b's subscription, as after a renaming. It goes by
// the name alone, since one broker can be spelt in many ways. NATS writes "_" for a dot.
func (r *Roster) heir(present *plan, b bridge.Config) string {
	folded := func(b bridge.Config) string { return strings.ReplaceAll(r.subscription(b), ".", "_") }
	for name, e := range present.entries {
		if name != b.Name && e.definedIn != api.Nowhere && e.fault == nil && (b.Subscription != "" || e.config.Subscription != "") && folded(e.config) == folded(b) {
			return name
		}
	}
	return ""
}

// forget removes what b has on its brokers, and says what is left.
func (r *Roster) forget(present *plan, b bridge.Config) (left []string, err error) {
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
	return r.amend(name, record{Order: newOrder(deleted, by)})
}

// DeleteImported discards an imported destination that has left the config, with its
// messages. It removes the bookkeeping at its target if that can be reached.
func (r *Roster) DeleteImported(name string, force bool) (done api.Deleted, err error) {
	err = r.operate(func(present *plan) error {
		b := r.lastKnown(present, imported.Prefix+name)
		status, err := r.Agent.Status(name)
		switch done.Count = status.Pending; {
		case errors.Is(err, saf.ErrNotFound) && present.records[b.Name].Last != nil:
			err = r.Engine.Discard(b.Name) // it left with no messages
		case err != nil:
		case status.State == bridge.Orphaned && status.Pending > 0 && !force:
			err = refuse("%s still has messages (%d); move them, or discard them with %s", name, status.Pending, withForce)
		default:
			err = r.Agent.Delete(name)
		}
		if err != nil {
			return err
		}
		done.LeftBehind, _ = r.forget(present, b)
		return r.amend(b.Name, record{})
	})
	return done, err
}

func oneLine(err error) string { return strings.ReplaceAll(err.Error(), "\n", "; ") }
