package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/ferry/ferry/internal/control/api"
	"github.com/ferry/ferry/internal/engine"
)

// asGraveAs lets queues and bridges be sorted together.
var asGraveAs = map[api.State]engine.State{
	api.Unavailable: engine.Failed, api.Damaged: engine.Failed, api.Orphaned: engine.Orphaned, api.Full: engine.Blocked,
	api.Congested: engine.Connecting, api.Paused: engine.Stopped, api.Open: engine.Forwarding,
}

var backlogHeading = []string{"MESSAGES", "SIZE", "IN FLIGHT", "CONSUMERS", "OLDEST"}

func backlogCells(state api.State, b api.Backlog) []string {
	if state == api.Unavailable {
		return []string{underOrUnknown("MESSAGES", 0, true), unknown, underOrUnknown("IN FLIGHT", 0, true), underOrUnknown("CONSUMERS", 0, true), unknown}
	}
	oldest := "-"
	if age, err := time.ParseDuration(b.OldestAge); err == nil && b.Messages > 0 {
		oldest = roughly(age)
	}
	return []string{under("MESSAGES", b.Messages), size(b.Bytes), under("IN FLIGHT", b.InFlight), under("CONSUMERS", b.Consumers), oldest}
}

func size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

func (r remote) queueSection(all api.Queues) section {
	table := section{heading: slices.Concat([]string{"QUEUE", "STATE"}, backlogHeading)}
	for _, q := range all.Queues {
		table.add(asGraveAs[q.State], slices.Concat([]string{q.Name, stateText(q.Destination)}, backlogCells(q.State, q.Backlog))...)
		table.advice = append(table.advice, r.adviseOn(q.Name, q.Destination)...)
	}
	return table
}

func (r remote) topicSection(all api.Topics) section {
	table := section{heading: slices.Concat([]string{"TOPIC", "SUBSCRIPTION", "STATE"}, backlogHeading)}
	for _, t := range all.Topics {
		subscriptions := t.Subscriptions.Subscriptions
		if t.State == api.Unavailable {
			subscriptions = []api.Subscription{{Name: unknown}}
		} else if len(subscriptions) == 0 {
			subscriptions = []api.Subscription{{Name: "-"}}
		}
		for _, s := range subscriptions {
			table.add(asGraveAs[t.State], slices.Concat([]string{t.Name, s.Name, stateText(t.Destination)}, backlogCells(t.State, s.Backlog))...)
		}
		table.advice = append(table.advice, r.adviseOn("topic:"+t.Name, t.Destination)...)
	}
	return table
}

func stateText(d api.Destination) string {
	paused := pausedSides(d.IncomingPaused, d.OutgoingPaused, "outgoing")
	switch {
	case paused == "":
		return string(d.State)
	case d.State == api.Paused:
		return paused
	}
	return string(d.State) + ", " + paused
}

func pausedSides(incoming, outgoing bool, outgoingName string) string {
	switch {
	case incoming && outgoing:
		return "paused"
	case incoming:
		return "incoming paused"
	case outgoing:
		return outgoingName + " paused"
	}
	return ""
}

func (r remote) adviseOn(name string, d api.Destination) []string {
	switch d.State {
	case api.Orphaned:
		return []string{fmt.Sprintf("%s has left the config: declare it again, or use ferry queue move or delete %s%s", name, quoted(name), r.flag)}
	case api.Unavailable:
		return []string{"no member answers for " + name + ", or for a part of it: ferry cluster status" + r.flag}
	case api.Full:
		result := "sends wait or fail"
		if strings.HasPrefix(name, "topic:") {
			result += ", or with drop-oldest push out its oldest messages"
		}
		if d.OutgoingPaused {
			return []string{fmt.Sprintf("%s is at its quota and paused, so %s: ferry queue resume %s%s", name, result, quoted(name), r.flag)}
		}
		return []string{name + " is at its quota, so " + result + ": receive from it, or raise the quota"}
	}
	return nil
}

// quoted makes a name one word of a suggested command. Clients choose some names.
func quoted(name string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-:/"
	if strings.Trim(name, plain) == "" {
		return name
	}
	return "'" + strings.ReplaceAll(name, "'", `'\''`) + "'"
}
