package kafka

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
)

// topicID tells a topic from an earlier one of its name. It is zero where the cluster
// has none, as before Kafka 2.8.
type topicID [16]byte

// layout is what a broker said of the topic. Nobody changes one that a cluster holds.
type layout struct {
	// guide is the address of that broker, which is also the one to ask next.
	guide     string
	at        time.Time
	clusterID string
	// brokers are those that are alive, and replicas those of them that hold a part of the topic.
	brokers, replicas []string
	// replicated is set if any partition has more than one replica.
	replicated bool
	// controller is the broker that creates topics.
	controller string
	topicID    topicID
	// leaders has an address for each partition, or "" while it has no leader.
	leaders []string
	// epochs rise with each change of a partition's leader. They are none if the broker gave none.
	epochs []int32
}

func (l *layout) hasID() bool { return l.topicID != topicID{} }

func (l *layout) leader(partition int32) string {
	if int(partition) >= len(l.leaders) {
		return ""
	}
	return l.leaders[partition]
}

func (l *layout) epoch(partition int32) int32 {
	if int(partition) >= len(l.epochs) {
		return none
	}
	return l.epochs[partition]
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

// isComparable says whether epochs tell which of two layouts is the newer. A topic that is
// created again begins at epoch 0, so they do only within one id.
func (l *layout) isComparable(other *layout) bool { return l.hasID() && l.topicID == other.topicID }

// keepNewer takes from known each partition that l's guide is behind on.
func (l *layout) keepNewer(known *layout) {
	if !l.isComparable(known) {
		return
	}
	for p, epoch := range known.epochs {
		if p == len(l.epochs) {
			l.leaders, l.epochs = append(l.leaders, known.leaders[p]), append(l.epochs, epoch)
		} else if epoch > l.epochs[p] {
			l.leaders[p], l.epochs[p] = known.leaders[p], epoch
		}
	}
}

// outdates says whether l shows that known's guide is behind, or has dropped out of the cluster.
func (l *layout) outdates(known *layout) bool {
	if l.topicID != known.topicID {
		return false
	}
	for p, epoch := range l.epochs {
		if l.isComparable(known) && epoch > known.epoch(int32(p)) {
			return true
		}
	}
	return slices.Contains(known.brokers, known.guide) && !slices.Contains(l.brokers, known.guide)
}

func layoutRequest(topic string) request {
	return built(protocol.Metadata, func(d *draft) {
		if d.length(1); d.version >= 10 {
			d.raw(new(topicID)[:])
		}
		d.string(topic).tags().askNothingElse()
	})
}

// askNothingElse ends a request for metadata.
func (d *draft) askNothingElse() {
	if d.bool(false); d.version >= 8 { // create nothing
		d.bool(false).bool(false) // and list no rights
	}
}

// topicLayout is what an answer with metadata has of one topic.
type topicLayout struct {
	err        error
	name       string
	id         topicID
	leads      map[int32]lead
	replicas   map[int32]bool
	replicated bool
}

type lead struct{ node, epoch int32 }

func readTopic(r *reader) topicLayout {
	t := topicLayout{err: r.code(), name: r.string(), leads: map[int32]lead{}, replicas: map[int32]bool{}}
	if r.version >= 10 {
		copy(t.id[:], r.take(int64(len(t.id))))
	}
	r.int8() // internal
	r.each(func() {
		_, partition := r.code(), r.int32()
		t.leads[partition] = lead{node: r.int32(), epoch: r.int32From(7)}
		for n := r.length(); n > 0 && !r.broken; n-- {
			t.replicas[r.int32()], t.replicated = true, t.replicated || n > 1
		}
		for range 2 { // those in sync, and those offline
			r.take(4 * max(0, r.length()))
		}
	})
	r.int32From(8) // rights
	return t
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
	l.brokers, l.clusterID = slices.Sorted(maps.Values(brokers)), r.string()
	l.controller = brokers[r.int32()]
	var t topicLayout
	r.each(func() { t = readTopic(r) })
	l.topicID, l.replicated = t.id, t.replicated
	leads, replicas := t.leads, map[string]bool{}
	for node := range t.replicas {
		replicas[brokers[node]] = true
	}
	switch {
	case t.err != nil:
		return l, t.err
	case len(leads) == 0:
		return l, kafka.LeaderNotAvailable
	case len(leads) > maxPartitions:
		return l, fmt.Errorf("it has %d partitions, and Ferry's limit is %d", len(leads), maxPartitions)
	}
	for partition := range int32(len(leads)) {
		found, given := leads[partition]
		if !given {
			found = lead{node: none, epoch: none}
		}
		l.leaders, l.epochs = append(l.leaders, brokers[found.node]), append(l.epochs, found.epoch)
	}
	delete(replicas, "")
	l.replicas = slices.Sorted(maps.Keys(replicas))
	return l, nil
}
