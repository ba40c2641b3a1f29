package httpserver

import (
	"github.com/ferry/ferry/internal/base/units"
	"github.com/ferry/ferry/internal/control"
	"github.com/ferry/ferry/internal/control/api"
)

func (c *call) rewind() (api.Rewound, error) {
	to, err := units.ParseTime(c.params.text("to"))
	if err != nil {
		return api.Rewound{}, invalid("to %.40q %v", c.params.text("to"), err)
	}
	done, err := control.Do(c.ctx, c.operator, c.terms, control.Rewind{Named: c.named(), To: to})
	_, err = c.counted(done.Count, err)
	return done, err
}
