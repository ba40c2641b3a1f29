package kafka

import (
	"context"
	"encoding/json"
	"fmt"
)

// position is a source's State.
type position struct {
	Cluster string `json:"cluster"`
	Topic   string `json:"topic"`
	// TopicID is empty where the cluster has none.
	TopicID []byte `json:"topic_id"`
	// Next has the offset to go on from, for each partition.
	Next []int64 `json:"next"`
}

func (p *position) encode() []byte {
	state, _ := json.Marshal(p) // none of its types can fail
	return state
}

// resume gives the stored position or, the first time, the one that start names.
func (c *cluster) resume(ctx context.Context, state []byte) (p position, err error) {
	if len(state) > 0 {
		if err := json.Unmarshal(state, &p); err != nil {
			return p, fmt.Errorf("the stored position cannot be read: %w; delete the bridge to start afresh", err)
		}
	}
	if p.Topic == c.topic {
		return p, nil
	}
	if p.Topic != "" {
		c.link.Warn(fmt.Sprintf("the source has changed from topic %q to %q, which begins where start says. The old position is dropped, "+
			"so a change back reads records again or, with start=new, passes over some", p.Topic, c.topic))
	}
	l, from := c.layout.Load(), logStart
	if c.startNew {
		from = stableEnd
	}
	p = position{Cluster: l.clusterID, Topic: c.topic}
	p.follow(l)
	p.Next, err = c.offsets(ctx, from, l.partitions())
	return p, err
}

// follow adds new partitions at their start, and starts afresh if the layout is
// that of another topic with the same name.
func (p *position) follow(l *layout) (recreated bool) {
	hasID := l.topicID != topicID{}
	if hasID && len(p.TopicID) > 0 {
		recreated = string(p.TopicID) != string(l.topicID[:])
	} else {
		recreated = p.Cluster != l.clusterID
	}
	if recreated {
		p.Next, p.TopicID = nil, nil
	}
	if p.Cluster = l.clusterID; hasID {
		p.TopicID = l.topicID[:]
	}
	if missing := len(l.leaders) - len(p.Next); missing > 0 {
		p.Next = append(p.Next, make([]int64, missing)...)
	}
	return recreated
}

// rejoin says where to go on in a partition that now spans from start to end,
// and what the operator must know of that.
func (p *position) rejoin(partition int32, start, end int64) (next int64, warning string) {
	next = p.Next[partition]
	where := fmt.Sprintf("partition %d of topic %q", partition, p.Topic)
	switch {
	case next < start:
		return start, fmt.Sprintf("a gap of %d in %s: offsets %d to %d were removed before Ferry read them", start-next, where, next, start-1)
	case next <= end:
		return next, ""
	case len(p.TopicID) == 0:
		return start, fmt.Sprintf("%s ends at offset %d, and Ferry had read up to %d: it was re-created or truncated, and is read from its start", where, end, next)
	}
	return end, fmt.Sprintf("%s was truncated: it ends at offset %d, and Ferry had read up to %d. Ferry goes on from that end, past any records written there since the truncation", where, end, next)
}
