package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferry/ferry/internal/control/api"
	"github.com/ferry/ferry/internal/engine"
)

func statusCommand() *cobra.Command {
	return asking("status", "Show every bridge, imported destination, queue and topic of a running instance", func(r remote, _ []string) error {
		return ask(r, api.Get, "/v1/status", nil, r.renderStatus)
	})
}

func (r remote) renderStatus(w io.Writer, all api.Status) {
	renderAlarms(w, all.Trouble, all.Warnings)
	var imported []api.Bridge
	// The books go on counting letters that have been replayed or purged.
	r.noLetters = all.DeadLetters.Messages == 0
	for _, s := range all.Imported.Imported {
		imported = append(imported, api.Bridge{Status: withPauses(s), Member: s.Member})
	}
	none := "Ferry is running, with no bridges, imported destinations, queues or topics; add them to its config file"
	if all.Trouble != "" {
		none = "no bridges or destinations can be shown"
	}
	renderSections(w, none,
		r.forwarderSection("BRIDGE", bridges, all.Bridges.Bridges), r.forwarderSection("IMPORTED", importedDestinations, imported),
		r.queueSection(all.Queues), r.topicSection(all.Topics))
	if dead := all.DeadLetters; dead.Messages > 0 && !dead.CountsUnknown {
		fmt.Fprintf(w, "\n%s (%s): ferry dead list%s, then replay or purge\n", counted(dead.Messages, "dead letter"), size(dead.Bytes), r.flag)
	}
}

func (r remote) forwarderSection(title string, kind forwarder, all []api.Bridge) section {
	table := section{heading: []string{title, "STATE", "QOS", "FORWARDED", "PENDING", "DETAIL"}}
	// An imported destination's pending count includes its queue.
	hasSource := kind.command == bridges.command
	if hasSource {
		table.heading = slices.Insert(table.heading, len(table.heading)-1, "AT SOURCE")
	}
	hasMember := slices.ContainsFunc(all, func(s api.Bridge) bool { return s.Member != "" })
	if hasMember {
		table.heading = slices.Insert(table.heading, 2, "MEMBER")
	}
	for _, s := range all {
		level := s.QoS.String()
		if s.State == engine.Orphaned || s.State == engine.Failed {
			level = "-"
		}
		cells := []string{s.Name, string(s.State), level, underOrUnknown("FORWARDED", s.Forwarded, s.BooksUnknown), underOrUnknown("PENDING", s.Pending, s.BooksUnknown)}
		if hasSource {
			cells = append(cells, underOrUnknown("AT SOURCE", s.SourceBacklog, s.SourceBacklogUnknown))
		}
		if hasMember {
			cells = slices.Insert(cells, 2, cmp.Or(s.Member, "-"))
		}
		gravity := s.State
		if s.Doubt != nil {
			gravity = engine.InDoubt
		}
		table.add(gravity, append(cells, detail(s.Status))...)
		table.advice = append(table.advice, r.advise(kind, s.Status)...)
		if s.SourceBacklogShared > 0 && !s.SourceBacklogUnknown {
			table.advice = append(table.advice, fmt.Sprintf("%s shares %s at its source with another bridge, which counts them too", s.Name, counted(s.SourceBacklogShared, "message")))
		}
	}
	return table
}

func detail(s engine.Status) string {
	text := oneLine(s.Detail)
	if s.Doubt != nil && s.State != engine.InDoubt {
		text += "; " + doubtText(*s.Doubt)
	}
	if s.NextRetry != nil {
		text += fmt.Sprintf(" (for %s; next try in %s)", roughly(time.Since(s.Since)), roughly(time.Until(*s.NextRetry)))
	}
	return text
}

func backlogText(s engine.Status) string {
	if s.SourceBacklogUnknown {
		return "not known"
	}
	return counted(s.SourceBacklog, "message") + " at the source"
}

func warningLines(s engine.Status) (lines []string) {
	if s.EarlierWarnings > 0 {
		lines = append(lines, "only the log has "+counted(s.EarlierWarnings, "earlier warning"))
	}
	for _, w := range s.Warnings {
		line := w.At.Local().Format(time.DateTime) + " " + w.Text
		if w.Lasting {
			line = "since " + line
		}
		lines = append(lines, line)
	}
	return lines
}

func doubtText(d engine.DoubtSummary) string {
	if d.Count == 0 {
		return "it is in doubt: " + oneLine(d.Why)
	}
	return fmt.Sprintf("it has %s in doubt: %s", counted(d.Count, "message"), oneLine(d.Why))
}

// recentWarning is how long a warning of a past event is pointed out. "bridge show" keeps it.
const recentWarning = 24 * time.Hour

// advise says what an operator should do about a bridge.
func (r remote) advise(kind forwarder, s engine.Status) (lines []string) {
	switch isBridge := kind.command == bridges.command; {
	case s.State == engine.InDoubt:
		lines = append(lines, fmt.Sprintf("%s needs a decision: ferry %s resolve %[1]s%[3]s --resend (may repeat) or --skip (may lose)", s.Name, kind.command, r.flag))
	case s.State == engine.Failed:
		lines = append(lines, s.Name+" cannot run: correct what its detail names; if that is in the config, then ferry reload"+r.flag)
	case s.State == engine.Blocked && s.WaitingFor != "cluster":
		lines = append(lines, fmt.Sprintf("%s is blocked: mend what its detail names, and it goes on by itself; ferry %s retry %[1]s%[3]s skips the wait", s.Name, kind.command, r.flag))
	case s.State == engine.Stopped && s.Doubt != nil && isBridge:
		lines = append(lines, fmt.Sprintf("%s needs a decision: ferry bridge start %[1]s%s, then resolve it", s.Name, r.flag))
	case s.State == engine.Stopped && s.Doubt != nil:
		lines = append(lines, fmt.Sprintf("%s needs a decision: ferry saf resolve %[1]s%s", s.Name, r.flag))
	case s.State == engine.Orphaned && isBridge:
		lines = append(lines, fmt.Sprintf("%s has left the config: ferry bridge drain %[1]s%s, or delete it", s.Name, r.flag))
	}
	if s.DeadLettered > 0 && !r.noLetters {
		lines = append(lines, fmt.Sprintf("%s has set aside %s: ferry dead list %s %[1]s%[4]s", s.Name, counted(s.DeadLettered, "message"), kind.deadFlag, r.flag))
	}
	if slices.ContainsFunc(s.Warnings, func(w engine.Warning) bool { return w.Lasting || time.Since(w.At) < recentWarning }) {
		lines = append(lines, fmt.Sprintf("%s has warnings: ferry %s show %[1]s%[3]s", s.Name, kind.command, r.flag))
	}
	return lines
}
