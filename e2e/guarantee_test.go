//go:build linux

package e2e

import (
	"os"
	"slices"
	"testing"
)

// corePairs are RabbitMQ's and JetStream's main kinds, each to each. The quorum
// target is on 4.2, since on 3.10 it takes a channel for each message.
func corePairs() (pairs []pair) {
	for _, source := range []kind{classic, quorum, limits, workQueue} {
		for _, target := range []kind{classic, quorum4, limits} {
			pairs = append(pairs, pair{source, target})
		}
	}
	return pairs
}

// otherPairs completes the 16 pairs of brokers, and adds the other kinds of endpoint.
func otherPairs() []pair {
	pairs := []pair{
		{quorum4, classic4}, {quorum4, limits},
		{classic4, quorum4}, {quorum4, quorum4}, {quorum, quorum}, {limits, quorum},
		{replicated, classic}, {classic, replicated},
		{interest, classic}, {limits, exchange}, {subscription, limits},
		{kafka, kafka}, {kafka, activeMQ}, {activeMQ, kafka}, {activeMQ, activeMQ}, {activeMQTopic, limits},
	}
	if os.Getenv("FERRY_TEST_FULL") == "all" {
		pairs = append(pairs, pair{classic, quorum}, pair{workQueue, quorum})
	}
	for _, one := range []kind{classic, limits} {
		for _, other := range []kind{kafka, activeMQ} {
			pairs = append(pairs, pair{one, other}, pair{other, one})
		}
	}
	return pairs
}

func TestCorePairsLoseRepeatAndReorderNothing(t *testing.T) {
	exactlyOnce(t, corePairs(), func(s *storm) { s.core = true })
}

func TestOtherPairsLoseRepeatAndReorderNothing(t *testing.T) {
	exactlyOnce(t, otherPairs(), func(*storm) {})
}

func TestIdenticalMessagesAreNotTakenForRepeats(t *testing.T) {
	exactlyOnce(t, bothWays, func(s *storm) { s.alike = 50 })
}

func exactlyOnce(t *testing.T, pairs []pair, adjust func(*storm)) {
	eachFault(t, func(t *testing.T, f faults) {
		eachPair(t, pairs, func(t *testing.T, source, target *end) {
			s := newStorm(t, source, target, "exactly-once")
			adjust(s)
			s.run(f)
			s.ferry.expectDelivered(source, target)
		})
	})
}

func TestFaultsKeepTheOrderOfEachPartition(t *testing.T) {
	byPartition := func(bodies []string) []string {
		slices.SortStableFunc(bodies, func(a, b string) int { return partitionOf(a) - partitionOf(b) })
		return bodies
	}
	eachFault(t, func(t *testing.T, f faults) {
		eachPair(t, []pair{{partitioned, limits}, {partitioned, partitioned}}, func(t *testing.T, source, target *end) {
			s := newStorm(t, source, target, "exactly-once")
			s.interleaved = true
			s.run(f)
			take := target.take
			source.published, target.take = byPartition(source.published), func() []string { return byPartition(take()) }
			s.ferry.expectDelivered(source, target)
		})
	})
}

func TestDuplicateOkayRepeatsAndLosesNothing(t *testing.T) {
	weakerLevel(t, "duplicate-okay", func(got tally) bool { return got.repeated > 0 && got.lost == 0 })
}

func TestAtMostOnceRepeatsNothing(t *testing.T) {
	weakerLevel(t, "at-most-once", func(got tally) bool { return got.repeated == 0 && got.outOfOrder == 0 })
}

func weakerLevel(t *testing.T, level string, promised func(tally) bool) {
	eachFault(t, func(t *testing.T, f faults) {
		pairs := []pair{{classic, limits}, {limits, quorum}, {workQueue, classic}, {kafka, activeMQ}, {activeMQ, kafka}, {artemis, quorumAMQP10}, {quorumAMQP10, artemis}}
		eachPair(t, pairs, func(t *testing.T, source, target *end) {
			s := newStorm(t, source, target, level)
			s.run(f)
			if letters := s.ferry.deadLetters(); len(letters) > 0 {
				t.Errorf("%d dead letters", len(letters))
			}
			s.ferry.stop()
			got := compare(source.published, target.take())
			if t.Logf("%+v", got); !promised(got) || got.foreign > 0 {
				t.Errorf("that is not %s", level)
			}
		})
	})
}

func eachFault(t *testing.T, test func(*testing.T, faults)) {
	t.Parallel()
	for name, f := range map[string]faults{"kills": kills, "cuts": cuts} {
		t.Run(name, func(t *testing.T) { test(t, f) })
	}
}
