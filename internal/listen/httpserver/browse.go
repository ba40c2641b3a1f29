package httpserver

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/ferry/ferry/internal/control"
	"github.com/ferry/ferry/internal/control/api"
	"github.com/ferry/ferry/internal/queues"
)

const (
	defaultPage = 100
	// pageBytes bounds an answer's memory. The message that crosses it is the last.
	pageBytes = 4 << 20
)

// sized is a page as the budget sees it. Its messages are JSON by now, and take about all that they could.
type sized[T any] struct {
	answer T
	most   int
}

func (s *sized[T]) Size() int { return s.most }

// paged asks for a page that fits the memory which the call can get.
func paged[T any](c *call, ask func(queues.Limit) (T, error)) (answer T, _ error) {
	limit := queues.Limit{Messages: c.params.number("limit", defaultPage, api.MaxPage), Bytes: pageBytes}
	if c.params.err != nil {
		return answer, c.params.err
	}
	found, err := queues.SearchWithin(c.ctx, c.borrow(), limit, func(limit queues.Limit) ([]sized[T], error) {
		answer, err := ask(limit)
		if err != nil {
			return nil, err
		}
		return []sized[T]{{answer, limit.Bytes + limit.Fits}}, nil
	})
	if err != nil {
		return answer, err
	}
	return found[0].answer, nil
}

func (c *call) after() uint64 {
	after, err := strconv.ParseUint(cmp.Or(c.params.text("after"), "0"), 10, 64)
	if err != nil {
		c.params.mistake(`after must be the "next" of the page before`)
	}
	return after
}

// browsing is paged for what goes by positions.
func browsing[T any](c *call, ask func(control.Page) (T, error)) (T, error) {
	after := c.after()
	return paged(c, func(limit queues.Limit) (T, error) { return ask(control.Page{After: after, Limit: limit}) })
}

func (c *call) browse() (api.Browsed, error) {
	s, err := c.selection()
	if err != nil {
		return api.Browsed{}, err
	}
	return browsing(c, func(page control.Page) (api.Browsed, error) { return c.operator.Browse(c.ctx, s, page) })
}

func (c *call) browseImported() (api.Browsed, error) {
	return browsing(c, func(page control.Page) (api.Browsed, error) {
		return c.operator.BrowseImported(c.ctx, c.named().Name, strings.TrimSpace(c.params.text("selector")), page)
	})
}

func (c *call) showDoubt() (api.Doubt, error) {
	return browsing(c, func(page control.Page) (api.Doubt, error) { return c.operator.Doubt(c.ctx, c.named(), page) })
}
