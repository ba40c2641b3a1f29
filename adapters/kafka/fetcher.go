package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/segmentio/kafka-go"

	"github.com/ferry/ferry/adapters"
)

const (
	// lookEvery is how often a source looks for new partitions.
	lookEvery = 2 * time.Second
	// fetchPause keeps a source from spinning on answers that bring nothing.
	fetchPause = 50 * time.Millisecond
	// What one fetch asks for stays between these, whatever the limit.
	smallestFetch, largestFetch = 16 << 10, 16 << 20
)

// fetcher is the part of a source that keeps one fetch with each leader. An
// answer is read to its end before that leader is asked again.
type fetcher struct {
	// fetches are by leader. Each is on its way, or ready.
	fetches  map[string]*fetch
	answered chan *fetch
	ready    []*fetch
	// turns says, by leader, which partition to ask for first. A broker fills its
	// answer in that order, so a busy partition would starve those behind it.
	turns map[string]int32
	// troubled says since when each partition has had only errors.
	troubled map[int32]time.Time
	// fruitless has the leaders whose last answer moved no position.
	fruitless map[string]bool
	// Where a topic has no id, another may have taken its place unseen: after an error, or while
	// the source was not asking. The partitions that are unsure are fetched from a record earlier,
	// to compare that with its stamp. Those that are bare have just been found to lack that record.
	// askedAt is by leader.
	unsure, bare map[int32]bool
	askedAt      map[string]time.Time
}

// launch asks each leader that has no fetch for its share of the limit.
func (s *source) launch(limit adapters.Limit) {
	s.follow()
	shares := s.followed.share(s.followed.partitions())
	for leader, partitions := range shares {
		if s.fetches[leader] != nil {
			continue
		}
		turn, _ := slices.BinarySearch(partitions, s.turns[leader])
		f := &fetch{
			leader: leader, topicID: s.followed.topicID,
			maxBytes: min(max(limit.Bytes/len(shares), smallestFetch), largestFetch),
		}
		away := time.Since(s.askedAt[leader]) > lookEvery
		s.askedAt[leader] = time.Now()
		for _, p := range slices.Concat(partitions[turn:], partitions[:turn]) {
			w := s.want(p, away)
			if f.wants = append(f.wants, w); w.from < w.next && s.fruitless[leader] {
				f.maxBytes = largestFetch // the batch to compare has filled the last answer by itself
			}
		}
		ctx, cancel := context.WithCancel(s.life)
		f.cancel, s.fetches[leader] = cancel, f
		pause := s.fruitless[leader]
		s.workers.Go(func() {
			defer cancel()
			if !pause || sleep(ctx, fetchPause) {
				s.perform(ctx, f)
			}
			select {
			case s.answered <- f:
			case <-ctx.Done():
			}
		})
	}
}

func (s *source) want(p int32, away bool) want {
	next, last := s.position.Next[p], s.position.epoch(p)
	// A leader from before the last batch that was read has been deposed, whatever the layout says.
	w := want{partition: p, next: next, from: next, leaderEpoch: max(s.followed.epoch(p), last), lastEpoch: last}
	if s.bare[p] {
		delete(s.bare, p)
		delete(s.unsure, p)
	} else if s.position.Stamps != nil && next > 0 && (away || s.unsure[p] || !s.troubled[p].IsZero()) {
		s.unsure[p] = true
		w.from--
	}
	return w
}

// perform runs beside the source's own goroutine. It leaves a routine error in
// each slice that it concerns, and a layout that may mend it.
func (c *cluster) perform(ctx context.Context, f *fetch) {
	began := time.Now()
	got, byName, err := c.fetch(ctx, f)
	if errors.Is(err, errBroken) && len(f.wants) > 1 {
		f.err = err // which may be the fault of any of the partitions, so it names none
		return
	}
	if err != nil {
		got, f.unanchored = nil, nil
		for _, w := range f.wants {
			got = append(got, slice{partition: w.partition, err: err})
		}
	}
	if len(got) == 0 {
		sleep(ctx, fetchPause-time.Since(began)) // a broker that throttles answers at once
	}
	f.slices = got
	ctx, cancel := context.WithTimeout(ctx, c.link.Timeout)
	defer cancel()
	var outside []int32
	age := lookEvery
	for _, s := range got {
		if errors.Is(s.err, kafka.OffsetOutOfRange) {
			outside = append(outside, s.partition)
		}
		// What was fetched by name is of this topic only if that still has its id.
		if s.err != nil || byName && f.topicID != (topicID{}) {
			age = 0
		}
	}
	if f.err = c.refreshAfter(ctx, age); f.err == nil && len(outside) > 0 {
		// An answer with an error does not say where the log is.
		starts, startErr := c.offsets(ctx, logStart, outside)
		ends, endErr := c.offsets(ctx, logEnd, outside)
		f.err, f.spans = cmp.Or(startErr, endErr), map[int32]span{}
		for i, p := range outside {
			f.spans[p] = span{starts[i], ends[i]}
		}
	}
}

// await takes in one answer, and says whether there was one.
func (s *source) await(ctx context.Context, limit adapters.Limit, wait bool) bool {
	var f *fetch
	if wait {
		if s.launch(limit); s.moved {
			return false
		}
		select {
		case f = <-s.answered:
		case <-ctx.Done():
			return false
		}
	} else {
		select {
		case f = <-s.answered:
		default:
			return false
		}
	}
	if s.follow(); s.fetches[f.leader] == f {
		s.failed = s.examine(f)
		s.ready = append(s.ready, f)
	}
	return true
}

// examine deals with an answer's errors, and leaves the slices that have records.
func (s *source) examine(f *fetch) error {
	if f.err != nil {
		return f.err
	}
	for _, w := range f.unanchored {
		s.moved = s.position.anchor(w.partition, w.leaderEpoch) || s.moved
	}
	troubled := map[int32]bool{}
	for _, part := range f.slices {
		p, err := part.partition, part.err
		if part.fork != nil {
			s.report(s.position.rewind(p, *part.fork))
		}
		if err == nil {
			s.turns[f.leader] = p + 1
			continue
		}
		if troubled[p] = true; s.troubled[p].IsZero() {
			s.troubled[p] = time.Now()
		}
		span, outside := f.spans[p]
		if outside {
			warning := s.position.rejoin(p, span.start, span.end)
			if s.position.noteStart(p, span.start) {
				s.bare[p], s.moved = true, true
			}
			if warning != "" {
				s.report(warning)
				troubled[p] = false
				continue
			}
		}
		switch {
		case errors.Is(err, errCutShort):
			return unreadable(f.leader, p, s.position.Next[p], err)
		case !outside && remedyFor(err) == giveUp, time.Since(s.troubled[p]) > s.link.Timeout:
			return fmt.Errorf("partition %d, offset %d: %w", p, s.position.Next[p], err)
		}
	}
	for _, w := range f.wants {
		if !troubled[w.partition] {
			delete(s.troubled, w.partition)
		}
	}
	f.eventful = len(f.slices) > 0
	f.slices = slices.DeleteFunc(f.slices, func(part slice) bool { return part.err != nil })
	return nil
}

// finish frees the leader of the oldest answer for its next fetch.
func (s *source) finish(f *fetch) {
	s.fruitless[f.leader] = f.eventful && !slices.ContainsFunc(f.wants, func(w want) bool { return s.position.Next[w.partition] != w.next })
	s.ready = slices.Delete(s.ready, 0, 1)
	delete(s.fetches, f.leader)
}

// dropStale gives up the fetches that a new layout has overtaken, so that no
// partition is in two of them, and none waits for a leader that has died.
func (s *source) dropStale(all bool) {
	for leader, f := range s.fetches {
		if all || slices.ContainsFunc(f.wants, func(w want) bool { return s.followed.leader(w.partition) != leader }) {
			f.cancel()
			delete(s.fetches, leader)
			s.ready = slices.DeleteFunc(s.ready, func(other *fetch) bool { return other == f })
		}
	}
}
