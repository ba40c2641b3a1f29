package amqp10

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/ferry/ferry/adapters/kit"
	"github.com/ferry/ferry/internal/base/await"
	"github.com/ferry/ferry/internal/wire/amqp"
)

const (
	maxFrame = 16 << 10
	// closeWait is how long the broker gets to answer a close.
	closeWait = time.Second
	// fastestBeat keeps a broker from making heart-beats a load of their own.
	fastestBeat = 50 * time.Millisecond
)

// connection has a reader and a writer of its own, so nothing else waits for the socket. Any failure ends it.
type connection struct {
	address     string
	tcp, stream net.Conn
	in          *bufio.Reader
	theirs      *amqp.Open
	work        *session
	// roundTrip is how long that session took to begin.
	roundTrip time.Duration
	life      context.Context
	end       context.CancelCauseFunc
	running   sync.WaitGroup
	// pinging is held for a ping, since they share a channel.
	pinging sync.Mutex
	// posted wakes the writer.
	posted chan struct{}

	mu sync.Mutex // guards the rest, and the links
	// changed is closed at the next change, or is nil if nobody waits.
	changed chan struct{}
	outbox  [][]byte
	// beginning has sessions by Ferry's channel until the broker has answered, and sessions by the broker's.
	beginning, sessions map[uint16]*session
}

func newConnection(tcp, stream net.Conn, address string) *connection {
	c := &connection{address: address, tcp: tcp, stream: stream, in: bufio.NewReaderSize(stream, 64<<10), posted: make(chan struct{}, 1)}
	c.beginning, c.sessions = map[uint16]*session{}, map[uint16]*session{}
	c.life, c.end = context.WithCancelCause(context.Background())
	return c
}

func (c *connection) start(ctx context.Context) (err error) {
	c.running.Go(func() { c.fail(c.read()) })
	c.running.Go(func() { c.fail(c.write()) })
	asked := time.Now()
	c.work, err = c.begin(ctx, workChannel)
	c.roundTrip = time.Since(asked)
	return err
}

// fail ends the connection. The first cause stands.
func (c *connection) fail(err error) {
	c.end(err)
	_ = c.tcp.Close()
}

func (c *connection) failure() error { return context.Cause(c.life) }

func (c *connection) watch(ctx context.Context) (stop func() bool) { return kit.Watch(ctx, c.fail) }

// close waits for the broker's answer, by which time that has freed the client id.
func (c *connection) close() {
	c.update(func() { c.post(workChannel, &amqp.Close{}) })
	await.Sleep(c.life, closeWait)
	c.fail(net.ErrClosed)
	c.running.Wait()
}

// update makes a change, and has everyone who waits look again.
func (c *connection) update(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if change(); c.changed != nil {
		close(c.changed)
		c.changed = nil
	}
}

// wait calls done with c.mu, after each change until it is true. It is false if ctx or the connection ends first.
func (c *connection) wait(ctx context.Context, done func() bool) bool {
	for {
		// What came before a failure still counts, such as the answer to a commit.
		failed := c.life.Err() != nil
		c.mu.Lock()
		if done() {
			c.mu.Unlock()
			return true
		}
		if c.changed == nil {
			c.changed = make(chan struct{})
		}
		changed := c.changed
		c.mu.Unlock()
		if failed {
			return false
		}
		select {
		case <-changed:
		case <-c.life.Done():
		case <-ctx.Done():
			return false
		}
	}
}

// await is wait for what the broker owes. If ctx ends first, so does the connection.
func (c *connection) await(ctx context.Context, done func() bool) error {
	if c.wait(ctx, done) {
		return nil
	}
	if c.life.Err() == nil {
		c.fail(kit.NoAnswer(ctx))
	}
	return c.failure()
}

// post needs c.mu. Nothing may change the payload afterwards.
func (c *connection) post(channel uint16, body amqp.Composite, payload ...[]byte) {
	size := 0
	for _, part := range payload {
		size += len(part)
	}
	c.outbox = append(append(c.outbox, amqp.AppendFrame(make([]byte, 0, 96), channel, body, size)), payload...)
	await.Signal(c.posted)
}

func (c *connection) write() error {
	var beats <-chan time.Time
	if idle := time.Duration(c.theirs.IdleTimeout) * time.Millisecond; idle > 0 {
		beats = time.Tick(max(idle/2, fastestBeat))
	}
	out := bufio.NewWriterSize(c.stream, 64<<10)
	for {
		var parts [][]byte
		select {
		case <-c.life.Done():
			return nil
		case <-beats:
			parts = [][]byte{amqp.AppendFrame(nil, 0, nil, 0)}
		case <-c.posted:
			c.mu.Lock()
			parts, c.outbox = c.outbox, nil
			c.mu.Unlock()
		}
		for _, part := range parts {
			_, _ = out.Write(part) // a failure shows at the flush
		}
		if err := out.Flush(); err != nil {
			// The reader may be about to learn why the broker hung up.
			await.Sleep(c.life, closeWait)
			return err
		}
	}
}

func (c *connection) read() error {
	// ActiveMQ leaves Nagle's algorithm on. An empty frame carries TCP's ack, for which its next write would wait 40 ms.
	nudges := brokerOf(c.theirs).product == activeMQ
	for {
		f, err := amqp.ReadFrame(c.in, maxFrame)
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return fmt.Errorf("the broker hung up: %w", err)
		}
		if err == nil {
			c.update(func() {
				if err = c.take(f); nudges && c.in.Buffered() == 0 && len(c.outbox) == 0 {
					c.post(workChannel, nil)
				}
			})
		}
		if err != nil {
			return err
		}
	}
}
