// Package control is the operator's service: all that can be seen of a Ferry and done to it, as typed
// calls. In a cluster each call finds the member that can serve it. One that discards, strands or
// repeats messages passes an effect.Gate before it changes anything.
//
// An operation that fails part of the way still says how many messages it has affected.
package control

import (
	"context"
	"os"

	"github.com/ferry/ferry/internal/base/failure"
	"github.com/ferry/ferry/internal/cluster"
	"github.com/ferry/ferry/internal/control/api"
	"github.com/ferry/ferry/internal/control/backup"
	"github.com/ferry/ferry/internal/control/roster"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/queues/provider"
	"github.com/ferry/ferry/internal/saf"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/deadletter"
	"github.com/ferry/ferry/internal/store/sqlite"
)

// Service is safe for concurrent use.
type Service struct {
	DB *store.DB
	// Data is the store's folder, or else Cluster is set.
	Data    string
	Cluster *cluster.Member
	Broker  provider.Broker
	Engine  *engine.Engine
	Agent   *saf.Agent
	Roster  *roster.Roster
	Remover *deadletter.Remover
	// Reload applies the config file, unless dryRun is set, and says what differs.
	Reload func(dryRun bool) ([]api.Change, error)
}

// Trouble says why a cluster's member can do nothing, or is nil.
func (s *Service) Trouble() error {
	if s.Cluster == nil {
		return nil
	}
	return s.Cluster.Trouble()
}

// Member gives this one of a cluster, for what is about the cluster itself.
func (s *Service) Member() (*cluster.Member, error) {
	if s.Cluster == nil {
		return nil, failure.Of(queues.ErrNotFound, "this Ferry is not a member of a cluster; members have store.url in their configs")
	}
	return s.Cluster, nil
}

// Backup gives a file with a backup of the store. The caller closes and removes it.
func (s *Service) Backup(ctx context.Context) (file *os.File, err error) {
	fill := func() error { return backup.Make(ctx, s.Data, file, s.DB.Promise) }
	if s.Cluster == nil {
		file, err = sqlite.Scratch(s.Data)
	} else {
		file, err = os.CreateTemp("", "ferry-backup-")
		fill = func() error { return backup.MakeFrom(ctx, s.Cluster.Database(), file) }
	}
	if err != nil {
		return nil, err
	}
	if err := fill(); err != nil {
		_, _ = file.Close(), os.Remove(file.Name()) // or else the next start or the system removes it
		return nil, err
	}
	return file, nil
}
