package instance

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/ferry/ferry/internal/control/api"
)

func TestDefaultsAreShownWithoutTheEnds(t *testing.T) {
	r := start(t)
	r.want(200, `"defaults":{}`, "GET /v1/endpoints")
	r.reload("defaults: {bridges: {qos: at-most-once, batch: {size: 7}, target: 'amqp://me:hush@127.0.0.1?queue=q'}}")
	r.want(200, `"defaults":{"batch":{"size":7},"qos":"at-most-once"}`, "GET /v1/endpoints")
}

func TestDeadLettersAreFoundByIDAndSinceAReplay(t *testing.T) {
	r := start(t, "queues: {spare: {}}", "bridges: {b: {source: 'queue:in', target: 'queue:out', selector: wanted, unmatched: dead-letter}}")
	setAside := func(id string) (page api.DeadLetters) {
		r.want(200, "ids", `POST /v1/queues/in/messages [{"id":"`+id+`"}]`)
		r.await(`"id":"`+id+`"`, "/v1/dead-letters")
		r.must(json.Unmarshal([]byte(r.want(200, "", "GET /v1/dead-letters")), &page))
		return page
	}
	setAside("o-0")
	letters := setAside("o-1").DeadLetters
	var replay api.Replayed
	r.must(json.Unmarshal([]byte(r.want(200, "", "POST /v1/dead-letters/replay?to=spare&id="+letters[0].ID)), &replay))
	setAside("o-2")
	for query, want := range map[string]string{"id=o-2": "o-2", "id=" + letters[1].ID: "o-1", "after=" + replay.Later: "o-2"} {
		if text := r.want(200, `"id":"`+want+`"`, "GET /v1/dead-letters?"+query); strings.Count(text, `"reason"`) != 1 {
			t.Errorf("%s gives %s", query, text)
		}
	}
}
