package adaptertest

import (
	"context"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/qos"
)

// sideBySide is how many tests run at once. They mostly wait for locks and
// silent links, so t.Parallel's one for each core would be slow.
const sideBySide = 12

// end is what sources and targets have in common.
type end interface {
	Recover(context.Context, adapters.Checkpoint) (adapters.Proof, error)
	Close() error
}

// role lets one test serve both sources and targets.
type role struct {
	describe func(adapters.Adapter, adapters.Link) (qos.Caps, error)
	open     func(adapters.Adapter, context.Context, adapters.Link) (end, error)
	check    func(context.Context, end) error
}

var sourceRole = role{
	describe: func(a adapters.Adapter, link adapters.Link) (qos.Caps, error) {
		caps, err := a.DescribeSource(link)
		return caps.Caps, err
	},
	open: func(a adapters.Adapter, ctx context.Context, link adapters.Link) (end, error) {
		return a.OpenSource(ctx, link)
	},
	check: func(ctx context.Context, e end) error {
		_, err := e.(adapters.Source).Check(ctx)
		return err
	},
}

var targetRole = role{
	describe: func(a adapters.Adapter, link adapters.Link) (qos.Caps, error) {
		caps, err := a.DescribeTarget(link)
		return caps.Caps, err
	},
	open: func(a adapters.Adapter, ctx context.Context, link adapters.Link) (end, error) {
		return a.OpenTarget(ctx, link)
	},
	check: func(ctx context.Context, e end) error { return e.(adapters.Target).Check(ctx) },
}

// suite gathers the tests that an end's Caps call for.
type suite struct {
	t            *testing.T
	harness      Harness
	role         role
	alwaysExists bool
	tests        []test
}

type test struct {
	name  string
	level qos.Level
	run   func(*rig)
}

// probe opens one endpoint, to learn what the others will declare.
func (s *suite) probe(look func(*rig, end)) {
	s.t.Helper()
	r := newRig(s.t, s.harness, s.role, qos.AtMostOnce)
	defer r.finish()
	s.alwaysExists = r.AlwaysExists
	look(r, r.mustOpen(r.link))
}

func (s *suite) add(name string, level qos.Level, run func(*rig)) {
	s.tests = append(s.tests, test{name, level, run})
}

// addFrom adds a test at each level from strongest to weakest.
func (s *suite) addFrom(name string, strongest, weakest qos.Level, run func(*rig)) {
	for level := strongest; level <= weakest; level++ {
		s.add(name+"_"+level.String(), level, run)
	}
}

func (s *suite) run() {
	var group errgroup.Group
	group.SetLimit(sideBySide)
	for _, test := range s.tests {
		group.Go(func() error {
			s.t.Run(test.name, func(t *testing.T) {
				r := newRig(t, s.harness, s.role, test.level)
				defer r.finish()
				test.run(r)
			})
			return nil
		})
	}
	_ = group.Wait() // tests report through t
}
