package httpserver

import (
	"fmt"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/ferry/ferry/internal/queues"
)

func TestAReceiptIsSettledOnce(t *testing.T) {
	r := start(t)
	r.send("a", "1 2 3")
	first, second := r.receives("1 2", "queues/a/receive?max=2"), r.receives("3", "queues/a/receive?max=2")
	r.want(200, `"count":2`, "POST /v1/receipts/"+first+"/release")
	r.want(404, "no open receipt", "POST /v1/receipts/"+first+"/ack")
	r.want(200, `"count":1`, "POST /v1/receipts/"+second+"/ack")
	r.want(404, "no open receipt", "POST /v1/receipts/"+second+"/release")
	r.want(200, `"redelivered":true,"delivery_count":2}],"receipt":""`, "POST /v1/queues/a/receive?ack=auto")
	r.holds("a", "2")
}

func TestAnUnsettledReceiptTimesOut(t *testing.T) {
	r := start(t)
	r.send("a", "1")
	late := r.receives("1", "queues/a/receive?receipt_timeout=100ms")
	r.receives("1", "queues/a/receive?wait=1m")
	r.want(404, "timed out", "POST /v1/receipts/"+late+"/ack")
	r.holds("a", "1")
}

func TestABadReceiveTakesNothing(t *testing.T) {
	r := start(t)
	r.send("a", "1")
	for query, words := range map[string]string{
		"max=0": "1 to 10000", "max=10001": "1 to 10000", "wait=2": "unit", "wait=301s": "5m", "receipt_timeout=1ms": "100ms", "selector=a+%3D": "selector",
		"selector=a+LIKE+'x%'": "%25", "selectr=a": "did you mean", "max=1&max=2": "twice", "ack=never": "auto or client", "subscription=s": "unknown",
	} {
		r.want(400, words, "POST /v1/queues/a/receive?"+query)
	}
	r.want(400, "subscription=NAME", "POST /v1/topics/t/receive")
	r.want(400, "only takes sends", "POST /v1/queues/hq/receive")
	r.want(404, "does not exist", "POST /v1/queues/nowhere/receive")
	r.want(200, `"delivery_count":1`, `POST /v1/queues/a/receive {"max": 10000, "wait": "5m"}`)
}

func TestAClientThatLeavesDuringAWaitLosesNothing(t *testing.T) {
	r := start(t)
	for _, body := range []string{"", "{}"} {
		conn := must(net.Dial("tcp", r.address))
		fmt.Fprintf(conn, "POST /v1/queues/a/receive?wait=5m&ack=auto HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
		r.awaitConsumers("a", 1)
		conn.Close()
		r.awaitConsumers("a", 0)
	}
	r.send("a", "1")
	r.want(200, `"delivery_count":1`, "POST /v1/queues/a/receive")
}

func TestCloseEndsWaitsAndReleasesReceipts(t *testing.T) {
	r := start(t)
	r.send("a", "1")
	r.receives("1", "queues/a/receive?receipt_timeout=1h")
	var waiting sync.WaitGroup
	waiting.Go(func() { r.want(503, "stopping", "POST /v1/queues/b/receive?wait=5m") })
	r.awaitConsumers("b", 1)
	r.routes.Close()
	waiting.Wait()
	if a := must(r.broker.Status(queues.Queue("a"))).Backlogs[0]; a.InFlight != 0 || a.Messages != 1 {
		t.Errorf("left %+v", a)
	}
}

func TestASubscriptionIsMadeByItsFirstReceiveAndKeepsItsSelector(t *testing.T) {
	r := start(t)
	const publish = `POST /v1/topics/t/messages [{"body":"eu","properties":{"eu":true}},{"body":"us"}]`
	r.want(200, "", publish)
	r.receives("", "topics/t/receive?subscription=s&selector=eu")
	for range 2 {
		r.want(200, "", publish)
		r.receives("eu", "topics/t/receive?subscription=s&max=9&ack=auto")
	}
	r.want(200, `[{"topic":"t","name":"s","selector":"eu","durable":true`, "GET /v1/subscriptions")
	r.want(400, "is durable", "POST /v1/topics/t/leave?subscription=s")
	r.want(200, "", "DELETE /v1/topics/t/subscriptions/s")
	r.want(404, "no subscription", "GET /v1/topics/t/subscriptions/s")
}

func TestASubscriptionThatIsNotDurableEnds(t *testing.T) {
	const receive = "topics/t/receive?subscription=s&durable=false"
	t.Run("when left", func(t *testing.T) {
		r := start(t)
		r.receives("", receive)
		r.want(200, "", "POST /v1/topics/t/messages "+batch("1"))
		r.receives("1", receive)
		r.want(200, "", "POST /v1/topics/t/leave?subscription=s")
		r.want(200, "[]", "GET /v1/topics/t/subscriptions")
	})
	t.Run("when forgotten", func(t *testing.T) {
		r := start(t, func(s *setup) { s.limits.linger = 50 * time.Millisecond })
		r.receives("", receive)
		r.await("its end", func() bool { return r.do("GET /v1/topics/t/subscriptions/s").status == 404 })
	})
}
