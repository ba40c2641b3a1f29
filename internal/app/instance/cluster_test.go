package instance

import (
	"fmt"
	"strings"
	"testing"
)

const spread = "queues: {d: {distribution: distributed}, on-a: {placement: {members: [a]}}, on-b: {placement: {members: [b]}}}"

func TestAnyMemberServesAnyQueue(t *testing.T) {
	w := startCrew(t, spread)
	w.b.send("queues/on-a", "1", "2")
	got := w.c.receive("queues/on-a", "max=1")
	w.a.want(200, `"in_flight":1`, "GET /v1/queues/on-a")
	w.b.want(200, `"count":1`, "POST /v1/receipts/"+got.Receipt+"/ack")
	w.a.want(404, "no open receipt", "POST /v1/receipts/"+got.Receipt+"/ack")
	w.c.want(200, `"body":"2"`, "GET /v1/queues/on-a/messages")
	w.c.expect("on-a", "2")
	w.c.want(404, "declare it", "POST /v1/queues/none/messages []")
	w.c.want(400, "selector", "POST /v1/queues/d/receive?selector=(")
}

func TestADistributedQueueKeepsUnitsInOrderAsMembersComeAndGo(t *testing.T) {
	w := startCrew(t, spread)
	for _, member := range "abc" {
		w.a.equal(fmt.Sprint(strings.Count(w.a.holders("d~"), "="+string(member))), "2")
	}
	w.a.want(200, "ids", "POST /v1/queues/d/messages "+round("1"))
	d := w.join("d")
	d.want(200, "ids", "POST /v1/queues/d/messages "+round("2"))
	w.a.must(w.b.Close())
	w.c.want(200, "ids", "POST /v1/queues/d/messages "+round("3"))
	w.settle(w.a, w.c, d)
	d.want(200, `"messages":60,`, "GET /v1/queues/d")
	w.a.expectRounds("queues/d", "", "123")
}

func TestSendsWithoutAUnitAreBalanced(t *testing.T) {
	w := startCrew(t, spread)
	for range 12 {
		w.a.send("queues/d", "x")
	}
	for part := range 6 {
		w.b.want(200, `"messages":2,`, fmt.Sprint("GET /v1/queues/d~", part+1))
	}
	pages := 0
	for after := "0"; after != ""; pages++ {
		text := w.b.want(200, "", "GET /v1/queues/d/messages?limit=3&after="+after)
		_, after, _ = strings.Cut(text, `"next":"`)
		after, _, _ = strings.Cut(after, `"`)
	}
	w.a.equal(fmt.Sprint(pages), "4")
	w.c.want(200, `"count":12`, "POST /v1/queues/d/purge")
}

func TestASendWithoutAUnitPassesOverFullParts(t *testing.T) {
	w := startCrew(t, "queues: {d: {distribution: distributed, quota: {messages: 1}, send_timeout: 0s}}")
	w.a.want(200, "ids", `POST /v1/queues/d/messages [{"unit_of_order": "u"}]`)
	for _, r := range []*rig{w.a, w.b, w.c, w.a, w.b} {
		r.send("queues/d", "x")
	}
	w.c.want(429, "quota", `POST /v1/queues/d/messages [{}]`)
}

func TestATransactionAcrossMembersIsAllOrNone(t *testing.T) {
	w := startCrew(t, "queues: {d: {distribution: distributed}, in: {placement: {members: [a]}}, small: {placement: {members: [b]}, quota: {messages: 1}, send_timeout: 0s}}")
	w.c.send("queues/in", "x")
	w.c.send("queues/small", "full")
	transaction := fmt.Sprintf(`POST /v1/transactions {"acks": [%q], "sends": [{"queue": "d", "messages": %s}, {"queue": "small", "messages": [{"body": "y"}]}]}`,
		w.c.receive("queues/in", "wait=20s").Receipt, round("1"))
	w.b.want(429, "quota", transaction)
	w.a.want(200, `"messages":0,`, "GET /v1/queues/d")
	w.a.expect("small", "full")

	w.a.key, w.b.key = "once", "once"
	w.b.want(200, "ids", transaction)
	w.a.must(w.c.Close())
	w.settle(w.a, w.b)
	w.a.want(200, `"repeated":true`, transaction)
	w.a.expect("in")
	w.a.expect("small", "y")
	w.a.expectRounds("queues/d", "", "1")
}

func TestAKeyHoldsAtEveryMember(t *testing.T) {
	w := startCrew(t, spread)
	w.a.key, w.b.key = "k", "k"
	w.a.want(200, "ids", "POST /v1/queues/d/messages "+round("1"))
	w.b.want(200, `"repeated":true`, "POST /v1/queues/d/messages "+round("1"))
	w.c.expectRounds("queues/d", "", "1")
}

func TestAnAckFailsOnceItsQueueHasMoved(t *testing.T) {
	w := startCrew(t, "queues: {q: {placement: {preferred: a}}}")
	w.c.send("queues/q", "1")
	got := w.c.receive("queues/q", "")
	w.c.migrate("q", "b")
	w.c.want(409, "comes again", "POST /v1/receipts/"+got.Receipt+"/ack")
	w.a.expect("q", "1")
}

func TestEverySubscriberOfAPartitionedTopicGetsAll(t *testing.T) {
	w := startCrew(t, "topics: {t: {distribution: distributed}}")
	w.a.receive("topics/t", "subscription=one")
	w.b.receive("topics/t", "subscription=two")
	w.c.want(200, "ids", "POST /v1/topics/t/messages "+round("1"))
	w.a.must(w.b.Close())
	w.a.want(200, "ids", "POST /v1/topics/t/messages "+round("2"))
	w.c.expectRounds("topics/t", "subscription=one", "12")
	w.a.expectRounds("topics/t", "subscription=two", "12")
	w.a.want(200, "count", "DELETE /v1/topics/t/subscriptions/one")
	w.c.want(404, "no subscription", "GET /v1/topics/t/subscriptions/one")
}

func TestMessagesReachAnotherMembersQueueByRedirectMoveAndReplay(t *testing.T) {
	w := startCrew(t, `queues:
  in: {placement: {members: [a]}, redelivery: {limit: 0}, error_destination: "queue:errors"}
  errors: {placement: {members: [b]}}
  last: {placement: {members: [c]}, redelivery: {limit: 0}}`)
	w.c.send("queues/in", "1")
	w.c.want(200, "count", "POST /v1/receipts/"+w.c.receive("queues/in", "").Receipt+"/release")
	w.c.receive("queues/in", "")
	// A browse would show it between its commit and the moment that the queue counts it.
	w.a.await(`"messages":1,`, "/v1/queues/errors")
	w.a.want(200, `"count":1`, "POST /v1/queues/errors/move?to=queue:last")
	w.a.want(200, "count", "POST /v1/receipts/"+w.a.receive("queues/last", "wait=20s").Receipt+"/release")
	w.a.receive("queues/last", "")
	w.b.await(`"dead_letters":{"messages":1,`, "/v1/status")
	w.b.want(200, `"replayed":1`, "POST /v1/dead-letters/replay?all=true&to=queue:errors")
	w.c.expect("errors", "1")
	w.a.await(`"dead_letters":{"messages":0,`, "/v1/status")
}

func TestAQueueIsCreatedByItsFirstUseAtAnyMember(t *testing.T) {
	w := startCrew(t, "auto_create: true", "defaults: {queues: {distribution: distributed}}")
	w.a.send("queues/new", "1")
	w.b.expect("new", "1")
	w.c.want(400, "does not end in", `POST /v1/queues/other~1/messages [{}]`)
	w.c.want(200, "count", "DELETE /v1/queues/new")
	w.c.want(404, "does not exist", "GET /v1/queues/new")
	w.c.await(`"work":[]`, "/v1/cluster")
	w.a.send("queues/new", "2")
	w.b.expect("new", "2")
}

func TestAQueueIsCutAnewOnlyOnceItIsEmpty(t *testing.T) {
	w := startCrew(t, "queues: {d: {}}")
	w.a.want(200, "ids", "POST /v1/queues/d/messages "+round("1"))
	for _, r := range []*rig{w.a, w.b, w.c} {
		r.equal(r.reload("queues: {d: {distribution: distributed}}"), "change the placement of queue d")
	}
	w.b.await("is to have 6 parts, and keeps its 1", "/v1/cluster")
	w.a.want(200, "ids", "POST /v1/queues/d/messages "+round("2"))
	for unit, got := range w.a.drain("queues/d", "", 40) {
		w.a.equal(unit+got, unit+"12")
	}
	w.b.await(`"name":"d~6"`, "/v1/cluster")
	w.c.want(200, "ids", "POST /v1/queues/d/messages "+round("3"))
	w.c.expectRounds("queues/d", "", "3")
}
