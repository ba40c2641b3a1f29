package server

import (
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/ferry/ferry/bridge"
	"github.com/ferry/ferry/internal/api"
	"github.com/ferry/ferry/internal/msgjson"
	"github.com/ferry/ferry/internal/spelling"
)

func (c *call) listBridges() (any, error) {
	return api.Bridges{Bridges: c.parts.Engine.Statuses()}, nil
}

// findBridge gives the path's bridge, or that of its imported destination. An
// orphan has only a status.
func (c *call) findBridge() (*bridge.Bridge, bridge.Status, error) {
	if name := c.r.PathValue("imported"); name != "" {
		status, err := c.parts.Agent.Status(name)
		return c.parts.Agent.Bridge(name), status.Status, err
	}
	name := c.r.PathValue("bridge")
	if b := c.parts.Engine.Bridge(name); b != nil {
		return b, b.Status(), nil
	}
	var names []string
	for _, status := range c.parts.Engine.Statuses() {
		if status.Name == name {
			return nil, status, nil
		}
		names = append(names, status.Name)
	}
	hint := "this instance has none"
	if len(names) > 0 {
		hint = spelling.Suggest(name, names)
	}
	return nil, bridge.Status{}, refuse(http.StatusNotFound, "there is no bridge called %.200q; %s", name, hint)
}

func (c *call) showBridge() (any, error) {
	_, status, err := c.findBridge()
	return status, err
}

func (c *call) showDoubt() (any, error) {
	b, _, err := c.findBridge()
	if err != nil {
		return nil, err
	}
	var doubt *bridge.Doubt
	if b != nil {
		doubt = b.Doubt()
	}
	answer := api.Doubt{Messages: []json.RawMessage{}}
	if doubt == nil {
		return answer, nil
	}
	answer.InDoubt, answer.Why, answer.Stranger, answer.Count = true, doubt.Why, doubt.Stranger, len(doubt.Messages)
	room, err := c.newPage()
	for i := 0; i < len(doubt.Messages) && room.take(doubt.Messages[i]); i++ {
		answer.Messages = append(answer.Messages, msgjson.Encode(doubt.Messages[i], "", time.Now()))
	}
	return answer, err
}

func (c *call) resolve() (any, error) {
	b, status, err := c.findBridge()
	if err != nil {
		return nil, err
	}
	decision := bridge.Decision(c.params.text("decision"))
	if decision != bridge.Resend && decision != bridge.Skip {
		return nil, invalid(`the body must be {"decision": "resend"} or {"decision": "skip"}`)
	}
	if err = bridge.ErrNoDoubt; b != nil {
		err = b.Resolve(decision)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is %s: %w", status.Name, status.State, err)
	}
	c.record("decision", decision)
	if c.r.PathValue("imported") != "" {
		return c.showImported()
	}
	return b.Status(), nil
}
