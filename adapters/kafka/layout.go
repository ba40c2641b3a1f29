package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/createtopics"

	"github.com/ferry/ferry/adapters"
)

// topicID tells a topic from an earlier one of its name. It is zero on a cluster
// whose inter.broker.protocol.version is below 2.8.
type topicID [16]byte

// layout is what a broker said of the topic. Nobody changes one.
type layout struct {
	guide     string
	at        time.Time
	clusterID string
	brokers   []string
	// controller is the broker that creates topics.
	controller string
	topicID    topicID
	// leaders has an address for each partition, or "" while it has no leader.
	leaders []string
}

func (l *layout) leader(partition int32) string {
	if int(partition) >= len(l.leaders) {
		return ""
	}
	return l.leaders[partition]
}

func (l *layout) partitions() []int32 {
	all := make([]int32, len(l.leaders))
	for i := range all {
		all[i] = int32(i)
	}
	return all
}

// share divides partitions among their leaders, and keeps their order.
func (l *layout) share(partitions []int32) map[string][]int32 {
	shares := map[string][]int32{}
	for _, p := range partitions {
		shares[l.leader(p)] = append(shares[l.leader(p)], p)
	}
	return shares
}

// refresh reads the layout again. It stays with one broker while that answers,
// since brokers learn of a change at different times.
func (c *cluster) refresh(ctx context.Context) error {
	if err := c.refreshing.Acquire(ctx, 1); err != nil {
		return err
	}
	defer c.refreshing.Release(1)
	var l *layout
	var topicErr error
	body := writer{}.length(1).raw(new(topicID)[:]).string(c.topic).tags().
		bool(false).bool(false).bool(false).tags() // create nothing, and list no rights
	ask := func(ctx context.Context, address string) error {
		return c.call(ctx, address, flexible(protocol.Metadata, versions[protocol.Metadata], body), func(r *reader) error {
			l, topicErr = readLayout(r)
			l.guide = address
			return nil
		})
	}
	err := ask(ctx, c.guide)
	if remedyFor(err) == lookAgain && c.reached.Load() && ctx.Err() == nil {
		everyone := adapters.Endpoint{Hosts: slices.Concat(c.link.Endpoint.Hosts, c.layout.Load().brokers)}
		err = everyone.Connect(ctx, defaultPort, func(ctx context.Context, address string) error { return unaddressed(ask(ctx, address)) })
	}
	if err != nil {
		return err
	}
	c.guide = l.guide
	if first := !c.reached.Swap(true); first || topicErr == nil {
		c.layout.Store(l)
	}
	switch {
	case errors.Is(topicErr, kafka.UnknownTopicOrPartition):
		return fmt.Errorf("topic %q %w on %s; create it, or add create=true", c.topic, errNoTopic, l.guide)
	case topicErr != nil:
		return fmt.Errorf("broker %s: %w", l.guide, topicErr)
	}
	return nil
}

// refreshAfter is refresh, for a layout of this age.
func (c *cluster) refreshAfter(ctx context.Context, age time.Duration) error {
	if time.Since(c.layout.Load().at) < age {
		return nil
	}
	return c.refresh(ctx)
}

func readLayout(r *reader) (*layout, error) {
	l := &layout{at: time.Now()}
	brokers := map[int32]string{}
	r.int32() // throttle
	r.each(func() {
		node := r.int32()
		brokers[node] = readAddress(r)
		r.string() // rack
	})
	l.brokers, l.clusterID = slices.Collect(maps.Values(brokers)), r.string()
	l.controller = brokers[r.int32()]
	var err error
	leaders := map[int32]string{}
	r.each(func() {
		err = r.code()
		r.string() // name
		copy(l.topicID[:], r.take(int64(len(l.topicID))))
		r.int8() // internal
		r.each(func() {
			_, partition, leader := r.code(), r.int32(), r.int32()
			leaders[partition] = brokers[leader]
			r.int32()     // the leader's epoch
			for range 3 { // replicas: all, in sync, offline
				r.take(4 * max(0, r.length()))
			}
		})
		r.int32() // rights
	})
	switch {
	case err != nil:
		return l, err
	case len(leaders) == 0:
		return l, kafka.LeaderNotAvailable
	case len(leaders) > maxPartitions:
		return l, fmt.Errorf("it has %d partitions, and Ferry's limit is %d", len(leaders), maxPartitions)
	}
	for partition := range int32(len(leaders)) {
		l.leaders = append(l.leaders, leaders[partition])
	}
	return l, nil
}

// ensureTopic refreshes the layout, and creates the topic if it is missing and
// the endpoint allows that.
func (c *cluster) ensureTopic(ctx context.Context) error {
	err := c.refresh(ctx)
	if !c.create || !errors.Is(err, errNoTopic) {
		return err
	}
	err = c.call(ctx, c.layout.Load().controller, standard(&createtopics.Request{
		TimeoutMs: c.timeoutMillis(),
		Topics:    []createtopics.RequestTopic{{Name: c.topic, NumPartitions: int32(c.partitions), ReplicationFactor: int16(c.replicas)}},
	}), func(r *reader) (err error) {
		r.int32() // throttle
		r.each(func() {
			r.string()
			err = detailed(r.code(), r.string())
		})
		return err
	})
	if err != nil && !errors.Is(err, kafka.TopicAlreadyExists) {
		return fmt.Errorf("creating it: %w", err)
	}
	// The guide may hear of it a little later.
	for {
		err := c.refresh(ctx)
		if !errors.Is(err, errNoTopic) && !errors.Is(err, kafka.LeaderNotAvailable) || !sleep(ctx, lastPause/5) {
			return err
		}
	}
}

// timeoutMillis is how long a broker may work on a request or keep a transaction
// open. By default Kafka allows no more than 15 minutes.
func (c *cluster) timeoutMillis() int32 {
	return int32(min(max(c.link.Timeout, time.Second), 15*time.Minute).Milliseconds())
}
