package control

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/base/failure"
	"github.com/ferry/ferry/internal/control/api"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/wire/selector"
)

// Search says what FindMessages looks for, and when it stops.
type Search struct {
	text    string
	filter  *selector.Selector
	limit   int
	timeout time.Duration
}

// NewSearch refuses a blank selector, which is likely an unset variable.
func NewSearch(text string, limit int, timeout time.Duration) (Search, error) {
	if strings.TrimSpace(text) == "" {
		return Search{}, failure.Of(queues.ErrInvalid, "selector is missing; give one such as JMSMessageID = 'o-17', or TRUE for every message")
	}
	filter, err := selector.Parse(text)
	if err != nil {
		return Search{}, failure.Of(queues.ErrInvalid, "selector: %v", err)
	}
	return Search{text, filter, limit, timeout}, nil
}

// FindMessages says where the messages wait that a search selects, and changes nothing. It reads a page
// at a time, and keeps no message. A place that cannot be read hides no other.
func (s *Service) FindMessages(caller context.Context, search Search) (api.Found, error) {
	if err := s.Trouble(); err != nil {
		return api.Found{}, err
	}
	ctx, cancel := context.WithTimeout(caller, search.timeout)
	defer cancel()
	f := &finder{Search: search, ctx: ctx, found: api.Found{Matches: []api.Match{}, Unsearched: []api.Unsearched{}}}
	// This is the way that most messages go, so one that moves on meanwhile is met later.
	s.findInBacklogs(f)
	s.findInJournals(f)
	s.findInLetters(f)
	return f.found, caller.Err()
}

// finder is one search under way.
type finder struct {
	Search
	ctx   context.Context
	found api.Found
}

// search has read look through a place, unless the search is over, and notes if it did not get to the end.
func (f *finder) search(place api.Place, read func() error) {
	if f.found.More {
		return
	}
	err := f.ctx.Err()
	if err == nil {
		err = read()
	}
	switch {
	case err == nil, errors.Is(err, queues.ErrNotFound): // one that has been deleted meanwhile has nothing
	case f.ctx.Err() != nil:
		f.miss(place, fmt.Sprintf("the search's timeout of %s ran out", f.timeout))
	default:
		f.miss(place, err.Error())
	}
}

func (f *finder) miss(place api.Place, why string) {
	f.found.Unsearched = append(f.found.Unsearched, api.Unsearched{Place: place, Why: why})
}

// maxFoundID, in characters, bounds an answer, since an id can be as large as a message.
const maxFoundID = 256

// add is false once there are more matches than the limit. since is zero if it is not known.
func (f *finder) add(match api.Match, m *message.Message, since time.Time) bool {
	if f.found.More = len(f.found.Matches) == f.limit; f.found.More {
		return false
	}
	// Sprintf also copies it, so the page that it came in can go.
	if match.ID = fmt.Sprintf("%.*s", maxFoundID, m.ID); len(match.ID) < len(m.ID) {
		match.ID += "..."
	}
	if !since.IsZero() {
		match.Age = new(max(0, time.Since(since)).Round(time.Millisecond).String())
	}
	f.found.Matches = append(f.found.Matches, match)
	return true
}
