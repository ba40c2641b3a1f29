package queues

import (
	"cmp"
	"context"
	"errors"
	"iter"

	"github.com/ferry/ferry/internal/base/budget"
)

// Oversize is a message that a search has left where it is, since it is larger than Limit.Fits.
type Oversize struct {
	Size int
	// Body is the stored name of its body, or empty.
	Body string
}

func (*Oversize) Error() string { return "the next message needs more memory" }

type sized[T any] interface {
	*T
	Size() int
}

// SearchWithin runs a search that does not wait for messages, cut to the memory that an empty loan can
// get. Where the first message needs more, it waits for that. The loan then covers what was found.
func SearchWithin[T any, P sized[T]](ctx context.Context, loan *budget.Loan, limit Limit, search func(Limit) ([]T, error)) ([]T, error) {
	if loan == nil {
		return search(limit)
	}
	// The last message crosses the batch's bytes.
	limit.Bytes = max(1, loan.Offer(2*cmp.Or(limit.Bytes, defaultBatchBytes))/2)
	limit.Fits = limit.Bytes
	for {
		found, err := search(limit)
		next, needsMore := errors.AsType[*Oversize](err)
		if len(found) > 0 || !needsMore {
			size := 0
			for i := range found {
				size += P(&found[i]).Size()
			}
			loan.Lower(size)
			return found, err
		}
		loan.Return()
		if err := loan.ReachFor(ctx, next.Size, next.Body); err != nil {
			return nil, err
		}
		// Another consumer may take it meanwhile, and a shared loan covers no other body.
		if limit.Messages, limit.Body = 1, next.Body; next.Body == "" {
			limit.Fits = next.Size
		}
	}
}

// Take makes room in a page for a message of this size, unless the page is full. The error is an
// *Oversize, which matters only for a page's first message.
func (l *Limit) Take(size int) (taken bool, err error) {
	switch {
	case l.Messages <= 0 || l.Bytes <= 0:
		return false, nil
	case l.Fits > 0 && size > l.Fits:
		return false, &Oversize{Size: size}
	}
	l.Messages, l.Bytes = l.Messages-1, l.Bytes-size
	return true, nil
}

// Page gives the first messages of a browse, and says whether more follow.
func Page(all iter.Seq2[Browsed, error], limit Limit) (page []Browsed, more bool, _ error) {
	for m, err := range all {
		if err != nil {
			return nil, false, err
		}
		if taken, err := limit.Take(m.Size()); len(page) == 0 && err != nil {
			return nil, true, err
		} else if !taken {
			return page, true, nil
		}
		page = append(page, m)
	}
	return page, false, nil
}
