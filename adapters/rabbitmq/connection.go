package rabbitmq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/kit"
)

const (
	// frameSize is RabbitMQ's default, and the most that Ferry asks for.
	frameSize = 128 << 10
	// closeTimeout is how long a polite close may take.
	closeTimeout = 800 * time.Millisecond
)

// connection is one end's link to the broker.
type connection struct {
	*amqp.Connection
	link    adapters.Link
	address string
	socket  *socket
	renewal time.Duration
	// alarm is why the broker has stopped reading, or nil.
	alarm atomic.Pointer[string]
	// life ends with the connection.
	life context.Context
	// workers are the goroutines that end with the connection.
	workers sync.WaitGroup
}

func (a *adapter) connect(ctx context.Context, link adapters.Link, purpose string) (*connection, error) {
	link.Timeout = cmp.Or(link.Timeout, 30*time.Second)
	c := &connection{link: link, renewal: a.renewal}
	port := 5672
	if isSecure(link.Endpoint) {
		port = 5671
	}
	tuned, _ := tuningOf(link.Endpoint) // parsePlace has checked it
	patience := max(link.Timeout, 5*time.Second, tuned.dialTime)
	err := link.Endpoint.Connect(ctx, port, func(ctx context.Context, address string) error {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		dialing, endDial := context.WithTimeout(ctx, cmp.Or(tuned.dialTime, patience))
		defer endDial()
		tcp, err := a.Dial.DialContext(dialing, "tcp", address)
		if err != nil {
			return err
		}
		stop := context.AfterFunc(ctx, func() { _ = tcp.Close() })
		err = c.handshake(ctx, tcp, address, purpose, tuned)
		if !stop() {
			if err == nil || c.Connection == nil {
				return kit.NoAnswer(ctx)
			}
			return fmt.Errorf("%w (%w)", err, ctx.Err())
		}
		if err != nil {
			_ = tcp.Close()
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("connecting to RabbitMQ at %w", err)
	}
	notices := c.NotifyBlocked(make(chan amqp.Blocking, 1))
	life, end := context.WithCancel(context.Background())
	c.life = life
	c.workers.Go(func() {
		defer end()
		for notice := range notices {
			if c.alarm.Store(nil); notice.Active {
				c.alarm.Store(&notice.Reason)
			}
		}
	})
	return c, nil
}

// handshake leaves c.Connection nil unless it got as far as the login.
func (c *connection) handshake(ctx context.Context, tcp net.Conn, address, purpose string, tuned tuning) error {
	c.Connection, c.address = nil, address
	e := c.link.Endpoint
	auth, whose, err := credentials(e)
	if err != nil {
		return err
	}
	stream, err := secure(ctx, tcp, e, address)
	if err != nil {
		return err
	}
	heartbeat := tuned.heartbeatFor(role(purpose), c.link.Timeout)
	c.socket = newSocket(stream, tcp, 3*heartbeat+time.Second)
	vhost := cmp.Or(e.Path, "/")
	conn, err := amqp.Open(c.socket, amqp.Config{
		SASL: []amqp.Authentication{auth}, Vhost: vhost, Heartbeat: heartbeat, ChannelMax: tuned.channels, FrameSize: frameSize, Locale: "en_US",
		Properties: amqp.Table{"product": "Ferry", "connection_name": c.link.Name + " " + purpose},
	})
	if err == nil || errors.Is(err, amqp.ErrCredentials) {
		c.Connection = conn
	}
	if err != nil {
		return explainHandshake(err, e, whose, vhost)
	}
	c.socket.in.agreed.Store(int64(conn.Config.FrameSize))
	return nil
}

// secure puts TLS over tcp, if the endpoint asks for it.
func secure(ctx context.Context, tcp net.Conn, e adapters.Endpoint, address string) (net.Conn, error) {
	if !isSecure(e) {
		return tcp, nil
	}
	return kit.Secure(ctx, tcp, e.TLS, address, "for amqps://")
}

// before says whether the broker may be older than a release of RabbitMQ.
func (c *connection) before(major, minor int) bool {
	version, _ := c.Properties["version"].(string)
	var hasMajor, hasMinor int
	_, _ = fmt.Sscanf(version, "%d.%d", &hasMajor, &hasMinor) // what cannot be read stays 0
	return hasMajor < major || hasMajor == major && hasMinor < minor
}

func (c *connection) beforeV4() bool { return c.before(4, 0) }

// watch breaks the connection if ctx ends before stop is called.
func (c *connection) watch(ctx context.Context) (stop func() bool) {
	return kit.Watch(ctx, c.socket.abort)
}

// bound is watch for an exchange that has no caller's context.
func (c *connection) bound() (stop func()) {
	ctx, cancel := context.WithTimeout(context.Background(), c.link.Timeout)
	unwatch := c.watch(ctx)
	return func() { unwatch(); cancel() }
}

// explain gives the real cause behind an error from the library.
func (c *connection) explain(err error) error {
	if err == nil {
		return nil
	}
	err = reasonOf(err)
	if _, refused := errors.AsType[*refusal](err); refused {
		return err
	}
	if cause := c.socket.cause.Load(); cause != nil {
		err = *cause
	} else {
		err = fmt.Errorf("the connection to RabbitMQ broke: %w", err)
	}
	if alarm := c.alarm.Load(); alarm != nil {
		return fmt.Errorf("%w: %w", alarmError(*alarm), err)
	}
	return err
}

func alarmError(reason string) error {
	return fmt.Errorf("RabbitMQ blocks publishers (%s); clear its alarm", reason)
}

// pause waits a moment before the broker is asked again.
func (c *connection) pause() { c.rest(10 * time.Millisecond) }

// rest waits, and says whether the connection is still open.
func (c *connection) rest(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-c.life.Done():
		return false
	}
}

func (c *connection) close() {
	timer := time.AfterFunc(closeTimeout, func() { _ = c.socket.Close() })
	defer timer.Stop()
	_ = c.Close()
	_ = c.socket.Close()
	c.workers.Wait()
}
