package httpserver

import (
	"slices"
	"testing"
)

func (r *rig) browsed(path string) (pages []string) {
	for next := new(""); next != nil; {
		page := r.want(200, "", "GET "+path+"&after="+*next)
		pages, next = append(pages, page.bodies()), page.Next
	}
	return pages
}

const mixed = `[{"body":"1","properties":{"odd":true}},{"body":"2"},{"body":"3","properties":{"odd":true}},{"body":"4"}]`

func TestBrowsingIsPagedAndSelected(t *testing.T) {
	r := start(t)
	r.want(200, `"forwarding_paused":true`, "POST /v1/saf/hq/pause?forwarding=true")
	for queue, path := range map[string]string{"a": "/v1/queues/a/messages", "hq": "/v1/saf/hq/messages"} {
		r.want(200, "", "POST /v1/queues/"+queue+"/messages "+mixed)
		for query, want := range map[string][]string{"?limit=3": {"1 2 3", "4"}, "?limit=4": {"1 2 3 4"}, "?limit=1&selector=odd": {"1", "3"}} {
			if got := r.browsed(path + query); !slices.Equal(got, want) {
				t.Errorf("%s%s: got the pages %q, want %q", path, query, got, want)
			}
		}
		r.want(400, "selector", "GET "+path+"?selector=(")
		r.want(400, "after", "GET "+path+"?after=x")
	}
	r.receives("1", "queues/a/receive")
	r.want(200, `"in_flight":true`, "GET /v1/queues/a/messages?limit=1")
}

func TestPurgeAndMoveTakeOnlyWhatIsSelected(t *testing.T) {
	r := start(t)
	r.want(200, "", "POST /v1/queues/a/messages "+mixed)
	for _, lost := range []string{"?selector=odd;", "?filter=odd", " odd", ` {"filter":"odd"}`, ` {"selector":null}`, " ]"} {
		r.want(400, "", "POST /v1/queues/a/purge"+lost)
	}
	r.want(400, "to: ", "POST /v1/queues/a/move")
	r.want(200, `{"count":2}`, `POST /v1/queues/a/purge {"selector":"odd"}`)
	r.send("small", "0")
	r.want(429, "stopped after 1 messages", "POST /v1/queues/a/move?to=small")
	r.holds("small", "0 2")
	r.holds("a", "4")
}

func TestOnlyAnUndeclaredQueueIsDeletedAndItsMessagesOnlyByForce(t *testing.T) {
	r := start(t, func(s *setup) { s.autoCreate = true })
	const odd = "x%2Fy%20%3Cz"
	r.send(odd, "1")
	r.want(200, `"name":"x/y <z","state":"open"`, "GET /v1/queues/"+odd)
	r.want(409, "force", "DELETE /v1/queues/"+odd)
	r.want(200, `{"count":1}`, "DELETE /v1/queues/"+odd+"?force=true")
	r.want(404, "does not exist", "GET /v1/queues/"+odd)
	r.want(409, "in the config", "DELETE /v1/queues/a")
}

func TestAnImportedDestinationIsSentToAsAQueueAndOperatedUnderSAF(t *testing.T) {
	r := start(t)
	r.send("hq", "1")
	r.receives("1", "queues/b/receive?wait=1m&ack=auto")
	r.want(200, `{"saf":[{"name":"hq"`, "GET /v1/saf")
	r.want(409, "/v1/saf", "POST /v1/queues/hq/pause")
	r.want(400, "no side", "POST /v1/saf/hq/pause?incoming=false")
	r.want(200, `"incoming_paused":true,"forwarding_paused":true`, "POST /v1/saf/hq/pause")
	r.want(200, `"incoming_paused":false,"forwarding_paused":true`, `POST /v1/saf/hq/resume {"incoming":true}`)
	r.send("hq", "2")
	r.want(200, `{"count":1}`, "POST /v1/saf/hq/move?to=queue:a")
	r.holds("a", "2")
	r.want(200, `"in_doubt":false`, "GET /v1/saf/hq/doubt")
	r.want(409, "nothing is in doubt", `POST /v1/saf/hq/resolve {"decision":"skip"}`)
	r.want(409, "in the config", "DELETE /v1/saf/hq?force")
	r.want(404, "no imported destination", "GET /v1/saf/a")
}
