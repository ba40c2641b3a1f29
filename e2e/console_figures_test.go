//go:build linux

package e2e

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ferry/ferry/internal/testing/testpeer/pgpeer"
)

func TestConsoleSaysOnlyWhatIsTrue(t *testing.T) {
	t.Parallel()
	f := newFerry(t, `queues: {tiny: {max_message_size: 1KiB}, long: {}, held: {}, spare: {}, tight: {quota: {messages: 1}}}
bridges:
  picky: {source: 'queue:junk', target: 'queue:spare', selector: wanted, unmatched: dead-letter}
  odd: {source: 'queue:split', target: 'queue:spare', selector: 'n = 1', started: false}
  all: {source: 'queue:split', target: 'queue:spare', started: false}
  small: {source: 'queue:big', target: 'queue:tiny', qos: exactly-once}`)
	path := filepath.Join(f.dir, "ferry.yaml")
	text, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, bytes.Replace(text, []byte("{bridges: {"), []byte("{bridges: {qos: at-most-once, "), 1), 0o600))
	f.start()
	d := newDesk(t, f)

	d.run("ABacklogKeepsToItsSelectorAndCountsOnce", "", func(*testing.T) {
		d.send("queues/split", "m", 5)
		d.seeCell("odd", "Backlog", "1")
		d.seeCell("all", "Backlog", "5")
		d.seeTile("Backlog", "5")
	})

	d.run("ASourceThatIsNotCountedIsUnknown", "", func(t *testing.T) {
		d.stoppedBridge("streaming", limits.open(t).url())
		d.seeCell("streaming", "Backlog", "unknown")
		d.seeTile("Backlog", "at least 5")
		d.see(".trouble", "streaming is stopped, and messages may be waiting", "backlog unknown")
		d.open("bridges/streaming")
		d.seeTile("Backlog", "unknown")
		d.see(".ranking li", "At the source", "unknown")
	})

	d.run("AFullQueueShowsItsPause", "queues", func(*testing.T) {
		d.send("queues/tight", "m", 1)
		d.call("POST", "queues/tight/pause?outgoing", "")
		d.see("tr", "tight", "Full", "Paused")
		d.open("queues/tight")
		d.see(".trouble", "is full", "It is also paused")
	})

	d.run("TheEditorShowsTheConfigsDefaults", "new-bridge", func(*testing.T) {
		d.see("[name=qos]", "Default (at-most-once)")
		d.await("the default delay", `() => document.querySelector('[name="reconnect.max"]').placeholder === '250ms'`)
	})

	d.run("ATestOfAnotherURLIsNotShown", "new-bridge", func(t *testing.T) {
		d.fill("Source", "queue:held")
		d.fill("Target", "queue:spare")
		release := d.hold("/bridge-checks")
		d.holds(`() => performance.clearResourceTimings()`)
		d.press("Test connection")
		d.see("button", "Testing…")
		d.fill("Target", "queue:another")
		release()
		d.await("the answer", `() => performance.getEntriesByType('resource').some((entry) => entry.name.endsWith('bridge-checks'))`)
		d.see("button", "Test connection")
		if d.holds(`() => document.querySelector('.outcome').innerText`) {
			t.Error("the test of the old target stands under the new one")
		}
		d.press("Cancel")
	})

	d.run("MovingNothingIsNoSuccess", "queues/held", func(*testing.T) {
		d.send("queues/held", "m", 1)
		d.press("Move all")
		d.fill("To", "queue:spare")
		d.see("dialog", "This would move 1 message.")
		d.call("POST", "queues/held/receive?ack=auto", "")
		d.confirm("Move all", "No message was moved")
		d.see(".toast.warn", "No message")
	})

	d.run("AReplayThatFailsAgainIsNoSuccess", "dead-letters", func(*testing.T) {
		f.plainQueue("big").send([]string{strings.Repeat("x", 2000)}, nil)
		d.awaitAnswer("dead-letters", "refused")
		d.pressInRow("refused", "Replay")
		d.confirm("Replay", "Replayed 1 dead letter")
		d.see(".toast.warn", "small has set a message aside since")
		d.call("POST", "dead-letters/purge?all=true", "")
		d.see("main", "No dead letters")
	})

	d.run("TheControlsShowTheFilterThatHolds", "dead-letters", func(*testing.T) {
		d.send("queues/junk", "spam", 1)
		d.awaitAnswer("dead-letters", "spam")
		d.search("nobody")
		d.do(enter)
		d.see("main", "No dead letter matches")
		d.call("POST", "dead-letters/purge?all=true", "")
		d.seeNo(".filter")
		d.send("queues/junk", "spam", 1)
		d.awaitAnswer("dead-letters", "spam")
		d.see("main", "No dead letter matches")
		d.seeValue(".filter", "nobody")
	})

	d.run("AnEmptiedPageGivesWayToTheOneBefore", "queues/long", func(*testing.T) {
		d.send("queues/long", "m", 27)
		d.seeRows(25)
		d.press("Next")
		d.seeRows(2)
		d.call("POST", "queues/long/purge", `{"selector": "n > 25"}`)
		d.press("Refresh")
		d.seeRows(25)
		d.see("footer", "Page 1")
	})
}

func TestConsoleShowsWhatAClusterCannotCountAsUnknown(t *testing.T) {
	t.Parallel()
	const onB = "{placement: {preferred: b, migration: 'off'}}"
	members := newCrew(t, pgpeer.Shared(t), "6s", "queues: {far: "+onB+", out: {}}", "topics: {news: "+onB+"}",
		"bridges: {orders: {source: 'queue:far', target: 'queue:out', started: false, placement: {preferred: b, migration: 'off'}}}").start("a", "b")
	a, b := members[0], members[1]
	for _, work := range []string{"far", "news", "orders"} {
		a.awaitHolder(work, "b")
	}
	b.kill() // its lease runs out while the browser starts
	d := newDesk(t, a.ferry)

	d.run("AMemberIsLost", "queues", func(*testing.T) {
		d.awaitAnswer("cluster", "member b is lost")
		for _, column := range []string{"Messages", "Size", "Of quota", "Oldest", "Consumers"} {
			d.seeCell("far", column, "unknown")
		}
		d.press("far")
		d.see("main", "Its messages are unknown")
		d.open("topics")
		d.seeCell("news", "Subscriptions", "unknown")
		d.press("news")
		d.see("main", "Its subscriptions are unknown")
		d.open("")
		d.see(".trouble", "member b is lost", "forget it on the Cluster page")
		for _, column := range []string{"Rate", "Forwarded", "Backlog", "Oldest"} {
			d.seeCell("orders", column, "unknown")
		}
		d.open("bridges/orders")
		d.see(".books .facts div", "Received", "unknown")
	})

	d.run("TheDatabaseIsAway", "dead-letters", func(*testing.T) {
		a.link.Down()
		d.awaitAnswer("cluster", `"trouble"`)
		d.see("main", "The dead letters are unknown")
		d.open("queues")
		d.seeCell("out", "Messages", "unknown")
	})
}
