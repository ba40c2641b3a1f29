// Package activemqpeer runs a real ActiveMQ Classic for tests, and talks to it
// with plain clients. A test binary shares one broker:
//
//	func TestMain(m *testing.M) {
//		defer activemqpeer.Stop()
//		m.Run()
//	}
//
// The broker has the default policies, and the scheduler on. Queues named
// "small.…" are full at 64 KiB, and those named "ranked.…" deliver by priority.
package activemqpeer

import (
	"bufio"
	"crypto/rand"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ferry/ferry/internal/testnet"
)

// User may do anything. There is also guest/guest, who may use only the queues
// named "open.…".
const (
	User     = "ferry"
	Password = `p#a: $x"@/%\n`
)

// patience ends a wait that would hang.
const patience = 2 * time.Minute

// Broker is a running ActiveMQ.
type Broker struct {
	// Address is STOMP's, as host:port. NarrowAddress is the same, and takes no
	// frame over 16 KiB.
	Address, TLSAddress, OpenWireAddress, NarrowAddress string
	Certs                                               testnet.Certs

	dir     string
	port    int
	release func()

	mu        sync.Mutex // guards the process, and pairs a question with its answer
	process   *exec.Cmd
	questions io.Writer
	answers   *bufio.Reader
}

var shared struct {
	once   sync.Once
	broker *Broker
	err    error
}

// Shared gives the test binary's broker, and starts it at the first call. It
// skips the test if ActiveMQ is not installed.
func Shared(t testing.TB) *Broker {
	t.Helper()
	needJava(t)
	shared.once.Do(func() { shared.broker, shared.err = start() })
	if shared.err != nil {
		t.Fatalf("starting ActiveMQ: %v", shared.err)
	}
	return shared.broker
}

// Own starts a broker that lasts until the test ends, for the test to Crash.
func Own(t testing.TB) *Broker {
	t.Helper()
	needJava(t)
	b, err := start()
	t.Cleanup(b.stop)
	if err != nil {
		t.Fatalf("starting ActiveMQ: %v", err)
	}
	return b
}

// Stop ends the shared broker and removes its files, once all tests have finished.
func Stop() {
	if shared.broker != nil {
		shared.broker.stop()
	}
	_ = os.RemoveAll(classes)
}

// Name gives a new name for a queue or topic.
func Name(prefix string) string { return prefix + "." + strings.ToLower(rand.Text()[:10]) }

// URL is the broker's endpoint with this query, such as "queue=orders".
func (b *Broker) URL(query string) string {
	return "stomp://" + url.UserPassword(User, Password).String() + "@" + b.Address + "?" + query
}

// Count says how many messages a queue holds, unacknowledged ones too.
func (b *Broker) Count(t testing.TB, queue string) int {
	t.Helper()
	n, err := strconv.Atoi(b.ask(t, "count "+queue))
	if err != nil {
		t.Fatal(err)
	}
	return n
}

// Kept names the durable subscriptions, and the queues with messages in them,
// that begin with prefix.
func (b *Broker) Kept(t testing.TB, prefix string) []string {
	t.Helper()
	return strings.Fields(b.ask(t, "kept "+prefix))
}

// Crash kills the broker, and starts it again on the same files and ports.
func (b *Broker) Crash(t testing.TB) {
	t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	b.kill()
	if err := b.run(); err != nil {
		t.Fatalf("starting ActiveMQ again: %v", err)
	}
}

func (b *Broker) ask(t testing.TB, question string) string {
	t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	_, _ = fmt.Fprintln(b.questions, question)
	answer, err := b.answers.ReadString('\n')
	if err != nil {
		t.Fatalf("ActiveMQ has ended: %v", err)
	}
	return strings.TrimSpace(answer)
}

func start() (b *Broker, err error) {
	b = &Broker{release: func() {}}
	if b.dir, err = os.MkdirTemp("", "ferry-activemq-"); err != nil {
		return b, err
	}
	port, release, err := testnet.ReservePorts()
	if err != nil {
		return b, err
	}
	b.port, b.release = port, release
	b.Address, b.TLSAddress = testnet.Address(port), testnet.Address(port+1)
	b.OpenWireAddress, b.NarrowAddress = testnet.Address(port+2), testnet.Address(port+3)
	if b.Certs, err = testnet.WriteCerts(b.dir); err != nil {
		return b, err
	}
	return b, b.run()
}

// run keeps the broker's input open. It closes when the test binary dies, and
// the broker then ends.
func (b *Broker) run() error {
	log, err := os.Create(filepath.Join(b.dir, "output"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := java("Broker", b.dir, strconv.Itoa(b.port), b.Certs.Cert, b.Certs.Key)
	cmd.Dir, cmd.Stderr = b.dir, log
	if b.questions, err = cmd.StdinPipe(); err != nil {
		return err
	}
	answers, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	b.process, b.answers = cmd, bufio.NewReader(answers)
	defer time.AfterFunc(patience, func() { _ = cmd.Process.Kill() }).Stop()
	if _, err := b.answers.ReadString('\n'); err != nil {
		said, _ := os.ReadFile(log.Name())
		return fmt.Errorf("it ended\n%s", said)
	}
	return nil
}

func (b *Broker) kill() {
	if b.process != nil {
		_ = b.process.Process.Kill()
		_ = b.process.Wait()
	}
}

func (b *Broker) stop() {
	b.kill()
	_ = os.RemoveAll(b.dir)
	b.release()
}
