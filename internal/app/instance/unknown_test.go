package instance

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/ferry/ferry/internal/testing/testnet"
	"github.com/ferry/ferry/internal/testing/testpeer/natspeer"
	"github.com/ferry/ferry/internal/testing/testpeer/pgpeer"
)

// wantBacklog looks at every route that has a bridge's backlog. "null" must have no series.
func (r *rig) wantBacklog(bridge, backlog, shared string) {
	r.t.Helper()
	r.await(`"source_backlog":`+backlog+",", "/v1/bridges/"+bridge)
	for _, path := range []string{"/v1/bridges/" + bridge, "/v1/bridges", "/v1/status"} {
		_, own, _ := strings.Cut(r.want(200, "", "GET "+path), `{"name":"`+bridge+`"`)
		own, _, _ = strings.Cut(own, `"defined_in"`)
		r.contains(own, `"source_backlog":`+backlog+",")
		r.contains(own, `"source_backlog_shared":`+shared+",")
	}
	r.wantSeries(`ferry_bridge_source_backlog_messages{bridge="`+bridge+`"}`, backlog)
	r.wantSeries(`ferry_bridge_source_backlog_shared_messages{bridge="`+bridge+`"}`, shared)
}

func (r *rig) wantSeries(series, value string) {
	r.t.Helper()
	got := "null"
	if _, rest, has := strings.Cut(r.want(200, "", "GET /metrics"), "\n"+series+" "); has {
		got, _, _ = strings.Cut(rest, "\n")
	}
	r.equal(series+" "+got, series+" "+value)
}

// colours has so many messages of each colour.
func colours(red, blue int) string {
	return "[" + strings.TrimSuffix(strings.Repeat(`{"properties":{"colour":"red"}},`, red)+strings.Repeat(`{"properties":{"colour":"blue"}},`, blue), ",") + "]"
}

func TestAStoppedBridgeCountsWhatWaitsForItInThisInstance(t *testing.T) {
	r := start(t, "queues: {q: {}, s: {}}", "topics: {t: {}}", "bridges:",
		"  first: {source: 'queue:q', target: 'queue:out', started: false}",
		"  second: {source: 'queue:q', target: 'queue:out', started: false}",
		`  any: {source: 'queue:s', target: 'queue:out', started: false, selector: "colour <> ''"}`,
		`  red: {source: 'queue:s', target: 'queue:out', started: false, selector: "colour = 'red'"}`,
		`  fan: {source: 'topic:t', target: 'queue:out', subscription: mine, selector: "colour = 'blue'"}`)
	r.await(`"state":"forwarding"`, "/v1/bridges/fan")
	r.want(200, `"source_backlog":0,`, "POST /v1/bridges/fan/stop")
	for _, to := range []string{"queues/q", "queues/s", "topics/t"} {
		r.want(200, "ids", "POST /v1/"+to+"/messages "+colours(3, 7))
	}
	r.wantBacklog("first", "10", "0")
	r.wantBacklog("second", "10", "10")
	r.wantBacklog("any", "10", "0")
	r.wantBacklog("red", "3", "3")
	r.wantBacklog("fan", "7", "0")

	for range 10 {
		r.want(200, "ids", "POST /v1/queues/s/messages "+colours(0, 1000))
	}
	r.wantBacklog("red", "null", "null")
}

func TestADrainingBridgeCountsWhatItLeavesAtItsSource(t *testing.T) {
	r := start(t, "queues: {q: {}}", "bridges: {b: {source: 'queue:q', target: 'queue:out'}}")
	r.want(200, "", "POST /v1/queues/out/pause?incoming=true")
	r.send("queues/q", "1")
	r.await(`"pending":1`, "/v1/bridges/b")
	r.want(200, "", "POST /v1/bridges/b/drain")
	r.await(`"consumers":0`, "/v1/queues/q")
	r.send("queues/q", "2", "3")
	r.wantBacklog("b", "2", "0")
}

func TestAPausedQueueIsCountedForABridgeThatIsIdle(t *testing.T) {
	r := start(t, "queues: {q: {}}", `bridges: {b: {source: 'queue:q', target: 'queue:out', selector: "colour = 'red'"}}`)
	r.await(`"state":"forwarding"`, "/v1/bridges/b")
	r.want(200, "", "POST /v1/queues/q/pause?outgoing=true")
	r.want(200, "ids", "POST /v1/queues/q/messages "+colours(3, 7))
	r.wantBacklog("b", "3", "0")
}

func TestAFullQueueShowsThatItIsPaused(t *testing.T) {
	r := start(t, "queues: {q: {quota: {messages: 1}}}")
	r.send("queues/q", "1")
	r.want(200, "", "POST /v1/queues/q/pause?outgoing=true")
	r.want(200, `"state":"full","incoming_paused":false,"outgoing_paused":true`, "GET /v1/status")
	r.wantSeries(`ferry_queue_paused{queue="q",side="outgoing"}`, "1")
}

func TestAStoppedBridgeDoesNotKnowWhatWaitsInNATS(t *testing.T) {
	stream := natspeer.Start(t, natspeer.Options{}).NewStream(t, jetstream.StreamConfig{})
	r := start(t, fmt.Sprintf("bridges: {b: {source: %q, target: 'queue:out'}}", stream.URL()))
	r.wantBacklog("b", "0", "0")
	r.want(200, `"source_backlog":null`, "POST /v1/bridges/b/stop")
	stream.Publish(t, 5, func(int) []byte { return []byte("x") })
	r.wantBacklog("b", "null", "null")
}

func TestTheWarningOfASubscriptionThatIsLeftBehindEndsWithIt(t *testing.T) {
	r := subscribed(t)
	r.reload(reading("subscription: other"))
	r.await(`until it is deleted","lasting":true`, "/v1/bridges/b")
	r.restart()
	r.want(200, "is left behind", "GET /v1/status")
	r.want(200, "", "DELETE /v1/topics/t/subscriptions/mine")
	r.want(200, `"warnings":[]`, "GET /v1/bridges/b")
	r.want(200, `"warnings":[]`, "GET /v1/status")
	r.wantSeries(`ferry_bridge_last_warning_timestamp_seconds{bridge="b"}`, "0")
}

const (
	unknownQueue = `{"name":"q","state":"unavailable","incoming_paused":null,"outgoing_paused":null,"waiting_sends":null,"flow_limit":null,` +
		`"counts_unknown":true,"messages":null,"bytes":null,"in_flight":null,"consumers":null,"oldest_age":null,`
	unknownTopic = `"counts_unknown":true,"subscriptions":null}`
	unknownBooks = `"source_backlog":null,"source_backlog_unknown":true,"oldest_pending_age":null,"received":null,"forwarded":null,`
)

func TestWhatAnAbsentMemberHoldsIsUnknown(t *testing.T) {
	const onC = "placement: {members: [c]}"
	w := startCrew(t, "queues: {q: {"+onC+"}}", "topics: {t: {"+onC+"}}",
		"bridges: {x: {source: 'queue:q', target: 'topic:t', started: false, placement: {members: [a]}}, y: {source: 'queue:in', target: 'queue:out', "+onC+"}}",
		"saf: {hq: {target: 'ferry://$CLOSED?queue=q', "+onC+"}}")
	w.a.send("queues/q", "1", "2")
	w.a.wantBacklog("x", "2", "0")
	w.a.must(w.c.Close())
	w.settle(w.a, w.b)
	w.a.wantBacklog("x", "null", "null")
	w.b.want(200, unknownQueue, "GET /v1/queues")
	w.b.want(200, unknownTopic, "GET /v1/topics")
	w.b.want(200, `"pending":null`, "GET /v1/bridges/y")
	w.b.contains(w.b.want(200, unknownBooks, "GET /v1/saf/hq"), `"pending_bytes":null`)
	w.b.wantSeries(`ferry_queue_messages{queue="q"}`, "null")

	// A member that has stopped in good order is not lost.
	if text := w.b.want(200, "", "GET /v1/status"); strings.Contains(text, "is lost") {
		t.Error(text)
	}
}

func TestAMemberWithoutItsDatabaseCountsNothingAndIsTroubleToTheOthers(t *testing.T) {
	t.Parallel()
	url := pgpeer.URL(t)
	proxy := testnet.NewProxy(t, pgpeer.Shared(t).Address)
	w := &crew{t: t, url: url, lines: []string{"queues: {q: {}}", "topics: {t: {}}", "bridges: {x: {source: 'queue:q', target: 'topic:t', started: false}}"}}
	w.a, w.url = w.prepare("a"), pgpeer.Through(url, proxy.Address)
	w.b = w.prepare("b")
	w.b.head = strings.Replace(w.b.head, "lease: 30s", "lease: 3s", 1)
	w.run(w.b).await(`"source_backlog":0,`, "/v1/status")
	proxy.Down()
	defer proxy.Up()
	for _, words := range []string{unknownQueue, unknownTopic, unknownBooks, `"dead_letters":{"messages":null,"bytes":null`} {
		w.b.await(words, "/v1/status")
	}
	for _, series := range []string{`ferry_queue_messages{queue="q"}`, `ferry_bridge_pending_messages{bridge="x"}`, "ferry_dead_letters"} {
		w.b.wantSeries(series, "null")
	}
	w.run(w.a).await(`member b is lost; start it again`, "/v1/status")
}
