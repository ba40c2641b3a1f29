package nats

import (
	"os"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/adaptertest"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/testing/testpeer/natspeer"
)

// shortWindow is shorter than any outage, so that proofs cannot lean on it.
const shortWindow = 100 * time.Millisecond

var tooLarge = message.Message{Body: make([]byte, 2<<20)}

func TestStreamsKeepTheContract(t *testing.T) { keepTheContract(t, "", nil) }

func TestOlderServersKeepTheContract(t *testing.T) {
	samples := map[string][]string{
		"2.10": {"Interest-R1-source", "Limits-R3-target"},
		"2.11": {"WorkQueue-R1-target", "Limits-R1-source"},
		"2.12": {"Limits-R1-atomic", "WorkQueue-R1-source"},
	}
	if os.Getenv("FERRY_TEST_FULL") == "all" {
		clear(samples)
	}
	for _, version := range natspeer.Older {
		t.Run(version, func(t *testing.T) { keepTheContract(t, version, samples[version]) })
	}
}

// keepTheContract runs the suite on the kinds of stream in the sample, or else on all.
func keepTheContract(t *testing.T, version string, sample []string) {
	for _, replicas := range []int{1, 3} {
		var peer *natspeer.Peer
		run := func(kind string, config jetstream.StreamConfig, suite func(*testing.T, adaptertest.Harness)) {
			name := config.Retention.String() + "-R" + strconv.Itoa(replicas) + "-" + kind
			if sample != nil && !slices.Contains(sample, name) {
				return
			}
			if peer == nil {
				peer = natspeer.Start(t, natspeer.Options{Version: version, Cluster: replicas > 1})
			}
			t.Run(name, func(t *testing.T) { suite(t, streamHarness(peer, config, kind != "source")) })
		}
		for _, retention := range retentions {
			config := jetstream.StreamConfig{Retention: retention, Replicas: replicas, Duplicates: shortWindow}
			run("source", config, adaptertest.Source)
			run("target", config, adaptertest.Target)
			if retention == jetstream.LimitsPolicy && (version == "" || !parseVersion(version).before(earlyChecks)) {
				config.AllowAtomicPublish = true
				run("atomic", config, adaptertest.Target)
			}
		}
		if peer != nil {
			peer.Stop()
		}
	}
}

func streamHarness(peer *natspeer.Peer, config jetstream.StreamConfig, target bool) adaptertest.Harness {
	return adaptertest.Harness{Adapter: New(Options{}), New: func(t *testing.T) adaptertest.Fixture {
		stream := peer.NewStream(t, config)
		t.Cleanup(func() { stream.Delete(t) })
		if target && config.Retention == jetstream.InterestPolicy {
			addConsumer(t, stream, "application")
		}
		return adaptertest.Fixture{
			Endpoint: endpoint(t, "nats://"+peer.Addresses[0]+"?"+stream.Query()), Name: stream.Name,
			Remove:      func() { stream.Delete(t) },
			Bookkeeping: func(link adapters.Link) []string { return consumers(t, stream, consumerName(link)) },
			Publish:     func(bodies []string) { publish(t, stream, bodies...) },
			Read:        func() []string { return stream.Bodies(t) },
			Untakable: []message.Message{
				tooLarge, {Properties: message.Map{{Name: "large", Value: message.Bytes(make([]byte, 200<<10))}}},
			},
		}
	}}
}

func TestPlainSubjectsKeepTheContract(t *testing.T) {
	peer := natspeer.Start(t, natspeer.Options{})
	var subjects atomic.Int64
	harness := adaptertest.Harness{Adapter: New(Options{}), New: func(t *testing.T) adaptertest.Fixture {
		subject := "plain." + strconv.FormatInt(subjects.Add(1), 10)
		arrivals := make(chan *nats.Msg, 1<<16)
		_, err := peer.Conn.ChanSubscribe(subject, arrivals)
		must(t, err)
		must(t, peer.Conn.Flush())
		return adaptertest.Fixture{
			Endpoint: endpoint(t, peer.URL("core=true&subject="+subject)), Name: subject, AlwaysExists: true,
			Publish: func(bodies []string) {
				for _, body := range bodies {
					must(t, peer.Conn.Publish(subject, []byte(body)))
				}
				must(t, peer.Conn.Flush())
			},
			Read: func() (bodies []string) {
				must(t, peer.Conn.Flush())
				for len(arrivals) > 0 {
					bodies = append(bodies, string((<-arrivals).Data))
				}
				return bodies
			},
			Untakable: []message.Message{tooLarge},
		}
	}}
	t.Run("source", func(t *testing.T) { adaptertest.Source(t, harness) })
	t.Run("target", func(t *testing.T) { adaptertest.Target(t, harness) })
}
