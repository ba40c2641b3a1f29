package ferry

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/wire/link"
)

// minBody is the size below which a proxy's refusal is not worked around.
const minBody = 8 << 10

// sequence numbers calls, and has up to link.Window of them on their way. One goroutine
// uses it at a time.
type sequence struct {
	session *session
	number  uint64
	// recent has the latest calls, each at its number modulo link.Window.
	recent [link.Window]*call
}

// call is a numbered request. Calls are done in the order of their numbers.
type call struct {
	session *session
	number  uint64
	done    chan struct{}

	// These are set once it is done.
	answer link.Answer
	items  []adapters.Item
	err    error
	// unapplied is set where neither this call nor a later one can have had any effect.
	unapplied bool
}

// begin sends a frame, in parts if it is large, and does not wait.
func (l *sequence) begin(name string, request link.Request, items []adapters.Item) *call {
	frame, err := link.Pack(request, items, l.session.now())
	if err != nil {
		return l.start(func(c *call) { c.err, c.unapplied = fmt.Errorf("%w: %w", adapters.ErrSplit, err), true })
	}
	for len(frame) > l.session.maxBody {
		part := frame[:l.session.maxBody]
		frame = frame[len(part):]
		l.start(func(c *call) { c.post(link.Part, part) })
	}
	return l.start(func(c *call) { c.post(name, frame) })
}

func (l *sequence) start(do func(*call)) *call {
	before := l.recent[l.number%link.Window]
	l.number++
	c := &call{session: l.session, number: l.number, done: make(chan struct{})}
	oldest := l.recent[l.number%link.Window]
	l.recent[l.number%link.Window] = c
	l.session.requests.Go(func() {
		defer close(c.done)
		if oldest != nil {
			<-oldest.done
		}
		do(c)
		// A failure ends the session only now, so that the calls before it get their answers.
		if before != nil {
			<-before.done
			c.unapplied = c.unapplied || before.unapplied
			// A proof is of the last mark only, so none may count as accepted behind an unknown one.
			if before.err != nil {
				c.answer, c.items, c.err = link.Answer{}, nil, before.err
			}
		}
		if c.err != nil {
			c.err = c.session.failed(c.err)
		}
	})
	return c
}

func (c *call) post(name string, body []byte) {
	s := c.session
	if c.err = s.life.Err(); c.err != nil {
		c.unapplied = true
		return
	}
	c.answer, c.items, c.err = s.post(s.life, s.id+"/"+name+"/"+strconv.FormatUint(c.number, 10), body)
	s.passOn(c.answer.Warnings)
	if failure, ok := errors.AsType[*link.Failure](c.err); ok {
		c.unapplied = failure.Unapplied
	} else if errors.Is(c.err, errBodyRefused) {
		c.err, c.unapplied = s.shrink(len(body)), true
	}
}

// shrink has the next session send smaller parts than one that a proxy refused.
func (s *session) shrink(refused int) error {
	if refused <= minBody {
		return fmt.Errorf("%w, though it had only %d bytes; raise the proxy's limit to 1 MB", errBodyRefused, refused)
	}
	s.adapter.remember(s.link, func(p *past) { p.maxBody = min(p.maxBody, max(refused/2, minBody)) })
	return fmt.Errorf("%w: %w", adapters.ErrSplit, errBodyRefused)
}

// wait ends the session if the context ends first.
func (c *call) wait(ctx context.Context) error {
	defer c.session.endWith(ctx)()
	<-c.done
	return c.err
}
