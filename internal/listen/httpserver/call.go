package httpserver

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/ferry/ferry/internal/base/budget"
	"github.com/ferry/ferry/internal/base/effect"
	"github.com/ferry/ferry/internal/client"
	"github.com/ferry/ferry/internal/client/access"
	"github.com/ferry/ferry/internal/control/api"
	"github.com/ferry/ferry/internal/listen/webio"
)

// call is one request.
type call struct {
	*Server
	w       http.ResponseWriter
	r       *http.Request
	control *http.ResponseController
	// ctx ends when the client goes or loses a right that it uses, or the server closes.
	ctx context.Context
	// client is nil on a public route. It ends with the call, unless a receipt has kept it.
	client *client.Connection
	kept   bool
	// repay gives back the memory of the answer.
	repay  func()
	params params
	// terms are set on a guarded route.
	terms effect.Terms
	// noted goes into its audit line.
	noted []any
	// other, if set, is the answer of the member that the request was passed to.
	other *relayed
	// unread is set while some of the body has yet to be read.
	unread bool
	// undelivered, if set, is called when the answer could not be written.
	undelivered func()
}

func (s *Server) handler(route Route) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(s.life, cancel)()
		c := &call{Server: s, w: w, r: r, control: http.NewResponseController(w), ctx: ctx, unread: r.ContentLength != 0}
		// The clock starts when there is an answer. Deadlines fail only on a
		// connection that is gone, which the next read or write reports.
		_ = c.control.SetWriteDeadline(time.Time{})
		defer c.discardBody()
		defer c.finish()

		status := http.StatusOK
		answer, err := c.run(route)
		if err != nil {
			failure := c.classify(c.withRightKind(err))
			status, answer = failure.status, api.Failure{Error: failure.text, Mistakes: mistakesIn(err)}
		} else if c.other != nil {
			status, answer = c.other.status, c.other.body
		}
		if route.Role == access.Admin {
			c.audit(route, status)
		}
		if c.reply(status, answer) != nil && c.undelivered != nil {
			c.undelivered()
		}
	})
}

func (c *call) run(route Route) (answer any, err error) {
	if route.Public {
		return route.answer(c)
	}
	if c.client, err = c.connect(c.ctx); err != nil {
		return nil, err
	}
	c.ctx = c.client.Context()
	if err := c.client.MayAct(route.Role); err != nil {
		return nil, err
	}
	if c.life.Err() != nil {
		return nil, errStopping
	}
	if address := c.issuerOf(c.r, c.r.PathValue("receipt")); address != "" {
		c.other, err = c.passOn(address, nil)
		return nil, err
	}
	if err := c.readParams(route); err != nil {
		return nil, err
	}
	if route.isGuarded() {
		return c.guard(route)
	}
	return route.answer(c)
}

// user is the name of who has logged in, if anyone.
func (c *call) user() string {
	if c.client == nil {
		return ""
	}
	return c.client.User().Name
}

// borrow gives the loan for the messages of the answer. It lasts until that is written.
func (c *call) borrow() (loan *budget.Loan) {
	loan, c.repay = c.client.Borrow(copies)
	return loan.GiveUpAfter(c.limits.MemoryWait)
}

func (c *call) finish() {
	if c.repay != nil {
		c.repay()
	}
	if c.client != nil && !c.kept {
		c.client.Close()
	}
}

func (c *call) reply(status int, answer any) error {
	if write, isDownload := answer.(download); isDownload {
		return c.deliver(write)
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(answer) // the API's types always encode

	header := c.w.Header()
	header.Set("Content-Type", "application/json")
	header.Set("Content-Length", strconv.Itoa(text.Len()))
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
	switch status {
	case http.StatusUnauthorized:
		header["Www-Authenticate"] = []string{`Bearer realm="Ferry"`, `Basic realm="Ferry"`}
	case http.StatusTooManyRequests, http.StatusServiceUnavailable, http.StatusInsufficientStorage:
		header.Set("Retry-After", "1")
	}
	if c.unread {
		// Or net/http would wait for more of the body before it answers.
		_ = c.control.EnableFullDuplex()
		header.Set("Connection", "close")
	}
	c.w.WriteHeader(status)
	if err := webio.Write(c.w, c.client, text.Bytes()); err != nil {
		return err
	}
	return c.control.Flush()
}

// discardBody is for clients that read no answer until they have sent all. If the
// connection closed at once, they would see a broken pipe and not the refusal.
func (c *call) discardBody() {
	const patience = 2 * time.Second
	if c.unread {
		_ = c.control.SetReadDeadline(time.Now().Add(patience))
		_, _ = io.Copy(io.Discard, c.r.Body)
	}
}
