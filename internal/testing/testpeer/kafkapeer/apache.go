package kafkapeer

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/rsa"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/ferry/ferry/internal/testing/testpeer"
)

// Version is a release of Apache Kafka that "make peers" installs.
type Version string

// The versions.
const (
	V4 Version = "4.3.2"
	V3 Version = "3.9.1"
)

func (v Version) jars() string { return filepath.Join(testpeer.Dir(), "kafka-"+string(v)) }

func isInstalled(v Version) bool {
	_, err := os.Stat(v.jars())
	return err == nil
}

func need(t testing.TB, v Version) {
	t.Helper()
	if testpeer.Need(t, "Java", "java"); !isInstalled(v) {
		testpeer.Missing(t, "Apache Kafka "+string(v))
	}
}

// Setup says which Apache Kafka to start. The zero value is three brokers of V4, each also
// a controller, with three replicas of everything and two in sync.
type Setup struct {
	Version Version
	Brokers int
	// Cuttable is for two brokers. It makes broker 0 the only controller, and gives broker 1 its proxies.
	Cuttable bool
	// Config has lines for server.properties, which win over the usual ones.
	Config []string
}

// Cluster is Apache Kafka on loopback.
type Cluster struct {
	// Brokers are in the order of their ids.
	Brokers []*Broker

	setup Setup
	dir   string
	// signer makes the tokens that the brokers accept.
	signer *rsa.PrivateKey
}

var shared struct {
	once    sync.Once
	cluster Cluster
	ready   bool
}

// Shared gives a way into the test binary's Apache Kafka, and starts that at the first
// call. It skips the test if Kafka is not installed.
func Shared(t testing.TB, options Options) *Peer {
	t.Helper()
	need(t, V4)
	shared.once.Do(func() {
		// Retention acts within a test's time. No test here waits for a broker to be missed.
		shared.cluster.start(t, Setup{Config: []string{"log.retention.check.interval.ms=1000", "log.initial.task.delay.ms=0", "broker.session.timeout.ms=60000"}})
		shared.ready = true
	})
	if !shared.ready {
		t.Fatal("Apache Kafka has failed to start, in an earlier test")
	}
	return shared.cluster.Peer(t, options)
}

// Stop ends the shared cluster and removes its files, once all tests have finished.
func Stop() { shared.cluster.remove() }

// Own starts a cluster that lasts as long as the test, which may harm it.
func Own(t testing.TB, setup Setup) *Cluster {
	t.Helper()
	need(t, cmp.Or(setup.Version, V4))
	c := new(Cluster)
	t.Cleanup(c.remove)
	c.start(t, setup)
	return c
}

// Peer gives a way into the cluster.
func (c *Cluster) Peer(t testing.TB, options Options) *Peer {
	t.Helper()
	way := openListener
	if options.BriefSessions {
		way = briefListener
	} else if options.SASL != "" {
		way = loginListener
	}
	return (&Peer{options: options, apache: c, direct: c.addresses(openListener)}).open(t, c.addresses(way))
}

func (c *Cluster) addresses(l listener) (all []string) {
	for _, b := range c.Brokers {
		all = append(all, b.address(l))
	}
	return all
}

func (c *Cluster) start(t testing.TB, setup Setup) {
	t.Helper()
	setup.Version, setup.Brokers = cmp.Or(setup.Version, V4), cmp.Or(setup.Brokers, 3)
	c.setup = setup
	var err error
	c.dir, err = os.MkdirTemp("", "ferry-kafka-") //nolint:usetesting // the shared cluster outlives the test that starts it
	must(t, err)
	c.writeKeys(t)
	for range setup.Brokers {
		c.addBroker(t)
	}
	id := rand.Text()[:21] + "A" // 16 bytes in base64
	var starting errgroup.Group
	for _, b := range c.Brokers {
		starting.Go(func() error {
			if err := b.format(id); err != nil {
				return err
			}
			return b.launch()
		})
	}
	must(t, starting.Wait())
	p := c.Peer(t, Options{})
	c.awaitWhole(t, p)
	p.awaitCoordinators(t)
	// These are the rights in docs/kafka.md.
	p.Allow(t, User, OnTopic(topicPrefix+"*", Read, Write, DescribeConfigs), OnGroup("ferry*", Read), OnTransactionalID("ferry.*", Write))
}

// awaitCoordinators has Kafka create its own two topics, which it does at their first use.
func (p *Peer) awaitCoordinators(t testing.TB) {
	t.Helper()
	retry(t, "the coordinators", func(ctx context.Context) error {
		answer, err := (&kmsg.OffsetFetchRequest{Group: "peer"}).RequestWith(ctx, p.Client)
		if err != nil || answer.ErrorCode == kerr.GroupIDNotFound.Code {
			return err
		}
		return kerr.ErrorForCode(answer.ErrorCode)
	})
	_, _, err := p.NewClient(t, kgo.TransactionalID("peer"), kgo.RequestRetries(1<<20), kgo.RetryTimeout(patience)).ProducerID(t.Context())
	must(t, err)
}

// AwaitWhole waits until every broker serves, and every replica is in sync.
func (c *Cluster) AwaitWhole(t testing.TB) {
	t.Helper()
	p := c.Peer(t, Options{})
	defer p.Client.Close()
	c.awaitWhole(t, p)
}

// Rebalance gives each partition of a whole cluster back to its first leader.
func (p *Peer) Rebalance(t testing.TB) {
	t.Helper()
	p.onEveryBroker(t, "the first leaders to lead", func(ctx context.Context, broker kmsg.Requestor) error {
		answer, err := new(kmsg.MetadataRequest).RequestWith(ctx, broker)
		if err != nil {
			return err
		}
		for _, topic := range answer.Topics {
			for _, partition := range topic.Partitions {
				if partition.Leader != partition.Replicas[0] {
					_, err := kmsg.NewPtrElectLeadersRequest().RequestWith(ctx, broker)
					return errors.Join(errors.New(*topic.Topic+" has another"), err)
				}
			}
		}
		return nil
	})
}

func (c *Cluster) awaitWhole(t testing.TB, p *Peer) {
	t.Helper()
	p.onEveryBroker(t, "the cluster to be whole", func(ctx context.Context, broker kmsg.Requestor) error {
		for _, b := range c.Brokers {
			b.mustRun(t)
		}
		answer, err := new(kmsg.MetadataRequest).RequestWith(ctx, broker)
		if err != nil {
			return err
		}
		if len(answer.Brokers) < len(c.Brokers) {
			return errors.New("a broker is missing")
		}
		for _, topic := range answer.Topics {
			for _, partition := range topic.Partitions {
				if partition.Leader < 0 || len(partition.ISR) < len(partition.Replicas) {
					return errors.New(*topic.Topic + " has a replica out of sync")
				}
			}
		}
		return nil
	})
}

// onEveryBroker waits for news to spread.
func (p *Peer) onEveryBroker(t testing.TB, what string, try func(context.Context, kmsg.Requestor) error) {
	t.Helper()
	for _, broker := range p.Client.SeedBrokers() {
		retry(t, what, func(ctx context.Context) error { return try(ctx, broker) })
	}
}

func (c *Cluster) remove() {
	for _, b := range c.Brokers {
		b.process.Kill()
		b.release()
	}
	_ = os.RemoveAll(c.dir) // of no path, if it was never started
}
