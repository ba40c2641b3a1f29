package server

import (
	"github.com/ferry/ferry/broker"
	"github.com/ferry/ferry/internal/api"
	"github.com/ferry/ferry/saf"
)

func (c *call) listImported() (api.Imported, error) {
	return c.imported(), nil
}

func (s *Server) imported() api.Imported {
	all := s.parts.Agent.Statuses()
	for i, status := range all {
		all[i] = s.parts.Roster.Annotate(status)
	}
	return api.Imported{Imported: all}
}

func (c *call) showImported() (saf.Status, error) {
	status, err := c.parts.Agent.Status(c.r.PathValue("imported"))
	return c.parts.Roster.Annotate(status), err
}

func (c *call) pauseImported() (saf.Status, error)  { return c.setImportedPaused(c.parts.Agent.Pause) }
func (c *call) resumeImported() (saf.Status, error) { return c.setImportedPaused(c.parts.Agent.Resume) }

func (c *call) setImportedPaused(set func(string, broker.Pause) error) (saf.Status, error) {
	sides := c.params.sides("forwarding")
	if c.params.err != nil {
		return saf.Status{}, c.params.err
	}
	if err := set(c.r.PathValue("imported"), sides); err != nil {
		return saf.Status{}, err
	}
	return c.showImported()
}

func (c *call) moveImported() (api.Count, error) {
	to, force := c.params.to(), c.params.flag("force", false)
	if c.params.err != nil {
		return api.Count{}, c.params.err
	}
	return c.counted(c.parts.Agent.Move(c.ctx, c.r.PathValue("imported"), to, force))
}
