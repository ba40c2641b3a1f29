package instance

import (
	"regexp"
	"strings"
	"testing"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/deadletter"
)

func TestOrdersOutliveRestartsAndReloads(t *testing.T) {
	lines := func(started string) []string {
		return []string{"users: {ann: {token: hush, role: admin}}", "bridges: {b: {source: 'queue:in', target: 'queue:out', started: " + started + "}}"}
	}
	r := start(t, lines("false")...)
	r.token = "hush"
	r.want(409, "nothing to try again", "POST /v1/bridges/b/retry")
	r.want(200, "", "POST /v1/bridges/b/start")
	r.restart()
	r.send("queues/in", "1")
	r.expect("out", "1")
	r.reload(lines("true")...)
	r.reload(lines("false")...)
	r.want(200, "started: false", "GET /v1/bridges/b")
	r.want(200, "", "POST /v1/bridges/b/stop")
	r.reload(lines("true")...)
	r.restart()
	r.want(200, `"state":"stopped","detail":"stopped by ann at `, "GET /v1/bridges/b")
}

// backlog has two messages in the journal of bridge b, whose target is paused.
func backlog(t *testing.T, source, to string) *rig {
	r := start(t, "bridges: {b: {source: '"+source+"', target: 'queue:out', buffer: {bytes: 1MiB}, reconnect: {min: 50ms, max: 50ms}}}")
	r.await(`"state":"forwarding"`, "/v1/bridges/b")
	r.want(200, "", "POST /v1/queues/out/pause?incoming")
	r.send(to, "1", "2")
	r.await(`"pending":2`, "/v1/bridges/b")
	return r
}

func TestADrainTakesNoMoreAndStaysStopped(t *testing.T) {
	r := backlog(t, "queue:in", "queues/in")
	r.want(200, "", "POST /v1/bridges/b/drain")
	r.send("queues/in", "3")
	r.restart()
	r.want(200, "", "POST /v1/queues/out/resume")
	r.await(`"state":"stopped","detail":"drained by`, "/v1/bridges/b")
	r.expect("out", "1", "2")
	r.restart()
	r.want(200, `"detail":"drained by`, "GET /v1/bridges/b")
	r.want(200, "", "POST /v1/bridges/b/start")
	r.expect("out", "3")
}

func TestAnOrphanIsDrainedAndThenDeleted(t *testing.T) {
	r := backlog(t, "topic:t", "topics/t")
	if changes := r.reload(); !strings.Contains(changes, "remove bridge b, which stays as an orphan with its pending messages (2)") {
		t.Error(changes)
	}
	r.restart()
	r.want(200, `"state":"orphaned"`, "GET /v1/bridges/b")
	r.want(409, "still has messages (2)", "DELETE /v1/bridges/b")
	r.want(409, "no longer defined", "POST /v1/bridges/b/start")
	r.want(200, `"defined_in":""`, "POST /v1/bridges/b/drain")
	r.await("an orphan that is being drained", "/v1/bridges/b")
	r.want(200, "", "POST /v1/queues/out/resume")
	r.await("it is no longer defined; it has left behind subscription ferry.test.b", "/v1/bridges")
	r.expect("out", "1", "2")
	r.want(200, "ferry.test.b", "GET /v1/subscriptions")
	r.want(200, `{"count":0,"left_behind":[],"still_in_file":false}`, "DELETE /v1/bridges/b")
	r.want(200, `{"subscriptions":[]}`, "GET /v1/subscriptions")
	r.want(404, "", "DELETE /v1/bridges/b")
}

func TestDeletingABridgeOfTheFileLeavesItStopped(t *testing.T) {
	r := backlog(t, "topic:t", "topics/t")
	r.want(200, "", "POST /v1/bridges/b/stop")
	r.send("topics/t", "3")
	r.want(409, "still has messages (3)", "DELETE /v1/bridges/b")
	r.want(200, `{"count":3,"left_behind":[],"still_in_file":true}`, "DELETE /v1/bridges/b?force")
	r.restart()
	r.want(200, `{"subscriptions":[]}`, "GET /v1/subscriptions")
	r.want(200, `"detail":"deleted by`, "GET /v1/bridges/b")
	r.want(200, "", "POST /v1/queues/out/resume")
	r.want(200, `"received":0`, "POST /v1/bridges/b/start")
	r.await(`"state":"forwarding"`, "/v1/bridges/b")
	r.send("topics/t", "4")
	r.expect("out", "4")
}

func TestDeletingAnOrphanSparesItsHeirsSubscription(t *testing.T) {
	r := backlog(t, "topic:t", "topics/t")
	r.reload("bridges: {renamed: {source: 'topic:t', target: 'queue:new', subscription: ferry.test.b, started: false}}")
	r.send("topics/t", "3")
	r.want(200, `{"count":2,"left_behind":["the subscription ferry.test.b, which bridge renamed has too"]`, "DELETE /v1/bridges/b?force")
	r.want(200, "", "POST /v1/bridges/renamed/start")
	r.expect("new", "3")
}

func TestDeleteSaysWhatItLeavesBehind(t *testing.T) {
	r := start(t, "saf: {far: {target: 'nats://$CLOSED?subject=s'}, near: {target: 'queue:out'}}", "queues: {out: {}}")
	r.want(200, "", create("b", `"source":"queue:in","target":"nats://ann:hush@$CLOSED?subject=s"`))
	r.want(409, "cannot reach an end", "DELETE /v1/bridges/b")
	r.await(`"state":"blocked"`, "/v1/bridges/b")
	r.want(200, "ferry.test.b at: target: ", "DELETE /v1/bridges/b?force")
	r.send("queues/far", "1")
	r.want(200, "", "POST /v1/saf/far/retry")
	r.want(409, "in the config", "DELETE /v1/saf/far?force")
	r.reload("queues: {out: {}}")
	r.restart()
	r.want(409, "still has messages (1)", "DELETE /v1/saf/far")
	r.want(200, `{"count":1,"left_behind":["any subscription or bookkeeping named after ferry.test.saf.far at: target: `, "DELETE /v1/saf/far?force")
	r.want(200, `"left_behind":[]`, "DELETE /v1/saf/near")
	r.want(200, `"bridges":[],"saf":[]`, "GET /v1/status")
}

func TestDeadLettersGoBackWhereTheyCameFrom(t *testing.T) {
	lines := func(selector string) []string {
		return []string{"queues: {q: {redelivery: {limit: 0}}, spare: {}}", `bridges: {b: {source: 'queue:in', target: 'queue:out', selector: "` + selector + `", unmatched: dead-letter}}`}
	}
	r := start(t, lines("1 = 2")...)
	r.send("queues/in", "1", "2", "3", "4", "5")
	r.send("queues/q", "6")
	receipt := regexp.MustCompile(`"receipt":"(.*?)"`).FindStringSubmatch(r.want(200, "", "POST /v1/queues/q/receive"))[1]
	r.want(200, "", "POST /v1/receipts/"+receipt+"/release")
	r.await(`"dead_letters":{"messages":6,`, "/v1/status")
	r.restart()
	r.want(200, `"dead_letters":{"messages":6,`, "GET /v1/status")
	var ids []string
	for _, match := range regexp.MustCompile(`"id":"([^"]*)","reason"`).FindAllStringSubmatch(r.want(200, "", "GET /v1/dead-letters?reason=unmatched"), -1) {
		ids = append(ids, match[1])
	}
	r.want(200, `"body":"1"`, "GET /v1/dead-letters/"+ids[0])
	for _, unclear := range []string{"", "?id=", "?all=false", "?origin=&all", "?reason=expird"} {
		r.want(400, "", "POST /v1/dead-letters/purge"+unclear)
	}
	r.want(404, "no dead letter", "POST /v1/dead-letters/purge?id="+ids[0]+",x")
	r.want(400, "must be a queue", "POST /v1/dead-letters/replay?all&to=topic:t")
	r.want(200, `{"replayed":2,`, "POST /v1/dead-letters/replay?to=queue:spare&id="+ids[1]+","+ids[0])
	r.expect("spare", "1", "2")
	r.want(200, `{"purged":1}`, "POST /v1/dead-letters/purge?id="+ids[2])
	r.reload(lines("")[0])
	r.want(409, "no longer defined", "POST /v1/dead-letters/replay?origin=b")
	r.reload(lines("")...)
	r.await(`"state":"forwarding"`, "/v1/bridges/b")
	r.want(200, `{"replayed":3,`, "POST /v1/dead-letters/replay?all")
	r.expect("out", "4", "5")
	r.expect("q", "6")
	r.restart()
	r.want(200, `"dead_letters":{"messages":0,"bytes":0}`, "GET /v1/status")
}

func TestAReplaySaysWhatMayRepeatAndWhatStays(t *testing.T) {
	r := start(t, "queues: {q: {}}")
	db := r.Store
	lease, err := db.Acquire("test")
	r.must(err)
	for _, reason := range []deadletter.Reason{deadletter.InDoubt, deadletter.Damaged, deadletter.Expired} {
		letter := deadletter.Letter{Reason: reason, Origin: "queue:q", Message: &message.Message{Body: []byte(reason)}}
		r.must(db.Commit(store.Change{Lease: lease, Puts: []store.Put{deadletter.Put(letter)}}))
	}
	r.want(200, `{"replayed":2,"may_repeat":1,"damaged":1,`, "POST /v1/dead-letters/replay?origin=q")
	r.want(200, `"messages":2,`, "GET /v1/queues/q")
	r.want(200, `{"purged":1}`, "POST /v1/dead-letters/purge?reason=damaged")
}
