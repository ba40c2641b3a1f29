// Package repair finds the damage in a data folder, and saves what can be read of it.
package repair

import (
	"context"
	"slices"

	"github.com/ferry/ferry/internal/engine/journal"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/store"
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
