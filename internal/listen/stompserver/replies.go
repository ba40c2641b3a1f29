package stompserver

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/ferry/ferry/internal/base/await"
	"github.com/ferry/ferry/internal/wire/stomp"
)

// reply is what a frame is owed.
type reply struct {
	// receipt is nil if the client asked for none.
	receipt *string
	err     error
	// implied is a SEND or a COMMIT with no receipt, whose success any later RECEIPT implies.
	implied bool
	// wait, if set, returns once the frame's work is on disk.
	wait func() error
	// done, if set, is closed once the frame has been answered.
	done chan struct{}
}

// closing is the refusal of a frame whose success is implied. The connection ends with it, as
// the specification asks, so that no later RECEIPT seems to cover the frame.
func closing(refusal error) error {
	return errors.New(refusal.Error() + " (the frame asked for no receipt, so the connection is closed)")
}

func receiptOf(f *stomp.Frame) (*string, error) {
	receipt, asked := f.Lookup("receipt")
	if !asked {
		return nil, nil
	}
	receipt, err := keep("receipt", receipt)
	if err != nil {
		return nil, err
	}
	return &receipt, nil
}

// answer writes together the replies that have gathered. It goes on when the client
// is gone, since the connection ends only after all its work has.
func (c *connection) answer() {
	closed := false
	for first := range c.replies {
		batch := []reply{first}
		for range len(c.replies) {
			batch = append(batch, <-c.replies)
		}
		var frames []*stomp.Frame
		for _, r := range batch {
			if r.wait != nil {
				r.err = cmp.Or(r.err, r.wait())
			}
			switch {
			case closed:
			case r.err != nil && r.implied:
				closed, r.err = true, closing(r.err)
				c.wire.Fail(r.err)
				fallthrough
			case r.err != nil, r.receipt != nil:
				frames = append(frames, c.frameFor(r))
			}
		}
		if len(frames) > 0 {
			_ = c.write(frames...) // a failure ends the reader too
		}
		for _, r := range batch {
			if r.done != nil {
				close(r.done)
			}
		}
	}
}

var oneLine = strings.NewReplacer("\n", " ", "\r", " ", "\x00", " ")

func (c *connection) frameFor(r reply) *stomp.Frame {
	f := stomp.New("RECEIPT")
	if r.err != nil {
		text := oneLine.Replace(r.err.Error())
		f = stomp.New("ERROR", "message", text, "content-type", "text/plain", stomp.ContentLength, strconv.Itoa(len(text)))
		f.Body = []byte(text)
	}
	if r.receipt != nil && c.fits(*r.receipt) {
		f.Add("receipt-id", *r.receipt)
	}
	return f
}

// write sends frames with no other between them.
func (c *connection) write(frames ...*stomp.Frame) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	var err error
	for i := 0; i < len(frames) && err == nil; i++ {
		if err = c.out.Write(frames[i]); err == nil {
			err = c.out.Beat() // ActiveMQ ends a frame so, and clients that read by lines need it
		}
	}
	if err = cmp.Or(err, c.out.Flush()); errors.Is(err, os.ErrDeadlineExceeded) && c.wire.Failed() == nil {
		c.report(errors.New("the client has stopped reading; lower its activemq.prefetchSize"))
	}
	return err
}

// beat has a goroutine of its own, since the others may be waiting for the broker.
func (c *connection) beat(ctx context.Context, interval time.Duration) {
	for ticks := time.Tick(interval / 2); await.For(ctx, ticks); {
		c.writing.Lock()
		_ = c.out.Beat() // a failure ends the reader too
		_ = c.out.Flush()
		c.writing.Unlock()
	}
}
