package instance

import (
	"context"
	"errors"
	"sync"

	"github.com/ferry/ferry/internal/cluster"
	"github.com/ferry/ferry/internal/deadletter"
	"github.com/ferry/ferry/internal/post"
	"github.com/ferry/ferry/internal/server"
	"github.com/ferry/ferry/internal/store"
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
		hangUps = append(hangUps, ports.close, server.Serve(in.secured(ports["http"]), server.Waiting(), in.log))
		if delete(ports, "http"); ports["health"] != nil {
			hangUps = append(hangUps, server.Serve(ports["health"], server.Waiting(), in.log))
			delete(ports, "health")
		}
	})
	c := in.first
	options := cluster.Options{
		Name: c.Name, Cluster: c.Cluster.Name, URL: c.Cluster.URL, Lease: c.Cluster.Lease, Advertise: c.Cluster.Advertise,
		Limits: store.Limits{Quota: store.Usage(c.Quota)}, Log: in.log,
		Waiting: answer, Password: c.Cluster.RevealPassword(),
	}
	return cluster.Join(ctx, options)
}

// work is what a member does with its posts. It implements cluster.Work.
type work struct {
	*Instance
	hasOffice bool
}

func (w *work) Terms() (cluster.Terms, error) {
	placements, err := w.roster.Placements()
	return cluster.Terms{Placements: placements, Digests: w.config.Load().Digests()}, err
}

func (w *work) Hold(held, lost map[post.Name]bool) error {
	err := w.roster.Hold(held, lost)
	if held[post.Office] && !w.hasOffice {
		err = errors.Join(err, w.office.Recount())
	}
	w.hasOffice = held[post.Office]
	return err
}

func (w *work) Report() []byte { return w.routes.Report() }

func (w *work) Revive(ctx context.Context, revival deadletter.Revival) error {
	return w.roster.Revive(ctx, revival)
}
