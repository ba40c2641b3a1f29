package instance

import (
	"fmt"
	"strings"
	"testing"
)

const fanOut = `bridges:
  in:  {source: "queue:src", target: "topic:t"}
  one: {source: "topic:t", target: "queue:one"}
  two: {source: "topic:t", target: "queue:two", selector: "JMSType IS NULL"}`

func TestAFanOutMissesNothingOfABacklog(t *testing.T) {
	for name, apply := range map[string]func(*rig){
		"start":  func(r *rig) { r.configure(fanOut); r.restart() },
		"reload": func(r *rig) { r.reload(fanOut) },
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, "queues: {src: {}}")
			r.send("queues/src", "1", "2", "3")
			apply(r)
			r.expect("one", "1", "2", "3")
			r.expect("two", "1", "2", "3")
		})
	}
}

func TestAChangedSubscriptionMissesNothingEither(t *testing.T) {
	for name, before := range map[string]string{"durable": "durable: false, qos: at-most-once", "selector": `selector: "JMSType = 'x'"`} {
		t.Run(name, func(t *testing.T) {
			r := start(t, "queues: {src: {}}", "bridges: {one: {source: 'topic:t', target: 'queue:one', "+before+"}}")
			r.await(`"state":"forwarding"`, "/v1/bridges/one")
			r.send("queues/src", "1", "2", "3")
			r.reload("bridges: {in: {source: 'queue:src', target: 'topic:t'}, one: {source: 'topic:t', target: 'ferry://" + silent(t) + "?queue=q'}}")
			r.await(`"forwarded":3`, "/v1/bridges/in")
			r.want(200, `"messages":3,`, "GET /v1/topics/t/subscriptions/ferry.test.one")
		})
	}
}

func TestATopicKeepsMessagesForABridgeThatNoMemberRunsYet(t *testing.T) {
	w := startCrew(t, "topics: {t: {}}", "bridges: {late: {source: 'topic:t', target: 'queue:out', placement: {members: [d]}}}")
	w.a.send("topics/t", "1", "2")
	w.join("d")
	w.b.expect("out", "1", "2")
}

// The second Ferry stands for any broker with topics. The subscriber reaches it only once it has a member.
func TestABridgeToAnotherBrokersTopicWaitsForASubscriberOnAnyMember(t *testing.T) {
	far := startBeside(t, "topics: {t: {}}")
	topic := fmt.Sprintf("'ferry://%s?topic=t'", far.address)
	w := startCrew(t, "bridges:", "  in: {source: 'queue:src', target: "+topic+"}",
		"  out: {source: "+topic+", target: 'queue:out', placement: {members: [d]}}")
	w.a.send("queues/src", "1", "2")
	w.a.await("bridge out has yet to subscribe to t", "/v1/bridges/in")
	w.join("d")
	w.b.expect("out", "1", "2")
}

func TestASubscriberNeedNotHaveReachedItsTarget(t *testing.T) {
	far := startBeside(t, "topics: {t: {}}")
	r := start(t, fmt.Sprintf("bridges: {b: {source: 'ferry://%s?topic=t', target: 'ferry://%s?queue=q'}}", far.address, silent(t)))
	r.want(200, "", "GET /readyz")
	far.send("topics/t", "1")
	far.want(200, `"messages":1,`, "GET /v1/topics/t/subscriptions")
}

func TestASubscriberUnderAnotherAddressGetsOneTry(t *testing.T) {
	far := startBeside(t, "topics: {t: {}}")
	r := start(t, "queues: {src: {}}")
	r.send("queues/src", "1", "2")
	r.reload("bridges:", fmt.Sprintf("  a: {source: 'queue:src', target: 'ferry://%s?topic=t'}", far.address),
		fmt.Sprintf("  b: {source: 'ferry://%s?topic=t', target: 'queue:out'}", strings.Replace(far.address, "127.0.0.1", "localhost", 1)),
		"  away: {source: 'ferry://$CLOSED?topic=t', target: 'queue:never'}")
	r.expect("out", "1", "2")
}

func TestTwoBridgesNeverSplitAQueue(t *testing.T) {
	far := startBeside(t, "queues: {q: {}}")
	from := func(host string) string {
		return fmt.Sprintf("source: 'ferry://%s?queue=q'", strings.Replace(far.address, "127.0.0.1", host, 1))
	}
	r := start(t, "bridges: {a: {"+from("127.0.0.1")+", target: 'queue:x'}}")
	r.await(`"state":"forwarding"`, "/v1/bridges/a")
	r.want(409, "bridge a takes from the same queue", create("twin", `"source":"ferry://`+far.address+`?queue=q","target":"queue:y"`))
	r.reload("bridges: {a: {" + from("127.0.0.1") + ", target: 'queue:x'}, b: {" + from("localhost") + ", target: 'queue:y'}}")
	r.await("bridge a takes from Ferry queue q", "/v1/bridges/b")
	far.send("queues/q", "1", "2", "3")
	r.expect("x", "1", "2", "3")
	for range 3 {
		r.restart()
		r.await("bridge a takes from Ferry queue q", "/v1/bridges/b")
	}
	// Whichever has the queue keeps it.
	for _, turn := range [][2]string{{"a", "b"}, {"b", "a"}, {"a", "b"}} {
		from, to := "/v1/bridges/"+turn[0], "/v1/bridges/"+turn[1]
		r.want(200, "", "POST "+from+"/stop")
		r.want(200, "", "POST "+to+"/retry")
		r.await(`"state":"forwarding"`, to)
		r.want(200, "", "POST "+from+"/start")
		r.await("bridge "+turn[1]+" takes from", from)
	}
}

func TestTwoMembersNeverSplitAQueue(t *testing.T) {
	far := startBeside(t, "queues: {q: {}}")
	w := startCrew(t, "bridges:", fmt.Sprintf("  one: {source: 'ferry://%s?queue=q', target: 'queue:x'}", far.address),
		fmt.Sprintf("  two: {source: 'ferry://%s?queue=q', target: 'queue:y', placement: {members: [d]}}", strings.Replace(far.address, "127.0.0.1", "localhost", 1)))
	w.a.await("from Ferry queue q", "/v1/bridges/one")
	w.join("d").await("bridge one takes from Ferry queue q", "/v1/bridges/two")
}

func TestDeletingAnOrphanSaysHowToGiveItsLogin(t *testing.T) {
	r := start(t, "bridges: {b: {source: 'queue:in', target: 'kafka://ann:hush@$CLOSED?topic=t&sasl=plain'}}")
	r.configure()
	r.restart()
	r.want(409, "add a provider with its URL and login to the config", "DELETE /v1/bridges/b")
}
