package instance

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ferry/ferry/internal/testing/testpeer/pgpeer"
)

func TestEachMigrationSaysWhetherWorkMovesAndMovesBack(t *testing.T) {
	w := startCrew(t, `queues:
  always: {placement: {members: [b, c], preferred: b, migration: always}}
  failure: {placement: {members: [b, c], preferred: b}}
  never: {placement: {preferred: b, migration: off}}`)
	w.a.equal(w.a.holders(""), "always=b failure=b never=b")
	w.a.must(w.b.Close())
	w.settle(w.a, w.c)
	w.a.equal(w.a.holders(""), "always=c failure=c never=")
	w.a.want(503, "waits for member b", "GET /v1/queues/never")

	b := w.join("b")
	w.settle(w.a, b, w.c)
	w.a.equal(w.a.holders(""), "always=b failure=c never=b")
	w.a.want(409, "does not let that hold it", `POST /v1/cluster/migrate {"name": "always", "member": "a"}`)
	w.a.want(404, `did you mean`, `POST /v1/cluster/migrate {"name": "alwys", "member": "a"}`)
	w.a.migrate("always", "c")
	w.c.migrate("queue:never", "a")
	w.settle(w.a, b, w.c)
	w.a.equal(w.a.holders(""), "always=c failure=c never=a")
}

func TestWorkThatWaitsForAForgottenMemberGoesToAnother(t *testing.T) {
	w := startCrew(t, "queues: {q: {placement: {preferred: c, migration: off}}, d: {distribution: distributed, placement: {members: [a, b, c], migration: off}}}")
	w.a.equal(fmt.Sprint(strings.Count(w.a.holders("d~"), "=c")), "1")
	w.a.send("queues/q", "1")
	w.a.want(409, "stop it first", "DELETE /v1/cluster/members/c")
	w.a.must(w.c.Close())
	w.settle(w.a, w.b)
	w.a.want(200, `{"name":"d","state":"unavailable"`, "GET /v1/queues")
	w.a.want(200, "", "DELETE /v1/cluster/members/c")
	w.settle(w.a, w.b)
	w.b.expect("q", "1")
}

func TestABridgeIsOperatedFromAnyMemberAndKeepsItsOrdersWhenItMoves(t *testing.T) {
	w := startCrew(t, "queues: {in: {distribution: distributed}, out: {distribution: distributed}}",
		"bridges: {x: {source: 'queue:in', target: 'queue:out', placement: {preferred: a}}}")
	w.a.await(`"state":"forwarding"`, "/v1/bridges/x")
	w.b.want(200, `"state":"standby"`, "GET /v1/bridges/x")
	w.b.want(200, "ids", "POST /v1/queues/in/messages "+round("1"))
	w.c.await(`"forwarded":20`, "/v1/bridges/x")
	w.b.want(200, `"state":"stopped"`, "POST /v1/bridges/x/stop")
	w.b.want(200, "ids", "POST /v1/queues/in/messages "+round("2"))
	w.b.migrate("x", "c")
	w.a.await(`"state":"stopped"`, "/v1/bridges/x")
	w.a.want(200, "", "POST /v1/bridges/x/start")
	w.b.expectRounds("queues/out", "", "12")
}

func TestAStoredBridgeIsEveryMembers(t *testing.T) {
	w := startCrew(t)
	w.a.want(200, "", `POST /v1/bridges {"name": "x", "definition": {"source": "queue:in", "target": "queue:out", "placement": {"members": ["b"]}}}`)
	w.c.await(`"member_state":"forwarding"`, "/v1/bridges/x")
	w.c.want(409, "already", `POST /v1/bridges {"name": "x", "definition": {"source": "queue:in", "target": "queue:out"}}`)
	w.c.send("queues/in", "1")
	w.a.equal(w.a.drain("queues/out", "", 1)[""], "1")
	w.c.want(200, "", `PUT /v1/bridges/x {"definition": {"source": "queue:in", "target": "queue:other", "placement": {"members": ["c"]}}}`)
	w.a.await(`"member":"c","member_state":"forwarding"`, "/v1/bridges/x")
	w.c.send("queues/in", "2")
	w.c.equal(w.c.drain("queues/other", "", 1)[""], "2")
	w.c.await(`"pending":0`, "/v1/bridges/x")
	w.a.want(200, "", "DELETE /v1/bridges/x")
	w.b.await(`"bridges":[]`, "/v1/bridges")
}

func TestADistributedImportedDestinationForwardsOverTheLinkToAnyMember(t *testing.T) {
	remover := startCrew(t, spread)
	shop := &crew{t: t, url: pgpeer.URL(t), lines: []string{fmt.Sprintf("saf: {hq: {target: 'ferry://%s?queue=d', distribution: distributed}}", remover.b.address)}}
	a, b := shop.join("a"), shop.join("b")
	shop.settle(a, b)
	a.want(200, `"forwarding_paused":true`, "POST /v1/saf/hq/pause?forwarding=true")
	b.want(200, "ids", "POST /v1/queues/hq/messages "+round("1"))
	a.want(200, `"pending":20`, "GET /v1/saf/hq")
	a.want(200, `"body":"1"`, "GET /v1/saf/hq/messages")
	b.want(200, `"forwarding_paused":false`, "POST /v1/saf/hq/resume")
	a.must(b.Close())
	a.want(200, "ids", "POST /v1/queues/hq/messages "+round("2"))
	remover.c.expectRounds("queues/d", "", "12")
	a.await(`"forwarded":40`, "/v1/saf")
}

func TestMembersWhoseConfigsDisagreeSaySo(t *testing.T) {
	w := startCrew(t, spread)
	w.c.reload(spread, "bridges: {x: {source: 'queue:on-a', target: 'queue:on-b'}}")
	w.a.await("the configs of members a and c disagree on bridges.x", "/v1/status")
	w.a.await(`"member":"c","member_state":"forwarding"`, "/v1/bridges")
	w.c.reload(spread)
	w.a.await(`"warnings":[]`, "/v1/cluster")
}

func TestTheQuotaIsTheWholeClusters(t *testing.T) {
	w := startCrew(t, spread, "quota: {messages: 2}")
	w.c.send("queues/on-a", "1", "2")
	w.b.await("ferry_store_room_messages 0", "/metrics")
	w.c.want(429, "quota", `POST /v1/queues/on-b/messages [{}]`)
	if text := w.b.want(200, `ferry_cluster_member_up{member="c"} 1`, "GET /metrics"); strings.Contains(text, `queue="on-a"`) {
		t.Error("a member's metrics have another's queue")
	}
}

func TestAGuaranteeNamesTheLimitOnOrderOfADistributedEnd(t *testing.T) {
	w := startCrew(t, "queues: {cut: {distribution: distributed}}", `bridges: {reads: {source: "queue:cut", target: "queue:out"}}`,
		`saf: {hq: {target: "queue:out", distribution: distributed}}`)
	w.a.await("queue:cut is distributed", "/v1/bridges/reads")
	w.a.await("queue:hq is distributed", "/v1/saf/hq")
	w.a.want(200, "queue:cut is distributed", `POST /v1/bridge-checks {"definition": {"source": "queue:out", "target": "queue:cut"}}`)
}

func TestANewPasswordForTheDatabaseAwaitsARestart(t *testing.T) {
	r := startCrew(t).a
	r.head = strings.Replace(r.head, "store: {", "store: {password: hush, ", 1)
	r.equal(r.reload(), "restart-needed store")
}
