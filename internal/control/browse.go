package control

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/ferry/ferry/internal/base/effect"
	"github.com/ferry/ferry/internal/base/failure"
	"github.com/ferry/ferry/internal/cluster"
	"github.com/ferry/ferry/internal/control/api"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/store/deadletter"
	"github.com/ferry/ferry/internal/wire/msgjson"
	"github.com/ferry/ferry/internal/wire/selector"
)

// Page says which messages an answer is to have. If the first does not fit, the error is a *queues.Oversize.
type Page struct {
	// After is the "next" of the page before, or zero.
	After uint64
	Limit queues.Limit
}

func (p Page) of(from string, all iter.Seq2[queues.Browsed, error]) (api.Browsed, error) {
	page, more, err := queues.Page(all, p.Limit)
	answer := api.Browsed{Messages: make([]json.RawMessage, len(page))}
	for i := range page {
		answer.Messages[i] = msgjson.EncodeBrowsed(&page[i].Message, page[i].InFlight, from, time.Now())
	}
	if more && len(page) > 0 {
		answer.Next = new(strconv.FormatUint(page[len(page)-1].Position, 10))
	}
	return answer, err
}

// Browse gives a page of a queue or a subscription.
func (s *Service) Browse(ctx context.Context, from queues.Selection, page Page) (api.Browsed, error) {
	return page.of(from.From.String(), s.Broker.Browse(ctx, from, page.After))
}

type browseCall struct {
	Named
	Selector string
	Page     Page
}

func (c browseCall) run(ctx context.Context, s *Service, _ *effect.Gate) (api.Browsed, error) {
	filter, err := selector.Parse(c.Selector)
	if err != nil {
		return api.Browsed{}, failure.Of(queues.ErrInvalid, "selector: %v", err)
	}
	return c.Page.of(queues.Queue(c.Name).String(), func(yield func(queues.Browsed, error) bool) {
		for m, err := range s.Agent.Browse(ctx, c.Name, c.Page.After) {
			if (err != nil || filter.Matches(&m.Message)) && !yield(m, err) {
				return
			}
		}
	})
}

// BrowseImported gives a page of an imported destination: of the first part that has more.
func (s *Service) BrowseImported(ctx context.Context, name, selector string, page Page) (answer api.Browsed, err error) {
	parts := s.partsOf(Named{name, true})
	if len(parts) == 1 {
		return Do(ctx, s, effect.Terms{}, browseCall{parts[0], selector, page})
	}
	answer.Messages = []json.RawMessage{}
	var i int
	for i, page.After = cluster.SplitPosition(page.After); i < len(parts) && len(answer.Messages) == 0; i, page.After = i+1, 0 {
		found, err := Do(ctx, s, effect.Terms{}, browseCall{parts[i], selector, page})
		if err != nil && !isGone(err) {
			return answer, err
		}
		if answer.Messages, answer.Next = append(answer.Messages, found.Messages...), nil; found.Next != nil {
			last, _ := strconv.ParseUint(*found.Next, 10, 64) // a member wrote it
			answer.Next = new(strconv.FormatUint(cluster.JoinPosition(i, last), 10))
		} else if i+1 < len(parts) {
			answer.Next = new(strconv.FormatUint(cluster.JoinPosition(i+1, 0), 10))
		}
	}
	return answer, nil
}

// Letters gives a page of the chosen dead letters that follow the one with this id, if any. id, unless
// it is empty, is that of a letter or of its message.
func (s *Service) Letters(ctx context.Context, choice deadletter.Choice, id, after string, limit queues.Limit) (api.DeadLetters, error) {
	answer := api.DeadLetters{DeadLetters: []api.DeadLetter{}}
	var oversize error
	choice.WithParts = s.Cluster != nil
	err := deadletter.Scan(s.DB, after, func(l deadletter.Letter) bool {
		if !choice.Has(l) || id != "" && id != l.ID && id != l.Message.ID {
			return ctx.Err() == nil
		}
		taken, err := limit.Take(l.Message.Size())
		if taken {
			answer.DeadLetters = append(answer.DeadLetters, letterOf(l))
		} else if n := len(answer.DeadLetters); n > 0 {
			answer.Next = &answer.DeadLetters[n-1].ID
		} else {
			oversize = err
		}
		return taken && ctx.Err() == nil
	})
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return answer, fmt.Errorf("cannot read the dead letters: %w", err)
	}
	return answer, oversize
}

// Letter gives one dead letter.
func (s *Service) Letter(id string, limit queues.Limit) (api.DeadLetter, error) {
	l, err := s.findLetter(id)
	if err == nil {
		_, err = limit.Take(l.Message.Size())
	}
	if err != nil {
		return api.DeadLetter{}, err
	}
	return letterOf(*l), nil
}

func (s *Service) findLetter(id string) (l *deadletter.Letter, err error) {
	if uuid.Validate(id) == nil {
		l, err = deadletter.Get(s.DB, id)
	}
	if l == nil && err == nil {
		err = failure.Of(queues.ErrNotFound, "there is no dead letter %.80q; take an id from the list of dead letters", id)
	}
	return l, err
}

func letterOf(l deadletter.Letter) api.DeadLetter {
	return api.DeadLetter{
		ID: l.ID, Reason: string(l.Reason), Detail: l.Detail, Origin: l.Origin, At: l.At, Message: msgjson.Encode(l.Message, "", time.Now()),
	}
}
