//go:build linux

package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
)

func TestConsoleOperatesBridgesQueuesAndSubscriptions(t *testing.T) {
	t.Parallel()
	f := newFerry(t, "queues: {in: {}, out: {}, spare: {}}", "topics: {prices: {}}", "saf: {hq: {target: 'queue:out'}}",
		"bridges: {filed: {source: 'queue:in', target: 'queue:out', started: false, batch: {size: 7}}}")
	f.start()
	in, out, spare := f.plainQueue("in"), f.plainQueue("out"), f.plainQueue("spare")
	in.send([]string{"pear"}, map[string]string{"region": "eu"})
	in.send([]string{"plum"}, map[string]string{"region": "us"})
	response, err := client.Post("http://"+f.address+"/v1/topics/prices/receive?subscription=ferry."+f.name+".gone", "", http.NoBody)
	must(t, err)
	must(t, response.Body.Close())
	b := openTab(t, "http://"+f.address)

	b.see(".trouble", "belongs to no bridge")
	b.press("Delete subscription")
	b.confirm("Delete subscription", "is deleted")
	if all := f.mustGet("/v1/subscriptions"); strings.Contains(all, "gone") {
		t.Errorf("the subscriptions are %s", all)
	}

	b.visit("Queues", "Queues")
	b.press("in")
	b.see("main", "pear", "plum")
	b.do(chromedp.KeyEvent("/"))
	b.write("region = 'eu'")
	b.do(enter)
	b.press("Move matching")
	b.fill("To", "queue:spare")
	b.confirm("Move matching", "Moved 1 message")
	if got := spare.take(); !slices.Equal(got, []string{"pear"}) {
		t.Errorf("moved %q", got)
	}

	b.visit("Bridges", "Bridges")
	b.see("tr", "filed", "config file", "Stopped")
	b.press("filed")
	b.see("section", "The config file defines this bridge")
	b.seeNo(`a[href$="/edit"]`)
	b.press("Clone")
	b.confirm("Clone", "filed-copy is created")
	b.see("h1", "filed-copy")
	b.press("Edit")
	b.fill("Notes", "call the shop")
	b.press("Save")
	b.see(".heading", "call the shop")
	b.see("section", "Definition", "batch.size", "7")
	b.press("Start")
	await(t, "the copy to forward", func() bool { return out.count() == 1 })
	b.see(".books .facts div", "Forwarded", "1")
	b.press("Stop")
	b.confirm("Stop", "is stopped")
	b.see(".heading", "Stopped")
	b.press("Delete")
	b.confirm("Delete", "filed-copy is deleted")
	b.see("main", "1 bridge")

	b.visit("Imported", "Imported destinations")
	b.press("hq")
	b.press("Pause")
	b.confirm("Pause", "hq is paused")
	f.plainQueue("hq").send([]string{"quince"}, nil)
	b.see("main", "paused with messages waiting", "quince")
	b.press("Resume")
	await(t, "the imported destination to forward", func() bool { return out.count() == 2 })

	b.visit("Queues", "Queues")
	b.press("out")
	b.press("Purge all")
	b.confirm("Purge all", "Purged 2 messages")
	b.see("main", "No messages are waiting")
}
