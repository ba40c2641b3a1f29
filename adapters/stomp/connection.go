package stomp

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/ferry/ferry/adapters/kit"
	"github.com/ferry/ferry/internal/wire/stomp"
)

// closeWait is how long the broker gets for its last words.
const closeWait = time.Second

// frameLimits are above what an ActiveMQ takes from any client by default.
var frameLimits = stomp.Limits{Headers: 1_000_000, HeaderBytes: 16 << 20, Body: 128 << 20}

var errClosed = errors.New("the connection is closed")

// connection ends at the first ERROR frame, although ActiveMQ may go on.
type connection struct {
	address string
	server  server
	// stream is tcp, or TLS over it.
	tcp, stream net.Conn
	in          *stomp.Reader
	// tag begins the ids of receipts and subscriptions. By it, a frame is told from a text that quotes one.
	tag string
	// silence is how long the broker may send nothing. Zero is for ever.
	silence time.Duration
	workers sync.WaitGroup
	// life ends when it has failed.
	life context.Context
	end  func()

	writing sync.Mutex // guards out and asked; taken before mu
	out     *stomp.Writer
	// asked and answered number the receipts, which come in order.
	asked uint64

	mu       sync.Mutex // guards the fields below
	changed  chan struct{}
	err      error
	answered uint64
	inbox    inbox
	browsers map[string]*browser
}

func newConnection(tcp, stream net.Conn, address string) *connection {
	c := &connection{address: address, tcp: tcp, stream: stream, out: stomp.NewWriter(stream), tag: rand.Text()[:14]}
	c.life, c.end = context.WithCancel(context.Background())
	c.in = stomp.NewReader(c, frameLimits)
	c.in.Lenient = true
	c.inbox.room, c.browsers = defaultRoom, map[string]*browser{}
	return c
}

func (c *connection) start(beatEvery, silence time.Duration) {
	c.silence = silence
	c.workers.Go(func() { c.fail(c.readFrames()) })
	if beatEvery > 0 {
		c.workers.Go(func() { c.beat(beatEvery) })
	}
}

// Read counts any byte as a sign of life, so a slow link is not taken for a dead one.
func (c *connection) Read(b []byte) (int, error) {
	if c.silence > 0 {
		_ = c.tcp.SetReadDeadline(time.Now().Add(c.silence))
	}
	n, err := c.stream.Read(b)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = fmt.Errorf("the broker has been silent for %s", c.silence)
	}
	return n, err
}

func (c *connection) newSubscriptionID() string { return c.tag + rand.Text()[:8] }

func (c *connection) readFrames() error {
	read := c.in.Read
	if c.server.isActiveMQ() {
		nudge := func() { _, _ = c.send(true, ping()...) } // a failure ends the connection
		guide := &stomp.Guide{Tag: []byte(c.tag), Vital: isVital, Nudge: nudge}
		read = func() (*stomp.Frame, error) { return c.in.Salvage(guide) }
	}
	for {
		f, err := read()
		switch {
		case errors.Is(err, io.EOF):
			return fmt.Errorf("the broker closed the connection (%w)", err)
		case err != nil:
			return err
		case f.Command == "ERROR":
			return c.causeOf(complaintIn(f))
		}
		c.update(func() { err = c.accept(f) })
		if err == nil {
			// A prefetch counts only messages. This is what bounds their bytes.
			err = c.await(context.Background(), func() bool { return !c.inbox.crowded() })
		}
		if err != nil {
			return err
		}
	}
}

func (c *connection) accept(f *stomp.Frame) error {
	switch f.Command {
	case "RECEIPT":
		number, err := strconv.ParseUint(strings.TrimPrefix(f.Get("receipt-id"), c.tag), 10, 64)
		if err != nil || number != c.answered+1 {
			return fmt.Errorf("the broker sent receipt %.40q where %d was due", f.Get("receipt-id"), c.answered+1)
		}
		c.answered = number
	case "MESSAGE":
		// Any others belong to a subscription that is ending, and go back with it.
		if id := f.Get("subscription"); id == c.inbox.subscription {
			c.inbox.add(f)
		} else if b := c.browsers[id]; b != nil && b.first == nil {
			b.first = f
		}
	default:
		return fmt.Errorf("the broker sent a %s frame, which STOMP does not allow here", f.Command)
	}
	return nil
}

func (c *connection) beat(every time.Duration) {
	ticker := time.NewTicker(every)
	defer ticker.Stop()
	for {
		select {
		case <-c.life.Done():
			return
		case <-ticker.C:
		}
		c.writing.Lock()
		_ = c.out.Beat()
		_ = c.flush() // which ends the connection, if it fails
		c.writing.Unlock()
	}
}

// update makes a change under mu, and wakes those who wait for one.
func (c *connection) update(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if change(); c.changed != nil {
		close(c.changed)
		c.changed = nil
	}
}

// await returns once done, which it calls under mu, is true. The connection
// outlives the context.
func (c *connection) await(ctx context.Context, done func() bool) error {
	for {
		c.mu.Lock()
		finished, err := done(), c.err
		if !finished && c.changed == nil {
			c.changed = make(chan struct{})
		}
		changed := c.changed
		c.mu.Unlock()
		switch {
		case finished:
			return nil
		case err != nil:
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return kit.NoAnswer(ctx)
		}
	}
}

// fail ends the connection. It skips TLS's farewell, which can block.
func (c *connection) fail(cause error) {
	c.update(func() {
		if c.err == nil {
			c.err = cause
			c.end()
		}
	})
	_ = c.tcp.Close()
}

func (c *connection) failure() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.err
}

// watch ends the connection if the context ends, which frees a blocked write.
func (c *connection) watch(ctx context.Context) (stop func() bool) {
	return kit.Watch(ctx, c.fail)
}

// send writes frames, with no others between them. If ask is set, the last asks
// for a receipt, whose number it gives.
func (c *connection) send(ask bool, frames ...*stomp.Frame) (receipt uint64, err error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	if ask {
		c.asked++
		frames[len(frames)-1].Add("receipt", c.tag+strconv.FormatUint(c.asked, 10))
	}
	for _, f := range frames {
		if err := c.out.Write(f); err != nil {
			return 0, c.writeFailed(err)
		}
	}
	return c.asked, c.flush()
}

func (c *connection) post(frames ...*stomp.Frame) error {
	_, err := c.send(false, frames...)
	return err
}

// call returns once the broker has dealt with the frames.
func (c *connection) call(ctx context.Context, frames ...*stomp.Frame) error {
	defer c.watch(ctx)()
	receipt, err := c.send(true, frames...)
	if err != nil {
		return err
	}
	return c.awaitReceipt(ctx, receipt)
}

func (c *connection) awaitReceipt(ctx context.Context, receipt uint64) error {
	return c.await(ctx, func() bool { return c.answered >= receipt })
}

func (c *connection) flush() error {
	if err := c.out.Flush(); err != nil {
		return c.writeFailed(err)
	}
	return nil
}

// writeFailed lets the reader find the cause first, in an ERROR frame.
func (c *connection) writeFailed(err error) error {
	select {
	case <-c.life.Done():
	case <-time.After(closeWait):
		c.fail(err)
	}
	return c.failure()
}

// ping gives frames that change nothing.
func ping() []*stomp.Frame {
	return []*stomp.Frame{stomp.New("BEGIN", "transaction", "ping"), stomp.New("ABORT", "transaction", "ping")}
}

// close waits for the broker to let go, so that the next connection finds the
// lock free and the messages back.
func (c *connection) close(last ...*stomp.Frame) {
	ctx, cancel := context.WithTimeout(context.Background(), closeWait)
	defer cancel()
	c.update(func() { c.inbox.reset("") })
	_ = c.call(ctx, append(last, stomp.New("DISCONNECT"))...)
	c.fail(errClosed)
	c.workers.Wait()
}
