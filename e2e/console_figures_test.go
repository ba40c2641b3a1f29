//go:build linux

package e2e

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestConsoleSaysOnlyWhatIsTrue(t *testing.T) {
	t.Parallel()
	f := newFerry(t, `queues: {tiny: {max_message_size: 1KiB}, long: {}, held: {}, spare: {}}
bridges:
  picky: {source: 'queue:junk', target: 'queue:spare', selector: wanted, unmatched: dead-letter}
  small: {source: 'queue:big', target: 'queue:tiny', qos: exactly-once}`)
	path := filepath.Join(f.dir, "ferry.yaml")
	text, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, bytes.Replace(text, []byte("{bridges: {"), []byte("{bridges: {qos: at-most-once, "), 1), 0o600))
	f.start()
	d := newDesk(t, f)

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
