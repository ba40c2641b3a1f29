package stompserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/ferry/ferry/internal/client"
	"github.com/ferry/ferry/internal/listen/socket"
	"github.com/ferry/ferry/internal/wire/stomp"
)

type connection struct {
	*server
	wire    *socket.Conn
	replies chan reply

	// These are set by CONNECT.
	version stomp.Version
	client  *client.Connection

	// Only the reader uses these.
	in *stomp.Reader
	// frameBytes is the memory that the frame at hand has taken.
	frameBytes    int
	subscriptions map[string]*subscription
	transactions  map[string]*client.Transaction

	unacked unacked

	writing sync.Mutex // guards out
	out     *stomp.Writer
}

func (s *server) newConnection(w *socket.Conn) *connection {
	c := &connection{
		server: s, wire: w,
		in: stomp.NewReaderSize(w, greetingLimits, bufferSize), out: stomp.NewWriterSize(w, bufferSize),
		subscriptions: map[string]*subscription{}, transactions: map[string]*client.Transaction{},
	}
	c.in.Lenient = true // as ActiveMQ is
	return c
}

func (c *connection) run(ctx context.Context) {
	hello, beats, err := c.greet(ctx)
	if err != nil {
		if c.client != nil {
			c.client.Close()
		}
		c.turnAway(hello, err)
		return
	}
	var helpers sync.WaitGroup
	defer helpers.Wait()
	life, end := context.WithCancel(context.Background())
	defer end()
	ctx = c.client.Context()
	defer context.AfterFunc(ctx, func() {
		if why := c.client.Revoked(); why != nil {
			c.wire.Fail(why)
		}
	})()
	if beats > 0 {
		helpers.Go(func() { c.beat(life, beats) })
	}
	c.replies = make(chan reply, maxReplies)
	defer close(c.replies)
	helpers.Go(c.answer)

	last := c.readFrames(ctx)
	if last.err != nil {
		c.wire.Hurry()
		c.report(last.err)
	}
	c.leave()
	// The client id is free only once all the work done under it has landed, and by
	// the time that the client hears of the end.
	last.wait = func() error {
		defer c.client.Close()
		return c.client.Flush(context.Background())
	}
	if socket.HasLeft(last.err) {
		last.err = nil
	}
	c.replies <- last
}

// readFrames gives the answer to the frame that ends the connection.
func (c *connection) readFrames(ctx context.Context) reply {
	slow := fmt.Errorf("the frame was not complete within %s; end it with a NUL, and check its content-length", c.limits.socket.FrameTime)
	for {
		c.wire.Allow(0, nil)
		// The buffer may hold frames of a connection that has failed.
		if err := cmp.Or(c.in.Await(), c.wire.Failed(), c.client.Revoked()); err != nil {
			return reply{err: err}
		}
		c.wire.Allow(c.limits.socket.FrameTime, slow)
		r, last := c.readFrame(ctx)
		c.client.Give(c.frameBytes)
		if c.frameBytes = 0; last {
			return r
		}
		if r.receipt != nil || r.err != nil || r.wait != nil || r.done != nil {
			c.replies <- r
		}
		if err := c.in.SkipBody(); err != nil {
			return reply{err: err}
		}
	}
}

func (c *connection) readFrame(ctx context.Context) (r reply, last bool) {
	f, err := c.readHead(c.reserve)
	if err != nil {
		return reply{err: err}, true
	}
	receipt, err := receiptOf(f)
	if err != nil {
		return reply{err: err}, true
	}
	headBytes := c.frameBytes
	refusal, err := c.in.ReadBody(f, func(size int) error {
		if err := c.screenBody(f, size); err != nil {
			return err
		}
		return c.reserve(headBytes + size)
	})
	// The COMMIT answers for a SEND within a transaction.
	stores := f.Command == "COMMIT" || f.Command == "SEND" && c.transactions[f.Get("transaction")] == nil
	switch {
	case err != nil, f.Command == "DISCONNECT":
		return reply{receipt: receipt, err: err}, true
	case refusal != nil:
		r.err = refusal
	default:
		r = c.act(ctx, f)
	}
	if r.receipt, r.implied = receipt, stores && receipt == nil; r.err == nil {
		return r, false
	}
	if r.implied {
		return reply{err: closing(r.err)}, true
	}
	if t := c.transactions[f.Get("transaction")]; t != nil && f.Command != "BEGIN" {
		t.Spoil(r.err)
	}
	return r, false
}

// readHead drops the content-length of all but a SEND, as ActiveMQ does. No other frame of
// a client's has a body, and some clients copy a MESSAGE's headers into its ACK.
func (c *connection) readHead(admit stomp.Admit) (*stomp.Frame, error) {
	f, err := c.in.ReadHead(admit)
	if err != nil {
		return nil, err
	}
	if c.version == stomp.V10 {
		trimHeaders(f)
	}
	if f.Command != "SEND" {
		f.Headers = slices.DeleteFunc(f.Headers, func(h stomp.Header) bool { return h.Name == stomp.ContentLength })
	}
	return f, nil
}

// reserve raises the memory of the frame at hand to this size.
func (c *connection) reserve(size int) error {
	if size <= c.frameBytes {
		return nil
	}
	err := c.client.Take(size - c.frameBytes)
	if err == nil {
		c.frameBytes = size
	}
	return err
}

func (c *connection) act(ctx context.Context, f *stomp.Frame) (r reply) {
	switch f.Command {
	case "SEND":
		r.wait, r.err = c.send(ctx, f)
	case "ACK", "NACK":
		r.wait, r.err = c.acknowledge(ctx, f)
	case "SUBSCRIBE":
		r.done, r.err = c.subscribe(ctx, f)
	case "UNSUBSCRIBE":
		r.err = c.unsubscribe(ctx, f)
	case "BEGIN":
		r.err = c.begin(f)
	case "COMMIT", "ABORT":
		r.wait, r.err = c.end(ctx, f)
	case "CONNECT", "STOMP":
		r.err = errors.New("this connection has logged in already; open another")
	default:
		r.err = fmt.Errorf("%s is not a command of a STOMP client", f.Command)
	}
	return r
}

// leave gives back all that is not acknowledged in one step, once nothing more can
// be delivered, so that it keeps its order.
func (c *connection) leave() {
	for _, s := range c.subscriptions {
		s.cancel()
	}
	for _, s := range c.subscriptions {
		<-s.ended
	}
	c.client.Recover()
	for _, s := range c.subscriptions {
		s.Close()
	}
}

// trimHeaders allows "name: value", as 1.0 clients write it. It copies, or a
// transaction would keep padding that it does not count.
func trimHeaders(f *stomp.Frame) {
	for i, h := range f.Headers {
		f.Headers[i] = stomp.Header{Name: strings.Clone(strings.TrimSpace(h.Name)), Value: strings.Clone(strings.TrimSpace(h.Value))}
	}
}

// keep copies a name, which would otherwise hold its whole frame in memory.
func keep(what, name string) (string, error) {
	if len(name) > maxName {
		return "", fmt.Errorf("the %s has %d bytes, and the limit is %d; shorten it", what, len(name), maxName)
	}
	return strings.Clone(name), nil
}

func (c *connection) report(err error) { c.sockets.Report(c.wire, err) }
