package adaptertest_test

import (
	"fmt"
	"net"
	"net/rpc"
	"slices"
	"sync"
	"testing"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/adaptertest"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/testing/testnet"
)

// Broker is a stand-in with one log, on which the suite itself is tested.
type Broker struct {
	mu      sync.Mutex
	removed bool
	bodies  []string
	links   map[string]Answer
}

// Request is one atomic step. It fails if it has an Epoch and that is stale.
type Request struct {
	Log, Link     string
	Epoch, Ack    int
	Fence, Forget bool
	Append        []string
	Mark          adapters.Mark
}

// Answer is the log, and what the broker keeps for one link.
type Answer struct {
	Bodies       []string
	Epoch, Acked int
	Mark         adapters.Mark
}

const errPoison = rpc.ServerError("a message is poison")

func (b *Broker) Do(r Request, answer *Answer) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	link := b.links[r.Link]
	switch {
	case b.removed:
		return fmt.Errorf("log %s does not exist", r.Log)
	case r.Epoch != 0 && r.Epoch != link.Epoch:
		return rpc.ServerError("fenced")
	case slices.Contains(r.Append, "poison"):
		return errPoison
	case r.Forget:
		delete(b.links, r.Link)
	case r.Fence:
		link.Epoch++
		b.links[r.Link] = link
	case r.Ack > 0 || r.Mark.Number > 0:
		link.Acked, link.Mark = r.Ack, r.Mark
		b.links[r.Link] = link
	}
	b.bodies = append(b.bodies, r.Append...)
	*answer = link
	answer.Bodies = slices.Clone(b.bodies)
	return nil
}

func newFixture(t *testing.T) adaptertest.Fixture {
	b := &Broker{links: map[string]Answer{}}
	server := rpc.NewServer()
	if err := server.Register(b); err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", testnet.Address(testnet.Ports(t)))
	if err != nil {
		t.Fatal(err)
	}
	var serving sync.WaitGroup
	serving.Go(func() {
		for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
			serving.Go(func() { server.ServeConn(socket) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		serving.Wait()
	})
	locked := func(do func()) {
		b.mu.Lock()
		defer b.mu.Unlock()
		do()
	}
	return adaptertest.Fixture{
		Endpoint:  adapters.Endpoint{Hosts: []string{listener.Addr().String()}, Params: map[string]string{"log": "orders"}},
		Name:      "orders",
		Untakable: []message.Message{{Body: []byte("poison")}},
		Remove:    func() { locked(func() { b.removed = true }) },
		Publish:   func(bodies []string) { locked(func() { b.bodies = append(b.bodies, bodies...) }) },
		Read: func() (bodies []string) {
			locked(func() { bodies = slices.Clone(b.bodies) })
			return bodies
		},
		Bookkeeping: func(link adapters.Link) (names []string) {
			locked(func() {
				if _, kept := b.links[link.Name]; kept {
					names = []string{link.Name}
				}
			})
			return names
		},
	}
}
