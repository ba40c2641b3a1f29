//go:build linux

package e2e

import (
	"testing"
	"time"
)

func TestSigtermUnderLoadRepeatsNothingAtDuplicateOkay(t *testing.T) {
	eachPair(t, []pair{{classic, limits}, {quorum, classic}, {limits, quorum}, {workQueue, classic}}, func(t *testing.T, source, target *end) {
		s := newStorm(t, source, target, "duplicate-okay")
		for range sized(4, 10) {
			s.strikeInMidMessage(fault{at: s.eitherEnd(), strike: s.ferry.terminate}, source.next(sized(1500, 3000), small))
			s.ferry.expectCleanExit()
			s.ferry.start()
			s.ferry.awaitSettled(len(source.published))
		}
		s.ferry.expectDelivered(source, target)
	})
}

func TestSigtermWithASilentTargetExitsInTimeAndKeepsTheJournal(t *testing.T) {
	eachPair(t, bothWays, func(t *testing.T, source, target *end) {
		f := newFerry(t, "shutdown: {timeout: 1s}", "bridges:", bridge(theBridge, source, target, "transaction_timeout: 1h"))
		f.start()
		f.awaitState("forwarding")
		target.proxy.Silence()
		source.publish(500)
		f.await("all to be in the journal", func(s status) bool { return s.Pending == 500 })
		began := time.Now()
		f.stop()
		// The bound is well short of the default timeout, and of missed heartbeats.
		if took := time.Since(began); took > 15*time.Second {
			t.Errorf("the stop took %s", took)
		}

		source.proxy.Down()
		target.proxy.Down()
		f.start()
		if s := f.status(); s.Pending != 500 {
			t.Errorf("the journal has %d of 500 messages", s.Pending)
		}
		source.proxy.Up()
		target.proxy.Up()
		f.expectDelivered(source, target)
	})
}

func TestUntilEmptyMovesAllAndASecondRunOnlyWhatIsNew(t *testing.T) {
	eachPair(t, []pair{{classic, limits}, {quorum, classic}, {limits, quorum}, {workQueue, classic}}, func(t *testing.T, source, target *end) {
		f := newFerry(t)
		for _, n := range []int{2500, 0, 10} {
			bodies := source.next(n, small)
			source.publishBodies(bodies)
			f.command(0, "run", "--from", source.url(), "--to", target.url(), "--until-empty")
			target.expect(bodies)
			source.expectNothingLeft()
		}
	})
}
