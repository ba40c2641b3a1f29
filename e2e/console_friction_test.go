//go:build linux

package e2e

import (
	"testing"

	"github.com/chromedp/chromedp"
)

func TestConsoleHasNoFriction(t *testing.T) {
	t.Parallel()
	const config = `queues: {found: {}, rows: {}, slow: {}, spare: {}, idle: {}}
topics: {news: {}}
bridges:
  picky: {source: 'queue:junk', target: 'queue:spare', selector: wanted, unmatched: dead-letter}
  resting: {source: 'queue:unused', target: 'queue:spare', started: false}`
	f := newFerry(t, config)
	f.start()
	d := newDesk(t, f)

	d.run("TypedTextOutlastsBack", "bridges", func(*testing.T) {
		d.press("New bridge")
		d.fill("Name", "half-typed")
		d.fill("Notes", "call the shop")
		d.back()
		d.press("New bridge")
		d.seeValue("[name=name]", "half-typed")
		d.seeValue("[name=notes]", "call the shop")
		d.press("Discard it")
		d.seeValue("[name=name]", "")

		d.open("bridges/resting")
		d.press("Clone")
		d.fill("Name of the copy", "well-chosen")
		d.back()
		d.open("bridges/resting")
		d.press("Clone")
		d.seeValue("dialog [name=name]", "well-chosen")
	})

	d.run("FiltersAreInTheURL", "", func(*testing.T) {
		d.send("queues/junk", "spam", 3)
		d.awaitAnswer("dead-letters", "spam-3")
		for place, text := range map[string]string{"": "picky", "bridges": "rest", "queues": "sp re", "topics": "news", "queues/found": "n > 1 AND kind = '?&#'", "dead-letters": "picky"} {
			d.open(place)
			d.search(text)
			d.open("saf")
			d.back()
			d.seeValue(".filter", text)
		}
		d.open("queues")
		d.search("spare")
		d.load(chromedp.Reload())
		d.seeValue(".filter", "spare")
		d.await("one row", `() => document.querySelectorAll('tbody tr').length === 1`)
	})

	d.run("AnIDIsFoundByTypingIt", "queues/found", func(*testing.T) {
		d.send("queues/found", "o", 30)
		d.call("POST", "queues/found/messages", `[{"id": "ID:9b2f-7d", "body": "minted"}, {"id": "plain", "body": "named"}, {"body": "flagged", "properties": {"vip": true}}]`)
		for text, body := range map[string]string{"o-28": "o-28", "ID:9b2f-7d": "minted", "plain": "named", "vip": "flagged"} {
			d.search(text)
			d.do(enter)
			d.see(".message", body)
			d.seeRows(1)
		}
		d.send("queues/junk", "lost", 2)
		d.awaitAnswer("dead-letters", "lost-2")
		d.open("dead-letters")
		d.focus("[name=id]", "")
		d.write("lost-2")
		d.do(enter)
		d.seeRows(1)
		d.see(".message", "lost-2")
	})

	d.run("ARowHasMoveAndPurge", "queues/rows", func(*testing.T) {
		d.send("queues/rows", "it's", 2)
		d.call("POST", "queues/rows/messages", `[{"id": "twice", "body": "early", "timestamp": "2026-01-01T00:00:00.1239Z"}, {"id": "twice", "body": "late", "timestamp": "2026-01-02T00:00:00Z"}]`)
		d.pressInRow("it's-2", "Move")
		d.fill("To", "queue:spare")
		d.confirm("Move", "Moved 1 message")
		d.seeRows(3)
		d.pressInRow("early", "Purge")
		d.confirm("Purge", "Purged 1 message")
		d.expectBodies("spare", "it's-2")
		d.expectBodies("rows", "it's-1", "late")
	})

	d.run("OldRowsDoNotStandUnderANewSelector", "queues/slow", func(*testing.T) {
		d.send("queues/slow", "m", 3)
		d.seeRows(3)
		release := d.hold("/messages")
		d.search("n = 2")
		d.do(enter)
		d.see("main", "Loading…")
		d.seeRows(0)
		release()
		d.seeRows(1)
	})

	d.run("ADoubleClickPressesOneButton", "queues/idle", func(t *testing.T) {
		d.call("POST", "queues/idle/pause", "")
		d.doubleClick(".heading button", "Resume", func() { d.see(".heading", "Open") })
		if d.holds(`() => document.querySelector('dialog')`) {
			t.Error("the second click opened a dialog")
		}
	})

	d.run("TheEditorRecoversFromAnOutage", "bridges", func(*testing.T) {
		mend := d.refuse("/endpoints")
		d.press("New bridge")
		d.see("main [role=alert]", "502")
		mend()
		d.see("form", "Source", "Create bridge")
	})

	d.run("FocusStaysNearAfterADialog", "bridges/picky", func(*testing.T) {
		d.press("Stop")
		d.confirm("Stop", "is stopped")
		d.see(".heading", "Start")
		d.do(chromedp.KeyEvent("\t"))
		d.see(".heading button:focus", "Start")
		d.do(enter)
		d.see(".heading :focus", "Stop")
	})

	d.run("ErrorsNameWhatIsOnTheScreen", "bridges", func(t *testing.T) {
		d.stoppedBridge("filled", "topic:news")
		d.send("topics/news", "m", 1)
		d.open("bridges/filled")
		d.press("Delete")
		d.see("dialog [role=alert]", "discard them by ticking Force")
		if d.holds(`() => document.body.innerText.includes('--force')`) {
			t.Error("the page advises a flag")
		}
	})

	// This comes last, since the others need no login.
	d.run("TypedTextOutlastsANewLogin", "new-bridge", func(*testing.T) {
		const ada, bob = "the-token-of-the-first-admin", "the-token-of-the-second-admin"
		signIn := func(token string) {
			d.fill("Token", token)
			d.do(enter)
		}
		d.fill("Source", "queue:typed")
		f.configure(config, "users: {ada: {token: "+ada+", role: admin}, bob: {token: "+bob+", role: admin}}")
		d.call("POST", "reload", "")
		signIn(ada)
		d.seeValue("[name=source]", "queue:typed")
		d.press("Sign out")
		signIn(ada)
		d.seeValue("[name=source]", "queue:typed")
		d.press("Sign out")
		signIn(bob)
		d.seeValue("[name=source]", "")
	})
}
