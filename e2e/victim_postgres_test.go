//go:build linux

package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/ferry/ferry/internal/testing/testpeer/pgpeer"
)

func storeRoute(t *testing.T) *route {
	r := &route{name: "store", source: workQueue.open(t), target: limits.open(t)}
	r.watched = r.target
	return r
}

func postgresVictim(t *testing.T) victim {
	database, r := pgpeer.Private(t), storeRoute(t)
	r.ferry = newCrew(t, database, "2s", "bridges:", bridge(theBridge, r.source, r.target, impatient)).start("a")[0].ferry
	return victim{faults: singleFaults(database.Process, func() { database.Start(t) }), routes: []*route{r}}
}

// postgresPairVictim has a synchronous standby, and settings that would let commits pass it by.
func postgresPairVictim(t *testing.T) victim {
	pair, r := pgpeer.Synchronous(t), storeRoute(t)
	c := newCrewOn(t, pair, "2s", "queues: {sent: {distribution: distributed}}",
		"bridges:", bridge(theBridge, r.source, r.target, impatient, "placement: {members: [a]}"))
	pair.CatchUp(t)
	_, err := pgpeer.Connect(t, c.url+"&target_session_attrs=primary").Exec(t.Context(), `DO $$ BEGIN
		EXECUTE format('ALTER ROLE CURRENT_USER IN DATABASE %I SET statement_timeout = 300', current_database());
		EXECUTE format('ALTER DATABASE %I SET synchronous_commit = local', current_database());
	END $$`)
	must(t, err)
	r.ferry = c.start("a", "b")[0].ferry

	// Each cancel leaves a commit that only the primary has, for every session to see.
	cancelWaits := func() {
		for range 3 {
			pair.Primary.Await(t, `SELECT count(pg_cancel_backend(pid)) > 0 FROM pg_stat_activity WHERE wait_event = 'SyncRep'`)
		}
	}
	standbyKilled := serverFault{"standby killed", func(int) { pair.Standby.Kill() }, func(int) {
		cancelWaits()
		pair.Standby.Start(t)
	}}
	// In every other round the standby is down first, and so lacks the primary's last commits.
	promoted := serverFault{"primary killed, standby promoted", func(round int) {
		if round%2 == 0 {
			pair.Standby.Kill()
		} else {
			pair.Primary.Kill()
		}
	}, func(round int) {
		if round%2 == 0 {
			cancelWaits()
			pair.Primary.Kill()
			pair.Standby.Start(t)
		}
		pair.Promote(t)
		pair.Rebuild(t)
	}}
	return victim{faults: []serverFault{amidSends(c, standbyKilled), amidSends(c, promoted)}, routes: []*route{r}}
}

// amidSends has HTTP clients send through a fault, and repeat what is not answered under
// its key. The queue must then hold what was acknowledged, once, and each unit in order.
func amidSends(c *crew, fault serverFault) serverFault {
	t, random := c.t, seeded(c.t)
	var load *crewLoad
	var producers sync.WaitGroup
	var stop context.CancelFunc
	var cell harm
	rounds, acknowledged := 0, 0
	t.Cleanup(func() {
		producers.Wait()
		t.Logf("cell: postgresql-pair, %d messages acknowledged over HTTP, %s, %d faults: %+v", acknowledged, fault.name, rounds, cell)
	})
	awaitSends := func() {
		count := func() (n int) { load.with(func() { n = len(load.sent["sent"]) }); return n }
		before := count()
		await(t, "sends to be acknowledged", func() bool { return count() > before+100 })
	}
	return serverFault{fault.name, func(round int) {
		var producing context.Context
		producing, stop = context.WithCancel(t.Context())
		load = newCrewLoad(c)
		for i := range 6 {
			dice := rand.New(rand.NewPCG(random.Uint64(), 0))
			name := fmt.Sprintf("%s %d.%d", fault.name, round, i) // which its keys begin with
			producers.Go(func() { load.produce(producing, "sent", name, dice) })
		}
		awaitSends()
		fault.strike(round)
	}, func(round int) {
		fault.recover(round)
		awaitSends()
		stop()
		producers.Wait()
		c.awaitWhole()
		sent, arrived := load.sent["sent"], c.members[0].plainQueue("sent").take()
		cell.add(expectUnits(t, fault.name, sent, arrived))
		rounds, acknowledged = rounds+1, acknowledged+len(sent)
	}}
}
