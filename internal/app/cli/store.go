package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/ferry/ferry/internal/control/repair"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/sqlite"
)

// storeReport is what "ferry store check" and "ferry store repair" have found.
type storeReport struct {
	Folder string `json:"folder"`
	Whole  bool   `json:"whole"`
	// Lost is what a start would lack, and Unrecovered what a repair does not find either. Both are lower bounds.
	Lost        sqlite.Tally `json:"lost"`
	Unrecovered sqlite.Tally `json:"unrecovered"`
	Fault       string       `json:"fault,omitempty"`
	// Uncounted is set if more may be gone than the findings say.
	Uncounted bool `json:"uncounted"`
	// Findings is null where they cannot be known.
	Findings []store.Finding `json:"findings"`
	Kept     string          `json:"kept,omitempty"`
}

func storeCommand() *cobra.Command {
	return group("store", "Check a data folder for damage, and repair it",
		examining("check", "Read all of the store, running or not, and say what is damaged", repair.Check, adviseRepair),
		examining("repair", "Save all that can be read of a damaged store, while no Ferry has the data folder", repair.Run, func(repair.Report) error { return nil }))
}

func examining(name, short string, examine func(context.Context, string) (repair.Report, error), verdict func(repair.Report) error) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Args: takes, Example: fmt.Sprintf("  ferry store %s -c ferry.yaml\n  ferry store %[1]s --data ferry-data", name)}
	storeFlags(cmd)
	jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := findStore(cmd)
		if err != nil {
			return err
		}
		if c.Cluster != nil {
			return usagef("the config has store.url, and ferry store is only for a data folder; use PostgreSQL's own tools, such as pg_amcheck")
		}
		// So that an interrupted check or repair removes its copy of the store.
		ctx, stop := interruptible(cmd)
		defer stop()
		r, err := examine(ctx, c.Data)
		if err != nil {
			return err
		}
		report := storeReport{Folder: c.Data, Whole: r.Whole(), Lost: r.Lost, Unrecovered: r.Unrecovered, Fault: r.Fault, Uncounted: r.Uncounted, Kept: r.Kept}
		if r.Audited {
			report.Findings = append([]store.Finding{}, r.Findings...)
		}
		return cmp.Or(show(cmd, report, renderStoreReport), verdict(r))
	}
	return cmd
}

func adviseRepair(r repair.Report) error {
	switch {
	case r.Whole():
		return nil
	case r.Sound() && !r.NeedsMending:
		return errors.New("messages are damaged; check the disk. Their bridge makes them dead letters in their turn, so there is nothing to repair")
	}
	return fmt.Errorf("%w; %s", store.ErrDamaged, store.RepairAdvice)
}

func renderStoreReport(w io.Writer, r storeReport) {
	if r.Whole {
		fmt.Fprintf(w, "the store in %s is whole\n", safe(r.Folder))
		return
	}
	if r.Lost.Commits > 0 {
		fmt.Fprintf(w, "lost: %s\n", r.Lost)
	}
	if r.Unrecovered.Commits > 0 {
		fmt.Fprintf(w, "beyond repair: %s\nWhat they stored is gone, and what they acknowledged may come again.\n", r.Unrecovered)
	} else if r.Lost.Commits > 0 && r.Findings != nil && !r.Uncounted {
		fmt.Fprintln(w, "These commits can be read from the damaged log.")
	}
	if r.Fault != "" {
		fmt.Fprintf(w, "damaged: %s\n", safe(r.Fault))
	}
	switch {
	case r.Findings == nil:
		fmt.Fprintln(w, "To see which messages that affects, stop Ferry and check again.")
	case r.Uncounted:
		fmt.Fprintln(w, "Pages are gone together with their index, so more may be missing than is counted here, even whole queues.")
	case len(r.Findings) == 0 && r.Unrecovered.Commits == 0:
		fmt.Fprintln(w, "Every message that the store's books count can be read.")
	}
	renderFindings(w, r.Findings)
	if r.Kept != "" {
		fmt.Fprintf(w, "repaired the store in %s\nDamaged messages become dead letters. The old files are in %s; delete that when you no longer need them.\n", safe(r.Folder), safe(r.Kept))
	}
}

func renderFindings(w io.Writer, findings []store.Finding) {
	for _, f := range findings {
		if f.Intact+f.Damaged+f.Missing > 0 {
			fmt.Fprintf(w, "%s: %s intact, %d damaged, %d missing\n", safe(f.Place), counted(f.Intact, "message"), f.Damaged, f.Missing)
		}
		if f.Detail != "" {
			fmt.Fprintf(w, "%s: %s\n", safe(f.Place), safe(f.Detail))
		}
	}
}
