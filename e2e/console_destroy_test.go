//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func TestConsoleDestroysOnlyWhatItHasShown(t *testing.T) {
	t.Parallel()
	const kept = `topics: {doomed: {}, kept: {}, busy: {}, old: {}, new: {}, sales: {}}
bridges:
  picky: {source: 'queue:junk', target: 'queue:spare', selector: wanted, unmatched: dead-letter}`
	const queues = "mixed: {}, spare: {}, in: {}, one: {}, two: {}, chosen: {}"
	f := newFerry(t, "queues: {retired: {}, "+queues+"}", "saf: {hq: {target: 'queue:spare'}}",
		kept, `  europe: {source: 'topic:sales', target: 'queue:chosen', selector: "kind = 'eu'"}`)
	f.start()
	d := newDesk(t, f)

	d.run("DeletingABridgeCountsItsSubscription", "bridges", func(*testing.T) {
		d.stoppedBridge("doomed", "topic:doomed")
		d.send("topics/doomed", "m", 500)
		d.press("doomed")
		d.press("Delete")
		d.see("dialog [role=alert]", "still has messages (500)")
		d.choose("Force")
		d.see("dialog", "This would discard 500 messages.", "its subscription to topic:doomed (500)")
		d.send("topics/doomed", "late", 3)
		d.choose("Delete")
		d.see("dialog [role=alert]", "nothing was done", "503 messages")
		d.expectAnswer("topics/doomed", `"messages":503,`)
		d.choose("Check again")
		d.see("dialog", "This would discard 503 messages.")
		d.confirm("Delete", "doomed is deleted, with 503 messages")
		d.expectAnswer("topics/doomed", `"subscriptions":[]`)
	})

	d.run("LaterDeadLettersStay", "dead-letters", func(*testing.T) {
		d.send("queues/junk", "seen", 1)
		d.awaitAnswer("dead-letters", "seen-1")
		d.press("Purge all")
		d.see("dialog", "This would discard 1 dead letter.")
		d.send("queues/junk", "unseen", 30)
		d.awaitAnswer("dead-letters", "unseen-30")
		d.confirm("Purge all", "Purged 1 dead letter")
		d.press("Replay all")
		d.fill("To", "queue:spare")
		d.see("dialog", "This would replay 30 dead letters.")
		d.send("queues/junk", "last", 1)
		d.awaitAnswer("dead-letters", "last-1")
		d.confirm("Replay all", "Replayed 30 dead letters")
		d.expectAnswer("dead-letters", "last-1")
	})

	d.run("APurgeTakesTheSelectorAsTyped", "queues/mixed", func(*testing.T) {
		d.send("queues/mixed", "m", 60)
		d.search("n <= 50")
		d.do(enter)
		d.seeRows(25)
		d.search("n <= 2")
		d.press("Purge matching")
		d.see("dialog", "n <= 2", "This would discard 2 messages.")
		d.seeRows(2)
		d.send("queues/mixed", "late", 2)
		d.confirm("Purge matching", "Purged 2 messages")
		d.expectAnswer("queues/mixed", `"messages":60,`)
	})

	d.run("NothingIsDoneBeforeItsCountShows", "queues/one", func(*testing.T) {
		d.send("queues/one", "m", 2)
		release := d.hold("/move")
		d.press("Move all")
		d.fill("To", "queue:spare")
		d.do(enter)
		d.see("dialog", "Checking what this affects")
		release()
		d.see("dialog", "This would move 2 messages.")
		d.expectAnswer("queues/one", `"messages":2,`)
		d.send("queues/one", "late", 1)
		d.confirm("Move all", "Moved 2 messages")
	})

	d.run("ABridgesSubscriptionIsNotOfferedForDeletion", "topics/kept", func(*testing.T) {
		d.call("POST", "bridges", `{"name": "reader", "definition": {"source": "topic:kept", "target": "queue:spare", "subscription": "mine"}}`)
		d.awaitAnswer("bridges/reader", `"state":"forwarding"`)
		d.call("POST", "bridges/reader/stop", "")
		d.send("topics/kept", "m", 3)
		d.see("tr", "mine", "Kept for its bridge", "Bridge reader")
		d.seeNo("tr button")
		d.press("mine")
		d.see(".heading", "Kept for its bridge")
		d.seeNo(".heading button")
		d.press("Purge all")
		d.see("dialog", "This would discard 3 messages.", "Bridge reader has yet to forward them")
	})

	d.run("ABusySubscriptionGoesOnlyWithConsentToItsArrivals", "topics/busy", func(*testing.T) {
		d.call("POST", "topics/busy/receive?subscription=left", "")
		d.press("Delete subscription")
		d.see("dialog", "This would discard no message.")
		d.seeNo("dialog .check")
		d.send("topics/busy", "m", 1)
		d.choose("Delete subscription")
		d.see("dialog [role=alert]", "nothing was done")
		d.choose("Also discard whatever arrives")
		d.see("dialog", "This would discard 1 message.")
		d.send("topics/busy", "m", 1)
		d.confirm("Delete subscription", "left is deleted, with 2 messages")
	})

	d.run("AnEditKeepsThatOfAnotherAdmin", "bridges", func(*testing.T) {
		d.stoppedBridge("shared", "queue:in")
		d.press("shared")
		d.press("Edit")
		d.fill("Notes", "my notes")
		d.call("PUT", "bridges/shared", `{"definition": {"source": "queue:in", "target": "queue:two", "selector": "theirs", "notes": "their notes"}}`)
		d.press("Save")
		d.see(".outcome", "someone else has edited", "queue:two", "theirs", "their notes, which your change replaces")
		d.expectAnswer("bridges/shared/definition", "their notes")
		d.seeValue("[name=target]", "queue:two")
		d.press("Save")
		d.see(".toast", "shared is saved")
		d.expectAnswer("bridges/shared/definition", `"target":"queue:two"`, `"selector":"theirs"`, "my notes")
	})

	d.run("ANewSourceSaysWhatItStrands", "bridges", func(*testing.T) {
		d.stoppedBridge("moving", "topic:old")
		d.send("topics/old", "m", 2)
		d.press("moving")
		d.press("Edit")
		d.fill("Source", "topic:new")
		d.press("Save")
		d.see("dialog", "This would affect 2 messages.", "It leaves behind subscription", "of topic:old")
		d.expectAnswer("bridges/moving/definition", "topic:old")
		d.confirm("Save", "moving is saved")
		d.expectAnswer("bridges/moving/definition", "topic:new")
	})

	d.run("ACloneSaysThatItReadsAStreamAgain", "bridges", func(t *testing.T) {
		d.stoppedBridge("streaming", limits.open(t).url())
		d.press("streaming")
		d.press("Clone")
		d.see("dialog", "This would repeat messages that Ferry cannot count.", "from its start")
		d.confirm("Clone", "streaming-copy is created")
	})

	d.run("AnImportedDestinationMovesWhatWasCounted", "saf/hq", func(*testing.T) {
		d.call("POST", "saf/hq/pause?forwarding", "")
		d.send("queues/hq", "m", 2)
		d.press("Move messages")
		d.fill("To", "queue:two")
		d.see("dialog", "This would move 2 messages.")
		d.send("queues/hq", "late", 1)
		d.confirm("Move messages", "Moved 2 messages")
		d.expectBodies("two", "m-1", "m-2")
	})

	// The other cases are about what has left the config.
	d.send("queues/retired", "m", 1)
	d.send("queues/hq", "m", 1)
	d.awaitAnswer("bridges/europe", `"state":"forwarding"`)
	f.configure("queues: {"+queues+"}", kept)
	d.call("POST", "reload", "")

	d.run("DeletingAnOrphanedDestinationGivesItsCount", "", func(*testing.T) {
		for place, held := range map[string]string{"queues/retired": "1 message.", "saf/hq": "2 messages."} {
			d.open(place)
			d.see(".heading", "Orphaned")
			d.press("Delete")
			d.choose("Force")
			d.see("dialog", "This would discard "+held)
			d.confirm("Delete", "is deleted, with "+held)
		}
	})

	d.run("AnOrphanIsDefinedAgainWithItsSelector", "bridges/europe", func(*testing.T) {
		d.send("topics/sales", "eu", 1)
		d.press("Define it again")
		d.seeValue("[name=selector]", "kind = 'eu'")
		d.press("Create bridge")
		d.see(".toast", "europe is created")
		d.send("topics/sales", "us", 1)
		d.send("topics/sales", "eu", 2)
		d.awaitAnswer("queues/chosen/messages", "eu-2")
		d.expectBodies("chosen", "eu-1", "eu-1", "eu-2")
	})
}

func TestConsoleSettlesOnlyTheDoubtThatItHasShown(t *testing.T) {
	t.Parallel()
	target, far := ferryQueue(t)
	f := newFerry(t, "queues: {outbox: {}, spare: {}}")
	f.start()
	d := newDesk(t, f)
	const path = "bridges/" + theBridge
	// The time-out is long, so that a batch is still unanswered on the slowest machine.
	definition := func(target string) string {
		return fmt.Sprintf(`{"name": %q, "definition": {"source": "queue:outbox", "target": %q, "transaction_timeout": "10m"}}`, theBridge, target)
	}
	sendUnanswered := func(name string, n int) {
		d.awaitAnswer(path, `"state":"forwarding"`)
		d.awaitAnswer(path, `"pending":0`)
		before := target.count()
		target.holdAnswers()
		d.send("queues/outbox", name, n)
		await(d.t, "the messages to arrive unanswered", func() bool { return target.count() == before+n })
		target.proxy.Down()
	}
	// The far Ferry comes back without its store, and so without its proof.
	leaveInDoubt := func(name string, n int) {
		sendUnanswered(name, n)
		far.kill()
		must(d.t, os.RemoveAll(far.data()))
		far.start()
		target.proxy.Up()
		d.awaitAnswer(path+"/doubt", `"in_doubt":true`)
	}
	d.call("POST", "bridges", definition(target.url()))
	d.send("queues/outbox", "sure", 1)
	f.awaitSettled(1)

	d.run("AnotherDoubtIsNotSkipped", path+"/doubt", func(*testing.T) {
		leaveInDoubt("first", 1)
		d.press("Skip")
		d.see("dialog", "This would set aside 1 message.")
		d.call("POST", path+"/resolve?decision=resend", "")
		leaveInDoubt("second", 40)
		d.choose("Skip")
		d.see("dialog [role=alert]", "nothing was done", "40 messages")
		d.expectAnswer(path+"/doubt", `"count":40`)
		d.expectAnswer("dead-letters", `"dead_letters":[]`)
	})

	d.run("ThePageNamesTheOldTargetAndHasEveryMessage", path+"/doubt", func(*testing.T) {
		d.call("POST", path+"/resolve?decision=skip", "")
		sendUnanswered("third", 110)
		d.call("PUT", path, definition("queue:spare"))
		d.awaitAnswer(path+"/doubt", `"in_doubt":true`)
		d.see("h2", "whether 110 messages reached queue:orders on Ferry at "+target.proxy.Addresses())
		d.see(".notice", "The target is now queue:spare")
		for last := 25; last < 110; last += 25 {
			d.see(".message", fmt.Sprint("third-", last))
			d.press("Next")
		}
		d.see(".message", "third-110")
	})

	d.run("AStoppedBridgeShowsItsDoubt", "", func(*testing.T) {
		d.call("POST", path+"/stop", "")
		d.see(".trouble.bad", "is stopped with a doubt to settle")
		d.press("Review and settle")
		d.see("main", "110 messages in doubt", "It must run to take a decision")
		d.press("Start")
		d.see("main", "Resend", "Skip")
	})
}

func TestConsoleSaysWhatATakeOverRepeats(t *testing.T) {
	t.Parallel()
	source, target := limits.open(t), limits.open(t)
	f, backup := startFerry(t, source, target), filepath.Join(t.TempDir(), "data")
	source.publish(1)
	f.awaitSettled(1)
	f.stop()
	must(t, os.CopyFS(backup, os.DirFS(f.data())))
	f.start()
	source.publish(1)
	f.awaitSettled(2)
	f.stop()
	must(t, os.RemoveAll(f.data()))
	must(t, os.CopyFS(f.data(), os.DirFS(backup)))
	f.start()
	f.awaitState("in-doubt", "restored")

	b := openTab(t, "http://"+f.address+"/#/bridges/"+theBridge+"/doubt")
	b.press("Take over")
	b.see("dialog", "This store takes the bridge over", "what has been forwarded since may arrive twice")
	b.confirm("Take over", "is taken over")
	f.awaitSettled(2)
}
