package instance

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/client/access"
	"github.com/ferry/ferry/internal/config"
	"github.com/ferry/ferry/internal/control/api"
	"github.com/ferry/ferry/internal/store"
)

// Reloading is what an instance needs to take a new config.
type Reloading struct {
	// Load reads and checks the file again.
	Load func() (config.Config, error)
	// Level is that of the instance's log.
	Level *slog.LevelVar
}

// Reload applies the config file as it is now, unless dryRun is set, and says what differs.
// With an error it changes nothing, except that users lose what the file takes from them.
// A file's mistakes are a config.Mistakes.
func (in *Instance) Reload(dryRun bool) (changes []api.Change, err error) {
	in.reloads.Lock()
	defer in.reloads.Unlock()
	next, err := in.reloading.Load()
	var losers []string
	if !dryRun {
		// This comes first, since all the rest can fail or wait for the store.
		losers = in.users.Narrow(next.Users)
	}
	if err == nil {
		changes, err = in.apply(next, dryRun)
	}
	if err != nil && len(losers) > 0 {
		err = fmt.Errorf("%w\nwhat the file takes from these users is gone all the same: %s", err, strings.Join(losers, ", "))
	}
	return changes, err
}

func (in *Instance) apply(next config.Config, dryRun bool) ([]api.Change, error) {
	if len(next.Users) == 0 && in.first.Listen.NeedsUsers() {
		return nil, config.Mistakes{{Path: "users", Text: "there are none, and Ferry listens off loopback until it is restarted; keep a user, or restart it"}}
	}
	settings := slices.Concat(in.settingChanges(next), in.awaitingRestart(next))
	changes, err := in.roster.Load(next, dryRun, func() { in.adopt(next) })
	if err != nil {
		return nil, fmt.Errorf("the config was not reloaded: %w", err)
	}
	if changes = append(changes, settings...); dryRun {
		return changes, nil
	}
	if in.member != nil {
		in.member.Revised(false)
	}
	for _, change := range changes {
		if change.Action == api.RestartNeeded {
			in.log.Warn("a key has changed, and takes effect only at a restart", "key", change.What)
		} else {
			in.log.Info("reloading", "action", change.Action, "what", change.What)
		}
	}
	in.log.Info("reloaded", "changes", len(changes))
	return changes, nil
}

// adopt applies the settings that are not the roster's.
func (in *Instance) adopt(next config.Config) {
	in.config.Store(&next)
	in.users.Replace(next.Users)
	in.reloading.Level.Set(next.Log.Level)
	in.Store.SetLimits(store.Limits{Quota: store.Usage(next.Quota), MinFree: next.MinFree})
}

// settingChanges are those that are not the roster's to name.
func (in *Instance) settingChanges(next config.Config) []api.Change {
	now := in.config.Load()
	return listed(api.Changed, map[string]bool{
		"users":           !slices.EqualFunc(now.Users, next.Users, access.Same),
		"quota":           now.Quota != next.Quota,
		"disk.min_free":   now.MinFree != next.MinFree,
		"shutdown":        now.Shutdown != next.Shutdown,
		"log.level":       now.Log.Level != next.Log.Level,
		"auto_create":     now.Broker.AutoCreate != next.Broker.AutoCreate,
		"defaults.queues": !reflect.DeepEqual(now.Broker.QueueDefaults, next.Broker.QueueDefaults),
		"defaults.topics": !reflect.DeepEqual(now.Broker.TopicDefaults, next.Broker.TopicDefaults),
		"providers":       !maps.EqualFunc(now.Providers(), next.Providers(), sameURL),
		"endpoints":       !maps.EqualFunc(now.Endpoints, next.Endpoints, sameURL),
	})
}

// awaitingRestart compares with the first config, so every reload repeats what is due.
func (in *Instance) awaitingRestart(next config.Config) []api.Change {
	first, name := in.first, cmp.Or(in.first.Name, in.Store.Name())
	was, is := cmp.Or(first.Cluster, &config.Cluster{}), cmp.Or(next.Cluster, &config.Cluster{})
	return listed(api.RestartNeeded, map[string]bool{
		"name":          cmp.Or(next.Name, name) != name,
		"store":         was.URL != is.URL || !access.SameSecret(was.Password, is.Password),
		"cluster":       was.Name != is.Name || was.Lease != is.Lease || was.Advertise != is.Advertise,
		"data":          filepath.Clean(first.Data) != filepath.Clean(next.Data),
		"listen.http":   first.Listen.HTTP != next.Listen.HTTP,
		"listen.health": first.Listen.Health != next.Listen.Health,
		"listen.amqp":   first.Listen.AMQP != next.Listen.AMQP,
		"listen.stomp":  first.Listen.STOMP != next.Listen.STOMP,
		"listen.tls":    first.Listen.TLS != next.Listen.TLS,
		"memory":        first.Memory != next.Memory,
		"workers":       first.Workers != next.Workers,
		"log.format":    first.Log.JSON != next.Log.JSON,
	})
}

func listed(action api.Action, differs map[string]bool) (changes []api.Change) {
	for _, key := range slices.Sorted(maps.Keys(differs)) {
		if differs[key] {
			changes = append(changes, api.Change{Action: action, What: key})
		}
	}
	return changes
}

func sameURL(a, b adapters.Endpoint) bool { return a.String() == b.String() }
