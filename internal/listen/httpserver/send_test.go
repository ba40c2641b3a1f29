package httpserver

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
)

func TestASendAnswersWithTheIDsThatArrive(t *testing.T) {
	r := start(t)
	sent := r.want(200, "", "POST /v1/queues/a/messages \ufeff[\r\n{\"id\": \"mine\"},\r\n{\"Body\": \"x\"}]\r\n")
	got := r.want(200, `"destination":"queue:a"`, "POST /v1/queues/a/receive?max=5").Messages
	if len(got) != 2 || !slices.Equal(sent.IDs, []string{"mine", got[1].ID}) || got[0].ID != "mine" || got[1].ID == "" {
		t.Errorf("sent %q, received %q", sent.IDs, got)
	}
}

func TestARefusedSendStoresNothing(t *testing.T) {
	r := start(t)
	const send = "POST /v1/queues/small/messages "
	for body, words := range map[string]string{
		``: "no body", `{"body":"x"}`: "not an array", `[{"body":"x"}`: "ends too soon", `[{"body":"x"},]`: "not JSON",
		`[{"body":"x"}}`: "not JSON", `[{"body":"x"} {}]`: "not JSON", `[{"body":"x"}][]`: "more follows",
		`[{"body":"x"},{"bdoy":"y"}]`: "message 2: unknown field", `[{"body":"x"},null]`: "message 2", "[{\"body\":\"\xff\"}]": "UTF-8",
		strings.Repeat("[", 20_000): "not JSON", `[{"properties":{"p":[` + strings.Repeat("0,", 100_000) + `0]}}]`: "more than 100000 values",
	} {
		r.want(400, words, send+body)
	}
	r.want(413, "message 2: ", send+batch("x "+strings.Repeat("y", 1001)))
	r.want(415, "uncompressed", send+batch("x"), "Content-Encoding: gzip")
	r.want(400, "longer than", send+batch("x"), "Idempotency-Key: "+strings.Repeat("k", maxKey+1))
	r.want(404, "does not exist", "POST /v1/queues/nowhere/messages "+batch("x"))
	r.want(404, "does not exist", "POST /v1/topics/nowhere/messages []")
	r.send("small", "one")
	if a := r.want(429, "quota", send+batch("x y")); a.header.Get("Retry-After") == "" {
		t.Error("no Retry-After")
	}
	r.want(200, `"incoming_paused":true,"outgoing_paused":false`, "POST /v1/queues/small/pause?incoming")
	r.want(503, "paused", send+batch("x"))
	r.holds("small", "one")
}

func TestAFullDiskIsToldFromAFullInstance(t *testing.T) {
	t.Run("disk", func(t *testing.T) {
		r := start(t, func(s *setup) { s.store.MinFree = math.MaxInt64 })
		r.want(507, "disk.min_free", "POST /v1/queues/small/messages "+batch("x"))
	})
	t.Run("instance", func(t *testing.T) {
		r := start(t, func(s *setup) { s.store.QuotaMessages = 1 })
		r.send("a", "one")
		r.want(429, "quota", "POST /v1/queues/small/messages "+batch("x"))
	})
}

func TestAKeyStoresOnceAndAnswersAlike(t *testing.T) {
	r := start(t)
	const key = "Idempotency-Key: k"
	answers := make([]answer, 8)
	var tries sync.WaitGroup
	for i := range answers {
		tries.Go(func() { answers[i] = r.send("a", "x y", key) })
	}
	tries.Wait()
	r.holds("a", "x y")
	stored := r.do("GET /v1/queues/a/messages").Messages
	for _, a := range answers {
		if !slices.Equal(a.IDs, []string{stored[0].ID, stored[1].ID}) || a.IDs[0] == a.IDs[1] {
			t.Errorf("answered %q, stored %q", a.IDs, stored)
		}
	}
	r.want(409, "different request", "POST /v1/queues/a/messages "+batch("z"), key)

	// Another route has keys of its own, and a repeat needs no room.
	r.send("small", "x y", key)
	r.want(200, `"repeated":true`, "POST /v1/queues/small/messages "+batch("x y"), key)
	r.holds("small", "x y")
}

func TestATransactionIsAllOrNone(t *testing.T) {
	r := start(t)
	r.send("a", "in")
	receipt := r.receives("in", "queues/a/receive")
	transaction := func(receipt, toSmall string) string {
		return fmt.Sprintf(`POST /v1/transactions {"acks":[%q],"sends":[{"destination":"queue:b","messages":%s},{"messages":%s,"destination":"/queue/small"}]}`,
			receipt, batch("out"), batch(toSmall))
	}
	r.want(429, "quota", transaction(receipt, "1 2 3"))
	r.want(404, "no open receipt", transaction("other", "1"))
	r.want(404, "no open receipt", transaction("other", "1"), "Idempotency-Key: k")
	r.holds("a", "in")
	r.holds("b", "")

	// The receipt is still good, and repeats succeed though the first has used it up.
	var tries sync.WaitGroup
	for range 8 {
		tries.Go(func() { r.want(200, `"ids":["ID:`, transaction(receipt, "1"), "Idempotency-Key: k") })
	}
	tries.Wait()
	r.want(404, "no open receipt", transaction(receipt, "1"))
	r.holds("a", "")
	r.holds("b", "out")
	r.holds("small", "1")
}

func TestATransactionTakesTheSpellingsThatPeopleTry(t *testing.T) {
	r := start(t)
	for _, shape := range []string{
		`{"receipts":[%q,""],"send":[{"queue":"b","message":{"body":"x"}}]}`,
		`{"sends":[{"to":"b","messages":[{"body":"x"}]},{"topic":"t","messages":[{}]}],"ack":%q}`,
		`{"Acks":[%q,%[1]q],"Sends":[{"Destination":"QUEUE:b","Messages":[{"body":"x"}]}]}`,
	} {
		r.send("a", "in")
		r.want(200, "", "POST /v1/transactions "+fmt.Sprintf(shape, r.receives("in", "queues/a/receive")))
	}
	for body, words := range map[string]string{
		`[]`: "not an object", `{"akcs":[]}`: "unknown field", `{"acks":[1]}`: "not a string", `{"sends":[],"sends":[]}`: "twice",
		`{"sends":[{"messages":[{}]}]}`: "lacks", `{"sends":[{"queue":"b"}]}`: "lacks", `{"sends":[{"to":"qeue:b","messages":[{}]}]}`: "not a destination",
		`{"sends":[{"queue":"b","topic":"t","messages":[{}]}]}`: "two destinations",
	} {
		r.want(400, words, "POST /v1/transactions "+body)
	}
	r.holds("a", "")
	r.holds("b", "x x x")
}
