package cli

import (
	"fmt"
	"io"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/ferry/ferry/internal/control/api"
	"github.com/ferry/ferry/internal/engine"
)

func resolveCommand(kind forwarder) *cobra.Command {
	var resend, skip bool
	cmd := confirming("resolve NAME", "List what a "+kind.noun+" has in doubt, or settle it", func(r remote, args []string) error {
		name, decision, does := args[0], engine.Resend, "resend"
		switch {
		case resend && skip:
			return usagef("--resend and --skip exclude each other; keep one")
		case skip:
			decision, does = engine.Skip, "make dead letters of"
		case !resend:
			return ask(r, api.Get, kind.at(name)+"/doubt", nil, func(w io.Writer, d api.Doubt) { r.renderDoubt(w, kind, safe(name), d) })
		}
		o := api.Operation{Method: http.MethodPost, Path: kind.at(name) + "/resolve", Params: api.Params{"decision": string(decision)}}
		return confirm(r, o, phrase{does, "message"}, func(w io.Writer, s engine.Status) {
			fmt.Fprintf(w, "%s: settled by --%s; the %s goes on\n", safe(s.Name), decision, kind.noun)
		})
	})
	cmd.Flags().BoolVar(&resend, "resend", false, "send the messages again, so some may arrive twice")
	cmd.Flags().BoolVar(&skip, "skip", false, "make them dead letters, so some may never arrive")
	return cmd
}

// listedDoubts is how many messages are listed, so that the choices stay on the same screen.
const listedDoubts = 10

func (r remote) renderDoubt(w io.Writer, kind forwarder, name string, d api.Doubt) {
	switch {
	case !d.InDoubt:
		fmt.Fprintf(w, "%s: nothing is in doubt\n", name)
		return
	case d.Stranger:
		fmt.Fprintf(w, "%s: a data folder was restored or copied, or another Ferry runs this bridge under the same name\n", name)
	default:
		fmt.Fprintf(w, "%s: %s may or may not have arrived\n", name, counted(d.Count, "message"))
	}
	labelled(w, "why", oneLine(d.Why))
	if d.Count > 0 {
		labelled(w, "sent to", d.Target)
	}
	var lines []string
	for _, m := range d.Messages[:min(len(d.Messages), listedDoubts)] {
		lines = append(lines, glimpse(m))
	}
	if d.Count > len(lines) {
		lines = append(lines, "and "+counted(d.Count-len(lines), "other"))
	}
	labelled(w, "in doubt", lines...)
	resend, skip := risks(d.Stranger)
	fmt.Fprintf(w, "\nferry %s resolve %s%s --resend  %s\nferry %[1]s resolve %[2]s%[3]s --skip    %[5]s\n", kind.command, name, r.flag, resend, skip)
}

// risks says what each decision on a doubt does.
func risks(stranger bool) (resend, skip string) {
	if stranger {
		const takeOver = "takes the bridge over, so stop any other Ferry first; the backlog is sent, so messages may arrive twice"
		return takeOver, "the same, but those listed as in doubt become dead letters"
	}
	return "sends them again, so some may arrive twice", "makes them dead letters, so some may never arrive"
}
