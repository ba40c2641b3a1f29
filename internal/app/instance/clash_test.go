package instance

import "testing"

func TestAnOrphanThatHasLostItsLoginDoesNotStopAStart(t *testing.T) {
	const url = "kafka://ann:hush@$CLOSED?topic=t&sasl=plain"
	r := start(t, "bridges: {b: {source: 'queue:in', target: '"+url+"', qos: duplicate-okay, buffer: {bytes: 1MiB}}}")
	r.send("queues/in", "1")
	r.await(`"pending":1`, "/v1/bridges/b")
	r.reload()
	r.want(200, "", "POST /v1/bridges/b/drain")
	r.restart()
	r.want(200, `"state":"orphaned"`, "GET /v1/bridges/b")
	r.want(409, "sasl needs a user and a password", "POST /v1/bridges/b/drain")
	r.reload("endpoints: {lender: '" + url + "'}")
	r.await(`"waiting_for":"target"`, "/v1/bridges/b")
}

func TestAStartCannotGiveASubscriptionTwoReaders(t *testing.T) {
	r := start(t, "defaults: {bridges: {source: 'topic:t', subscription: s}}", "bridges: {a: {target: 'queue:x'}, b: {target: 'queue:y', started: false}}")
	r.want(409, "bridge a has the same subscription", "POST /v1/bridges/b/start")
	r.want(200, "", "POST /v1/bridges/a/stop")
	r.want(200, "", "POST /v1/bridges/b/start")
	r.want(409, "bridge b has the same subscription", "POST /v1/bridges/a/start")
	r.await(`"state":"forwarding"`, "/v1/bridges/b")
	r.send("topics/t", "1")
	r.expect("y", "1")
}

func TestADefaultLoginStaysWithItsProvider(t *testing.T) {
	r := start(t, "providers: {near: 'nats://$CLOSED', far: 'nats://$CLOSED?tls=true'}",
		"defaults: {bridges: {target: {provider: near, user: ann, password: hush}}}")
	check := func(provider string) string {
		return `POST /v1/bridge-checks {"definition":{"source":"queue:in","target":{"provider":"` + provider + `","subject":"s"}}}`
	}
	r.want(400, "may not go to another", check("far"))
	r.want(200, `{"guarantee":{`, check("near"))
}

func TestANewSourceLeavesTheOldSubscriptionItsMessages(t *testing.T) {
	r := backlog(t, "topic:t", "topics/t")
	r.reload("topics: {t: {}}", "bridges: {b: {source: 'queue:in', target: 'queue:out'}}")
	r.send("topics/t", "3")
	r.send("queues/in", "4")
	r.want(200, "", "POST /v1/queues/out/resume")
	r.want(200, "", "POST /v1/bridges/b/retry")
	r.expect("out", "1", "2", "4")
	r.want(200, `"messages":1,`, "GET /v1/topics/t/subscriptions/ferry.test.b")
}
