// Package activemqpeer runs a real ActiveMQ Classic or Artemis for tests, and talks to it
// with plain clients. A test binary shares one broker:
//
//	func TestMain(m *testing.M) {
//		defer activemqpeer.Stop()
//		m.Run()
//	}
//
// The broker has the default policies, and the scheduler on. Queues named
// "small.…" are full at 64 KiB, and those named "ranked.…" deliver by priority.
// Those named "capped.…" have a policy with no settings, which ends a browser at 400.
// The dead letters of a queue "own.…" go to "failed.own.…".
// It strands messages only when [Broker.Strand] says so.
package activemqpeer

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ferry/ferry/internal/testing/testnet"
	"github.com/ferry/ferry/internal/testing/testpeer"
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
	// AMQPAddress is that of AMQP 1.0, which ActiveMQ 5 lacks. Only ActiveMQ 6 has the others.
	// ConvertingAddress makes a JMS message of each that it is sent, and NarrowAMQPAddress takes none over 1 MiB.
	AMQPAddress, AMQPSAddress, ConvertingAddress, NarrowAMQPAddress string
	Certs                                                           testnet.Certs

	release
	dir       string
	port      int
	freePorts func()

	mu        sync.Mutex // guards the process, and pairs a question with its answer
	process   *testpeer.Process
	questions *os.File
	answers   *os.File
	lines     *bufio.Reader
}

// release says how to start a broker. The zero value is the system's ActiveMQ.
type release struct{ jars, class, option string }

func activeMQ6(t testing.TB) release {
	t.Helper()
	// The logins need only a class for groups, which every release has alike.
	return release{jars: needJars(t, "activemq-6.3.3") + ":" + activeMQ + "/activemq-jaas.jar", option: "amqp"}
}

type sharedBroker struct {
	once   sync.Once
	broker *Broker
	err    error
}

var shared5, shared6, sharedArtemis sharedBroker

// Shared gives the test binary's ActiveMQ 5, and starts it at the first call. It
// skips the test if ActiveMQ is not installed.
func Shared(t testing.TB) *Broker {
	t.Helper()
	needJava(t)
	return shared5.get(t, release{})
}

// Shared6 is Shared for ActiveMQ 6. That one has no XStream.
func Shared6(t testing.TB) *Broker {
	t.Helper()
	return shared6.get(t, activeMQ6(t))
}

func (s *sharedBroker) get(t testing.TB, r release) *Broker {
	t.Helper()
	s.once.Do(func() { s.broker, s.err = start(r) })
	if s.err != nil {
		t.Fatalf("starting ActiveMQ: %v", s.err)
	}
	return s.broker
}

// Own starts a broker that lasts until the test ends, for the test to Crash.
func Own(t testing.TB) *Broker {
	t.Helper()
	needJava(t)
	return own(t, release{})
}

// Own6 is Own for ActiveMQ 6.
func Own6(t testing.TB) *Broker {
	t.Helper()
	return own(t, activeMQ6(t))
}

func own(t testing.TB, r release) *Broker {
	t.Helper()
	b, err := start(r)
	t.Cleanup(b.stop)
	if err != nil {
		t.Fatalf("starting ActiveMQ: %v", err)
	}
	return b
}

// Stop ends the shared brokers and removes their files, once all tests have finished.
func Stop() {
	for _, b := range []*Broker{shared5.broker, shared6.broker, sharedArtemis.broker} {
		if b != nil {
			b.stop()
		}
	}
	_ = os.RemoveAll(classes)
}

// Name gives a new name for a queue or topic.
func Name(prefix string) string { return prefix + "." + strings.ToLower(rand.Text()[:10]) }

// URL is the broker's endpoint with this query, such as "queue=orders".
func (b *Broker) URL(query string) string {
	return "stomp://" + url.UserPassword(User, Password).String() + "@" + b.Address + "?" + query
}

// AMQPURL is URL for AMQP 1.0.
func (b *Broker) AMQPURL(query string) string {
	return "amqp10://" + url.UserPassword(User, Password).String() + "@" + b.AMQPAddress + "?" + query
}

// Create makes a queue on Artemis.
func (b *Broker) Create(t testing.TB, queue string) {
	t.Helper()
	b.ask(t, "create "+queue)
}

// Delete removes a queue from Artemis. Its address stays.
func (b *Broker) Delete(t testing.TB, queue string) {
	t.Helper()
	b.ask(t, "delete "+queue)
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

// Strand has the broker lose a race that it otherwise loses by chance: the connection that
// is given the next message ends, and the rest of that page is not delivered until a Crash.
func (b *Broker) Strand(t testing.TB) {
	t.Helper()
	b.ask(t, "strand")
}

// Process is the broker's.
func (b *Broker) Process() *testpeer.Process { return b.process }

// Crash kills the broker, unless it has ended, and starts it again on the same files and ports.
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
	answer, err := b.lines.ReadString('\n')
	if err != nil {
		t.Fatalf("ActiveMQ has ended: %v", err)
	}
	return strings.TrimSpace(answer)
}

func start(r release) (b *Broker, err error) {
	b = &Broker{release: r, freePorts: func() {}}
	if b.dir, err = os.MkdirTemp("", "ferry-activemq-"); err != nil {
		return b, err
	}
	port, freePorts, err := testnet.ReservePorts()
	if err != nil {
		return b, err
	}
	b.port, b.freePorts = port, freePorts
	b.AMQPAddress, b.AMQPSAddress = testnet.Address(port+4), testnet.Address(port+5)
	b.ConvertingAddress, b.NarrowAMQPAddress = testnet.Address(port+6), testnet.Address(port+7)
	b.Address, b.TLSAddress = testnet.Address(port), testnet.Address(port+1)
	b.OpenWireAddress, b.NarrowAddress = testnet.Address(port+2), testnet.Address(port+3)
	if b.Certs, err = testnet.WriteCerts(b.dir); err != nil {
		return b, err
	}
	return b, b.run()
}

func (b *Broker) run() error {
	log, err := os.Create(filepath.Join(b.dir, "output"))
	if err != nil {
		return err
	}
	defer log.Close()
	input, questions, err := os.Pipe()
	if err != nil {
		return err
	}
	defer input.Close()
	answers, output, err := os.Pipe()
	if err != nil {
		return err
	}
	b.questions, b.answers, b.lines = questions, answers, bufio.NewReader(answers)
	classPath := libraries
	if testpeer.RunsIn() == testpeer.Official {
		classPath = officialLibraries
	}
	b.process, err = testpeer.Program{
		Image: officialImage, Path: "java", Args: javaArgs(cmp.Or(b.jars, classPath), cmp.Or(b.class, "Broker"), b.dir, strconv.Itoa(b.port), b.Certs.Cert, b.Certs.Key, b.option),
		Env: []string{"_JAVA_OPTIONS=" + os.Getenv("_JAVA_OPTIONS")},
		Dir: b.dir, Stdin: input, Stdout: output, Stderr: log, OnHost: b.jars != "",
	}.Start()
	if _ = output.Close(); err != nil {
		return err
	}
	defer time.AfterFunc(patience, b.process.Kill).Stop()
	if _, err := b.lines.ReadString('\n'); err != nil {
		said, _ := os.ReadFile(log.Name())
		return fmt.Errorf("it ended\n%s", said)
	}
	return nil
}

func (b *Broker) kill() {
	b.process.Kill()
	_, _ = b.questions.Close(), b.answers.Close()
}

func (b *Broker) stop() {
	b.kill()
	_ = os.RemoveAll(b.dir)
	b.freePorts()
}
