package httpserver

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/control/api"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/deadletter"
	"github.com/ferry/ferry/internal/testing/testnet"
	"github.com/ferry/ferry/internal/testing/testpeer/natspeer"
)

func (r *rig) add(source, target string, started bool) {
	c := engine.Defaults()
	c.Name, c.Source, c.Target, c.Started = "orders", must(adapters.ParseEndpoint(source)), must(adapters.ParseEndpoint(target)), started
	must(r.engine.Add(c))
}

func (r *rig) addStopped() { r.add("nats://u:secret@unused?stream=A", "nats://unused?stream=B", false) }

func (r *rig) bury(origin string, bodies ...string) {
	change := store.Change{Lease: must(r.db.Acquire("test"))}
	for _, body := range bodies {
		change.Puts = append(change.Puts, deadletter.Put(deadletter.Letter{
			Reason: deadletter.Refused, Origin: origin, Message: &message.Message{Body: []byte(body)},
		}))
	}
	if err := r.db.Commit(change); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) letters(params api.Params) api.DeadLetters {
	return must(api.Get[api.DeadLetters](r.t.Context(), r.client, "/v1/dead-letters", params))
}

// pages gives the first letter of each body, page by page.
func (r *rig) pages(origin string, limit int) (pages []string) {
	for next := new(""); next != nil; {
		page, letters := r.letters(api.Params{"bridge": origin, "after": *next, "limit": fmt.Sprint(limit)}), ""
		for _, letter := range page.DeadLetters {
			letters += strings.TrimPrefix(string(letter.Message), `{"body":"`)[:1]
		}
		pages, next = append(pages, letters), page.Next
	}
	return pages
}

func TestAStoppingInstanceIsAliveAndNotReady(t *testing.T) {
	r := start(t)
	r.want(200, "ready", "GET /readyz")
	r.routes.Close()
	r.want(503, "stopping", "GET /readyz")
	r.want(200, "alive", "GET /healthz")
}

func TestEmptyListsAreLists(t *testing.T) {
	r := start(t)
	r.want(200, `{"bridges":[]}`, "GET /v1/bridges")
	r.want(200, `{"subscriptions":[]}`, "GET /v1/subscriptions")
	r.want(200, `{"messages":[],"next":null}`, "GET /v1/queues/a/messages")
	r.want(200, `{"messages":[],"receipt":""}`, "POST /v1/queues/a/receive")
	r.want(200, `{"dead_letters":[],"next":null}`, "GET /v1/dead-letters")
}

func TestEveryRefusalIsJSONWithItsCause(t *testing.T) {
	r := start(t)
	r.addStopped()
	r.want(200, `{"name":"orders","state":"stopped"`, "GET /v1/bridges/orders")
	r.want(200, `"in_doubt":false`, "GET /v1/bridges/orders/doubt")
	r.want(404, "no route", "GET /v1/queue")
	r.want(404, "did you mean", "GET /v1/bridges/order")
	r.want(405, "only GET", "DELETE /v1/status")
	r.want(405, "only POST", "GET /v1/bridges/orders/resolve")
	const resolve = "POST /v1/bridges/orders/resolve "
	r.want(409, "nothing is in doubt", resolve+`{"decision":"skip"}`)
	for _, body := range []string{``, `skip`, `{"decision":"hold"}`, `{"decision":"skip"} x`} {
		r.want(400, "the body must be", resolve+body)
	}
	r.want(400, "unknown parameter", resolve+`{"decision":"skip","dry":"run"}`)
	r.want(413, "larger than", resolve+strings.Repeat(" ", maxParams+1))
	for query, words := range map[string]string{"limit=0": "1 to 1000", "limit=1001": "1 to 1000", "after=x": "id", "brigde=a": "did you mean"} {
		r.want(400, words, "GET /v1/dead-letters?"+query)
	}
}

func TestAWebPageCannotReadOrDriveTheAPI(t *testing.T) {
	r := start(t)
	r.addStopped()
	for _, host := range []string{"localhost", "LocalHost:1", "127.0.0.2:80", "[::1]:7380", "[::1]"} {
		r.want(200, "orders", "GET /v1/bridges", "Host: "+host)
	}
	for _, host := range []string{"page.example", "localhost.example:7380", "127.0.0.1.example", "0.0.0.0:7380"} {
		r.want(403, "host name", "GET /v1/dead-letters", "Host: "+host)
		r.want(200, "ready", "GET /readyz", "Host: "+host)
	}
	const resolve = `POST /v1/bridges/orders/resolve {"decision":"skip"}`
	r.want(403, "another origin", resolve, "Sec-Fetch-Site: cross-site")
	r.want(403, "another origin", resolve, "Origin: http://localhost:1")
	r.want(409, "nothing is in doubt", resolve, "Origin: "+r.url)
	for _, route := range Routes() {
		if line := exampleOf(route); !route.Public {
			r.want(403, "host name", line, "Host: page.example", "Sec-Fetch-Site: same-origin")
			for _, header := range []string{"Sec-Fetch-Site: cross-site", "Sec-Fetch-Site: same-site", "Origin: null", "Origin: http://page.example"} {
				if a := r.want(403, "another origin", line, header); a.header.Get("Access-Control-Allow-Origin") != "" {
					t.Errorf("%s lets another origin read", line)
				}
			}
		}
	}
	r.want(200, "orders", "GET /metrics", "Host: localhost:9999", "Sec-Fetch-Site: same-origin")
}

func TestDeadLettersArePagedByCountAndByBytes(t *testing.T) {
	r := start(t)
	r.bury("small", "a", "b", "c")
	large := strings.Repeat("x", 2<<20)
	r.bury("large", "d"+large, "e"+large, "f"+large)
	r.bury("small", "g")
	for query, want := range map[struct {
		origin string
		limit  int
	}][]string{
		{"small", 2}: {"ab", "cg"}, {"large", 100}: {"de", "f"}, {"", 100}: {"abcde", "fg"}, {"other", 1}: {""},
	} {
		if got := r.pages(query.origin, query.limit); !slices.Equal(got, want) {
			t.Errorf("%v: got the pages %q, want %q", query, got, want)
		}
	}
}

func TestANameFindsTheDeadLettersOfEveryKindOfOrigin(t *testing.T) {
	r := start(t)
	for _, origin := range []string{"hq", "queue:hq", "topic:hq", "saf.hq", "queue:other", "queue:hq~old", "queue:hq~2"} {
		r.bury(origin, "x")
	}
	for name, want := range map[string]int{"hq": 4, "queue:hq": 1, "other": 1, "h": 0} {
		if got := r.letters(api.Params{"origin": name}); len(got.DeadLetters) != want {
			t.Errorf("%s: got %d letters, want %d", name, len(got.DeadLetters), want)
		}
	}
}

func TestADoubtIsListedAndSettled(t *testing.T) {
	r := start(t)
	peer := natspeer.Start(t, natspeer.Options{})
	source, target := peer.NewStream(t, jetstream.StreamConfig{}), peer.NewStream(t, jetstream.StreamConfig{})
	link := testnet.NewProxy(t, peer.Addresses[0])
	r.add(source.URL(), fmt.Sprintf("nats://%s?%s", link.Address, target.Query()), true)
	is := func(state engine.State) func() bool {
		return func() bool {
			return must(api.Get[api.Bridge](t.Context(), r.client, api.BridgeAt("orders"), nil)).State == state
		}
	}
	r.await("forwarding", is(engine.Forwarding))

	// The message lands unconfirmed, and then the evidence goes.
	doubt := func() {
		link.HoldAnswers()
		source.Publish(t, 1, func(int) []byte { return []byte("unsure") })
		r.await("the message", func() bool { return target.Count(t) == 1 })
		target.Delete(t)
		target.Create(t)
		link.Cut()
		r.await("the doubt", is(engine.InDoubt))
	}
	skip := api.Operation{Method: "POST", Path: "/v1/bridges/orders/resolve", Params: api.Params{"decision": "skip"}}
	doubt()
	r.want(200, `"stranger":false,"target":"nats://`+link.Address, "GET /v1/bridges/orders/doubt")
	r.want(200, `"count":1,"messages":[{"body":"unsure"`, "GET /v1/bridges/orders/doubt")
	r.want(200, `"count":1,"messages":[],"next":null`, "GET /v1/bridges/orders/doubt?after=1")
	stale := must(skip.DryRun(t.Context(), r.client)).Expect
	r.want(200, `"name":"orders"`, `POST /v1/bridges/orders/resolve {"decision": "skip"}`)
	r.await("forwarding", is(engine.Forwarding))

	doubt()
	r.want(412, "other messages", "POST /v1/bridges/orders/resolve?decision=skip&expect="+stale)
	skip.Expect = must(skip.DryRun(t.Context(), r.client)).Expect
	must(api.Perform[api.Bridge](t.Context(), r.client, skip))
	r.await("forwarding", is(engine.Forwarding))
	r.want(200, `"reason":"in-doubt"`, "GET /v1/dead-letters?bridge=orders")
	if n := target.Count(t); n != 0 {
		t.Errorf("%d messages were sent again", n)
	}
}
