//go:build linux

package e2e

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferry/ferry/internal/testing/testpeer/kafkapeer"
)

// cluster is a way into Kafka through proxies of its own, with a login that has only the documented rights.
type cluster struct {
	*kafkapeer.Peer
	t    *testing.T
	wire *wire
	sasl string
}

func newCluster(t *testing.T) *cluster { return clusterOn(t, kafkapeer.Best, "SCRAM-SHA-256") }

func clusterOn(t *testing.T, open func(testing.TB, kafkapeer.Options) *kafkapeer.Peer, sasl string) *cluster {
	w := new(wire)
	front := func(broker string) string { return w.front(t, broker) }
	return &cluster{open(t, kafkapeer.Options{Proxied: true, Front: front, SASL: sasl}), t, w, strings.ToLower(sasl)}
}

// kafkaTopic is sent messages with no key.
func kafkaTopic(t *testing.T) *end {
	e, _ := newCluster(t).open(1)
	return e
}

const manyPartitions = 24

// partitionOf deals numbered bodies out in turn.
func partitionOf(body string) int {
	number, _ := strconv.Atoi(body[1 : tagSize-1]) // any other body is found out by its text
	return number % manyPartitions
}

// partitionedTopic is sent messages with a key for each partition.
func partitionedTopic(t *testing.T) *end {
	e, topic := newCluster(t).open(manyPartitions)
	e.send = func(bodies []string, headers map[string]string) {
		topic.PublishRecords(t, len(bodies), func(i int) *kgo.Record {
			r := kafkaRecord(bodies[i], headers)
			r.Partition = int32(partitionOf(bodies[i]))
			r.Key = fmt.Append(nil, "customer-", r.Partition)
			return r
		})
	}
	return e
}

// open makes a topic, whose end sends to partition 0.
func (c *cluster) open(partitions int, config ...string) (*end, *kafkapeer.Topic) {
	topic := c.NewTopic(c.t, partitions, config...)
	return c.endOf(topic), topic
}

func (c *cluster) endOf(topic *kafkapeer.Topic) *end {
	var untaken []string
	committed := topic.Follow(c.t)
	return &end{
		t: c.t, wire: c.wire, proxy: c.Proxies,
		name: topic.Name, prefix: "kafka://" + url.UserPassword(kafkapeer.User, kafkapeer.Password).String() + "@", query: topic.Query() + "&sasl=" + c.sasl,
		send: func(bodies []string, headers map[string]string) {
			topic.PublishRecords(c.t, len(bodies), func(i int) *kgo.Record { return kafkaRecord(bodies[i], headers) })
		},
		count: func() int {
			untaken = append(untaken, committed()...)
			return len(untaken)
		},
		take: func() (bodies []string) {
			bodies, untaken = slices.Concat(untaken, committed()), nil
			return bodies
		},
		// A transaction needs several answers to get as far as its commit.
		holdAnswers: func() { c.BeforeCommit(proxies(c.Proxies).HoldAnswers) },
	}
}

func kafkaRecord(body string, headers map[string]string) *kgo.Record {
	r := kgo.StringRecord(body)
	for name, value := range headers {
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: name, Value: []byte(value)})
	}
	return r
}
