package cli

import (
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/ferry/ferry/bridge"
	"github.com/ferry/ferry/internal/api"
)

var gravestFirst = []bridge.State{
	bridge.InDoubt, bridge.Failed, bridge.Orphaned, bridge.Blocked, bridge.Connecting, bridge.Standby, bridge.Stopped, bridge.Forwarding,
}

func statusCommand() *cobra.Command {
	return asking(&cobra.Command{Use: "status", Short: "Show every bridge of a running instance"},
		func(cmd *cobra.Command, r remote, _ []string) error {
			all, err := r.Bridges(cmd.Context())
			if err != nil {
				return err
			}
			return show(cmd, r.asJSON, all, r.renderStatus)
		})
}

func (r remote) renderStatus(w io.Writer, all api.Bridges) {
	if len(all.Bridges) == 0 {
		fmt.Fprintln(w, "Ferry is running, with no bridges; add them under \"bridges\" in its config file")
		return
	}
	bridges := slices.SortedStableFunc(slices.Values(all.Bridges), func(a, b bridge.Status) int {
		return slices.Index(gravestFirst, a.State) - slices.Index(gravestFirst, b.State)
	})
	t := newTable(w)
	t.row("BRIDGE", "STATE", "QOS", "FORWARDED", "PENDING", "DETAIL")
	var advice []string
	for _, s := range bridges {
		level := s.QoS.String()
		if s.State == bridge.Orphaned || s.State == bridge.Failed {
			level = "-"
		}
		t.row(s.Name, string(s.State), level,
			fmt.Sprintf("%9s", humanize.Comma(s.Forwarded)), fmt.Sprintf("%7s", humanize.Comma(s.Pending)), detail(s))
		advice = append(advice, r.advise(s)...)
	}
	t.Flush()
	if advice != nil {
		fmt.Fprintln(w)
	}
	for _, line := range advice {
		fmt.Fprintln(w, safe(line))
	}
}

func detail(s bridge.Status) string {
	text := oneLine(s.Detail)
	if s.NextRetry != nil {
		text += fmt.Sprintf(" (for %s; next try in %s)", roughly(time.Since(s.Since)), roughly(time.Until(*s.NextRetry)))
	}
	return text
}

// recentWarning is how long a warning is pointed out. "bridge show" keeps it.
const recentWarning = 24 * time.Hour

// advise says what an operator should do about a bridge.
func (r remote) advise(s bridge.Status) (lines []string) {
	switch s.State {
	case bridge.InDoubt:
		lines = append(lines, fmt.Sprintf("%s needs a decision: ferry bridge resolve %[1]s%s --resend (may repeat) or --skip (may lose)", s.Name, r.flag))
	case bridge.Failed:
		lines = append(lines, s.Name+" cannot run: correct what its detail names, and restart Ferry")
	}
	if s.DeadLettered > 0 {
		lines = append(lines, fmt.Sprintf("%s has set aside %s: ferry dead list --bridge %[1]s%[3]s", s.Name, counted(s.DeadLettered, "message"), r.flag))
	}
	if n := len(s.Warnings); n > 0 && time.Since(s.Warnings[n-1].At) < recentWarning {
		lines = append(lines, fmt.Sprintf("%s has warnings: ferry bridge show %[1]s%s", s.Name, r.flag))
	}
	return lines
}
