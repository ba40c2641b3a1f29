package kafka

import (
	"context"
	"fmt"
	"time"

	"github.com/ferry/ferry/adapters"
)

// atTime is the first committed record with this timestamp or a later one.
func atTime(t time.Time) edge {
	// Negative timestamps have meanings of their own.
	return edge{timestamp: max(0, t.UnixMilli()), isolation: readCommitted}
}

func (e edge) isTime() bool { return e.timestamp >= 0 }

// firstOffsets gives where start has each partition begin.
func (c *cluster) firstOffsets(ctx context.Context, partitions []int32) ([]int64, error) {
	if !c.startNew && c.startAt.IsZero() {
		return c.offsets(ctx, logStart, partitions)
	}
	// The ends come first, or a record that is written between the two questions would be passed over.
	offsets, err := c.offsets(ctx, stableEnd, partitions)
	if err != nil || c.startNew {
		return offsets, err
	}
	found, err := c.offsets(ctx, atTime(c.startAt), partitions)
	for i, offset := range found {
		if offset != none {
			offsets[i] = offset
		}
	}
	return offsets, err
}

// Rewind implements adapters.Rewinder.
func (a adapter) Rewind(ctx context.Context, link adapters.Link, state []byte, to time.Time) (back adapters.Rewound, _ error) {
	place, err := parseSource(link.Endpoint)
	if err != nil {
		return back, err
	}
	p, err := decodePosition(state)
	if err != nil {
		return back, err
	}
	if p.Topic != place.topic {
		return back, fmt.Errorf("the bridge has yet to read topic %q; to choose where it begins, add start=TIME to its source", place.topic)
	}
	place.create = false
	c, err := a.connect(ctx, link, place)
	if err != nil {
		return back, err
	}
	defer c.close()
	l := c.layout.Load()
	if recreated := p.follow(l); recreated {
		return back, fmt.Errorf("topic %q was re-created since the bridge last read it; let the bridge connect, and it reads the new one from its start", p.Topic)
	}
	found, err := c.offsets(ctx, atTime(to), l.partitions())
	if err != nil {
		return back, c.explain(err)
	}
	for _, partition := range l.partitions() {
		if offset := found[partition]; offset != none && offset < p.Next[partition] {
			back.Messages += p.Next[partition] - offset
			p.jump(partition, offset, none)
			delete(p.Rereads, partition) // repeats are wanted now, and must not become dead letters
		}
	}
	back.State, back.Fewer = p.encode(), "it counts offsets, and those of transaction markers, aborted records and compacted ones bring no message"
	return back, nil
}
