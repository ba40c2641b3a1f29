// Package rabbitpeer runs a real RabbitMQ for tests, and talks to it with a plain
// client. A test binary shares one broker of each version:
//
//	func TestMain(m *testing.M) {
//		defer rabbitpeer.Stop()
//		m.Run()
//	}
package rabbitpeer

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferry/ferry/internal/testnet"
	"github.com/ferry/ferry/internal/testpeer"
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

	dir       string
	port      int
	release   func()
	processes []*process
	client    *amqp.Connection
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
	for _, program := range []string{version.script("rabbitmq-server"), version.epmd(), "setpriv"} {
		if _, err := exec.LookPath(program); err != nil {
			testpeer.Missing(t, "RabbitMQ "+string(version))
		}
	}
	s := shared[version]
	s.once.Do(func() {
		s.broker = &Broker{Version: version, release: func() {}}
		s.err = s.broker.start()
	})
	if s.err != nil {
		t.Fatalf("starting RabbitMQ %s: %v", version, s.err)
	}
	return s.broker
}

// Stop ends the brokers and removes their files, once all tests have finished.
func Stop() {
	for _, s := range shared {
		if s.broker != nil {
			s.broker.stop()
		}
	}
}

// URL is the broker's endpoint with this query, such as "queue=orders".
func (b *Broker) URL(query string) string { return "amqp://guest:guest@" + b.Address + "?" + query }

// Pid is the server's process.
func (b *Broker) Pid() int { return b.processes[len(b.processes)-1].cmd.Process.Pid }

// Ctl runs rabbitmqctl, which takes about a second, and gives its output.
func (b *Broker) Ctl(t testing.TB, args ...string) string {
	t.Helper()
	output, err := b.command(b.Version.script("rabbitmqctl"), args...).CombinedOutput()
	if err != nil {
		t.Fatalf("rabbitmqctl %s: %v\n%s", args[0], err, output)
	}
	return string(output)
}

// AddUser makes a user with these rights on the default vhost, each a pattern.
func (b *Broker) AddUser(t testing.TB, name, password, configure, write, read string) {
	t.Helper()
	b.Ctl(t, "add_user", name, password)
	b.Ctl(t, "set_permissions", name, configure, write, read)
}

// EnableSTOMP starts the STOMP plugin, and gives its address.
func (b *Broker) EnableSTOMP(t testing.TB) string {
	t.Helper()
	b.Ctl(t, "eval", fmt.Sprintf(`application:set_env(rabbitmq_stomp, tcp_listeners, [{"127.0.0.1", %d}], [{persistent, true}]).`, b.port+stompPort))
	if output, err := b.command(b.Version.script("rabbitmq-plugins"), "enable", "rabbitmq_stomp").CombinedOutput(); err != nil {
		t.Fatalf("enabling STOMP: %v\n%s", err, output)
	}
	return testnet.Address(b.port + stompPort)
}

func (b *Broker) start() (err error) {
	if b.dir, err = os.MkdirTemp("", "ferry-rabbitmq-"); err != nil {
		return err
	}
	port, release, err := testnet.ReservePorts()
	if err != nil {
		return err
	}
	b.port, b.release = port, release
	b.Address, b.TLSAddress = testnet.Address(port+amqpPort), testnet.Address(port+tlsPort)
	if b.Certs, err = testnet.WriteCerts(b.dir); err != nil {
		return err
	}
	if err := b.writeConfig(); err != nil {
		return err
	}
	output, err := os.Create(filepath.Join(b.dir, "output"))
	if err != nil {
		return err
	}
	defer output.Close()
	for _, program := range []string{b.Version.epmd(), b.Version.script("rabbitmq-server")} {
		p, err := startProcess(b.command("setpriv", "--pdeathsig", "KILL", program), output)
		if err != nil {
			return err
		}
		b.processes = append(b.processes, p)
	}
	if err := b.connect(); err != nil {
		said, _ := os.ReadFile(output.Name())
		return fmt.Errorf("%w\n%s", err, said)
	}
	return nil
}

// connect waits for the TLS listener too, which opens last.
func (b *Broker) connect() (err error) {
	for deadline := time.Now().Add(3 * time.Minute); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		for _, p := range b.processes {
			if p.hasEnded() {
				return errors.New("it exited")
			}
		}
		if err = listens(b.TLSAddress); err != nil {
			continue
		}
		// A long heartbeat, because a busy machine can starve either side.
		if b.client, err = amqp.DialConfig("amqp://"+b.Address, amqp.Config{Heartbeat: time.Minute}); err == nil {
			return nil
		}
	}
	return err
}

func (b *Broker) stop() {
	if b.client != nil {
		_ = b.client.CloseDeadline(time.Now().Add(time.Second))
	}
	for _, p := range b.processes {
		p.kill()
	}
	_ = os.RemoveAll(b.dir)
	b.release()
}
