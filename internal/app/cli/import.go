package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ferry/ferry/internal/config/weblogic"
)

func importCommand() *cobra.Command {
	var jndi string
	cmd := &cobra.Command{
		Use: "weblogic CONFIG.XML", Short: "Print a WebLogic domain as a ferry.yaml, and on standard error what is not carried over",
		Example: "  ferry import weblogic mydomain/config/config.xml > ferry.yaml 2> report.txt", Args: takes,
		RunE: func(cmd *cobra.Command, args []string) error {
			result, err := weblogic.Import(args[0], byScheme(), jndi != "")
			if err == nil && jndi != "" {
				err = writeNew(jndi, result.JNDI)
			}
			if err != nil {
				return usageError{err}
			}
			if _, err := io.WriteString(cmd.OutOrStdout(), result.YAML); err != nil {
				return err
			}
			return renderImport(cmd.ErrOrStderr(), result)
		},
	}
	cmd.Flags().StringVar(&jndi, "jndi", "", "also write the jndi.properties for Qpid JMS to this new `FILE`, and turn on listen.amqp")
	return group("import", "Write a ferry.yaml from another product's config", cmd)
}

// writeNew spares the jndi.properties that an application already has.
func writeNew(path, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return fmt.Errorf("%w; give --jndi a new file in a folder that exists", err)
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}

func renderImport(to io.Writer, result weblogic.Result) error {
	w := bufio.NewWriter(to)
	c, matter := result.Counts, slices.IndexFunc(result.Report, weblogic.Finding.Harmless)
	if matter < 0 {
		matter = len(result.Report)
	}
	fmt.Fprintf(w, "Imported %s, %s, %s and %s, with %s to check and %s.\n",
		counted(c.Queues, "queue"), counted(c.Topics, "topic"), counted(c.Imported, "imported destination"), counted(c.Bridges, "bridge"),
		counted(matter, "note"), counted(len(result.Report)-matter, "harmless note"))
	for i, finding := range result.Report {
		switch i {
		case matter:
			fmt.Fprintln(w, "\nThese need no action:")
		case 0:
			fmt.Fprintln(w, "\nThese may change behaviour:")
		}
		fmt.Fprintln(w, safe(finding.String()))
	}
	if len(result.Variables) == 0 {
		fmt.Fprintln(w, "\nThere are no variables to set. Next, run ferry check.")
		return w.Flush()
	}
	fmt.Fprintln(w, "\nNo password is copied. Set these variables, and then run ferry check:")
	variables := newTable(w)
	for _, v := range result.Variables {
		variables.row("  "+v.Name, v.Meaning)
	}
	return cmp.Or(variables.Flush(), w.Flush())
}
