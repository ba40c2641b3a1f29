package kafka

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/apiversions"
	"github.com/segmentio/kafka-go/sasl"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/kit"
)

const (
	// idleLife is below the 10 minutes after which a broker hangs up, and the 4
	// after which some load balancers forget a connection.
	idleLife = 3 * time.Minute
	// maxGreeting is far above the size of any broker's list of versions, or step of a login.
	maxGreeting = 64 << 10
)

var errNotKafka = errors.New("the answer is not in Kafka's protocol; check the port, and add tls=true if the broker wants TLS")

// pool has an end's connections to brokers. It stands in for kafka-go's Transport, which
// does not learn when a session ends. It is safe for concurrent use.
type pool struct {
	dial kit.Dialer
	// tls is nil for plain connections, and login where there is none.
	tls   *adapters.TLS
	login sasl.Mechanism
	// patience is how long a link may pass no bytes.
	patience time.Duration
	// life closes every connection when it ends.
	life context.Context

	mu   sync.Mutex // guards idle
	idle map[string][]*connection
}

// connection carries one request at a time.
type connection struct {
	pool *pool
	// stream is raw, or TLS over it.
	raw, stream net.Conn
	release     func() bool
	offer       offer
	// renewAt is when a new session takes this one's place, or zero for never.
	renewAt, idleSince time.Time
}

func (p *pool) take(ctx context.Context, address string) (*connection, error) {
	if c := p.takeIdle(address); c != nil {
		return c, nil
	}
	ctx, cancel := context.WithTimeout(ctx, p.patience)
	defer cancel()
	defer context.AfterFunc(p.life, cancel)()
	raw, err := p.dial.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	c := &connection{pool: p, raw: raw, stream: raw, release: context.AfterFunc(p.life, func() { _ = raw.Close() })}
	if err := c.begin(ctx, address); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (p *pool) takeIdle(address string) *connection {
	p.mu.Lock()
	defer p.mu.Unlock()
	for idle := p.idle[address]; len(idle) > 0; {
		c := idle[len(idle)-1]
		idle = idle[:len(idle)-1]
		if p.idle[address] = idle; time.Since(c.idleSince) < idleLife && (c.renewAt.IsZero() || time.Now().Before(c.renewAt)) {
			return c
		}
		c.close()
	}
	return nil
}

func (p *pool) giveBack(address string, c *connection) {
	c.idleSince = time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle[address] = append(p.idle[address], c)
}

// begin makes a new connection ready for any request.
func (c *connection) begin(ctx context.Context, address string) error {
	if c.pool.tls != nil {
		secured, err := kit.Secure(ctx, c.raw, *c.pool.tls, address, "one on which the broker speaks TLS")
		if err != nil {
			return err
		}
		c.stream = secured
	}
	c.offer = offer{protocol.ApiVersions: {}}
	err := c.greet(ctx, &apiversions.Request{}, func(r *reader) (err error) {
		c.offer, err = readOffer(r)
		return err
	})
	if errors.Is(err, errBroken) {
		return errNotKafka
	}
	if err != nil || c.pool.login == nil {
		return err
	}
	return c.logIn(ctx)
}

// greet is one step of begin.
func (c *connection) greet(ctx context.Context, m protocol.Message, read func(*reader) error) error {
	req := standard(m)
	req.most = maxGreeting
	f, err := c.offer.agree(req.key, req.newest)
	if err != nil {
		return err
	}
	answer, err := c.exchange(ctx, req, f)
	if err != nil {
		return err
	}
	return readAnswer(answer, req.key, f, read)
}

// Read gives up on a link that is silent, but not on one that is slow.
func (c *connection) Read(p []byte) (int, error) {
	_ = c.raw.SetDeadline(time.Now().Add(c.pool.patience + fetchWait)) // on a closed socket, Read fails too
	return c.stream.Read(p)
}

func (c *connection) Write(p []byte) (int, error) {
	_ = c.raw.SetDeadline(time.Now().Add(c.pool.patience)) // on a closed socket, Write fails too
	return c.stream.Write(p)
}

// close leaves out TLS's goodbye, which waits for seconds on a stuck link.
func (c *connection) close() {
	c.release()
	_ = c.raw.Close()
}
