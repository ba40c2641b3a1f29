package instance

import (
	"strings"
	"testing"
)

func TestANameOfAnotherKindIsCalledWhatItIs(t *testing.T) {
	r := start(t, "saf: {hq: {target: 'queue:out'}}", "bridges: {hq2: {source: 'topic:news', target: 'queue:out'}}")
	for line, words := range map[string]string{
		"GET /v1/bridges/hq":                  `hq is an imported destination: see \"ferry saf\" or /v1/saf`,
		"POST /v1/bridges/hq/stop":            "hq is an imported destination",
		"DELETE /v1/bridges/hq":               "hq is an imported destination",
		"GET /v1/bridges/out":                 "out is a queue",
		"GET /v1/saf/hq2":                     "hq2 is a bridge",
		"POST /v1/saf/out/pause":              "out is a queue",
		"POST /v1/queues/news/messages [{}]":  "news is a topic",
		"GET /v1/topics/out":                  "out is a queue",
		"POST /v1/queues/out/move?to=nowhere": "nowhere",
	} {
		if text := r.want(404, words, line); strings.Contains(text, "did you mean") || words == "nowhere" && strings.Contains(text, "is a queue") {
			t.Errorf("%s: %s", line, text)
		}
	}
	r.want(404, `did you mean \"hq2\"`, "GET /v1/bridges/hq3")
}

func TestABodyOfJSONNeedsNoEscaping(t *testing.T) {
	r := start(t, "queues: {q: {}}")
	r.want(200, "ids", `POST /v1/queues/q/messages [{"body": {"total": 1.10}}, {"body": [1]}]`)
	r.want(200, `"content_type":"application/json"`, "GET /v1/queues/q/messages")
	r.expect("q", `{"total": 1.10}`, "[1]")
}
