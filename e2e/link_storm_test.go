//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"hash/crc64"
	"math/rand/v2"
	"os"
	"testing"
	"time"
)

func TestAnotherFerryAndEachBrokerLoseRepeatAndReorderNothing(t *testing.T) {
	var pairs []pair
	for _, k := range []kind{classic, limits, kafka, activeMQ} {
		pairs = append(pairs, pair{otherFerry, k}, pair{k, otherFerry})
	}
	exactlyOnce(t, pairs, func(*storm) {})
}

func TestAnImportedDestinationPushesOnceThroughKillsAndCuts(t *testing.T) {
	t.Parallel()
	remote, far := ferryQueue(t)
	near := newFerry(t, "saf:", "  orders:", "    target: "+remote.url(), "    window: {size: 100}", "    retry: {base: 50ms, max: 50ms}")
	near.start()
	imported := near.plainQueue("orders")
	imported.destructive = false // it has no count; the books say what is pending
	linkStorm{t: t, near: near, far: far, remote: remote, source: imported, target: remote, books: "/v1/saf/orders"}.run()
}

func TestABridgePullsOnceThroughKillsAndCuts(t *testing.T) {
	t.Parallel()
	remote, far := ferryQueue(t)
	near := newFerry(t, "bridges:", "  orders: {source: '"+remote.url()+"', target: 'queue:orders', batch: {size: 100}}")
	near.start()
	linkStorm{t: t, near: near, far: far, remote: remote, source: remote, target: near.plainQueue("orders"), books: "/v1/bridges/orders"}.run()
}

// linkStorm is a storm between two Ferries, of which near dials.
type linkStorm struct {
	t                      *testing.T
	near, far              *ferry
	remote, source, target *end
	// books is the route of near's status.
	books string
}

// run has each fault strike in the middle of a batch, and again when the far side
// has stored something that the near side has not heard of.
func (s linkStorm) run() {
	const perRound = 800
	random := rand.New(rand.NewPCG(crc64.Checksum([]byte(s.t.Name()+os.Getenv("FERRY_TEST_SEED")), crc64.MakeTable(crc64.ISO)), 0))
	faults := []fault{
		{strike: func() { s.near.kill() }, heal: s.near.start},
		{strike: func() { s.far.kill() }, heal: s.far.start},
		{strike: func() { s.far.kill(); s.near.kill() }, heal: func() { s.near.start(); s.far.start() }},
		{strike: s.remote.proxy.Down, heal: s.remote.proxy.Up},
	}
	var longest time.Duration
	rounds := sized(2, 6) * len(faults)
	for round := range rounds {
		f, burst := faults[round/2%len(faults)], s.source.next(perRound, small)
		if round%2 == 0 {
			s.strikeInMidBatch(f, burst, random.IntN(perRound))
		} else {
			s.strikeBeforeAnswer(f, burst)
		}
		healed := time.Now()
		f.heal()
		await(s.t, fmt.Sprint("messages to move after fault ", round+1), func() bool { return s.status().Forwarded >= len(s.source.published) })
		longest = max(longest, time.Since(healed))
	}
	s.t.Logf("%d messages, %d faults; the longest time from the end of an outage until all had arrived was %s",
		len(s.source.published), rounds, longest.Round(time.Millisecond))
	if got := s.status(); got.Forwarded != len(s.source.published) || got.Pending+got.DeadLettered+len(got.Warnings) > 0 {
		s.t.Errorf("%d messages were sent, but the books are %+v", len(s.source.published), got)
	}
	s.source.expectNothingLeft()
	s.target.expect(s.source.published)
}

func (s linkStorm) strikeInMidBatch(f fault, burst []string, at int) {
	trap := s.remote.wire.stopAt(s.t, burst[at], func() {})
	defer trap.release()
	s.source.publishBodies(burst)
	awaitClosed(s.t, "the chosen message to pass", trap.sprung)
	f.strike()
}

func (s linkStorm) strikeBeforeAnswer(f fault, burst []string) {
	// A push adds to the far queue, and a pull takes from it.
	untouched := s.remote.count()
	if s.source == s.remote {
		untouched += len(burst)
	}
	s.remote.holdAnswers()
	s.source.publishBodies(burst)
	await(s.t, "the far side to store something unanswered", func() bool { return s.remote.count() != untouched })
	if s.status().Forwarded > len(s.source.published)-len(burst) {
		s.t.Fatal("the fault came late: Ferry has had an answer")
	}
	f.strike()
}

func (s linkStorm) status() (got status) {
	s.near.lastStatus = s.near.mustGet(s.books)
	must(s.t, json.Unmarshal([]byte(s.near.lastStatus), &got))
	return got
}
