package cli

import (
	"fmt"
	"io"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/ferry/ferry/internal/base/units"
	"github.com/ferry/ferry/internal/control/api"
)

func rewindCommand() *cobra.Command {
	var to string
	cmd := confirming("rewind NAME", "Have a bridge read its log again from a time", func(r remote, args []string) error {
		if to == "" {
			return usagef("say from when to read again, as in --to 2027-01-31T09:00:00Z")
		}
		if _, err := units.ParseTime(to); err != nil {
			return usagef("--to %.40q %v", to, err)
		}
		o := api.Operation{Method: http.MethodPost, Path: api.BridgeAt(args[0]) + "/rewind", Params: api.Params{"to": to}}
		return confirm(r, o, phrase{"repeat", "message"}, func(w io.Writer, done api.Rewound) {
			if done.Count == 0 {
				fmt.Fprintf(w, "%s: no message will come again, since its log has none from %s on that it has read\n", safe(args[0]), to)
				return
			}
			fmt.Fprintf(w, "%s: rewound to %s; %s will come again\n", safe(args[0]), to, counted(done.Count, "message"))
			for _, warning := range done.Warnings {
				fmt.Fprintln(w, safe(warning))
			}
		})
	})
	cmd.Flags().StringVar(&to, "to", "", "the `time` from which to read again, such as 2027-01-31T09:00:00Z")
	return cmd
}
