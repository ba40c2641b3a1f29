package promises_test

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/engine/journal"
	"github.com/ferry/ferry/internal/store"
)

// A fingerprint that changed between releases would let repeats through after an upgrade.
func TestEveryReleasesFingerprintsStillShowRepeats(t *testing.T) {
	take := func(dir string, crashed bool, bodies ...string) (held []string) {
		withCrashed(t, dir, func(db *store.DB, j *journal.Journal) {
			must(t, j.Remember(true))
			must(t, j.ExpectEchoes(10, crashed))
			must(t, j.ResumeSource(journal.End{}, true))
			batch := journal.Batch{Keeping: journal.Prepared}
			for _, body := range bodies {
				batch.Messages = append(batch.Messages, message.Message{
					ID: body, Body: []byte(body), DeliveryCount: 2, Properties: message.Map{{Name: "region", Value: message.String("eu")}},
				})
			}
			j.Append(batch)
			j.Confirm()
			must(t, j.Warn("this syncs"))
			must(t, journal.Browse(db, "crashed", 0, func(_ uint64, m *message.Message) bool {
				held = append(held, string(m.Body))
				return true
			}))
		})
		return held
	}
	if path := current("ring.db"); lacks(path) {
		dir := t.TempDir()
		take(dir, false, "a", "b", "c")
		write(t, path, read(t, filepath.Join(dir, "ferry.db")))
	}
	eachFixture(t, "ring.db", func(t *testing.T, path string) {
		if held := take(folderWith(t, path), true, "b", "c", "d"); !slices.Equal(held, []string{"a", "b", "c", "d"}) {
			t.Errorf("the journal has %q", held)
		}
	})
}
