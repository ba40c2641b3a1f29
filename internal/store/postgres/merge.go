package postgres

import (
	"maps"
	"slices"

	"github.com/ferry/ferry/internal/store"
)

const largeBytes = 32 << 10

// commit is deletes and then puts, with the effect of several changes in a row.
type commit struct {
	leases []store.Lease
	// singles are the deletes of one key, which take one statement between them.
	singles      [][]byte
	ranges       []store.Range
	keys, values [][]byte
	// tombstones are those that would rule this commit out, if the database had one of them.
	tombstones [][]byte
	// large is a put that goes by itself, since the server copies an array several times.
	large store.Put
	bytes int
}

func merge(changes []store.Change) (c commit) {
	puts := make(map[string][]byte, len(changes[0].Puts))
	for _, change := range changes {
		if c.leases = append(c.leases, change.Lease); change.Guard.Name != "" {
			c.leases = append(c.leases, change.Guard)
		}
		for _, r := range change.Deletes {
			if r == store.Only(r.From) {
				c.singles = append(c.singles, []byte(r.From))
				delete(puts, r.From)
				continue
			}
			c.ranges = append(c.ranges, r)
			maps.DeleteFunc(puts, func(key string, _ []byte) bool { return r.From <= key && key < r.To })
		}
		for _, put := range change.Puts {
			if puts[put.Key] = put.Value; mayHaveTombstone(put) {
				c.tombstones = append(c.tombstones, tombstoneOf(put))
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(puts)) {
		value := puts[key]
		if c.bytes += len(key) + len(value); c.large.Value == nil && len(value) >= largeBytes {
			c.large = store.Put{Key: key, Value: value}
		} else {
			c.keys, c.values = append(c.keys, []byte(key)), append(c.values, value)
		}
	}
	return c
}
