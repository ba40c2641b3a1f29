package roster

import (
	"context"
	"errors"
	"time"

	"github.com/ferry/ferry/internal/base/effect"
	"github.com/ferry/ferry/internal/control/api"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/store/schema"
)

// Rewind has a bridge read its log again from a time. It waits for any other operation,
// since a start would open the journal that it writes.
func (r *Roster) Rewind(ctx context.Context, name string, to time.Time, gate *effect.Gate) (answer api.Rewound, _ error) {
	err := r.operate(func(present *plan) error {
		if _, err := r.Status(name); err != nil {
			return err
		}
		e := present.entries[name]
		if e.definedIn == api.Nowhere {
			return refuse("bridge %s cannot be rewound: it is no longer defined; define it again", name)
		}
		if e.config.HasSources() {
			return refuse("bridge %s has several sources; rewind each by its own name, which begins %[1]s~", name)
		}
		if e.isRouteNamed(name) {
			return refuse("%s is a route, and reads no log itself; rewind its bridge %s, which repeats the messages on every route", name, schema.BridgeOf(name))
		}
		if err := e.mayRun(name); err != nil {
			return err
		}
		done, err := r.Engine.Rewind(ctx, name, to, func(found engine.Rewind) error {
			// A running bridge reads on after a dry run, and all that it reads lies after the time.
			return gate.Pass(effect.Finding{Effect: effect.Effect{Count: found.Messages, Warnings: found.Warnings}, State: found.Basis, MayGrow: true})
		})
		answer = api.Rewound{Count: done.Messages, Warnings: append([]string{}, done.Warnings...)}
		return err
	})
	if errors.Is(err, engine.ErrCannotRewind) {
		err = refuse("%v", err)
	}
	return answer, err
}
