package amqpserver

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/ferry/ferry/internal/base/await"
	"github.com/ferry/ferry/internal/client"
	"github.com/ferry/ferry/internal/listen/socket"
	"github.com/ferry/ferry/internal/wire/amqp"
)

type connection struct {
	*server
	wire *socket.Conn

	// These are set by open.
	client *client.Connection
	// frameSize is the largest that the client takes.
	frameSize int
	// settlesAllSeen is set for a client that, when it leaves in good order, has given an outcome for
	// each message that reached the application. What is left was only prefetched.
	settlesAllSeen bool

	// Only the reader uses these.
	in       *bufio.Reader
	sessions map[uint16]*session
	working  sync.WaitGroup

	// ahead counts the bytes of readAhead.
	ahead *semaphore.Weighted
	links atomic.Int64
	// delivering ends before any session does, so that none gets what another gives back.
	delivering context.Context
	// present ends with a connection that has failed, whose sends then wait for room no longer.
	present context.Context
	// orderly is set once the client has closed the connection with no error.
	orderly atomic.Bool

	writing sync.Mutex // guards out
	out     *bufio.Writer
}

func (s *server) handle(ctx context.Context, wire *socket.Conn, refusal error) {
	c := &connection{
		server: s, wire: wire, in: bufio.NewReaderSize(wire, 16<<10), out: bufio.NewWriterSize(wire, 16<<10),
		sessions: map[uint16]*session{}, ahead: semaphore.NewWeighted(readAhead),
	}
	theirs, err := c.greet(ctx, refusal)
	if err == nil {
		err = c.run(time.Duration(theirs.IdleTimeout) * time.Millisecond)
	}
	if err != nil {
		c.sockets.Report(wire, err)
	}
}

func (c *connection) run(theirIdle time.Duration) (err error) {
	var beating sync.WaitGroup
	life, end := context.WithCancel(context.Background())
	if theirIdle > 0 {
		beating.Go(func() {
			for ticks := time.Tick(max(theirIdle/2, fastestBeat)); await.For(life, ticks); {
				c.write(0, nil)
			}
		})
	}
	defer context.AfterFunc(c.client.Context(), func() {
		if why := c.client.Revoked(); why != nil {
			c.wire.Fail(why)
		}
	})()
	var stopDelivering, stopWaiting context.CancelFunc
	c.present, stopWaiting = context.WithCancel(c.client.Context())
	defer stopWaiting()
	c.delivering, stopDelivering = context.WithCancel(c.client.Context())

	if err = c.readFrames(); err != nil {
		c.wire.Hurry()
		stopWaiting()
	}
	stopDelivering()
	for _, s := range c.sessions {
		close(s.frames)
	}
	c.working.Wait()
	// The client id is free only once all the work done under it has landed, and by the time that the client hears of the end.
	c.client.Close()
	end()
	beating.Wait()
	// A close with no error vouches for the sends that asked for no answer.
	switch err = cmp.Or(err, c.wire.Failed()); {
	case err == nil:
		c.write(0, &amqp.Close{})
	case !socket.HasLeft(err):
		c.write(0, &amqp.Close{Error: reasonOf(err)})
	}
	return err
}

// reasonOf has a client that can fail over do so, unless it is to blame.
func reasonOf(err error) *amqp.Error {
	return cmp.Or(refusalOf(err), &amqp.Error{Condition: amqp.ConnectionForced, Description: description(err)})
}

// readFrames gives nil after a close.
func (c *connection) readFrames() error {
	slow := fmt.Errorf("a frame was not complete within %s", c.limits.socket.FrameTime)
	for {
		c.wire.Allow(0, nil)
		// The buffer may hold frames of a connection that has failed.
		if _, err := c.in.Peek(1); cmp.Or(err, c.wire.Failed()) != nil {
			return cmp.Or(c.wire.Failed(), err)
		}
		c.wire.Allow(c.limits.socket.FrameTime, slow)
		f, err := amqp.ReadFrame(c.in, maxFrame)
		if errors.Is(err, io.ErrUnexpectedEOF) {
			return io.EOF
		}
		if closing, is := f.Body.(*amqp.Close); is && err == nil {
			c.orderly.Store(closing.Error == nil)
			return nil
		}
		if err == nil && f.Body != nil {
			err = c.dispatch(f)
		}
		if err != nil {
			return err
		}
	}
}

func (c *connection) dispatch(f amqp.Frame) error {
	s := c.sessions[f.Channel]
	if begin, is := f.Body.(*amqp.Begin); is {
		return c.begin(f.Channel, begin)
	} else if s == nil {
		return amqp.Errorf(amqp.NotAllowed, "%s came on channel %d, which has no session; send begin first", amqp.Name(f.Body), f.Channel)
	}
	if err := checkSession(f); err != nil {
		return err
	}
	// The session's own goroutine may be waiting for a consumer that waits for the window.
	if flow, is := f.Body.(*amqp.Flow); is {
		s.outbox.openWindow(flow.NextIncomingID, flow.IncomingWindow)
	}
	waiting := frame{Frame: f}
	if _, is := f.Body.(*amqp.Transfer); is {
		waiting.noMemory = c.client.Take(waiting.cost())
	} else {
		_ = c.ahead.Acquire(context.Background(), int64(f.Size)) // each session reads on to the end
	}
	s.frames <- waiting
	if _, is := f.Body.(*amqp.End); is {
		close(s.frames)
		delete(c.sessions, f.Channel)
		<-s.ended // so that its channel is free
	}
	return nil
}

// begin gives the session the client's own channel number.
func (c *connection) begin(channel uint16, theirs *amqp.Begin) error {
	switch {
	case int(channel) >= c.limits.sessions:
		return amqp.Errorf(amqp.ResourceLimitExceeded, "a connection may have %d sessions, and so no channel above %d; end some", c.limits.sessions, c.limits.sessions-1)
	case c.sessions[channel] != nil, theirs.RemoteChannel != nil:
		return amqp.Errorf(amqp.NotAllowed, "channel %d has a session already, or its begin answers none of Ferry's", channel)
	}
	s := c.newSession(channel, theirs)
	c.sessions[channel] = s
	c.write(channel, &amqp.Begin{RemoteChannel: &channel, IncomingWindow: incomingWindow, OutgoingWindow: window, HandleMax: new(uint32(c.limits.links - 1))})
	c.working.Go(s.run)
	return nil
}

// write sends frames with no other between them. A failure ends the reader too.
func (c *connection) write(channel uint16, bodies ...amqp.Composite) {
	c.writing.Lock()
	defer c.writing.Unlock()
	for _, body := range bodies {
		c.put(channel, body, 0)
	}
	_ = c.flush()
}

// put and flush need c.writing. A failure shows at the flush.
func (c *connection) put(channel uint16, body amqp.Composite, payload int) {
	_, _ = c.out.Write(amqp.AppendFrame(c.out.AvailableBuffer(), channel, body, payload))
}

func (c *connection) flush() error {
	err := c.out.Flush()
	if errors.Is(err, os.ErrDeadlineExceeded) {
		c.wire.Fail(errors.New("the client has stopped reading; lower its prefetch"))
	}
	return err
}
