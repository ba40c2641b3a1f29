package cluster

import (
	"cmp"
	"crypto/rand"
	"fmt"

	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/schema"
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
	values := map[string]string{schema.ClusterName: name, schema.InstanceName: name, schema.InstanceID: rand.Text(), schema.ClusterSecret: rand.Text()}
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
	if m.Cluster != "" && m.Cluster != values[schema.ClusterName] {
		return fmt.Errorf("the database is that of cluster %q, and cluster.name is %q; correct the name, or give this cluster a database of its own", values[schema.ClusterName], m.Cluster)
	}
	if len(change.Puts) > 0 {
		if err := m.database.Commit(change); err != nil {
			return err
		}
	}
	m.Cluster = values[schema.ClusterName]
	m.trust, err = newTrust(values[schema.ClusterSecret])
	return err
}
