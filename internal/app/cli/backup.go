package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferry/ferry/internal/config"
	"github.com/ferry/ferry/internal/control/backup"
	"github.com/ferry/ferry/internal/control/repair"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/postgres"
	"github.com/ferry/ferry/internal/store/sqlite"
)

type savedBackup struct {
	File  string `json:"file"`
	Bytes int64  `json:"bytes"`
	// Findings are of damage that the store has too, and that keeps nothing else from being restored.
	Findings []store.Finding `json:"findings,omitempty"`
}

func backupCommand() *cobra.Command {
	cmd := asking("backup FILE", "Save the store of a running instance, or the one that --config or --data names", func(r remote, args []string) error {
		// So that an interrupted backup removes its temporary file.
		ctx, stop := interruptible(r.cmd)
		defer stop()
		fill := func(file *os.File) error { return r.Backup(ctx, file) }
		if r.cmd.Flags().Changed("config") || r.cmd.Flags().Changed("data") {
			c, err := findStore(r.cmd)
			if err != nil {
				return err
			}
			fill = func(file *os.File) error { return backUp(ctx, c, file) }
		}
		bytes, err := backup.Save(args[0], fill)
		if err != nil {
			return err
		}
		findings, err := repair.InBackup(ctx, args[0])
		if err != nil {
			return fmt.Errorf("%s was written, and cannot be read back: %w", args[0], err)
		}
		return show(r.cmd, savedBackup{args[0], bytes, findings}, func(w io.Writer, b savedBackup) {
			fmt.Fprintf(w, "saved %s (%s)\n", safe(b.File), size(b.Bytes))
			if len(b.Findings) > 0 {
				fmt.Fprintln(w, `It can be restored, but has the store's damaged records; see "ferry store check".`)
				renderFindings(w, b.Findings)
			}
		})
	})
	cmd.Example = "  ferry backup monday.backup\n  ferry backup monday.backup --data ferry-data"
	storeFlags(cmd)
	cmd.MarkFlagsMutuallyExclusive("config", "data", "server")
	return cmd
}

func backUp(ctx context.Context, c config.Config, file *os.File) error {
	if c.Cluster == nil {
		return backup.Make(ctx, c.Data, file, sqlite.Beside(c.Data, file.Name(), c.MinFree))
	}
	database, err := openDatabase(c.Cluster)
	if err != nil {
		return err
	}
	defer database.Close()
	return backup.MakeFrom(ctx, database, file)
}

// storeTimeout is how long a command waits for a silent database.
const storeTimeout = 10 * time.Second

func openDatabase(c *config.Cluster) (*postgres.Store, error) {
	return postgres.Open(c.URL, c.RevealPassword(), storeTimeout)
}

func restoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "restore FILE", Short: "Make a backup the store, while no Ferry has the data folder or the database", Args: takes,
		Example: "  ferry restore monday.backup -c ferry.yaml", RunE: restore,
	}
	storeFlags(cmd)
	cmd.Flags().Bool("force", false, "replace the store that is there, and lose what it holds")
	return cmd
}

func restore(cmd *cobra.Command, args []string) error {
	c, err := findStore(cmd)
	if err != nil {
		return err
	}
	place, instance := c.Data, ""
	if c.Cluster == nil {
		err = backup.Restore(args[0], c.Data, isOn(cmd, "force"))
	} else {
		place = c.Cluster.String()
		instance, err = restoreCluster(cmd, args[0], c.Cluster)
	}
	switch {
	case errors.Is(err, sqlite.ErrExists):
		return fmt.Errorf("%w; move the folder away, or add --force to replace the store and lose what it holds", err)
	case errors.Is(err, postgres.ErrExists):
		return fmt.Errorf("%w; use an empty database, or add --force to replace the store and lose what it holds", err)
	case err != nil:
		return err
	}
	fmt.Fprintf(cmd.OutOrStdout(), "restored %s to %s\n%s\n", safe(args[0]), safe(place), afterRestore)
	if instance != "" {
		fmt.Fprintf(cmd.OutOrStdout(), "The bookkeeping on brokers keeps the name of the instance, %s. Do not start that instance again.\n", safe(instance))
	}
	return nil
}

func restoreCluster(cmd *cobra.Command, path string, c *config.Cluster) (instance string, err error) {
	// So that an interrupted restore removes its temporary folder.
	ctx, stop := interruptible(cmd)
	defer stop()
	database, err := openDatabase(c)
	if err != nil {
		return "", err
	}
	defer database.Close()
	return backup.RestoreInto(ctx, path, database, isOn(cmd, "force"))
}

const afterRestore = `What was stored since the backup is gone, and what was delivered since may come again.
A bridge that has moved messages since then may wait in doubt: start Ferry, and see "ferry status".`
