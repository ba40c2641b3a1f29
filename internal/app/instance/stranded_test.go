package instance

import (
	"strings"
	"testing"

	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/queues/provider"
)

func (r *rig) contains(text, words string) {
	r.t.Helper()
	if !strings.Contains(text, words) {
		r.t.Errorf("want %s in %s", words, text)
	}
}

func reading(keys string) string {
	return "topics: {t: {}}\nbridges: {b: {source: 'topic:t', target: 'queue:out', " + keys + "}}"
}

// subscribed has two messages in subscription mine of bridge b, and none in its journal.
func subscribed(t *testing.T) *rig {
	r := start(t, reading("subscription: mine"))
	r.await(`"state":"forwarding"`, "/v1/bridges/b")
	r.reload(reading("subscription: mine, started: false"))
	r.send("topics/t", "1", "2")
	return r
}

const leftBehind = "behind subscription mine of topic:t, which keeps its messages (2)"

func TestARemovedBridgeShowsWhileItsSubscriptionLasts(t *testing.T) {
	r := subscribed(t)
	r.contains(r.reload(), leftBehind)
	r.restart()
	r.contains(r.want(200, `"state":"orphaned"`, "GET /v1/bridges/b"), `"source_backlog":2`)
	r.want(409, "subscription: mine", "POST /v1/bridges/b/drain")
	r.want(409, "still has messages (2)", "DELETE /v1/topics/t")
	r.want(400, "selector is empty", "POST /v1/topics/t/purge?subscription=mine&selector=")
	r.reload("bridges: {heir: {source: 'topic:t', target: 'queue:out', subscription: mine}}")
	r.expect("out", "1", "2")
	r.want(404, "", "GET /v1/bridges/b")
}

func TestAChangeNamesTheSubscriptionThatItLeaves(t *testing.T) {
	r := subscribed(t)
	r.contains(r.reload(reading("subscription: other")), leftBehind)
	r.await(`subscription \"mine\" of topic:t is left behind`, "/v1/bridges/b")
	r.await(`"state":"forwarding"`, "/v1/bridges/b")
	r.want(200, "", "POST /v1/bridges/b/stop")
	_, err := provider.Unsubscribe(t.Context(), r.broker, queues.Topic("t"), "other")
	r.must(err)
	r.want(200, "", "POST /v1/bridges/b/start")
	r.await(`subscription \"other\" of topic:t is gone`, "/v1/bridges/b")
}
