package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferry/ferry/bridge"
	"github.com/ferry/ferry/internal/api"
)

// forwarder is a kind of thing that has a bridge's state, books and doubts.
type forwarder struct {
	// command is its group of commands, and deadFlag finds its dead letters.
	command, noun, deadFlag string
	at                      func(name string) api.Path
}

var (
	bridges              = forwarder{command: "bridge", noun: "bridge", deadFlag: "--bridge", at: api.BridgeAt}
	importedDestinations = forwarder{command: "saf", noun: "destination", deadFlag: "--origin", at: api.ImportedAt}
)

func bridgeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "bridge", Short: "Look at or operate one bridge of a running instance"}
	cmd.AddCommand(showCommand(), resolveCommand(bridges), retryCommand(bridges, func(s api.Bridge) bridge.Status { return s.Status }), createCommand(), cloneCommand())
	cmd.AddCommand(orderCommands()...)
	cmd.AddCommand(deleteForwarderCommand(bridges, "Delete a bridge with its subscription and bookkeeping",
		"discard pending messages, and leave behind what is on a broker that cannot be reached"))
	return cmd
}

func showCommand() *cobra.Command {
	return asking(&cobra.Command{Use: "show NAME", Short: "Show a bridge's state, books and guarantee"},
		func(cmd *cobra.Command, r remote, args []string) error {
			status, err := r.Bridge(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return show(cmd, r.asJSON, status, func(w io.Writer, s api.Bridge) { r.renderBridge(w, bridges, s) })
		})
}

func (r remote) renderBridge(w io.Writer, kind forwarder, b api.Bridge, holding ...string) {
	s := b.Status
	fmt.Fprintf(w, "%s: %s\n", safe(s.Name), safe(string(s.State)))
	labelled(w, "detail", detail(s))
	for _, warning := range s.Warnings {
		labelled(w, "warning", warning.At.Local().Format(time.DateTime)+" "+warning.Text)
	}
	if s.LastError != "" && s.LastError != s.Detail {
		labelled(w, "earlier", oneLine(s.LastError))
	}
	if !s.Since.IsZero() {
		labelled(w, "since", fmt.Sprintf("%s (%s ago)", s.Since.Local().Format(time.DateTime), roughly(time.Since(s.Since))))
	}
	labelled(w, "member", b.Member)
	labelled(w, "source", s.Source)
	labelled(w, "target", s.Target)
	labelled(w, "books", booksText(s.Books))
	labelled(w, "holds", holding...)
	if s.Pending > 0 {
		labelled(w, "oldest", "pending for "+s.OldestPendingAge)
	}
	if s.State != bridge.Orphaned && s.State != bridge.Failed {
		if holding == nil {
			labelled(w, "backlog", counted(s.SourceBacklog, "message")+" at the source")
		}
		labelled(w, "qos", s.QoS.String())
		renderGuarantee(w, s.Guarantee)
	}
	labelled(w, "notes", strings.Split(s.Notes, "\n")...)
	s.Warnings = nil // they are shown above
	for _, line := range r.advise(kind, s) {
		fmt.Fprintf(w, "\n%s\n", safe(line))
	}
}

func resolveCommand(kind forwarder) *cobra.Command {
	var resend, skip bool
	cmd := asking(&cobra.Command{Use: "resolve NAME", Short: "List what a " + kind.noun + " has in doubt, or settle it"},
		func(cmd *cobra.Command, r remote, args []string) error {
			name, decision := args[0], bridge.Resend
			switch {
			case resend && skip:
				return usagef("--resend and --skip exclude each other; keep one")
			case skip:
				decision = bridge.Skip
			case !resend:
				doubt, err := r.Doubt(cmd.Context(), kind.at(name))
				if err != nil {
					return err
				}
				return show(cmd, r.asJSON, doubt, func(w io.Writer, d api.Doubt) { r.renderDoubt(w, kind, safe(name), d) })
			}
			status, err := r.Resolve(cmd.Context(), kind.at(name), decision)
			if err != nil {
				return err
			}
			return show(cmd, r.asJSON, status, func(w io.Writer, s bridge.Status) {
				fmt.Fprintf(w, "%s: settled by --%s; the %s goes on\n", safe(s.Name), decision, kind.noun)
			})
		})
	cmd.Flags().BoolVar(&resend, "resend", false, "send the messages again, so some may arrive twice")
	cmd.Flags().BoolVar(&skip, "skip", false, "make them dead letters, so some may never arrive")
	return cmd
}

// listedDoubts leaves the choices on the same screen.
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

// glimpse is enough of a message to know it by.
func glimpse(asJSON json.RawMessage) string {
	var m struct {
		ID     string `json:"id"`
		Body   string `json:"body"`
		Base64 string `json:"body_base64"`
	}
	_ = json.Unmarshal(asJSON, &m) // what cannot be read shows as empty
	text := fmt.Sprintf("%.40q", m.Body)
	switch {
	case m.Base64 != "":
		text = "(binary)"
	case len(fmt.Sprintf("%.40s", m.Body)) < len(m.Body):
		text += "..."
	}
	if m.ID != "" {
		text += fmt.Sprintf(" id %.60s", m.ID)
	}
	return text
}
