package model

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"sync"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/qos"
)

var errBroken = errors.New("the connection broke")

// connection is the adapter's side. Its requests overlap.
type connection struct {
	link   adapters.Link
	queue  string
	socket net.Conn
	// exact is set by join.
	exact bool

	writing sync.Mutex // keeps calls in the order of the requests
	calls   chan *call
	wake    chan struct{}
	broken  chan struct{}
}

type call struct {
	answer answer
	done   chan struct{}
}

// maxCalls is more than the engine has on their way.
const maxCalls = 64

func (a Adapter) connect(ctx context.Context, link adapters.Link) (*connection, error) {
	socket, err := a.Dial(ctx, "tcp", link.Endpoint.Hosts[0])
	if err != nil {
		return nil, err
	}
	c := &connection{
		link: link, queue: link.Endpoint.Params["queue"], socket: socket,
		calls: make(chan *call, maxCalls), wake: make(chan struct{}, 1), broken: make(chan struct{}),
	}
	go c.read()
	if _, err := c.ask(ctx, request{Verb: count}); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *connection) read() {
	defer close(c.broken)
	defer c.socket.Close()
	for in := json.NewDecoder(c.socket); ; {
		var a answer
		if in.Decode(&a) != nil {
			return
		}
		if !a.Wake {
			oldest := <-c.calls
			oldest.answer = a
			close(oldest.done)
		} else if len(c.wake) == 0 {
			c.wake <- struct{}{}
		}
	}
}

func (c *connection) begin(ctx context.Context, r request) *call {
	r.Queue, r.Link = c.queue, c.link.Name
	defer context.AfterFunc(ctx, func() { _ = c.socket.Close() })()
	c.writing.Lock()
	defer c.writing.Unlock()
	next := &call{done: make(chan struct{})}
	c.calls <- next
	if json.NewEncoder(c.socket).Encode(r) != nil {
		_ = c.socket.Close() // which the wait reports
	}
	return next
}

// wait ends the connection if the context ends first.
func (c *connection) wait(ctx context.Context, asked *call) (answer, error) {
	select {
	case <-asked.done:
	case <-c.broken:
	case <-ctx.Done():
		_ = c.Close()
	}
	select {
	case <-asked.done:
		return asked.answer, asked.answer.Refusal.explain(c.queue)
	default:
		return answer{}, errBroken
	}
}

func (c *connection) ask(ctx context.Context, r request) (answer, error) {
	return c.wait(ctx, c.begin(ctx, r))
}

func (c *connection) Close() error {
	_ = c.socket.Close() // it may be closed already
	<-c.broken
	return nil
}

// join begins a recovery, and gives the link's mark.
func (c *connection) join(ctx context.Context, checkpoint adapters.Checkpoint, r request) (adapters.Mark, error) {
	c.exact, r.Verb = checkpoint.Level == qos.ExactlyOnce, join
	a, err := c.ask(ctx, r)
	return a.Mark, err
}

// marking is the mark to store with a request, if any.
func (c *connection) marking(mark adapters.Mark) adapters.Mark {
	if !c.exact {
		return adapters.Mark{}
	}
	return mark
}

// proveByMark is the proof of a recipe that keeps one mark on the broker.
func (c *connection) proveByMark(ctx context.Context, checkpoint adapters.Checkpoint, held adapters.Mark) (proof adapters.Proof, err error) {
	switch {
	case !c.exact:
		return proof, nil
	case held == adapters.Mark{} && len(checkpoint.Unanswered) > 0:
		return adapters.Proof{Doubt: "the mark is gone"}, nil
	case held == adapters.Mark{}:
		held = adapters.Origin()
		_, err = c.ask(ctx, request{Verb: commit, Mark: held})
	}
	return checkpoint.Through(held), err
}
