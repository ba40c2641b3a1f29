package control

import (
	"context"
	"time"

	"github.com/ferry/ferry/internal/base/effect"
	"github.com/ferry/ferry/internal/control/api"
)

// Rewind is Roster.Rewind.
type Rewind struct {
	Named
	To time.Time
}

func (c Rewind) run(ctx context.Context, s *Service, gate *effect.Gate) (api.Rewound, error) {
	return s.Roster.Rewind(ctx, c.Name, c.To, gate)
}
