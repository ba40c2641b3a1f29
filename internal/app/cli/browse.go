package cli

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferry/ferry/internal/control/api"
)

func browseCommand(at func(string) api.Path) *cobra.Command {
	l := listing{field: "messages", heading: []string{"SENT", "STATE", "DELIVERIES", "MESSAGE"}, cells: messageCells, none: "no messages"}
	cmd := asking(&cobra.Command{Use: "browse NAME", Short: "List messages in the order in which they will go, and leave them there"},
		func(cmd *cobra.Command, r remote, args []string) (err error) {
			l.path = at(args[0]) + "/messages"
			if l.params, err = flagParams(cmd, "selector", "subscription", "after"); err != nil {
				return err
			}
			return l.print(cmd, r)
		})
	l.flags(cmd, "go on from the `position` that an earlier browse gave")
	return cmd
}

func messageCells(asJSON json.RawMessage) []string {
	var m struct {
		Timestamp  time.Time `json:"timestamp"`
		Delay      string    `json:"delay"`
		InFlight   bool      `json:"in_flight"`
		Deliveries int       `json:"delivery_count"`
	}
	_ = json.Unmarshal(asJSON, &m) // what cannot be read shows as empty
	sent, state := "-", "ready"
	if !m.Timestamp.IsZero() {
		sent = m.Timestamp.Local().Format(time.DateTime)
	}
	if m.InFlight {
		state = "in flight"
	} else if m.Delay != "" {
		state = "delayed"
	}
	return []string{sent, state, under("DELIVERIES", m.Deliveries), glimpse(asJSON)}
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
