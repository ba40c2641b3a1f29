package linkserver

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/base/budget"
	"github.com/ferry/ferry/internal/client"
	"github.com/ferry/ferry/internal/client/access"
	"github.com/ferry/ferry/internal/listen/webio"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/wire/link"
)

const (
	// stall is how long a request's body may stand still. One that moves
	// may take as long as it needs.
	stall = time.Minute
	// maxSmall bounds the content of a call that has no messages and no marks.
	maxSmall = 256 << 10
)

var errBusy = fmt.Errorf("%w: the Ferry that was called has no memory for more just now", adapters.ErrFull)

// call is one request.
type call struct {
	h       *Handler
	w       http.ResponseWriter
	r       *http.Request
	control *http.ResponseController
	// session, once it is known, ends if the call fails.
	session *session
	// unapplied is set while it is certain that this number has had no effect.
	unapplied bool
	// client is the session's, or the call's own. reserved is the call's part of its memory.
	client   *client.Connection
	reserved int
	// undo runs once the call has been answered.
	undo []func()
}

func (c *call) reserve(size int) error {
	if err := take(c.client, size); err != nil {
		return err
	}
	c.reserved += size
	return nil
}

func take(c *client.Connection, size int) error {
	err := c.Take(size)
	if errors.Is(err, budget.ErrBusy) || errors.Is(err, queues.ErrTooLarge) {
		return errBusy
	}
	return err
}

func (c *call) release() {
	if c.client != nil {
		c.client.Give(c.reserved)
	}
	for _, undo := range c.undo {
		undo()
	}
}

// Read is the request's body, with a deadline that moves on while it does. It
// takes memory as it comes, since a proxy may hide its length. A ResponseWriter
// without deadlines is a test's, so their errors are passed over.
func (c *call) Read(p []byte) (int, error) {
	_ = c.control.SetReadDeadline(time.Now().Add(stall))
	n, err := c.r.Body.Read(p)
	if n > 0 && c.session != nil {
		c.session.hear()
	}
	return n, cmp.Or(c.reserve(n), err)
}

func (c *call) Close() error { return c.r.Body.Close() }

func (c *call) body() ([]byte, error) {
	body, err := io.ReadAll(http.MaxBytesReader(c.w, c, link.MaxBody))
	if err != nil {
		return nil, fmt.Errorf("reading a request: %w", err)
	}
	// The answer may take longer than the server allows its other routes.
	_, _ = c.control.SetReadDeadline(time.Time{}), c.control.SetWriteDeadline(time.Time{})
	return body, nil
}

func (c *call) unpack(frame []byte, limit int) (link.Request, []adapters.Item, error) {
	size := link.ContentSize(frame)
	if size > limit {
		return link.Request{}, nil, fmt.Errorf("a request of more than %d bytes is %w", limit, link.ErrTooLarge)
	}
	if err := c.reserve(size); err != nil {
		return link.Request{}, nil, err
	}
	return link.Unpack[link.Request](frame, time.Now())
}

// request reads a call that is small.
func (c *call) request() (link.Request, error) {
	frame, err := c.body()
	if err != nil {
		return link.Request{}, err
	}
	request, _, err := c.unpack(frame, maxSmall)
	return request, err
}

// answer has written nothing if it fails.
func (c *call) answer(answer link.Answer, items []adapters.Item) error {
	frame, err := link.Pack(answer, items, time.Now())
	if err != nil {
		return err
	}
	if err := c.write(http.StatusOK, link.ContentType, frame); err != nil && c.session != nil {
		_ = c.session.end(errGone)
	}
	return nil
}

func (c *call) refuse(err error) {
	failure := link.NewFailure(err)
	failure.Unapplied = c.unapplied
	text, _ := json.Marshal(failure) // it is only text and flags
	_ = c.write(statusOf(err), "application/json", text)
}

func (c *call) write(status int, contentType string, body []byte) error {
	c.w.Header().Set("Content-Type", contentType)
	c.w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	c.w.WriteHeader(status)
	return webio.Write(c.w, c.client, body)
}

// statusOf is for a proxy's log. It is never 5xx, which would have the proxy try
// again or take this Ferry for dead.
func statusOf(err error) int {
	switch {
	case errors.Is(err, access.ErrLogin):
		return http.StatusUnauthorized
	case errors.Is(err, access.ErrForbidden):
		return http.StatusForbidden
	case errors.Is(err, queues.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, adapters.ErrLocked):
		return http.StatusConflict
	case errors.Is(err, adapters.ErrFull):
		return http.StatusTooManyRequests
	case errors.As(err, new(ending)):
		return http.StatusGone
	}
	return http.StatusBadRequest
}
