//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/ferry/ferry/internal/testing/testpeer/pgpeer"
)

// watershed is later than all that has been published, and no later than what will be.
// Kafka's timestamps are in milliseconds.
func watershed(t *testing.T) string {
	at := time.Now().Truncate(time.Millisecond).Add(time.Millisecond)
	await(t, "the clock to move on", func() bool { return time.Now().After(at) })
	return at.In(time.FixedZone("", 3600)).Format(time.RFC3339Nano)
}

type rewinding struct {
	Count  int    `json:"count"`
	Expect string `json:"expect"`
}

func (f *ferry) rewind(to string, flags ...string) (r rewinding) {
	f.t.Helper()
	must(f.t, json.Unmarshal([]byte(f.command(0, append([]string{"bridge", "rewind", theBridge, "--to", to, "--json"}, flags...)...)), &r))
	return r
}

func TestRewindRepeatsItsRangeBehindWhatWasPendingThroughAKill(t *testing.T) {
	eachPair(t, []pair{{limits, limits}, {kafka, limits}, {limits, kafka}, {limits, classic}}, func(t *testing.T, source, target *end) {
		publish := func(n int) { // with ids, which no duplicate window may go by
			for _, body := range source.next(n, small) {
				source.publishWith([]string{body}, map[string]string{"Nats-Msg-Id": body[:tagSize]})
			}
		}
		publish(5)
		source.query += "&start=" + watershed(t)
		publish(10)
		to := watershed(t)
		publish(10)
		f := startFerry(t, source, target, "buffer: {bytes: 10MiB}")
		f.awaitSettled(20)
		target.proxy.Down()
		publish(5)
		f.await("a backlog in the journal", func(s status) bool { return s.Pending == 5 })

		shown := f.rewind(to, "--dry-run")
		if shown.Count != 15 || len(f.status().Warnings) > 0 {
			t.Fatalf("the dry run counts %d, and leaves %+v", shown.Count, f.status().Warnings)
		}
		f.expectSaid(0, "15 messages will come again", "bridge", "rewind", theBridge, "--to", to, "--expect", shown.Expect)
		await(t, "the audit line", func() bool { return hasAll(f.log.String(), "/rewind", "messages=15") })
		f.kill()
		target.proxy.Up()
		publish(5)
		f.start()
		if s := f.awaitSettled(45); s.Forwarded != 45 || len(s.Warnings) != 1 || !hasAll(s.Warnings[0].Text, "rewound", "15 messages") {
			t.Errorf("%+v", s)
		}
		f.expectSaid(1, "nothing was done", "bridge", "rewind", theBridge, "--to", to, "--expect", shown.Expect)
		f.stop()
		target.expect(slices.Concat(source.published[5:30], source.published[15:]))
	})
}

func TestRewindOfABusyBridgeRepeatsJustWhatItCounts(t *testing.T) {
	t.Parallel()
	for _, level := range []string{"exactly-once", "duplicate-okay", "at-most-once"} {
		t.Run(level, func(t *testing.T) {
			t.Parallel()
			source, target := limits.open(t), limits.open(t)
			source.publish(20)
			to := watershed(t)
			source.publish(1500)
			f := startFerry(t, source, target, "qos: "+level, "batch: {size: 5}")
			f.await("it to pass that time", func(s status) bool { return s.Forwarded > 20 })
			again := f.rewind(to).Count
			f.awaitSettled(1520 + again)
			f.stop()
			if again == 0 {
				t.Error("nothing came again")
			}
			target.expect(slices.Concat(source.published[:20+again], source.published[20:]))
		})
	}
}

// The operator's way through a kill is to repeat the command with its token.
func TestKillDuringARewindLeavesItDoneOrNot(t *testing.T) {
	t.Parallel()
	source, target := limits.open(t), limits.open(t)
	source.publish(10)
	to := watershed(t)
	source.publish(40)
	f := startFerry(t, source, target)
	want := slices.Clone(source.published)
	for round := range 6 {
		f.awaitSettled(len(want))
		args := []string{"bridge", "rewind", theBridge, "--to", to, "--expect", f.rewind(to, "--dry-run").Expect}
		command := f.spawn(new(transcript), args...)
		time.Sleep(time.Duration(round*round) * 10 * time.Millisecond) // any moment must do
		f.kill()
		awaitClosed(t, "the command to end", command.Ended())
		f.start()
		if done := len(f.status().Warnings) > round; !done {
			if command.State().Success() {
				t.Fatal("a rewind that was answered is undone")
			}
			f.awaitSettled(len(want))
			f.command(0, args...)
		}
		want = append(want, source.published[10:]...)
	}
	f.awaitSettled(len(want))
	f.stop()
	target.expect(want)
}

func TestRewindInATwoWayPairArrivesAndDoesNotComeBack(t *testing.T) {
	t.Parallel()
	here, there, to := limits.open(t), limits.open(t), watershed(t)
	f := newFerry(t, "bridges:", bridge(theBridge, here, there), bridge("back", there, here))
	here.publish(5)
	f.start()
	f.awaitSettled(5)
	f.rewind(to)
	f.awaitSettled(10)
	await(t, "the other bridge to pass them over", func() bool { return hasAll(f.mustGet("/v1/bridges/back"), `"looped":10,`) })
	there.expect(slices.Concat(here.published, here.published))
	here.expect(here.published)
}

func TestRewindIsRefusedWithItsReason(t *testing.T) {
	t.Parallel()
	source, target, to := limits.open(t), limits.open(t), watershed(t)
	f := newFerry(t, "queues: {a: {}, b: {}}", "bridges:", bridge(theBridge, source, target),
		bridge("work", workQueue.open(t), limits.open(t)), "  local: {source: 'queue:a', target: 'queue:b'}")
	source.publish(3)
	f.start()
	f.awaitSettled(3)
	f.expectSaid(1, "queue:a is no log", "bridge", "rewind", "local", "--to", to)
	f.expectSaid(1, "is a work queue and no log", "bridge", "rewind", "work", "--to", to)
	f.expectSaid(1, "no bridge", "bridge", "rewind", "missing", "--to", to)
	f.expectSaid(2, "--to", "bridge", "rewind", theBridge)
	f.expectSaid(2, "has no zone", "bridge", "rewind", theBridge, "--to", "2027-01-31T09:00:00")
	f.expectSaid(0, "no message will come again", "bridge", "rewind", theBridge, "--to", watershed(t))
	f.stop()

	twin := newFerry(t)
	twin.name = f.name
	twin.configure("bridges:", bridge(theBridge, source, target))
	twin.start()
	twin.awaitState("in-doubt")
	twin.expectSaid(1, "it is in doubt", "bridge", "rewind", theBridge, "--to", to)
	target.expect(source.published)
}

func TestAnyMemberRewindsABridgeThatRunsOrIsStopped(t *testing.T) {
	t.Parallel()
	source, target := limits.open(t), limits.open(t)
	source.publish(5)
	to := watershed(t)
	source.publish(7)
	c := newCrew(t, pgpeer.Shared(t), "10s", "bridges:", bridge(theBridge, source, target, "placement: {preferred: a, migration: always}"))
	members := c.start("a", "b")
	a, b := members[0], members[1]
	a.awaitHolder(theBridge, "a")
	a.awaitSettled(12)
	b.expectSaid(0, "7 messages will come again", "bridge", "rewind", theBridge, "--to", to, "--expect", a.rewind(to, "--dry-run").Expect)
	a.awaitSettled(19)

	b.command(0, "bridge", "stop", theBridge)
	b.expectSaid(0, "once it is started", "bridge", "rewind", theBridge, "--to", to)
	a.stop()
	b.awaitHolder(theBridge, "b")
	b.command(0, "bridge", "start", theBridge)
	b.awaitSettled(26)
	target.expect(slices.Concat(source.published, source.published[5:], source.published[5:]))
}

func TestConsoleRewindsAfterShowingTheCount(t *testing.T) {
	t.Parallel()
	source, target := limits.open(t), limits.open(t)
	source.publish(5)
	to := watershed(t)
	source.publish(7)
	f := startFerry(t, source, target)
	f.awaitSettled(12)
	d := newDesk(t, f)
	d.run("FromTheBridgesPage", "bridges/"+theBridge, func(*testing.T) {
		d.press("Rewind")
		d.fill("Time", to)
		d.see("dialog", "This would repeat 7 messages.")
		d.confirm("Rewind", fmt.Sprintf("%s is rewound, and 7 messages will come again", theBridge))
	})
	f.awaitSettled(19)
	target.expect(slices.Concat(source.published, source.published[5:]))
}
