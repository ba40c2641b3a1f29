package httpserver

import (
	"context"
	"net/http"
	"time"

	"github.com/ferry/ferry/internal/base/budget"
	"github.com/ferry/ferry/internal/control"
	"github.com/ferry/ferry/internal/control/api"
)

// searchBytes is a page of the store, as it is read and decoded, and the largest answer.
const searchBytes = 4 << 20

func (c *call) find() (none api.Found, _ error) {
	limit := c.params.number("limit", defaultPage, api.MaxPage)
	timeout := c.params.duration("timeout", api.DefaultFindTimeout, time.Millisecond, api.MaxFindTimeout)
	if c.params.err != nil {
		return none, c.params.err
	}
	search, err := control.NewSearch(c.params.text("selector"), limit, timeout)
	if err != nil {
		return none, err
	}
	waiting, cancel := context.WithTimeout(c.ctx, c.limits.turn)
	defer cancel()
	if c.searches.Acquire(waiting, 1) != nil {
		return none, refuse(http.StatusServiceUnavailable, "another search is running; try again when it has ended")
	}
	defer c.searches.Release(1)
	var loan *budget.Loan
	loan, c.repay = c.client.Borrow(1)
	if err := loan.GiveUpAfter(c.limits.turn).Reach(c.ctx, searchBytes); err != nil {
		return none, err
	}
	// A client that is slow to read its answer keeps no page.
	defer loan.Lower(searchBytes / 4)
	return c.operator.FindMessages(c.ctx, search)
}
