package server

import (
	"errors"
	"fmt"

	"github.com/ferry/ferry/bridge"
	"github.com/ferry/ferry/broker"
	"github.com/ferry/ferry/internal/api"
)

func (c *call) listBridges() (api.Bridges, error) {
	all := c.allForwarders().Bridges
	c.parts.Roster.CountSources(all.Bridges)
	return all, nil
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
			return c.parts.Roster.Counted(status), nil
		}
	}
	return c.parts.Roster.Status(name)
}

func (c *call) showDoubt() (api.Doubt, error) {
	b, _, err := c.findBridge()
	if err != nil {
		return api.Doubt{}, err
	}
	var doubt bridge.Doubt
	inDoubt := false
	if b != nil {
		if found := b.Doubt(); found != nil {
			doubt, inDoubt = *found, true
		}
	}
	after := c.after()
	page, err := c.pageOf("", nil, func(yield func(broker.Browsed, error) bool) {
		for i := after; i < uint64(len(doubt.Messages)); i++ {
			if !yield(broker.Browsed{Message: *doubt.Messages[i], Position: i + 1}, nil) {
				return
			}
		}
	})
	return api.Doubt{InDoubt: inDoubt, Why: doubt.Why, Stranger: doubt.Stranger, Target: doubt.Target, Count: len(doubt.Messages), Browsed: page}, err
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
	settled, err := c.operator.Resolve(b, decision, c.gate)
	if errors.Is(err, bridge.ErrNoDoubt) {
		return fmt.Errorf("%s is %s: %w", status.Name, status.State, err)
	}
	_, err = c.counted(settled, err)
	return err
}
