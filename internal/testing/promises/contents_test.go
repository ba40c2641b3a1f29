package promises_test

import (
	"encoding/json"
	"fmt"
	"strings"
)

// The stores of every format hold these.
const (
	everyField = `{"id": "o-17", "body_base64": "AP8Q", "body_type": "bytes", "key": "k", "subject": "orders.eu", "type": "order",
		"content_type": "application/octet-stream", "correlation_id": "c-1", "reply_to": "answers", "priority": 9, "persistent": false,
		"timestamp": "2026-12-29T12:00:00Z", "expires": "2200-01-01T00:00:00Z",
		"properties": {"text": "é", "count": -3, "ratio": 0.5, "yes": true, "none": null, "list": [1, "a"], "map": {"deep": 1}}}`
	inUnit = `{"body": "unit 1", "unit_of_order": "u"}, {"body": "unit 2", "unit_of_order": "u"}`
)

var large = fmt.Sprintf(`{"body": %q, "unit_of_order": "n", "properties": {"region": "eu"}}`, strings.Repeat("large ", 20_000))

// fill leaves every kind of record that a client or an operator can cause.
func (f *ferry) fill() {
	f.await("/v1/bridges/copy", `{"state": "forwarding"}`)
	f.await("/v1/saf/hq", `{"state": "forwarding"}`)
	f.do(`POST /v1/queues/work/messages [`+inUnit+`, `+everyField+`, {"body": "later", "delay": "1500000h"}]`, "Idempotency-Key", "once")
	f.do(`POST /v1/queues/unlisted/messages [{"body": "made by a client"}]`)

	f.do("POST /v1/topics/news/receive?subscription=all")
	f.do(`POST /v1/topics/news/receive {"subscription": "europe", "selector": "region = 'eu'"}`)
	f.do(`POST /v1/topics/news/messages [` + large + `, {"body": "elsewhere", "unit_of_order": "n"}]`)

	f.do(`POST /v1/queues/fragile/messages [{"body": "purged"}, {"body": "dead"}]`)
	f.bury()
	f.do("POST /v1/dead-letters/purge?all=true")
	f.bury()

	f.do(`POST /v1/queues/feed/messages [{"body": "gone ahead"}]`)
	f.await("/v1/bridges/copy", `{"forwarded": 1}`)
	f.do("POST /v1/queues/copied/pause?incoming=true")
	f.do(`POST /v1/queues/feed/messages [{"body": "held 1"}, {"body": "held 2"}]`)
	f.await("/v1/bridges/copy", `{"pending": 2}`)
	f.await("/v1/queues/feed", `{"messages": 0}`)

	f.do("POST /v1/saf/hq/pause?forwarding=true")
	f.do(`POST /v1/queues/hq/messages [{"body": "stored"}]`)

	f.do(`POST /v1/bridges {"name": "drafted", "definition": {"source": "queue:unlisted", "target": "queue:feed", "started": false, "notes": "kept"}}`)
}

// bury makes a dead letter of the next fragile message.
func (f *ferry) bury() {
	var taken struct{ Receipt string }
	must(f.t, json.Unmarshal([]byte(f.do("POST /v1/queues/fragile/receive")), &taken))
	f.do("POST /v1/receipts/" + taken.Receipt + "/release")
	f.await("/v1/status", `{"dead_letters": {"messages": 1}}`)
}

// expectFilled takes out all that fill has left.
func (f *ferry) expectFilled() {
	f.await("/v1/bridges/copy", `{"received": 3, "forwarded": 1, "pending": 2}`)
	f.await("/v1/queues/work", `{"messages": 4}`)
	f.expectMessages("queues/work", everyField, inUnit)
	f.expect("GET /v1/queues/work/messages", `{"messages": [{"body": "later"}]}`)

	f.expect("GET /v1/topics/news/subscriptions/europe", `{"selector": "region = 'eu'"}`)
	f.expect("POST /v1/topics/news/receive?ack=auto&max=9&subscription=europe", `{"messages": [`+large+`]}`)
	f.expect("POST /v1/topics/news/receive?ack=auto&max=9&subscription=all", `{"messages": [`+large+`, {"body": "elsewhere"}]}`)

	f.await("/v1/status", `{"dead_letters": {"messages": 1}}`)
	f.expect("GET /v1/dead-letters", `{"dead_letters": [{"reason": "redelivery-limit", "origin": "queue:fragile", "message": {"body": "dead"}}]}`)

	f.await("/v1/saf/hq", `{"forwarding_paused": true}`)
	f.do("POST /v1/saf/hq/resume")
	f.await("/v1/queues/hq-in", `{"messages": 1}`)
	f.expectMessages("queues/hq-in", `{"body": "stored"}`)

	f.expect("GET /v1/bridges/drafted/definition", `{"definition": {"notes": "kept"}}`)
	f.do("POST /v1/bridges/drafted/start")
	f.do("POST /v1/queues/copied/resume")
	f.await("/v1/bridges/copy", `{"received": 4, "forwarded": 4, "pending": 0}`)
	f.expectMessages("queues/copied", `{"body": "gone ahead"}, {"body": "held 1"}, {"body": "held 2"}, {"body": "made by a client"}`)
}

func (f *ferry) expectMessages(from string, messages ...string) {
	f.t.Helper()
	f.expect("POST /v1/"+from+"/receive?ack=auto&max=9&wait=10s", `{"messages": [`+strings.Join(messages, ", ")+`]}`)
}
