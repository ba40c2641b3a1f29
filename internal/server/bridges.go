package server

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"

	"github.com/ferry/ferry/bridge"
	"github.com/ferry/ferry/internal/api"
	"github.com/ferry/ferry/internal/msgjson"
)

func (c *call) listBridges() (api.Bridges, error) {
	return c.allForwarders().Bridges, nil
}

// findBridge gives the path's bridge, or that of its imported destination. An
// orphan has only a status.
func (c *call) findBridge() (*bridge.Bridge, bridge.Status, error) {
	if name := c.r.PathValue("imported"); name != "" {
		status, err := c.parts.Agent.Status(name)
		return c.parts.Agent.Bridge(name), status.Status, err
	}
	name := c.r.PathValue("bridge")
	status, err := c.parts.Roster.Status(name)
	return c.parts.Engine.Bridge(name), status.Status, err
}

func (c *call) showBridge() (api.Bridge, error) {
	name := c.r.PathValue("bridge")
	if c.parts.Cluster != nil {
		if status, has := named(c.allForwarders().Bridges.Bridges, name, func(b api.Bridge) string { return b.Name }); has {
			return status, nil
		}
	}
	return c.parts.Roster.Status(name)
}

func (c *call) showDoubt() (api.Doubt, error) {
	b, _, err := c.findBridge()
	if err != nil {
		return api.Doubt{}, err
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
	return answer, cmp.Or(err, room.err)
}

func (c *call) resolve() error {
	b, status, err := c.findBridge()
	if err != nil {
		return err
	}
	decision := bridge.Decision(c.params.text("decision"))
	if decision != bridge.Resend && decision != bridge.Skip {
		return invalid(`the body must be {"decision": "resend"} or {"decision": "skip"}`)
	}
	if err = bridge.ErrNoDoubt; b != nil {
		err = b.Resolve(decision)
	}
	if err != nil {
		return fmt.Errorf("%s is %s: %w", status.Name, status.State, err)
	}
	return nil
}
