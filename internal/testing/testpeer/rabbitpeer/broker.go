// Package rabbitpeer runs a real RabbitMQ for tests, and talks to it with a plain
// client. A test binary shares one broker of each version:
//
//	func TestMain(m *testing.M) {
//		defer rabbitpeer.Stop()
//		m.Run()
//	}
package rabbitpeer

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferry/ferry/internal/testing/testnet"
	"github.com/ferry/ferry/internal/testing/testpeer"
)

// Version is a release of RabbitMQ.
type Version string

// The versions that Ferry is tested with.
const (
	V3 Version = "3.10"
	V4 Version = "4.2"
)

// Versions lists them all.
var Versions = []Version{V3, V4}

// Broker is a running RabbitMQ with the Shovel plugin. Its login is guest/guest.
type Broker struct {
	Version Version
	// Address and TLSAddress are its listeners, as host:port.
	Address, TLSAddress string
	// Certs are its own, and serve a client too: with the EXTERNAL mechanism
	// they log in the user "ferry", once that is added.
	Certs testnet.Certs

	dir          string
	port         int
	release      func()
	epmd, server *testpeer.Process
	// cluster is nil for a single broker.
	cluster *Cluster

	mu     sync.Mutex // guards client
	client *amqp.Connection
}

type sharedBroker struct {
	once   sync.Once
	broker *Broker
	err    error
}

var shared = map[Version]*sharedBroker{V3: {}, V4: {}}

// Shared gives the test binary's broker of this version, and starts it at the
// first call. It skips the test if that version is not installed.
func Shared(t testing.TB, version Version) *Broker {
	t.Helper()
	version.need(t)
	s := shared[version]
	s.once.Do(func() {
		s.broker = &Broker{Version: version, release: func() {}}
		s.err = s.broker.create()
	})
	if s.err != nil {
		t.Fatalf("starting RabbitMQ %s: %v", version, s.err)
	}
	return s.broker
}

// Own starts a broker that lasts until the test ends, for the test to end and Start.
func Own(t testing.TB, version Version) *Broker {
	t.Helper()
	version.need(t)
	b := &Broker{Version: version, release: func() {}}
	t.Cleanup(b.stop)
	if err := b.create(); err != nil {
		t.Fatalf("starting RabbitMQ %s: %v", version, err)
	}
	return b
}

func (v Version) need(t testing.TB) {
	t.Helper()
	testpeer.Need(t, "RabbitMQ "+string(v), v.path("rabbitmq-server"), v.path("epmd"))
}

// Stop ends the shared brokers and removes their files, once all tests have finished.
func Stop() {
	for _, s := range shared {
		if s.broker != nil {
			s.broker.stop()
		}
	}
}

// URL is the broker's endpoint with this query, such as "queue=orders".
func (b *Broker) URL(query string) string { return "amqp://guest:guest@" + b.Address + "?" + query }

// Process is the server's.
func (b *Broker) Process() *testpeer.Process { return b.server }

// Pid is that process's number.
func (b *Broker) Pid() int { return b.server.Pid() }

// Start follows the end of Process. It uses the same files and ports.
func (b *Broker) Start(t testing.TB) {
	t.Helper()
	if err := b.start(); err != nil {
		t.Fatalf("starting RabbitMQ %s again: %v", b.Version, err)
	}
}

// Ctl runs rabbitmqctl, which takes about a second, and gives its output.
func (b *Broker) Ctl(t testing.TB, args ...string) string {
	t.Helper()
	output, err := b.program("rabbitmqctl", args...).Run()
	if err != nil {
		t.Fatalf("rabbitmqctl %s: %v", args[0], err)
	}
	return output
}

// EnableSTOMP starts the STOMP plugin, and gives its address.
func (b *Broker) EnableSTOMP(t testing.TB) string {
	t.Helper()
	b.Ctl(t, "eval", fmt.Sprintf(`application:set_env(rabbitmq_stomp, tcp_listeners, [{"127.0.0.1", %d}], [{persistent, true}]).`, b.port+stompPort))
	if _, err := b.program("rabbitmq-plugins", "enable", "rabbitmq_stomp").Run(); err != nil {
		t.Fatalf("enabling STOMP: %v", err)
	}
	return testnet.Address(b.port + stompPort)
}

func (b *Broker) create() error {
	if err := b.reserve(); err != nil {
		return err
	}
	if err := b.prepare(); err != nil {
		return err
	}
	return b.start()
}

func (b *Broker) reserve() (err error) {
	if b.dir, err = os.MkdirTemp("", "ferry-rabbitmq-"); err != nil {
		return err
	}
	port, release, err := testnet.ReservePorts()
	if err != nil {
		return err
	}
	b.port, b.release = port, release
	b.Address, b.TLSAddress = testnet.Address(port+amqpPort), testnet.Address(port+tlsPort)
	return nil
}

func (b *Broker) prepare() (err error) {
	if b.Certs, err = testnet.WriteCerts(b.dir); err != nil {
		return err
	}
	if err := b.writeConfig(); err != nil {
		return err
	}
	if b.epmd, err = b.launch("epmd"); err != nil {
		return err
	}
	// A container can start late, and the server gives up without epmd.
	return b.await(func() error { return listens(testnet.Address(b.port + epmdPort)) }, b.epmd)
}

func (b *Broker) start() (err error) {
	if b.server, err = b.launch("rabbitmq-server"); err != nil {
		return err
	}
	return b.await(b.connect, b.server)
}

func (b *Broker) await(ready func() error, p *testpeer.Process) error {
	for deadline := time.Now().Add(3 * time.Minute); ; time.Sleep(100 * time.Millisecond) {
		err := ready()
		if err == nil {
			return nil
		}
		if p.HasEnded() || time.Now().After(deadline) {
			said, _ := os.ReadFile(filepath.Join(b.dir, "output"))
			return fmt.Errorf("%w\n%s", err, said)
		}
	}
}

// connect waits for the TLS listener too, which opens last.
func (b *Broker) connect() error {
	if err := listens(b.TLSAddress); err != nil {
		return err
	}
	_, err := b.connection()
	return err
}

// connection gives the plain client's, or a new one if the broker has closed that.
func (b *Broker) connection() (*amqp.Connection, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.client == nil || b.client.IsClosed() {
		// A long heartbeat, because a busy machine can starve either side.
		client, err := amqp.DialConfig("amqp://"+b.Address, amqp.Config{Heartbeat: time.Minute})
		if err != nil {
			return nil, err
		}
		b.client = client
	}
	return b.client, nil
}

func (b *Broker) stop() {
	if b.client != nil {
		_ = b.client.CloseDeadline(time.Now().Add(time.Second))
	}
	b.server.Kill()
	b.epmd.Kill()
	_ = os.RemoveAll(b.dir)
	b.release()
}
