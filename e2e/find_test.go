//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/ferry/ferry/internal/testing/testnet"
	"github.com/ferry/ferry/internal/testing/testpeer/pgpeer"
)

// awayTarget is a Ferry that never listens.
func awayTarget(t *testing.T) string {
	return "ferry://" + testnet.Address(testnet.Ports(t)) + "?queue=orders"
}

func (f *ferry) sendTo(destination, messages string) {
	f.t.Helper()
	if status, answer := f.post("/v1/"+destination+"/messages", messages); status != http.StatusOK {
		f.t.Fatalf("%s: %d %s", destination, status, answer)
	}
}

// awaitFound waits until the API's answer to a search for all messages has these words.
func (f *ferry) awaitFound(words ...string) {
	f.t.Helper()
	await(f.t, fmt.Sprintf("a search to find %q", words), func() bool {
		f.lastStatus = f.mustGet("/v1/find?selector=TRUE")
		return hasAll(f.lastStatus, words...)
	})
}

func expectLines(t *testing.T, output string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)^" + pattern + "$").MatchString(output) {
			t.Errorf("no line is %s in:\n%s", pattern, output)
		}
	}
}

// startScattered has the message o-1 in a queue, a subscription, a journal, an imported destination and the dead letters.
func startScattered(t *testing.T) *ferry {
	source := limits.open(t).url()
	f := newFerry(t, fmt.Sprintf(`queues: {work: {}, spare: {}}
topics: {news: {}}
saf: {hq: {target: %q}}
bridges:
  stuck: {source: %q, target: %q, buffer: {bytes: 1MiB}}
  picky: {source: 'queue:junk', target: 'queue:spare', selector: wanted, unmatched: dead-letter}`, awayTarget(t), source, awayTarget(t)))
	f.start()
	f.post("/v1/topics/news/receive?subscription=audit", "")
	const wanted = `{"id": "o-1", "properties": {"region": "eu"}}`
	for _, to := range []string{"queues/work", "topics/news", "queues/hq", "queues/junk"} {
		f.sendTo(to, "["+wanted+`, {"id": "<b>\u001b[2J"}]`)
	}
	f.command(0, "send", source, "--json", wanted)
	await(t, "the messages to settle", func() bool {
		f.lastStatus = f.mustGet("/v1/find?selector=TRUE")
		count := func(words string) int { return strings.Count(f.lastStatus, words) }
		return count(`"id"`) == 9 && count(`"name":"stuck"`) == 1 && count(`"unmatched"`) == 2 && count("prepared")+count("in-flight") == 0
	})
	return f
}

func TestFindSaysWhereAMessageWaits(t *testing.T) {
	t.Parallel()
	f := startScattered(t)
	const age = ` +o-1 +[\dms]+ +`
	output := f.command(0, "find", "region = 'eu'")
	expectLines(t, output, `PLACE +ID +AGE +STATE`, "queue work"+age+"ready", "topic news, subscription audit"+age+"ready",
		"saf hq"+age+"ready", "bridge stuck"+age+"pending", "dead letters of picky"+age+`unmatched, letter [-0-9a-f]{36}`)
	if strings.Contains(output, "<b>") {
		t.Errorf("a message that does not match is in:\n%s", output)
	}
	expectLines(t, f.command(0, "find", "region IS NULL", "--limit", "1"), `.* <b>\\x1b\[2J .*`, "more than 1 match: .*")
	expectLines(t, f.command(0, "find", "region = 'us'"), "no message that waits in Ferry matches")
	expectLines(t, f.command(1, "find", "region ="), "ferry: selector: column .*")
	expectLines(t, f.command(2, "find", "TRUE", "--timeout", "1h"), "ferry: --timeout must be .*")

	var found struct {
		Matches []struct{ Place struct{ Kind, Name string } }
	}
	must(t, json.Unmarshal([]byte(f.command(0, "find", "JMSMessageID = 'o-1'", "--json")), &found))
	if len(found.Matches) != 5 || found.Matches[4].Place.Kind != "dead-letters" {
		t.Errorf("--json gives %+v", found)
	}
}

func TestConsoleFindsAMessage(t *testing.T) {
	t.Parallel()
	d := newDesk(t, startScattered(t))
	find := func(text string) {
		d.search(text)
		d.do(enter)
	}

	d.run("ByItsIdWithAWayToEachPlace", "", func(*testing.T) {
		d.visit("Find", "Find")
		find("o-1")
		d.seeCell("Queue work", "Id", "o-1")
		d.seeCell("Topic news, subscription audit", "State", "ready")
		d.seeCell("Imported hq", "Id", "o-1")
		d.seeCell("Bridge stuck", "State", "pending")
		d.seeCell("Dead letters of picky", "State", "unmatched")
		for _, place := range []string{"Queue work", "Topic news, subscription audit", "Dead letters of picky"} {
			d.focus("td a", place)
			d.do(enter)
			d.seeRows(1)
			d.back()
		}
	})

	d.run("AnIdStaysText", "find", func(*testing.T) {
		find("region IS NULL")
		d.see("td code", "<b>")
		d.seeNo("td b")
	})

	d.run("ABadSelectorAndNoMatchAreSaid", "find", func(*testing.T) {
		find("region = ")
		d.see(".notice.bad", "column")
		d.open("find?selector=o-2")
		d.see(".empty", "No waiting message matches")
	})

	d.run("AnAnswerThatIsNotWholeSaysSo", "find", func(*testing.T) {
		d.detour("/find", func(w http.ResponseWriter, _ *http.Request) bool {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, `{"matches": [], "more": false, "unsearched": [{"place": {"kind": "queue", "name": "big", "part": 2}, "why": "no member holds it"}]}`)
			return false
		})
		find("o-1")
		d.see(".notice.warn", "1 place could not be searched")
		d.see("tr", "Queue big, part 2", "no member holds it")
	})
}

func TestClusterFindsWhatItCanAndNamesWhatItCannotAsk(t *testing.T) {
	t.Parallel()
	source := limits.open(t).url()
	members := newCrew(t, pgpeer.Shared(t), longLease, fmt.Sprintf(`queues:
  on-a: {placement: {preferred: a, migration: always}, on_expiry: redirect, error_destination: 'queue:on-b'}
  on-b: {placement: {preferred: b, migration: always}}
  spread: {distribution: distributed}
bridges:
  stuck: {source: %q, target: %q, buffer: {bytes: 1MiB}, placement: {preferred: b, migration: always}}`, source, awayTarget(t))).start("a", "b")
	a, b := members[0], members[1]
	for work, holder := range map[string]string{"on-a": "a", "on-b": "b", "stuck": "b"} {
		a.awaitHolder(work, holder)
		b.awaitHolder(work, holder)
	}
	for _, queue := range []string{"on-a", "on-b", "spread"} {
		a.sendTo("queues/"+queue, `[{"id": "o-1"}]`)
	}
	a.command(0, "send", source, "--json", `{"id": "o-1"}`)
	for _, m := range members {
		m.awaitFound(`"name":"on-a"`, `"name":"on-b"`, `"name":"spread","part":`, `"state":"pending"`, `"unsearched":[]`)
	}

	b.kill()
	a.sendTo("queues/on-a", `[{"id": "o-2", "ttl": "1ms"}]`)
	a.awaitFound("in-transit")
	const age = ` +[\dms]+ +`
	expectLines(t, a.command(1, "find", "TRUE"), "queue on-a +o-1"+age+"ready", "queue on-b +o-2"+age+"in-transit", "bridge stuck +o-1"+age+"pending",
		"ferry: the answer may lack messages.*", "ferry: member b: it does not answer.*", "ferry: queue on-b: member b holds it.*")
}
