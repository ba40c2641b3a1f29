package cli

import (
	"bufio"
	"cmp"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/ferry/ferry/internal/config/weblogic"
)

func importCommand() *cobra.Command {
	return group("import", "Write a ferry.yaml from another product's config", &cobra.Command{
		Use: "weblogic CONFIG.XML", Short: "Print a WebLogic domain as a ferry.yaml, and on standard error what is not carried over",
		Example: "  ferry import weblogic mydomain/config/config.xml > ferry.yaml 2> report.txt", Args: takes,
		RunE: func(cmd *cobra.Command, args []string) error {
			result, err := weblogic.Import(args[0], byScheme())
			if err != nil {
				return usageError{err}
			}
			if _, err := io.WriteString(cmd.OutOrStdout(), result.YAML); err != nil {
				return err
			}
			return renderImport(cmd.ErrOrStderr(), result)
		},
	})
}

func renderImport(to io.Writer, result weblogic.Result) error {
	w := bufio.NewWriter(to)
	for _, finding := range result.Report {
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
