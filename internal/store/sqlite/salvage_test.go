package sqlite

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/ferry/ferry/internal/store"
)

// Each part of a store is damaged in turn: its first pages, branches, leaves, overflow and free pages.
func TestARepairLosesOnlyWhatTheDamageTouchedAndRevivesNothing(t *testing.T) {
	dir, random := t.TempDir(), rand.New(rand.NewPCG(3, 4))
	s, lease := open(t, dir)
	want, change := map[string][]byte{}, store.Change{Lease: lease}
	for i := range 1200 {
		size := 100
		if i%300 == 0 {
			size = 40_000
		}
		put := store.Put{Key: fmt.Sprintf("m/queue/%016x", i), Value: store.SealBytes(bytes.Repeat(fmt.Append(nil, i%10), size))}
		if change.Puts = append(change.Puts, put); i < 100 || i >= 500 && i%7 != 0 {
			want[put.Key] = put.Value
		}
	}
	check(s.Commit(change))
	gone := store.Change{Lease: lease}
	for _, put := range change.Puts {
		if want[put.Key] == nil {
			gone.Deletes = append(gone.Deletes, store.Only(put.Key))
		}
	}
	check(s.Commit(gone))
	check(s.Close())
	whole := must(os.ReadFile(filepath.Join(dir, databaseFile)))

	const block, mostInBlock = 4096, 4096/130 + 2
	for page := range len(whole) / pageSize {
		for _, at := range []int{page * pageSize, page*pageSize + block*(1+random.IntN(3))} {
			spoilt := bytes.Clone(whole)
			if clear(spoilt[at : at+block]); random.IntN(3) == 0 {
				for i := range block {
					spoilt[at+i] = byte(random.Uint32())
				}
			}
			files{databaseFile: spoilt}.layOut(dir)
			if must(Repair(t.Context(), dir, noAudit)).Uncounted {
				t.Errorf("at %d: it is unsure which keys there were", at)
			}
			if r := must(Check(t.Context(), dir, noAudit)); !r.Sound() {
				t.Fatalf("at %d: after the repair: %+v", at, r)
			}
			s, keys, damaged := must(Open(dir)), 0, 0
			check(s.Scan(store.Range{To: "\xff"}, func(key string, value []byte) bool {
				if _, _, intact := store.Unseal(value); want[key] == nil && intact {
					t.Errorf("at %d: %q has come back", at, key)
				} else if want[key] != nil {
					keys++
				}
				if !bytes.Equal(value, want[key]) {
					damaged++
				}
				return true
			}))
			if check(s.Close()); keys != len(want) || damaged > mostInBlock {
				t.Errorf("at %d: %d keys of %d are left, and %d values are damaged", at, keys, len(want), damaged)
			}
		}
	}
}
