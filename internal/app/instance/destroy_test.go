package instance

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/base/effect"
	"github.com/ferry/ferry/internal/control/api"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/deadletter"
	"github.com/ferry/ferry/internal/testing/testpeer/natspeer"
)

// withParam adds a parameter to the URL in "METHOD PATH BODY".
func withParam(line, param string) string {
	words := strings.SplitN(line, " ", 3)
	if strings.Contains(words[1], "?") {
		words[1] += "&" + param
	} else {
		words[1] += "?" + param
	}
	return strings.Join(words, " ")
}

// dryRun wants this count and these words, and gives the request that is held to it.
func (r *rig) dryRun(count int64, words, line string) (confirm string) {
	r.t.Helper()
	var found effect.Effect
	r.must(json.Unmarshal([]byte(r.want(200, words, withParam(line, "dry_run=true"))), &found))
	if found.Count != count {
		r.t.Errorf("%s: the dry run shows %d, want %d", line, found.Count, count)
	}
	return withParam(line, "expect="+found.Expect)
}

// onBoth runs a test on one instance, and on a cluster whose destinations are distributed.
func onBoth(t *testing.T, lines []string, test func(*rig)) {
	t.Parallel()
	t.Run("single", func(t *testing.T) { test(start(t, lines...)) })
	t.Run("cluster", func(t *testing.T) {
		test(startCrew(t, append(lines, "defaults: {queues: {distribution: distributed}, topics: {distribution: distributed}}")...).b)
	})
}

func (r *rig) buryFrom(origin, subscription string, bodies ...string) {
	db := r.Store
	lease, err := db.Acquire("test")
	r.must(err)
	change := store.Change{Lease: lease}
	for _, body := range bodies {
		change.Puts = append(change.Puts, deadletter.Put(deadletter.Letter{
			Reason: deadletter.Expired, Origin: origin, Subscription: subscription, Message: &message.Message{Body: []byte(body)},
		}))
	}
	r.must(db.Commit(change))
}

func TestAPurgeAndAMoveLeaveWhatCameAfterTheDryRun(t *testing.T) {
	onBoth(t, []string{"queues: {q: {}, other: {}}"}, func(r *rig) {
		r.want(200, "ids", "POST /v1/queues/q/messages "+round("1"))
		purge := r.dryRun(20, "", "POST /v1/queues/q/purge")
		r.want(200, "ids", "POST /v1/queues/q/messages "+round("2"))
		r.want(400, "same parameters", withParam(purge, "selector=true"))
		r.want(400, "expect is empty", "POST /v1/queues/q/purge?expect=")
		r.want(200, `{"count":20}`, purge)
		r.want(200, `{"count":0}`, purge)
		move := r.dryRun(20, "", "POST /v1/queues/q/move?to=other")
		r.want(200, "ids", "POST /v1/queues/q/messages "+round("3"))
		r.want(200, `{"count":20}`, move)
		r.want(200, `"dropped":20,"moved":20`, "GET /v1/queues/q")
		r.expectRounds("queues/other", "", "2")
		r.expectRounds("queues/q", "", "3")
	})
}

func TestAMoveToATopicThatWouldDropSomeIsRefusedWhole(t *testing.T) {
	onBoth(t, []string{"queues: {q: {}}", "topics: {t: {}}", "saf: {hq: {target: 'ferry://" + silent(t) + "?queue=q'}}"}, func(r *rig) {
		r.receive("topics/t", "subscription=s&selector=wanted")
		for _, from := range []string{"queues/q", "saf/hq"} {
			r.want(200, "ids", "POST /v1/queues/"+strings.Split(from, "/")[1]+`/messages [{"body": "1", "properties": {"wanted": true}}, {"body": "2"}]`)
			r.want(409, "selects 1 of the 2 messages", "POST /v1/"+from+"/move?to=topic:t")
			r.want(200, `"messages":0`, "GET /v1/topics/t/subscriptions/s")
		}
		r.want(200, `{"count":1}`, "POST /v1/queues/q/move?to=topic:t&selector=wanted")
		r.equal(r.drain("topics/t", "subscription=s", 1)[""], "1")
		r.expect("q", "2")
	})
}

func TestARefusedDeleteLeavesEveryPart(t *testing.T) {
	onBoth(t, []string{"auto_create: true"}, func(r *rig) {
		r.receive("topics/t", "subscription=s")
		// Whichever part has the one message, the others are empty.
		for unit := range 6 {
			r.want(200, "ids", fmt.Sprintf(`POST /v1/topics/t/messages [{"body": "0", "unit_of_order": "u%d"}]`, unit))
			r.want(409, "still has messages (1)", "DELETE /v1/topics/t")
			r.drain("topics/t", "subscription=s", 1)
		}
		r.want(200, "ids", "POST /v1/topics/t/messages "+round("1"))
		stale := []string{r.dryRun(20, "", "DELETE /v1/topics/t?force"), r.dryRun(20, "", "DELETE /v1/topics/t/subscriptions/s")}
		r.expectRounds("topics/t", "subscription=s", "1")
		r.send("topics/t", "unseen")
		for _, line := range stale {
			r.want(412, "nothing was done", line)
		}
		r.want(200, "ids", "POST /v1/topics/t/messages "+round("2"))
		r.want(200, `{"count":21}`, r.dryRun(21, "", "DELETE /v1/topics/t?force"))
		r.want(404, "", "GET /v1/topics/t/subscriptions/s")
	})
}

func TestAMoveInAClusterStopsAtTheQuota(t *testing.T) {
	r := startCrew(t, "queues: {q: {distribution: distributed}, small: {quota: {messages: 10}, send_timeout: 10ms}}").a
	r.want(200, "ids", "POST /v1/queues/q/messages "+round("1"))
	r.want(200, "ids", "POST /v1/queues/q/messages "+round("2"))
	r.want(429, "stopped after 10 messages", "POST /v1/queues/q/move?to=small")
	r.want(200, `"messages":30,`, "GET /v1/queues/q")
	r.want(200, `"messages":10,`, "GET /v1/queues/small")
	r.contains(r.want(200, "", "GET /v1/queues"), `"messages":10,`)
}

func TestAMoveIntoATopicThatDropsItsOldestStopsAtTheQuota(t *testing.T) {
	onBoth(t, []string{"queues: {q: {}}", "topics: {t: {on_full: drop-oldest, quota: {messages: 3}, send_timeout: 10ms}}"}, func(r *rig) {
		r.receive("topics/t", "subscription=s")
		r.want(200, "ids", "POST /v1/queues/q/messages "+round("1"))
		r.want(200, "ids", "POST /v1/queues/q/messages "+round("2"))
		r.want(429, "stopped after", "POST /v1/queues/q/move?to=topic:t")
		var left, taken struct{ Messages, Dropped int }
		r.must(json.Unmarshal([]byte(r.want(200, "", "GET /v1/queues/q")), &left))
		r.must(json.Unmarshal([]byte(r.want(200, "", "GET /v1/topics/t/subscriptions/s")), &taken))
		r.equal(fmt.Sprint(left.Messages+taken.Messages, taken.Dropped), "40 0")
	})
}

func TestDeletingABridgeCountsItsSubscription(t *testing.T) {
	onBoth(t, []string{"topics: {t: {}}", "queues: {out: {}}"}, func(r *rig) {
		r.want(200, "", `POST /v1/bridges {"name": "b", "definition": {"source": "topic:t", "target": "queue:out", "subscription": "mine"}}`)
		r.await(`state":"forwarding"`, "/v1/bridges/b")
		r.want(200, "", "POST /v1/bridges/b/stop")
		r.send("topics/t", "1", "2", "3")
		r.want(200, `"bridge":"b"`, "GET /v1/topics/t/subscriptions/mine")
		r.want(409, "is that of bridge b", "DELETE /v1/topics/t/subscriptions/mine")
		r.dryRun(3, "Bridge b has yet to forward them", "POST /v1/topics/t/purge?subscription=mine")
		remove := r.dryRun(3, "its subscription to topic:t (3)", "DELETE /v1/bridges/b?force")
		r.send("topics/t", "4")
		r.want(412, "4 messages, and the dry run showed 3", remove)
		r.want(200, `"messages":4,`, "GET /v1/topics/t/subscriptions/mine")
		r.want(200, `{"count":4,`, r.dryRun(4, "", "DELETE /v1/bridges/b?force"))
		r.want(404, "", "GET /v1/topics/t/subscriptions/mine")
	})
}

func TestABridgeThatIsNotDurableIsDeletedOnlyWithWhatWasShown(t *testing.T) {
	r := start(t, "topics: {t: {}}", "queues: {out: {}}")
	r.want(200, "", `POST /v1/bridges {"name": "b", "definition": {"source": "topic:t", "target": "queue:out", "durable": false, "qos": "at-most-once"}}`)
	r.await(`"state":"forwarding"`, "/v1/bridges/b")
	holdUp := func(body string) {
		r.want(200, "", "POST /v1/queues/out/pause?incoming")
		r.send("topics/t", body)
		r.await(`"pending":1,`, "/v1/bridges/b")
	}
	holdUp("shown")
	stale := r.dryRun(1, "", "DELETE /v1/bridges/b?force")
	r.want(200, "", "POST /v1/queues/out/resume")
	r.want(200, "", "POST /v1/bridges/b/retry")
	r.expect("out", "shown")
	r.await(`"pending":0,`, "/v1/bridges/b")
	holdUp("unseen")
	r.want(412, "other messages", stale)
	r.want(200, `{"count":1,`, r.dryRun(1, "", "DELETE /v1/bridges/b?force"))
}

func TestABusyTopicLosesNothingToTheDeletionOfOtherSubscriptions(t *testing.T) {
	onBoth(t, []string{"topics: {t: {}}"}, func(r *rig) {
		r.receive("topics/t", "subscription=stays")
		const rounds = "0123456789"
		var sending sync.WaitGroup
		sending.Go(func() {
			for _, body := range rounds {
				r.want(200, "ids", "POST /v1/topics/t/messages "+round(string(body)))
			}
		})
		for range 10 {
			r.receive("topics/t", "subscription=goes&ack=auto")
			r.want(200, "", "DELETE /v1/topics/t/subscriptions/goes?dry_run")
			r.want(200, "", "DELETE /v1/topics/t/subscriptions/goes")
		}
		sending.Wait()
		r.expectRounds("topics/t", "subscription=stays", rounds)
	})
}

func TestAnImportedDestinationIsMovedAndDeletedAsShown(t *testing.T) {
	t.Parallel()
	const queues = "queues: {spare: {}}"
	far := silent(t)
	test := func(r *rig, leave func()) {
		r.want(200, "", "POST /v1/saf/hq/pause?forwarding")
		r.want(200, "ids", "POST /v1/queues/hq/messages "+round("1"))
		move := r.dryRun(20, "", `POST /v1/saf/hq/move {"to": "spare"}`)
		r.want(200, "ids", "POST /v1/queues/hq/messages "+round("2"))
		r.want(200, `{"count":20}`, move)
		r.expectRounds("queues/spare", "", "1")
		r.want(409, "is in the config", "DELETE /v1/saf/hq?force&dry_run")
		leave()
		r.want(409, "still has messages", "DELETE /v1/saf/hq")
		r.want(200, `{"count":20,`, r.dryRun(20, "", "DELETE /v1/saf/hq?force"))
	}
	t.Run("single", func(t *testing.T) {
		r := start(t, queues, "saf: {hq: {target: 'ferry://"+far+"?queue=q'}}")
		test(r, func() { r.reload(queues) })
	})
	t.Run("cluster", func(t *testing.T) {
		w := startCrew(t, queues, "saf: {hq: {target: 'ferry://"+far+"?queue=q', distribution: distributed}}")
		test(w.a, func() {
			for _, r := range []*rig{w.a, w.b, w.c} {
				r.reload(queues)
			}
			w.settle(w.a, w.b, w.c)
		})
	})
}

func TestDeadLettersThatCameAfterTheDryRunStay(t *testing.T) {
	r := start(t, "queues: {q: {}}")
	none := r.dryRun(0, "", "POST /v1/dead-letters/purge?all")
	r.buryFrom("queue:q", "", "1")
	purge := r.dryRun(1, "", "POST /v1/dead-letters/purge?all")
	r.buryFrom("queue:q", "", "2", "3")
	replay := r.dryRun(3, "", "POST /v1/dead-letters/replay?all")
	r.buryFrom("queue:q", "", "4")
	r.want(200, `{"purged":0}`, none)
	r.want(200, `{"purged":1}`, purge)
	r.want(200, `{"replayed":2,`, replay)
	r.expect("q", "2", "3")
	r.dryRun(1, "", "POST /v1/dead-letters/purge?all")
}

func TestALetterWhoseOriginIsGoneHoldsUpNoOther(t *testing.T) {
	r := start(t, "queues: {q: {}}", "topics: {t: {}}")
	r.receive("topics/t", "subscription=stays")
	r.buryFrom("topic:t", "left", "a")
	r.buryFrom("queue:q", "", "1")
	r.buryFrom("gone", "", "b")
	r.buryFrom("topic:t", "stays", "2")
	r.buryFrom("topic:t", "left", "c")
	r.buryFrom("queue:q", "", "3")
	text := r.want(404, "stopped after 3 messages", "POST /v1/dead-letters/replay?all")
	r.contains(text, `no subscription \"left\"`)
	r.contains(text, "bridge gone is no longer defined")
	r.expect("q", "1", "3")
	r.equal(r.drain("topics/t", "subscription=stays", 1)[""], "2")
	r.want(200, `{"replayed":3,`, "POST /v1/dead-letters/replay?all&to=q")
	r.expect("q", "a", "b", "c")
}

func (r *rig) defined(name string) (d api.Defined) {
	r.t.Helper()
	r.must(json.Unmarshal([]byte(r.want(200, "", "GET /v1/bridges/"+name+"/definition")), &d))
	return d
}

func TestAnEditOfAStaleDefinitionIsRefused(t *testing.T) {
	onBoth(t, []string{"queues: {in: {}, one: {}, two: {}}"}, func(r *rig) {
		r.want(200, "", `POST /v1/bridges {"name": "b", "definition": {"source": "queue:in", "target": "queue:one"}}`)
		r.await(`"version"`, "/v1/bridges/b/definition")
		version := r.defined("b").Version
		edit := func(keys string) string {
			return fmt.Sprintf(`PUT /v1/bridges/b {"version": %q, "definition": {"source": "queue:in", %s}}`, version, keys)
		}
		r.want(200, "", edit(`"target": "queue:two"`))
		r.want(412, "has been edited since", edit(`"target": "queue:one", "notes": "mine"`))
		r.await(`"target":"queue:two"`, "/v1/bridges/b/definition")
	})
}

func TestAnOrphanKeepsItsDefinitionToBeDefinedAgain(t *testing.T) {
	r := start(t, reading(`selector: "region = 'eu'", max_hops: 3`))
	r.await(`"state":"forwarding"`, "/v1/bridges/b")
	r.reload("topics: {t: {}}")
	r.restart()
	r.dryRun(0, "and will have no selector", `POST /v1/bridges {"name": "b", "definition": {"source": "topic:t", "target": "queue:out"}}`)
	keys, err := json.Marshal(r.defined("b").Definition)
	r.must(err)
	r.equal(string(keys), `{"max_hops":3,"qos":"exactly-once","selector":"region = 'eu'","source":"topic:t","target":"queue:out"}`)
	r.want(200, `"defined_in":"console"`, r.dryRun(0, `"warnings":[]`, `POST /v1/bridges {"name": "b", "definition": `+string(keys)+"}"))
}

func TestAChangeOfSourceAndACloneSayWhatTheyStrandAndRepeat(t *testing.T) {
	r := start(t, "topics: {t: {}, u: {}}", "queues: {in: {}, out: {}}")
	define := func(request, name, source string) string {
		return fmt.Sprintf(`%s {"name": %q, "definition": {"source": %q, "target": "queue:out"}}`, request, name, source)
	}
	r.want(200, "", define("POST /v1/bridges", "b", "topic:t"))
	r.await(`"state":"forwarding"`, "/v1/bridges/b")
	r.want(200, "", "POST /v1/bridges/b/stop")
	r.send("topics/t", "1", "2")
	r.dryRun(0, `"warnings":[]`, define("PUT /v1/bridges/b", "b", "topic:t"))
	r.dryRun(0, "gets each message twice", "POST /v1/bridges/b/clone?name=c")
	edit := r.dryRun(2, "leaves behind subscription ferry.test.b of topic:t", define("PUT /v1/bridges/b", "b", "topic:u"))
	r.want(200, `"source":"topic:t"`, "GET /v1/bridges/b")
	r.want(412, "nothing was done", strings.Replace(edit, "topic:u", "queue:in", 1))
	r.send("topics/t", "3")
	r.want(200, `"source":"topic:u"`, edit)

	stream := natspeer.Start(t, natspeer.Options{}).NewStream(t, jetstream.StreamConfig{})
	r.want(200, "", r.dryRun(0, "read from its start", define("PUT /v1/bridges/b", "b", stream.URL())))
	r.contains(r.want(200, "from its start", "POST /v1/bridges/b/clone?name=c&dry_run"), `"uncounted":true`)
	r.want(404, "", "GET /v1/bridges/c")
	r.dryRun(0, "read from its start", define("PUT /v1/bridges/b", "b", "kafka://$CLOSED?topic=log"))
	r.dryRun(0, `"warnings":[]`, define("PUT /v1/bridges/b", "b", "kafka://$CLOSED?topic=log&start=new"))
}

func TestADefinitionSaysWhatItsBridgeWouldDrop(t *testing.T) {
	onBoth(t, []string{"queues: {in: {}, out: {}}", "topics: {t: {}}"}, func(r *rig) {
		define := func(request, keys string) string {
			return request + ` {"name": "b", "definition": {"source": "queue:in", "started": false, ` + keys + "}}"
		}
		const picky = `"target": "queue:out", "selector": "wanted"`
		r.want(200, "ids", `POST /v1/queues/in/messages [{"body": "1", "properties": {"wanted": true}}, {"body": "2"}, {"body": "3"}]`)
		r.dryRun(3, "topic:t has no subscription", define("POST /v1/bridges", `"target": "topic:t"`))
		r.receive("topics/t", "subscription=s")
		r.dryRun(0, `"warnings":[]`, define("POST /v1/bridges", `"target": "topic:t"`))
		r.dryRun(2, "does not match (2)", define("POST /v1/bridges", picky+`, "unmatched": "drop"`))
		keeping := r.dryRun(0, `"warnings":[]`, define("POST /v1/bridges", picky+`, "unmatched": "dead-letter"`))
		r.want(412, "nothing was done", strings.Replace(keeping, "dead-letter", "drop", 1))
		r.want(200, "", keeping)
		r.await(`"version"`, "/v1/bridges/b/definition")
		r.want(200, "", r.dryRun(2, "does not match (2)", define("PUT /v1/bridges/b", picky+`, "unmatched": "drop"`)))
		r.await(`"drop"`, "/v1/bridges/b/definition")
		r.dryRun(0, `"warnings":[]`, define("PUT /v1/bridges/b", picky+`, "unmatched": "drop", "notes": "the same route"`))
		remote := `POST /v1/bridges {"name": "c", "definition": {"source": "amqp://` + silent(t) + `?queue=q", "unmatched": "drop", ` + picky + "}}"
		r.dryRun(0, `"uncounted":true`, remote)
	})
}

func TestTheDryRunOfAMoveSaysWhatItsDestinationWillNotKeep(t *testing.T) {
	r := start(t, "queues: {q: {}, small: {quota: {messages: 3}}}", "topics: {t: {}}", "saf: {hq: {target: 'ferry://"+silent(t)+"?queue=q'}}")
	r.send("queues/small", "1")
	r.receive("topics/t", "subscription=passing&durable=false")
	for from, queue := range map[string]string{"queues/q": "queues/q", "saf/hq": "queues/hq"} {
		r.send(queue, "1", "2")
		r.dryRun(2, `"warnings":[]`, "POST /v1/"+from+"/move?to=small")
		r.send(queue, "3")
		r.dryRun(3, "queue:small has room for only 2", "POST /v1/"+from+"/move?to=small")
		r.dryRun(3, "No subscription of topic:t is durable", "POST /v1/"+from+"/move?to=topic:t")
	}
	r.receive("topics/t", "subscription=s")
	r.dryRun(3, `"warnings":[]`, "POST /v1/queues/q/move?to=topic:t")
}

func TestTheDryRunOfAReplaySaysWhichLettersWouldStay(t *testing.T) {
	r := start(t, "queues: {q: {}, in: {}, small: {quota: {messages: 1}}}", "topics: {t: {}}",
		"bridges: {b: {source: 'queue:in', target: 'queue:q'}}", "saf: {hq: {target: 'ferry://"+silent(t)+"?queue=q'}}")
	const replay = "POST /v1/dead-letters/replay?all"
	r.receive("topics/t", "subscription=stays")
	for origin, subscription := range map[string]string{"queue:q": "", "topic:t": "stays", "b": "", "saf.hq": "", "queue:hq": ""} {
		r.buryFrom(origin, subscription, "1")
	}
	r.dryRun(5, `"warnings":[]`, replay)
	r.want(404, "does not exist", replay+"&to=nowhere&dry_run")
	r.dryRun(5, "queue:small has room for only 1", replay+"&to=small")
	r.want(200, "", "POST /v1/queues/q/pause")
	r.want(503, "is paused", replay+"&to=q&dry_run")
	for origin, subscription := range map[string]string{"queue:gone": "", "topic:t": "left", "gone": "", "saf.gone": ""} {
		r.buryFrom(origin, subscription, "2")
	}
	r.dryRun(9, "gone or paused (5) stay", replay)
	r.want(404, "stopped after 4 messages", replay)
}

func TestAReplayReachesASubscriptionWhoseSelectorHasChanged(t *testing.T) {
	r := start(t, "topics: {t: {}}")
	r.receive("topics/t", "subscription=s&selector=wanted")
	r.buryFrom("topic:t", "s", "1")
	r.want(200, `{"replayed":1,`, "POST /v1/dead-letters/replay?all")
	r.want(200, `"messages":1,`, "GET /v1/topics/t/subscriptions/s")
}
