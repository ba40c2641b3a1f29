package testnet

import (
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Proxy is a TCP link that a test can break in the ways that real ones do.
type Proxy struct {
	// Address is where clients connect.
	Address string

	upstream string
	accepted atomic.Int64
	rate     atomic.Int64
	wg       sync.WaitGroup

	mu       sync.Mutex // guards the fields below, and each link's fault
	changed  *sync.Cond
	links    map[*link]bool
	refusing bool
	silent   bool
	fuse     int // bytes until CutAfter cuts; zero is never
}

type link struct {
	client                    net.Conn
	server                    *net.TCPConn
	holdRequests, holdAnswers bool
	// orphaned links have lost their client, and the server has not been told.
	orphaned bool
}

// NewProxy forwards to upstream until the test ends.
func NewProxy(t testing.TB, upstream string) *Proxy {
	t.Helper()
	p := &Proxy{Address: Address(Ports(t)), upstream: upstream, links: map[*link]bool{}}
	p.changed = sync.NewCond(&p.mu)
	listener, err := net.Listen("tcp", p.Address)
	if err != nil {
		t.Fatal(err)
	}
	p.wg.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.accepted.Add(1)
			p.wg.Go(func() { p.serve(client) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		p.Down()
		p.wg.Wait()
	})
	return p
}

// Accepted counts the connections so far, dropped ones too.
func (p *Proxy) Accepted() int { return int(p.accepted.Load()) }

// Open counts the connections that are being forwarded.
func (p *Proxy) Open() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.links)
}

// Cut closes every connection. New ones work.
func (p *Proxy) Cut() { p.each(p.drop) }

// CutAfter cuts once, when so many more bytes have passed in either direction.
// Zero calls it off.
func (p *Proxy) CutAfter(bytes int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fuse = bytes
}

// CutIsDue says whether CutAfter has yet to cut.
func (p *Proxy) CutIsDue() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.fuse > 0
}

// Down closes every connection, and drops new ones at once until Up.
func (p *Proxy) Down() {
	p.set(&p.refusing, true)
	p.Cut()
}

// Silence keeps connections open, new ones too, and passes no bytes until Up.
func (p *Proxy) Silence() { p.set(&p.silent, true) }

// Up ends Down and Silence.
func (p *Proxy) Up() {
	p.set(&p.refusing, false)
	p.set(&p.silent, false)
}

// HoldAnswers makes the present connections pass nothing more to the client.
func (p *Proxy) HoldAnswers() { p.each(func(l *link) { l.holdAnswers = true }) }

// HoldRequests makes the present connections pass nothing more to the server,
// which is not told when their client goes. Release delivers what they hold.
func (p *Proxy) HoldRequests() { p.each(func(l *link) { l.holdRequests, l.orphaned = true, true }) }

// Release lets through, late, what HoldAnswers and HoldRequests kept back.
func (p *Proxy) Release() { p.each(func(l *link) { l.holdRequests, l.holdAnswers = false, false }) }

// Stragglers counts the connections that HoldRequests caught and that the server
// has not yet read to their end.
func (p *Proxy) Stragglers() (n int) {
	p.each(func(l *link) {
		if l.orphaned {
			n++
		}
	})
	return n
}

// Throttle limits each direction of each connection. Zero is no limit.
func (p *Proxy) Throttle(bytesPerSecond int) { p.rate.Store(int64(bytesPerSecond)) }

func (p *Proxy) set(flag *bool, value bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	*flag = value
	p.changed.Broadcast()
}

func (p *Proxy) each(do func(*link)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		do(l)
	}
	p.changed.Broadcast()
}

// drop needs p.mu.
func (p *Proxy) drop(l *link) {
	_, _ = l.client.Close(), l.server.Close()
	delete(p.links, l)
	p.changed.Broadcast()
}

func (p *Proxy) serve(client net.Conn) {
	server, err := net.Dial("tcp", p.upstream)
	if err != nil {
		_ = client.Close()
		return
	}
	l := &link{client: client, server: server.(*net.TCPConn)}
	p.mu.Lock()
	if p.links[l] = true; p.refusing {
		p.drop(l)
	}
	p.mu.Unlock()
	p.wg.Go(func() { p.copy(l, client, server, &l.holdAnswers) })
	p.copy(l, server, client, &l.holdRequests)
}

func (p *Proxy) copy(l *link, to, from net.Conn, held *bool) {
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		p.mu.Lock()
		for p.links[l] && (*held || p.silent) {
			p.changed.Wait()
		}
		orphaned, blown := l.orphaned, false
		if p.links[l] && p.fuse > 0 {
			n = min(n, p.fuse)
			p.fuse -= n
			blown = p.fuse == 0
		}
		p.mu.Unlock()
		if rate := p.rate.Load(); rate > 0 {
			time.Sleep(time.Duration(int64(n) * int64(time.Second) / rate))
		}
		_, writeErr := to.Write(buffer[:n])
		if blown {
			p.Cut()
		}
		// A full close could reset the connection before the server has acted on
		// what was held. So the server is left to end it.
		if err != nil && orphaned && to == l.server && l.server.CloseWrite() == nil {
			return
		}
		if unheard := orphaned && to == l.client; err != nil || writeErr != nil && !unheard {
			break
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.drop(l)
}
