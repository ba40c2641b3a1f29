// Package repair finds the damage in a data folder, and saves what can be read of it.
package repair

import (
	"context"
	"fmt"
	"slices"

	"github.com/ferry/ferry/internal/engine/journal"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/deadletter"
	"github.com/ferry/ferry/internal/store/schema"
	"github.com/ferry/ferry/internal/store/sqlite"
)

// Report is what is wrong with a store.
type Report struct {
	sqlite.Report
	Findings []store.Finding
	// NeedsMending is false where all that was found is left for a bridge to set aside.
	NeedsMending bool
}

// Whole says whether nothing is wrong.
func (r Report) Whole() bool { return r.Sound() && len(r.Findings) == 0 }

// Check changes nothing, and a Ferry may have the folder.
func Check(ctx context.Context, dir string) (r Report, err error) {
	r.Report, err = sqlite.Check(ctx, dir, r.audit)
	return r, err
}

// Run repairs the store if it needs that. It fails while a Ferry has the folder.
func Run(ctx context.Context, dir string) (r Report, err error) {
	r.Report, err = sqlite.Repair(ctx, dir, r.audit)
	return r, err
}

// InBackup finds the damaged messages in a backup of a data folder.
func InBackup(ctx context.Context, path string) ([]store.Finding, error) {
	var r Report
	err := sqlite.AuditSnapshot(ctx, path, r.audit)
	return r.Findings, err
}

func (r *Report) audit(db *store.DB, mend bool) (needsMending bool, err error) {
	var mender *store.Mender
	if mend {
		mender = store.NewMender(db)
	}
	queues, err := queues.Audit(db, mender)
	if err != nil {
		return false, err
	}
	journals, needsMending, err := journal.Audit(db, mender)
	if err != nil {
		return false, err
	}
	others, err := auditRecords(db, mender)
	if err != nil {
		return false, err
	}
	r.Findings, r.NeedsMending = slices.Concat(queues, journals, others), needsMending || len(queues)+len(others) > 0
	return r.NeedsMending, mender.Flush()
}

// auditRecords looks at what is neither a queue's nor a journal's.
func auditRecords(db *store.DB, mend *store.Mender) (findings []store.Finding, err error) {
	letters, err := deadletter.Audit(db, mend)
	if err != nil {
		return nil, err
	}
	if letters.Damaged > 0 {
		findings = append(findings, letters)
	}
	for _, lost := range []struct{ key, detail string }{
		{schema.InstanceName, "its name is damaged; give it as name in the config, or the host's name is used"},
		{schema.InstanceID, "its identity is damaged, so it gets a new one"},
	} {
		err := db.Walk(store.Only(lost.key), func(key string, value []byte) error {
			if len(value) == 0 {
				mend.Delete(store.Only(key))
				findings = append(findings, store.Finding{Place: "the instance", Detail: lost.detail})
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	err = db.Walk(store.Prefix(schema.Roster), func(key string, value []byte) error {
		if _, _, intact := store.Unseal(value); !intact {
			mend.Delete(store.Only(key))
			findings = append(findings, store.Finding{
				Place:  fmt.Sprintf("bridge %q", key[len(schema.Roster):]),
				Detail: "its stored definition or stop is damaged; create or stop it again",
			})
		}
		return nil
	})
	return findings, err
}
