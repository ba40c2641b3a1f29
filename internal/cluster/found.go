package cluster

import (
	"cmp"
	"crypto/rand"
	"fmt"

	"github.com/ferry/ferry/internal/store"
)

const (
	nameKey   = "cluster/name"
	secretKey = "cluster/secret"
	// termsPrefix is followed by a member's name.
	termsPrefix = "cluster/terms/"
)

func (m *Member) get(key string) (value []byte, err error) {
	err = m.database.Scan(store.Only(key), func(_ string, v []byte) bool {
		value = v
		return false
	})
	return value, err
}

// found gives a new database its names and its secret, and reads them. Of members that
// start together, all but one are fenced and try again.
func (m *Member) found() error {
	// A restored store keeps its instance's name, which its proofs on brokers go by.
	name := cmp.Or(m.Cluster, m.Name)
	values := map[string]string{nameKey: name, store.NameKey: name, store.IDKey: rand.Text(), secretKey: rand.Text()}
	lease, err := m.database.Acquire("instance")
	if err != nil {
		return err
	}
	change := store.Change{Lease: lease}
	for key, fresh := range values {
		switch stored, err := m.get(key); {
		case err != nil:
			return err
		case stored == nil:
			change.Puts = append(change.Puts, store.Put{Key: key, Value: []byte(fresh)})
		default:
			values[key] = string(stored)
		}
	}
	if m.Cluster != "" && m.Cluster != values[nameKey] {
		return fmt.Errorf("the database is that of cluster %q, and cluster.name is %q; correct the name, or give this cluster a database of its own", values[nameKey], m.Cluster)
	}
	if len(change.Puts) > 0 {
		if err := m.database.Commit(change); err != nil {
			return err
		}
	}
	m.Cluster = values[nameKey]
	m.trust, err = newTrust(values[secretKey])
	return err
}
