package instance

import (
	"context"
	"errors"
	"sync"

	"github.com/ferry/ferry/internal/cluster"
	"github.com/ferry/ferry/internal/cluster/assignment"
	"github.com/ferry/ferry/internal/control"
	"github.com/ferry/ferry/internal/listen/httpserver"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/deadletter"
)

func (in *Instance) join(ctx context.Context) (*cluster.Member, error) {
	var hangUps []func()
	defer func() { together(hangUps) }()
	// A probe must not take a wait for the database for a hang.
	answer := sync.OnceFunc(func() {
		ports, err := in.listen()
		if err != nil {
			return // the start reports it
		}
		hangUps = append(hangUps, ports.close, httpserver.Serve(in.secured(ports["http"]), httpserver.Waiting(), in.log))
		if delete(ports, "http"); ports["health"] != nil {
			hangUps = append(hangUps, httpserver.Serve(ports["health"], httpserver.Waiting(), in.log))
			delete(ports, "health")
		}
	})
	c := in.first
	return cluster.Join(ctx, cluster.Options{
		Name: c.Name, Cluster: c.Cluster.Name, URL: c.Cluster.URL, Lease: c.Cluster.Lease, Advertise: c.Cluster.Advertise,
		Limits: store.Limits{Quota: store.Usage(c.Quota)}, Log: in.log,
		Waiting: answer, Password: c.Cluster.RevealPassword(),
	})
}

// work is what a member does with its assignments. It implements cluster.Work.
type work struct {
	*Instance
	*control.Service
	coordinates bool
}

func (w *work) Terms() (cluster.Terms, error) {
	placements, err := w.roster.Placements()
	return cluster.Terms{Placements: placements, Digests: w.config.Load().Digests()}, err
}

func (w *work) Assign(held, lost map[assignment.Name]bool) error {
	err := w.roster.Assign(held, lost)
	if held[assignment.Coordinator] && !w.coordinates {
		err = errors.Join(err, w.remover.Recount())
	}
	w.coordinates = held[assignment.Coordinator]
	return err
}

func (w *work) Replay(ctx context.Context, letters deadletter.Replay) error {
	return w.roster.Replay(ctx, letters)
}
