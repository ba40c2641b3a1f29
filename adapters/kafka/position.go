package kafka

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
)

// position is a source's State. Each list that is there has an entry for each partition.
type position struct {
	Cluster string `json:"cluster"`
	Topic   string `json:"topic"`
	// TopicID is empty where the cluster has none.
	TopicID []byte `json:"topic_id"`
	// Next has the offset to go on from.
	Next []int64 `json:"next"`
	// Epochs has the leader's epoch of the last batch that was read, or else of an anchor, or none.
	// Since has the offset from which all that was read is of that epoch. By them a leader shows
	// where its log parts from the one that Ferry read. They are kept where the topic has an id.
	Epochs []int32 `json:"epochs,omitempty"`
	Since  []int64 `json:"since,omitempty"`
	// Stamps, where it has none, has the timestamp of the record before Next, or gone, or 0 while that is
	// unknown. Only that record tells the log from another that has taken its name and grown as long.
	Stamps []int64 `json:"stamps,omitempty"`
	// Latest, beside Stamps, has the latest timestamp of any record that was given.
	Latest []int64 `json:"latest,omitempty"`
	// Rereads has the partitions that are being read from their start again.
	Rereads map[int32]reread `json:"rereads,omitempty"`
}

// gone is the stamp of a record that was removed before Ferry saw it. No record has it.
const gone = -2

// reread bounds the records that were given before a partition was re-created or
// truncated. After a truncation, some of them are still there.
type reread struct {
	Below  int64 `json:"below"`
	Latest int64 `json:"latest"`
}

func (p *position) encode() []byte {
	state, _ := json.Marshal(p) // none of its types can fail
	return state
}

func decodePosition(state []byte) (p position, _ error) {
	if len(state) > 0 {
		if err := json.Unmarshal(state, &p); err != nil {
			return p, fmt.Errorf("the stored position cannot be read: %w; delete the bridge to start afresh", err)
		}
	}
	return p, nil
}

// resume gives the stored position or, the first time, the one that start names.
func (c *cluster) resume(ctx context.Context, state []byte) (position, error) {
	p, err := decodePosition(state)
	if err != nil || p.Topic == c.topic {
		return p, err
	}
	if p.Topic != "" {
		c.link.Warn(fmt.Sprintf("the source has changed from topic %q to %q, which begins where start says. The old position is dropped, "+
			"so a change back reads records again or, with start=new, passes over some", p.Topic, c.topic))
	}
	l := c.layout.Load()
	p = position{Cluster: l.clusterID, Topic: c.topic}
	p.follow(l)
	if p.Next, err = c.firstOffsets(ctx, l.partitions()); err != nil {
		return p, err
	}
	// No leader that answered had a later epoch than the layout has by now.
	if now := c.layout.Load(); now.isComparable(l) {
		for _, partition := range l.partitions() {
			p.anchor(partition, now.epoch(partition))
		}
	}
	return p, nil
}

// anchor gives a position that has no epoch that of a leader whose log reaches it. A
// truncation then shows even if Ferry has read no record there. It says whether it did.
func (p *position) anchor(partition, epoch int32) bool {
	if p.Epochs == nil || p.Epochs[partition] != none || p.Next[partition] == 0 || epoch == none {
		return false
	}
	p.jump(partition, p.Next[partition], epoch)
	return true
}

// follow adds new partitions at their start, and starts afresh if the layout is
// that of another topic with the same name.
func (p *position) follow(l *layout) (recreated bool) {
	if l.hasID() && len(p.TopicID) > 0 {
		recreated = string(p.TopicID) != string(l.topicID[:])
	} else {
		recreated = p.Cluster != l.clusterID
	}
	if recreated {
		*p = position{Topic: p.Topic}
	}
	p.Cluster, p.Next = l.clusterID, extended(p.Next, len(l.leaders), 0)
	if n := len(p.Next); l.hasID() {
		p.TopicID, p.Epochs, p.Since, p.Stamps, p.Latest = l.topicID[:], extended(p.Epochs, n, none), extended(p.Since, n, 0), nil, nil
	} else {
		p.Epochs, p.Since, p.Stamps, p.Latest = nil, nil, extended(p.Stamps, n, 0), extended(p.Latest, n, 0)
	}
	return recreated
}

func extended[T int32 | int64](list []T, length int, filler T) []T {
	return append(list, slices.Repeat([]T{filler}, max(0, length-len(list)))...)
}

func (p *position) epoch(partition int32) int32 {
	if p.Epochs == nil {
		return none
	}
	return p.Epochs[partition]
}

func (p *position) stamp(partition int32) int64 {
	if p.Stamps == nil {
		return 0
	}
	return p.Stamps[partition]
}

// passed notes the epoch of what has been read from an offset on, and the stamp of its end.
func (p *position) passed(partition int32, from int64, epoch int32, stamp int64) {
	if p.Stamps != nil {
		p.Stamps[partition] = stamp
	} else if p.Epochs[partition] != epoch {
		p.Epochs[partition], p.Since[partition] = epoch, from
	}
}

// jump goes to an offset, with no record of what lies before it but the epoch, if that is given.
func (p *position) jump(partition int32, next int64, epoch int32) {
	p.Next[partition] = next
	p.passed(partition, next, epoch, 0)
}

func (p *position) where(partition int32) string {
	return fmt.Sprintf("partition %d of topic %q", partition, p.Topic)
}

// rejoin finds where to go on in a partition that now spans from start to end. If it has
// to move, it says what the operator must know of that.
func (p *position) rejoin(partition int32, start, end int64) (warning string) {
	next, where := p.Next[partition], p.where(partition)
	switch {
	case next < start:
		p.jump(partition, start, none)
		return fmt.Sprintf("a gap of %d in %s: offsets %d to %d were removed before Ferry read them", start-next, where, next, start-1)
	case next <= end:
		if p.Epochs != nil {
			p.jump(partition, next, none) // the leader cannot place its epoch
		}
		return ""
	case p.Stamps != nil:
		return p.restart(partition, start, fmt.Sprintf("ends at offset %d, and Ferry had read up to %d", end, next))
	}
	p.jump(partition, end, none)
	return fmt.Sprintf("%s was truncated: it ends at offset %d, and Ferry had read up to %d. Ferry goes on from that end, past any records written there since the truncation", where, end, next)
}

// noteStart says whether a log that begins at start lacks the record to compare. The stamp stays,
// since a log that has a record there later is either a replica that kept it, or another log.
func (p *position) noteStart(partition int32, start int64) (bare bool) {
	if p.Stamps == nil || p.Next[partition] != start {
		return false
	}
	p.Stamps[partition] = cmp.Or(p.Stamps[partition], gone)
	return true
}

// fork is the newest epoch that a leader's log shares with the one that Ferry read, and where it ends there.
type fork struct {
	epoch int32
	end   int64
}

// rewind goes back to where a truncated log parts from what was read.
func (p *position) rewind(partition int32, f fork) (warning string) {
	read := p.Next[partition]
	next := min(read, f.end)
	if f.epoch < p.epoch(partition) { // the leader has nothing of the last epoch that was read
		next = min(next, p.Since[partition])
	}
	if p.jump(partition, next, f.epoch); next == read {
		return "" // the epoch was an anchor's, and no record of it had reached this leader
	}
	return fmt.Sprintf("%s was truncated at offset %d, and Ferry had read up to %d. Kafka has lost the records between, though Ferry may have taken them. "+
		"Ferry goes on with those that have their offsets now", p.where(partition), next, read)
}

// restart is for a log that has lost the last record read, in a topic without an id.
func (p *position) restart(partition int32, start int64, sign string) (warning string) {
	if p.Rereads == nil {
		p.Rereads = map[int32]reread{}
	}
	p.Rereads[partition] = reread{Below: max(p.Next[partition], p.Rereads[partition].Below), Latest: p.Latest[partition]}
	p.jump(partition, start, none)
	return fmt.Sprintf("%s %s: it was re-created or truncated, and is read from its start. Records that Ferry may have taken before become dead letters",
		p.where(partition), sign)
}

// give notes a record that is about to be given, and says whether it may have been before.
func (p *position) give(partition int32, offset, timestamp int64) (mayRepeat bool) {
	if p.Latest != nil {
		p.Latest[partition] = max(p.Latest[partition], timestamp)
	}
	before, rereading := p.Rereads[partition]
	if rereading && offset >= before.Below {
		delete(p.Rereads, partition)
	}
	return offset < before.Below && timestamp <= before.Latest
}
