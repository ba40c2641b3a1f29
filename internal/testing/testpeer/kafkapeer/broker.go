package kafkapeer

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/ferry/ferry/internal/testing/testnet"
	"github.com/ferry/ferry/internal/testing/testpeer"
)

// listener is the place of a port among a broker's.
type listener int

const (
	// openListener asks for no login, and gives every right.
	openListener listener = iota
	loginListener
	briefListener
	brokerListener
	controllerListener
)

var listenerNames = [...]string{"OPEN", "LOGIN", "BRIEF", "BROKER", "CONTROLLER"}

// Broker is one process of a Cluster.
type Broker struct {
	// With Setup.Cuttable, broker 1 reaches the controller through ToController, and is
	// reached by broker 0 through FromBrokers.
	ToController, FromBrokers *testnet.Proxy

	cluster   *Cluster
	id, ports int
	release   func()
	process   *testpeer.Process
}

func (c *Cluster) addBroker(t testing.TB) {
	t.Helper()
	ports, release, err := testnet.ReservePorts()
	must(t, err)
	b := &Broker{cluster: c, id: len(c.Brokers), ports: ports, release: release}
	if c.Brokers = append(c.Brokers, b); !b.isController() {
		b.ToController = testnet.NewProxy(t, c.Brokers[0].address(controllerListener))
		b.FromBrokers = testnet.NewProxy(t, b.address(brokerListener))
	}
}

// Process is the broker's, until the next Start.
func (b *Broker) Process() *testpeer.Process { return b.process }

// Start follows the end of the broker's process. It does not wait for the broker to serve.
func (b *Broker) Start(t testing.TB) {
	t.Helper()
	must(t, b.launch())
}

func (b *Broker) isController() bool { return b.id == 0 || !b.cluster.setup.Cuttable }

func (b *Broker) address(l listener) string { return testnet.Address(b.ports + int(l)) }

func (b *Broker) file(suffix string) string {
	return filepath.Join(b.cluster.dir, strconv.Itoa(b.id)+suffix)
}

func (b *Broker) java(args ...string) testpeer.Program {
	return testpeer.Program{Path: "java", Dir: b.cluster.dir, OnHost: true, Env: []string{"LC_ALL=C.UTF-8"}, Args: append([]string{
		// These brokers are brief and share few cores, so a quick start counts for more than a high rate.
		"-Xms128m", "-Xmx768m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
		"-Djava.net.preferIPv4Stack=true", "-Djava.io.tmpdir=" + b.cluster.dir, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
		"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls=" + b.cluster.keysURL(),
		"-cp", filepath.Join(b.cluster.setup.Version.jars(), "*"),
	}, args...)}
}

func (b *Broker) format(clusterID string) error {
	if err := os.WriteFile(b.file(".properties"), []byte(strings.Join(b.config(), "\n")), 0o600); err != nil {
		return err
	}
	args := []string{"kafka.tools.StorageTool", "format", "--config", b.file(".properties"), "--cluster-id", clusterID}
	for _, mechanism := range []string{"SCRAM-SHA-256", "SCRAM-SHA-512"} {
		args = append(args, "--add-scram", fmt.Sprintf("%s=[name=%s,password=%s]", mechanism, User, Password))
	}
	_, err := b.java(args...).Run()
	return err
}

func (b *Broker) launch() error {
	log, err := os.Create(b.file(".log"))
	if err != nil {
		return err
	}
	defer log.Close()
	program := b.java("kafka.Kafka", b.file(".properties"))
	program.Stdout, program.Stderr = log, log
	b.process, err = program.Start()
	return err
}

func (b *Broker) mustRun(t testing.TB) {
	t.Helper()
	if b.process.HasEnded() {
		log, _ := os.ReadFile(b.file(".log"))
		t.Fatalf("broker %d has ended: %s\n%s", b.id, b.process.State(), log[max(0, len(log)-4000):])
	}
}

func (b *Broker) config() []string {
	c, roles := b.cluster, "broker,controller"
	var voters, listeners []string
	for _, other := range c.Brokers {
		if other.isController() {
			voters = append(voters, fmt.Sprintf("%d@%s", other.id, other.address(controllerListener)))
		}
	}
	for l, name := range listenerNames {
		listeners = append(listeners, name+"://"+b.address(listener(l)))
	}
	advertised := strings.Join(listeners[:controllerListener], ",")
	if !b.isController() {
		roles, voters, listeners = "broker", []string{"0@" + b.ToController.Address}, listeners[:controllerListener]
		advertised = strings.Replace(advertised, b.address(brokerListener), b.FromBrokers.Address, 1)
	} else if c.setup.Cuttable {
		// The other broker takes its news from the address that the controller advertises.
		advertised += ",CONTROLLER://" + c.Brokers[1].ToController.Address
	}
	replicas := strconv.Itoa(len(voters))
	inSync := strconv.Itoa(min(len(voters), 2))
	return append(append([]string{
		"node.id=" + strconv.Itoa(b.id), "process.roles=" + roles, "log.dirs=" + b.file(""),
		"controller.quorum.voters=" + strings.Join(voters, ","),
		"listeners=" + strings.Join(listeners, ","), "advertised.listeners=" + advertised,
		"listener.security.protocol.map=OPEN:PLAINTEXT,LOGIN:SASL_PLAINTEXT,BRIEF:SASL_PLAINTEXT,BROKER:PLAINTEXT,CONTROLLER:PLAINTEXT",
		"inter.broker.listener.name=BROKER", "controller.listener.names=CONTROLLER",
		"default.replication.factor=" + replicas, "min.insync.replicas=" + inSync,
		"offsets.topic.replication.factor=" + replicas, "offsets.topic.num.partitions=3",
		"transaction.state.log.replication.factor=" + replicas, "transaction.state.log.min.isr=" + inSync, "transaction.state.log.num.partitions=3",
		// A broker is missed, and its followers go on, within a test's time.
		"broker.heartbeat.interval.ms=300", "broker.session.timeout.ms=3000", "replica.fetch.backoff.ms=100", "replica.fetch.wait.max.ms=200",
		"num.network.threads=1", "num.io.threads=4", "log.cleaner.dedupe.buffer.size=4000000", "log.index.size.max.bytes=100000",
	}, c.loginConfig()...), c.setup.Config...)
}
