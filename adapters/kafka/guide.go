package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/createtopics"

	"github.com/ferry/ferry/adapters"
)

// compareEvery is how often another broker's layout is compared with the guide's.
const compareEvery = 3 * time.Second

// askLayout gives a broker's layout, with what is wrong with the topic there.
func (c *cluster) askLayout(ctx context.Context, address string) (l *layout, topicErr, err error) {
	err = c.call(ctx, address, layoutRequest(c.topic), func(r *reader) error {
		l, topicErr = readLayout(r)
		l.guide = address
		return nil
	})
	return l, topicErr, err
}

// adopt makes l the layout, but never goes back to an earlier leader.
func (c *cluster) adopt(l *layout) {
	c.mu.Lock()
	defer c.mu.Unlock()
	l.keepNewer(c.layout.Load())
	c.layout.Store(l)
}

// refresh reads the layout again. It stays with one broker, the guide, while that
// answers, since brokers learn of a change at different times.
func (c *cluster) refresh(ctx context.Context) error {
	if err := c.refreshing.Acquire(ctx, 1); err != nil {
		return err
	}
	defer c.refreshing.Release(1)
	l, topicErr, err := c.askLayout(ctx, c.layout.Load().guide)
	if remedyFor(err) == lookAgain && c.reached.Load() && ctx.Err() == nil {
		everyone := adapters.Endpoint{Hosts: slices.Concat(c.link.Endpoint.Hosts, c.layout.Load().brokers)}
		err = everyone.Connect(ctx, defaultPort, func(ctx context.Context, address string) (err error) {
			l, topicErr, err = c.askLayout(ctx, address)
			return cmp.Or(errors.Unwrap(err), err) // without the address, which Connect adds
		})
	}
	if err != nil {
		return err
	}
	if first := !c.reached.Swap(true); first || topicErr == nil {
		c.adopt(l)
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

// watchGuide has the other brokers take turns at checking the guide, now and until the end
// closes. A broker that is cut off from its controller goes on answering as if nothing had
// changed, and gives no error even as a leader that has been deposed.
func (c *cluster) watchGuide(ctx context.Context) {
	c.compareGuide(ctx, 0)
	c.workers.Go(func() {
		for turn := 1; sleep(c.life, compareEvery); turn++ {
			c.compareGuide(c.life, turn)
		}
	})
}

func (c *cluster) compareGuide(ctx context.Context, turn int) {
	known := c.layout.Load()
	isGuide := func(address string) bool { return address == known.guide }
	// Only a replica can become a leader, and this spares a large cluster a connection to every broker.
	others := slices.DeleteFunc(slices.Clone(known.replicas), isGuide)
	if len(others) == 0 {
		others = slices.DeleteFunc(slices.Clone(known.brokers), isGuide)
	}
	if len(others) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, c.link.Timeout/4)
	defer cancel()
	if l, topicErr, err := c.askLayout(ctx, others[turn%len(others)]); err == nil && topicErr == nil && l.outdates(c.layout.Load()) {
		c.adopt(l)
		c.forgetCoordinators()
	}
}

// ensureTopic refreshes the layout, and creates the topic if it is missing and
// the endpoint allows that.
func (c *cluster) ensureTopic(ctx context.Context) error {
	err := c.refresh(ctx)
	if !c.create || !errors.Is(err, errNoTopic) {
		return err
	}
	if c.offered.version(protocol.CreateTopics) < createsByDefaults && min(c.partitions, c.replicas) == clusterDefault {
		return adapters.Unfit("the broker has no defaults for a topic that a client creates; create it yourself, or give both partitions and replicas")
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
