package control

import (
	"context"

	"github.com/ferry/ferry/internal/base/effect"
	"github.com/ferry/ferry/internal/base/failure"
	"github.com/ferry/ferry/internal/cluster/assignment"
	"github.com/ferry/ferry/internal/config"
	"github.com/ferry/ferry/internal/control/api"
	"github.com/ferry/ferry/internal/control/roster"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/queues"
)

// Named is a bridge or an imported destination.
type Named struct {
	Name     string
	Imported bool
}

func (n Named) at() assignment.Name {
	if n.Imported {
		return assignment.Of(queues.Queue(n.Name))
	}
	return assignment.OfBridge(n.Name)
}

// find gives no bridge for an orphan.
func (n Named) find(s *Service) (*engine.Bridge, engine.Status, error) {
	if n.Imported {
		status, err := s.Agent.Status(n.Name)
		return s.Agent.Bridge(n.Name), status.Status, err
	}
	status, err := s.Roster.Status(n.Name)
	return s.Engine.Bridge(n.Name), status.Status, err
}

// byCoordinator is for the calls that one member serves for all: those that give out a bridge's
// name, or remove dead letters.
type byCoordinator struct{}

func (byCoordinator) at() assignment.Name { return assignment.Coordinator }

// Create is Roster.Create.
type Create struct {
	byCoordinator
	Name       string
	Definition config.Definition
}

func (c Create) run(_ context.Context, s *Service, gate *effect.Gate) (api.Bridge, error) {
	return s.Roster.Create(c.Name, c.Definition, gate)
}

// Clone is Roster.Clone.
type Clone struct {
	byCoordinator
	Original, Name, By string
}

func (c Clone) run(_ context.Context, s *Service, gate *effect.Gate) (api.Bridge, error) {
	return s.Roster.Clone(c.Original, c.Name, c.By, gate)
}

// Edit is Roster.Edit.
type Edit struct {
	Named
	Definition config.Definition
	Version    string
}

func (c Edit) run(_ context.Context, s *Service, gate *effect.Gate) (api.Bridge, error) {
	return s.Roster.Edit(c.Name, c.Definition, c.Version, gate)
}

// Order starts a bridge, drains it, or else stops it.
type Order struct {
	Named
	By           string
	Start, Drain bool
}

func (c Order) run(_ context.Context, s *Service, _ *effect.Gate) (api.Bridge, error) {
	switch {
	case c.Start:
		return s.Roster.StartBridge(c.Name, c.By)
	case c.Drain:
		return s.Roster.Drain(c.Name, c.By)
	}
	return s.Roster.StopBridge(c.Name, c.By)
}

type deleteCall struct {
	Named
	By    string
	Force bool
}

func (c deleteCall) run(ctx context.Context, s *Service, gate *effect.Gate) (api.Deleted, error) {
	if c.Imported {
		return s.Roster.DeleteImported(c.Name, c.Force, gate)
	}
	return s.Roster.Delete(ctx, c.Name, c.By, c.Force, gate)
}

// Delete deletes a bridge, or an imported destination that has left the config.
func (s *Service) Delete(ctx context.Context, terms effect.Terms, what Named, by string, force bool) (sum api.Deleted, _ error) {
	all, err := atParts(ctx, s, &terms, what, func(part Named) Call[api.Deleted] { return deleteCall{part, by, force} })
	sum.LeftBehind = []string{}
	for _, done := range all {
		sum.Count, sum.LeftBehind = sum.Count+done.Count, append(sum.LeftBehind, done.LeftBehind...)
		sum.Uncounted, sum.StillInFile = sum.Uncounted || done.Uncounted, done.StillInFile
	}
	return sum, err
}

type retryCall struct{ Named }

func (c retryCall) run(_ context.Context, s *Service, _ *effect.Gate) (none struct{}, _ error) {
	b, status, err := c.find(s)
	if err != nil {
		return none, err
	}
	if b == nil || status.State == engine.Stopped {
		return none, failure.Of(roster.ErrRefused, "%s is %s, so it has nothing to try again: %s", status.Name, status.State, status.Detail)
	}
	b.Retry()
	return none, nil
}

// Retry ends a wait for the next try.
func (s *Service) Retry(ctx context.Context, what Named) error {
	_, err := atParts(ctx, s, nil, what, func(part Named) Call[struct{}] { return retryCall{part} })
	return err
}
