//go:build linux

package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

// hostile would change the page's title, if a browser took it for markup.
const hostile = `<img src=x onerror="document.title='taken'"><script>document.title='taken'</script>`

func TestConsoleCreatesABridgeSeesItBlockSettlesADoubtAndReplays(t *testing.T) {
	t.Parallel()
	target, far := ferryQueue(t)
	f := newFerry(t, "queues: {outbox: {}}")
	f.start()
	outbox := f.plainQueue("outbox")
	b := openTab(t, "http://"+f.address)

	b.see("main", "Nothing needs attention", "No bridges yet")
	b.press("New bridge")
	b.fill("Name", theBridge)
	b.fill("Source", "queue:outbox")
	b.fill("Target", target.url())
	b.fill("Notes", hostile)
	b.press("Batches and rate")
	b.fill("Time-out of a batch", "10")
	b.press("Create bridge")
	b.see(".field:has([aria-invalid]:focus)", "Time-out of a batch", "needs a unit")
	// Long, so that the batch below is still unanswered on the slowest machine.
	b.fill("Time-out of a batch", "10m")
	b.press("Test connection")
	b.see(".outcome", "Both ends answered", "exactly-once", "Hand over")
	b.press("Create bridge")
	b.see(".heading", theBridge, hostile)
	b.see("section", "Definition", "transaction_timeout", "10m")
	outbox.send([]string{"first"}, nil)
	f.awaitSettled(1)

	// A message arrives unanswered, and the link breaks.
	target.holdAnswers()
	outbox.send([]string{hostile}, map[string]string{"note": hostile})
	await(t, "the message to arrive unanswered", func() bool { return target.count() == 2 })
	target.proxy.Down()
	b.visit("Overview", "attention")
	b.see(".trouble", "Blocked", theBridge, target.proxy.Addresses(), "waiting", "Retry now")
	b.see(".map", "This Ferry", theBridge, "Blocked", target.proxy.Addresses())
	b.press("Retry now")
	b.see(".toast", "trying again")

	// The far Ferry comes back without its store, and so without its proof.
	far.kill()
	must(t, os.RemoveAll(far.data()))
	far.start()
	target.proxy.Up()
	b.press("Review and settle")
	b.see("main", "whether 1 message reached", "Some may arrive twice", "Some may never arrive", hostile)
	b.expectOnlyText()
	b.press("Skip")
	b.confirm("Skip", "set them aside")
	b.see(".heading", theBridge, "Forwarding")

	b.visit("Dead letters", "Dead letters")
	b.press("in-doubt")
	b.see("details[open] pre", hostile)
	b.see("details[open] .facts div", "note", hostile)
	b.expectOnlyText()
	b.focus("details[open] button", "Replay")
	b.do(enter)
	b.see("dialog", "and then arrive twice")
	b.confirm("Replay", "Replayed 1 dead letter")
	b.see("main", "No dead letters")
	await(t, "the replayed message", func() bool { return target.count() == 1 })
	if got := target.take(); !slices.Equal(got, []string{hostile}) {
		t.Errorf("the target has %q", got)
	}
	b.visit("Overview", "Nothing needs attention")

	// The same doubt again, with the other decision.
	await(t, "an empty journal", func() bool { return strings.Contains(f.mustGet("/v1/bridges/"+theBridge), `"pending":0`) })
	target.holdAnswers()
	outbox.send([]string{"again"}, nil)
	await(t, "the message to arrive unanswered", func() bool { return target.count() == 1 })
	target.proxy.Down()
	far.kill()
	must(t, os.RemoveAll(far.data()))
	far.start()
	target.proxy.Up()
	b.press("Review and settle")
	b.press("Resend")
	b.confirm("Resend", "sends them again")
	await(t, "the resent message", func() bool { return target.count() == 1 })
}

func TestConsolePutsAnOutageBeforeAnOrphanDrainsThatAndPurgesLetters(t *testing.T) {
	t.Parallel()
	target, _ := ferryQueue(t)
	const kept = `queues: {old: {}, few: {}, junk: {}, tight: {quota: {messages: 1}}}
topics: {many: {}}
bridges:
  few: {source: 'queue:few', target: 'queue:tight'}
  many: {source: 'topic:many', target: 'queue:tight'}
  picky: {source: 'queue:junk', target: 'queue:tight', selector: wanted, unmatched: dead-letter}`
	f := newFerry(t, kept, "  ancient: {source: 'queue:old', target: '"+target.url()+"'}")
	f.start()
	f.plainQueue("old").send([]string{"first"}, nil)
	await(t, "a forwarded message", func() bool { return strings.Contains(f.mustGet("/v1/bridges/ancient"), `"forwarded":1`) })
	target.holdAnswers()
	f.plainQueue("old").send([]string{"second"}, nil)
	await(t, "the message to arrive unanswered", func() bool { return target.count() == 2 })
	target.proxy.Down()
	f.configure(kept)
	f.command(0, "reload", "--server", "http://"+f.address)
	f.plainQueue("junk").send([]string{"spam"}, nil)
	f.plainQueue("tight").send([]string{"fills it"}, nil)
	f.plainQueue("few").send([]string{"a", "b"}, nil)
	for range 3 {
		f.command(0, "send", "topic:many", "c", "--server", "http://"+f.address)
	}
	b := openTab(t, "http://"+f.address)

	for i, title := range []string{"many is blocked", "few is blocked", "tight is full", "ancient is no longer defined"} {
		b.see(fmt.Sprintf(".trouble:nth-child(%d)", i+1), title)
	}
	b.see(".ranking", "many")
	b.press("Define it again")
	b.await("the old ends", `(source, target) => document.querySelector('[name=source]')?.value === source &&
		document.querySelector('[name=target]').value.includes(target)`, "queue:old", target.proxy.Addresses())
	target.proxy.Up()
	b.visit("Overview", "attention")
	b.press("Drain")
	b.confirm("Drain", "ancient is draining")
	await(t, "the orphan to empty", func() bool {
		status, err := f.get("/v1/bridges/ancient")
		return err != nil || strings.Contains(status, `"pending":0`)
	})
	if got := target.take(); !slices.Equal(got, []string{"first", "second"}) {
		t.Errorf("the target has %q", got)
	}

	b.visit("Dead letters", "Dead letters")
	b.press("Purge all")
	b.confirm("Purge all", "Purged 1 dead letter")
	b.see("main", "No dead letters")
}

func (b *tab) expectOnlyText() {
	b.t.Helper()
	if b.holds(`() => document.querySelector('main img, main script') || document.title === 'taken'`) {
		b.t.Error("a user's text became markup")
	}
}
