package journal

import (
	"slices"
	"time"
)

// Version says how entries are reshaped on their way to the target.
type Version struct {
	// Shape is the engine's own. Empty leaves a message as it is.
	Shape string `json:"shape"`
	// Through is the last number that it holds for. The last version holds for all the rest.
	Through uint64 `json:"through,omitempty"`
}

// Versions gives at least one, oldest first.
func (j *Journal) Versions() []Version {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.head.versions()
}

func (h *head) versions() []Version {
	if len(h.Versions) == 0 {
		return []Version{{}}
	}
	return slices.Clone(h.Versions)
}

// Reshape follows a target's recovery. Entries that may have arrived already keep their version, so that a repeat is the same message.
func (j *Journal) Reshape(shape string) error {
	if all := j.Versions(); all[len(all)-1].Shape == shape {
		return nil
	}
	return j.write(func() {
		all := j.head.versions()
		all[len(all)-1].Through = j.head.MayRepeat
		var kept []Version
		for i, v := range all {
			if j.head.Books.Pending > 0 && v.Through > 0 && (i == 0 || v.Through > all[i-1].Through) {
				kept = append(kept, v)
			}
		}
		j.head.Versions = slices.Concat(kept, []Version{{Shape: shape}})
	})
}

// Taken is when the entry came into the journal, to the millisecond, so that a restart gives the same.
func (e *Entry) Taken() time.Time { return e.row.taken.Truncate(time.Millisecond).UTC() }
