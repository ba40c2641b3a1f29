package sim

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"time"
)

var errUnreachable = errors.New("the host cannot be reached")

// network carries bytes between the hosts, in memory. Each Write is a step at which a
// fault can strike.
type network struct {
	faults  *faults
	latency time.Duration

	mu        sync.Mutex // guards the fields below, and every socket
	listeners map[string]*listener
	sockets   []*socket
	// downUntil is when an address can be reached again.
	downUntil map[string]time.Time
}

type listener struct {
	net.Listener // for Addr, which nothing calls
	owner        *process
	accepted     chan *socket
	closed       chan struct{}
	close        func()
}

// listen takes the address over. A model broker has no process.
func (n *network) listen(address string, owner *process) net.Listener {
	l := &listener{owner: owner, accepted: make(chan *socket, 1024), closed: make(chan struct{})}
	l.close = sync.OnceFunc(func() { close(l.closed) })
	n.mu.Lock()
	defer n.mu.Unlock()
	n.listeners[address] = l
	return l
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case s := <-l.accepted:
		return s, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.close()
	return nil
}

func (n *network) dialer(owner *process) func(context.Context, string, string) (net.Conn, error) {
	return func(_ context.Context, _, address string) (net.Conn, error) {
		n.mu.Lock()
		defer n.mu.Unlock()
		if s := n.connect(owner, address); s != nil {
			return s, nil
		}
		return nil, errUnreachable
	}
}

// connect needs n.mu. Connections differ in latency, so that one can overtake another.
func (n *network) connect(owner *process, address string) *socket {
	l := n.listeners[address]
	if l == nil || owner.isDead() || l.owner.isDead() || time.Now().Before(n.downUntil[address]) {
		return nil
	}
	latency := n.latency * time.Duration(1+n.faults.draw("latency to "+address, 3))
	client := &socket{network: n, owner: owner, address: address, step: "a request to " + address, latency: latency, wake: make(chan struct{}, 1)}
	server := &socket{network: n, owner: l.owner, address: address, step: "an answer from " + address, latency: latency, wake: make(chan struct{}, 1)}
	client.peer, server.peer, client.dialled = server, client, true
	n.sockets = append(slices.DeleteFunc(n.sockets, func(s *socket) bool { return s.closed }), client, server)
	l.accepted <- server
	return client
}

// hangUp closes the sockets that match. Their peers hear of it after the delay.
func (n *network) hangUp(matches func(*socket) bool, delay time.Duration) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, s := range n.sockets {
		if matches(s) {
			s.shut(delay)
		}
	}
}

// cutOff makes an address unreachable for a while.
func (n *network) cutOff(address string, d time.Duration) {
	n.mu.Lock()
	n.downUntil[address] = time.Now().Add(d)
	n.mu.Unlock()
	n.hangUp(func(s *socket) bool { return s.address == address }, 0)
}

// socket is one end of a connection.
type socket struct {
	network       *network
	owner         *process
	peer          *socket
	address, step string
	dialled       bool
	latency       time.Duration

	inbox    []packet
	deadline time.Time
	closed   bool
	wake     chan struct{}
}

// packet with no data is the end of the stream.
type packet struct {
	data []byte
	due  time.Time
}

// post needs the network's lock. A packet overtakes none before it.
func (s *socket) post(data []byte, delay time.Duration) {
	if !s.closed {
		s.peer.inbox = append(s.peer.inbox, packet{slices.Clone(data), time.Now().Add(s.latency + delay)})
		s.peer.rouse()
	}
}

func (s *socket) shut(delay time.Duration) {
	s.post(nil, delay)
	s.closed = true
	s.rouse()
}

func (s *socket) rouse() {
	if len(s.wake) == 0 {
		s.wake <- struct{}{}
	}
}

func (s *socket) Write(data []byte) (int, error) {
	n := s.network
	n.mu.Lock()
	closed := s.closed
	n.mu.Unlock()
	if closed || s.owner.isDead() {
		return 0, net.ErrClosed
	}
	possible := []fault{lostPacket, lostReply, blackout, lateCommit, stall}
	if s.dialled && s.address == officeAddress {
		possible = append(possible, echo)
	}
	f, delay := n.faults.atStep(s.step, s.owner, possible)
	n.mu.Lock()
	defer n.mu.Unlock()
	switch f {
	case crash, powerCut, lostPacket:
		s.shut(0)
	case blackout:
		n.downUntil[s.address] = time.Now().Add(delay / 4)
		fallthrough
	case lostReply:
		s.post(data, 0)
		s.shut(0)
	case lateCommit:
		s.post(data, delay)
		s.shut(0)
	case stall:
		s.post(data, delay)
	case echo:
		s.post(data, 3*n.latency) // so that either may come first
		if again := n.connect(nil, s.address); again != nil {
			again.post(data, time.Duration(n.faults.draw("echo", 6))*n.latency)
			again.shut(delay)
		}
	default:
		s.post(data, 0)
	}
	return len(data), nil
}

func (s *socket) Read(into []byte) (int, error) {
	for {
		n, until, err := s.tryRead(into)
		if n > 0 || err != nil {
			return n, err
		}
		var due <-chan time.Time
		if !until.IsZero() {
			due = time.After(time.Until(until))
		}
		select {
		case <-s.wake:
		case <-due:
		}
	}
}

// tryRead says, if there is nothing to read, when to try again at the latest.
func (s *socket) tryRead(into []byte) (n int, until time.Time, err error) {
	s.network.mu.Lock()
	defer s.network.mu.Unlock()
	switch now := time.Now(); {
	case s.closed:
		return 0, until, net.ErrClosed
	case !s.deadline.IsZero() && !s.deadline.After(now):
		return 0, until, os.ErrDeadlineExceeded
	case len(s.inbox) == 0, !s.deadline.IsZero() && s.inbox[0].due.After(s.deadline):
		return 0, s.deadline, nil
	case s.inbox[0].due.After(now):
		return 0, s.inbox[0].due, nil
	case s.inbox[0].data == nil:
		return 0, until, io.EOF
	}
	n = copy(into, s.inbox[0].data)
	if s.inbox[0].data = s.inbox[0].data[n:]; len(s.inbox[0].data) == 0 {
		s.inbox = s.inbox[1:]
	}
	return n, until, nil
}

func (s *socket) Close() error {
	s.network.mu.Lock()
	defer s.network.mu.Unlock()
	s.shut(0)
	return nil
}

func (s *socket) SetReadDeadline(t time.Time) error {
	s.network.mu.Lock()
	defer s.network.mu.Unlock()
	s.deadline = t
	s.rouse()
	return nil
}

func (s *socket) SetDeadline(t time.Time) error  { return s.SetReadDeadline(t) }
func (*socket) SetWriteDeadline(time.Time) error { return nil } // a Write never waits
func (*socket) LocalAddr() net.Addr              { return &net.TCPAddr{} }
func (*socket) RemoteAddr() net.Addr             { return &net.TCPAddr{} }
