package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/ferry/ferry/internal/backup"
	"github.com/ferry/ferry/internal/config"
	"github.com/ferry/ferry/internal/store/sqlite"
)

type savedBackup struct {
	File  string `json:"file"`
	Bytes int64  `json:"bytes"`
}

func backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "backup FILE", Short: "Save the store of a running instance, or the one that --config or --data names",
		Example: "  ferry backup monday.backup\n  ferry backup monday.backup --data ferry-data",
	}
	findFolder := folderFlags(cmd)
	asking(cmd, func(cmd *cobra.Command, r remote, args []string) error {
		// So that an interrupted backup removes its temporary file.
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		fill := func(file *os.File) error { return r.Backup(ctx, file) }
		if cmd.Flags().Changed("config") || cmd.Flags().Changed("data") {
			dir, err := findFolder()
			if err != nil {
				return err
			}
			fill = func(file *os.File) error { return backup.Make(ctx, dir, file) }
		}
		size, err := backup.Save(args[0], fill)
		if err != nil {
			return err
		}
		return show(cmd, r.asJSON, savedBackup{args[0], size}, func(w io.Writer, b savedBackup) {
			fmt.Fprintf(w, "saved %s (%s)\n", safe(b.File), humanize.IBytes(uint64(b.Bytes)))
		})
	})
	cmd.MarkFlagsMutuallyExclusive("config", "data", "server")
	return cmd
}

func restoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "restore FILE", Short: "Make a backup the store, while no Ferry has the data folder", Args: takes,
		Example: "  ferry restore monday.backup -c ferry.yaml",
	}
	findFolder := folderFlags(cmd)
	force := cmd.Flags().Bool("force", false, "replace the store that is there, and lose what it holds")
	cmd.MarkFlagsMutuallyExclusive("config", "data")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dir, err := findFolder()
		if err != nil {
			return err
		}
		switch err := backup.Restore(args[0], dir, *force); {
		case errors.Is(err, sqlite.ErrExists):
			return fmt.Errorf("%w; move the folder away, or add --force to replace the store and lose what it holds", err)
		case err != nil:
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "restored %s to %s\n%s\n", safe(args[0]), safe(dir), afterRestore)
		return nil
	}
	return cmd
}

const afterRestore = `What was stored since the backup is gone, and what was delivered since may come again.
A bridge that has moved messages since then may wait in doubt: start Ferry, and see "ferry status".`

// folderFlags adds --config and --data, and gives what finds their data folder.
func folderFlags(cmd *cobra.Command) func() (string, error) {
	var path string
	configFlag(cmd, &path)
	data := cmd.Flags().String("data", "", "the data `folder`, in place of a config file")
	return func() (string, error) {
		switch {
		case cmd.Flags().Changed("data") && *data == "":
			return "", usagef("--data is empty; give it a folder's name")
		case *data != "":
			return *data, nil
		case lacksConfig(cmd):
			return config.Default().Data, nil
		}
		c, err := loadConfig(path)
		return c.Data, err
	}
}
