package server

import (
	"github.com/ferry/ferry/broker"
	"github.com/ferry/ferry/internal/api"
	"github.com/ferry/ferry/saf"
)

func (c *call) listImported() (api.Imported, error) {
	return c.wholes(c.allForwarders().Imported), nil
}

func (c *call) showImported() (saf.Status, error) { return c.importedStatus(c.r.PathValue("imported")) }

func (s *Server) importedStatus(name string) (saf.Status, error) {
	if s.parts.Cluster != nil {
		parts := s.allForwarders().Imported
		if status, has := named(append(s.wholes(parts).Imported, parts.Imported...), name, func(d saf.Status) string { return d.Name }); has {
			return status, nil
		}
	}
	status, err := s.parts.Agent.Status(name)
	return s.parts.Roster.Annotate(status), err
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
	return c.counted(c.operator.MoveImported(c.ctx, c.r.PathValue("imported"), to, force, c.gate))
}
