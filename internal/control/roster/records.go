package roster

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/config"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/schema"
)

// record is what the store keeps of a bridge, or of an imported destination under its
// bridge's name. It lasts until that is deleted.
type record struct {
	// Definition is set if an operator has defined the bridge.
	Definition config.Definition `json:"definition,omitzero"`
	// Version is drawn at random for each Definition, so that it tells nothing of its secrets.
	Version string `json:"version,omitempty"`
	// Last is what it was last defined as, for draining and deleting an orphan. It is
	// saved without its secrets.
	Last  *engine.Config `json:"last,omitempty"`
	Order order          `json:"order,omitzero"`
	// Found is the name at the source, while a pattern matches it.
	Found string `json:"found,omitempty"`
}

// order is an operator's word on whether a bridge runs. It wins over "started".
type order struct {
	Verb verb      `json:"verb"`
	By   string    `json:"by"`
	At   time.Time `json:"at"`
}

// verb is in the words of a status.
type verb string

const (
	started verb = "started"
	stopped verb = "stopped"
	drained verb = "drained"
	cloned  verb = "cloned"
	deleted verb = "deleted"
	// emptied is the drain of an orphan, which does not bind a later definition.
	emptied verb = "emptied"
)

func newOrder(v verb, by string) order { return order{v, by, time.Now().UTC()} }

func (o order) applyTo(c engine.Config) engine.Config {
	switch o.Verb {
	case started:
		c.Started, c.Draining = true, false
	case drained, emptied:
		c.Started, c.Draining = true, true
	case stopped, cloned, deleted:
		c.Started = false
	}
	return c
}

func (r record) encode() string {
	if r.Definition == nil && r.Last == nil && r.Order.Verb == "" && r.Found == "" {
		return ""
	}
	if r.Last != nil {
		last := *r.Last
		last.Source.Login, last.Target.Login = userOf(last.Source.Login), userOf(last.Target.Login)
		r.Last = &last
	}
	text, _ := json.Marshal(r) // it came from JSON, or from a checked config
	return string(text)
}

// userOf leaves out a user with no password, which may be a token.
func userOf(login adapters.Login) adapters.Login {
	if login.Password.IsSet() {
		return adapters.Login{User: login.User}
	}
	return adapters.Login{}
}

func (r *Roster) readRecords() (map[string]record, error) {
	records := map[string]record{}
	clear(r.saved)
	return records, r.db.Scan(store.Prefix(schema.Roster), func(key string, value []byte) bool {
		name := key[len(schema.Roster):]
		var read record
		text, _, intact := store.Unseal(value)
		if !intact || json.Unmarshal(text, &read) != nil {
			r.log.Error("the stored definition or stop of a bridge is damaged; create or stop it again", "bridge", name)
			return true
		}
		records[name], r.saved[name] = read, string(bytes.TrimSpace(text))
		return true
	})
}

// save commits those of the records that differ from the store's. An empty one is deleted.
func (r *Roster) save(records map[string]record) (err error) {
	var change store.Change
	differing := map[string]string{}
	for name, record := range records {
		text := record.encode()
		if text == r.saved[name] {
			continue
		}
		change.Erase = change.Erase || r.saved[name] != "" // it may have held a password
		if differing[name] = text; text == "" {
			change.Deletes = append(change.Deletes, store.Only(schema.Roster+name))
			continue
		}
		seal := store.SealBytes
		if record.Definition != nil && !reflect.DeepEqual(record.Definition, record.Definition.Masked()) {
			seal = store.SealSecret
		}
		change.Puts = append(change.Puts, store.Put{Key: schema.Roster + name, Value: seal([]byte(text))})
	}
	if len(differing) == 0 {
		return nil
	}
	if change.Lease, err = r.db.Acquire("/roster"); err == nil {
		err = r.db.Commit(change)
	}
	for name, text := range differing {
		if r.saved[name] = text; err != nil {
			r.saved[name] = "unknown" // a commit that failed may have landed
		}
	}
	if err != nil {
		return fmt.Errorf("cannot write to the store: %w", err)
	}
	if r.Edited != nil {
		r.Edited()
	}
	return nil
}

// saveOrWarn lets a start or a reload go on with a full disk, which it may be meant to cure.
func (r *Roster) saveOrWarn(p *plan) {
	mine := maps.Clone(p.records)
	maps.DeleteFunc(mine, func(name string, _ record) bool { return !p.holds(name) })
	for name, definition := range p.overridden {
		if !p.holds(name) {
			continue
		}
		text, _ := json.Marshal(definition.Masked()) // it came from JSON
		r.log.Warn("the config file takes over a stored bridge", "bridge", name, "dropped_definition", string(text))
	}
	if err := r.save(mine); err != nil {
		r.log.Warn("the bridges' definitions are not on record; reload when the store works", "error", err)
	}
}
