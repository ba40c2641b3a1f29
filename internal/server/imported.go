package server

import (
	"github.com/ferry/ferry/bridge"
	"github.com/ferry/ferry/broker"
	"github.com/ferry/ferry/internal/api"
)

func (c *call) listImported() (any, error) {
	return api.Imported{Imported: c.parts.Agent.Statuses()}, nil
}

func (c *call) showImported() (any, error) { return c.parts.Agent.Status(c.r.PathValue("imported")) }

func (c *call) pauseImported() (any, error)  { return c.setImportedPaused(c.parts.Agent.Pause) }
func (c *call) resumeImported() (any, error) { return c.setImportedPaused(c.parts.Agent.Resume) }

func (c *call) setImportedPaused(set func(string, broker.Pause) error) (any, error) {
	sides := c.params.sides("forwarding")
	if c.params.err != nil {
		return nil, c.params.err
	}
	if err := set(c.r.PathValue("imported"), sides); err != nil {
		return nil, err
	}
	c.record("incoming", sides.Incoming, "forwarding", sides.Outgoing)
	return c.showImported()
}

func (c *call) moveImported() (any, error) {
	to, force := c.params.to(), c.params.flag("force", false)
	if c.params.err != nil {
		return nil, c.params.err
	}
	return c.counted(c.parts.Agent.Move(c.ctx, c.r.PathValue("imported"), to, force))
}

func (c *call) deleteImported() (any, error) {
	s, err := c.parts.Agent.Status(c.r.PathValue("imported"))
	// The agent refuses any other, and force would not change that.
	if err == nil && s.State == bridge.Orphaned {
		err = c.mayDiscard(s.Name, s.Pending)
	}
	if err != nil {
		return nil, err
	}
	return c.deleted(s.Pending, c.parts.Agent.Delete(s.Name))
}
