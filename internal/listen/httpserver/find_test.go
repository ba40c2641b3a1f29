package httpserver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/base/budget"
	"github.com/ferry/ferry/internal/control"
	"github.com/ferry/ferry/internal/control/api"
	"github.com/ferry/ferry/internal/engine/journal"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/schema"
)

// finds expects these matches, each as "PLACE: ID STATE".
func (r *rig) finds(selector, params string, want ...string) (found api.Found) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.want(200, "", "GET /v1/find?selector="+url.QueryEscape(selector)+params).text), &found); err != nil {
		r.t.Fatal(err)
	}
	var got []string
	for _, m := range found.Matches {
		got = append(got, fmt.Sprintf("%s: %s %s", m.Place, m.ID, m.State))
	}
	if !slices.Equal(got, want) {
		r.t.Errorf("%s%s: got %q, want %q", selector, params, got, want)
	}
	return found
}

// orphan stores a journal that no bridge has.
func (r *rig) orphan(name string, ids ...string) {
	j := must(journal.Open(r.db, name, func() store.Usage { return store.Usage{} }))
	for _, id := range ids {
		j.Append(journal.Batch{Messages: []message.Message{{ID: id}}})
	}
	if err := j.Close(); err != nil {
		r.t.Fatal(err)
	}
}

func TestFindSaysWhereMessagesWaitAndTakesNone(t *testing.T) {
	r := start(t)
	r.want(200, "", "POST /v1/saf/hq/pause?forwarding=true")
	r.receives("", "topics/t/receive?subscription=s")
	session := must(r.broker.NewSession(queues.SessionOptions{}))
	defer session.Close()
	must(session.Consume(queues.Topic("t"), queues.ConsumerOptions{}))
	passing := must(r.broker.Status(queues.Topic("t"))).Backlogs[0].Subscription
	for _, to := range []string{"queues/a", "queues/hq", "topics/t"} {
		r.want(200, "", "POST /v1/"+to+`/messages [{"id":"o-1","body":"1","timestamp":"2001-01-01T00:00:00Z"},{"id":"other","body":"2"}]`)
	}
	r.want(200, "", `POST /v1/queues/b/messages [{"id":"o-2","delay":"1h"}]`)
	r.receives("1", "topics/t/receive?subscription=s&receipt_timeout=1h")
	r.orphan("gone", "other", "o-3")
	r.orphan(schema.Imported+"old", "o-4")
	r.bury("orders", "x")

	found := r.finds("JMSMessageID IS NULL OR JMSMessageID LIKE 'o-%'", "",
		"queue a: o-1 ready", "queue b: o-2 delayed", "saf hq: o-1 ready", "topic t, subscription "+passing+": o-1 ready",
		"topic t, subscription s: o-1 in-flight", "bridge gone: o-3 pending", "saf old: o-4 pending", "dead letters of orders:  refused")
	for _, m := range found.Matches {
		// The age is Ferry's own, and not that of the sender's timestamp.
		if age := must(time.ParseDuration(*m.Age)); age > 365*24*time.Hour {
			t.Errorf("%s: the age is %s", m.Place, age)
		}
	}
	if found.More || len(found.Unsearched) > 0 || found.Matches[7].Letter != r.letters(nil).DeadLetters[0].ID {
		t.Errorf("got %+v", found)
	}
	r.finds("nobody = 1", "")
	r.holds("a", "1 2")
}

func TestFindSaysWhenItIsCutShort(t *testing.T) {
	r := start(t)
	long := strings.Repeat("é", 256)
	r.want(200, "", `POST /v1/queues/a/messages [{"id":"`+long+`"},{"id":"`+long+`x"}]`)
	r.orphan("gone", "3")
	r.bury("orders", "x")
	all := []string{"queue a: " + long + " ready", "queue a: " + long + "... ready", "bridge gone: 3 pending", "dead letters of orders:  refused"}
	for limit := 1; limit <= len(all); limit++ {
		if found := r.finds("TRUE", fmt.Sprint("&limit=", limit), all[:limit]...); found.More != (limit < len(all)) {
			t.Errorf("with the limit %d, more is %t", limit, found.More)
		}
	}

	late := must(r.routes.operator.FindMessages(t.Context(), must(control.NewSearch("TRUE", 10, 0))))
	var places []string
	for _, one := range late.Unsearched {
		if places = append(places, one.Place.String()); !strings.Contains(one.Why, "timeout") {
			t.Errorf("%s: %s", one.Place, one.Why)
		}
	}
	if places = slices.DeleteFunc(places, func(p string) bool { return p == "saf hq" }); !slices.Equal(places, []string{"queue a", "bridge gone", "dead letters"}) {
		t.Errorf("with no time, the unsearched are %q", places)
	}

	left, leave := context.WithCancel(t.Context())
	leave()
	if found, err := r.routes.operator.FindMessages(left, must(control.NewSearch("TRUE", 10, time.Hour))); !errors.Is(err, context.Canceled) || len(found.Matches) > 0 {
		t.Errorf("a caller that has left gets %+v and %v", found, err)
	}
}

func TestADamagedJournalIsNamedAndHidesNoOtherPlace(t *testing.T) {
	r := start(t)
	r.orphan("sound", "1")
	if err := r.db.Commit(store.Change{Lease: must(r.db.Acquire("test")), Puts: []store.Put{{Key: schema.Head + "broken", Value: []byte("x")}}}); err != nil {
		t.Fatal(err)
	}
	missed := r.finds("TRUE", "", "bridge sound: 1 pending").Unsearched
	if len(missed) != 1 || missed[0].Place.String() != "bridge broken" || !strings.Contains(missed[0].Why, "damaged") {
		t.Errorf("the unsearched are %+v", missed)
	}
}

func TestFindRefusesBadInput(t *testing.T) {
	r := start(t)
	for query, words := range map[string]string{
		"": "selector is missing", "selector=+": "selector is missing", "selector=a+%3D": "selector: column",
		"selector=a&limit=1001": "from 1 to 1000", "selector=a&timeout=11m": "timeout must be", "selector=a&timeout=5": "with its unit",
	} {
		r.want(400, words, "GET /v1/find?"+query)
	}
}

func TestSearchesTakeTurnsAndGiveTheirMemoryBack(t *testing.T) {
	memory := budget.New(budget.Default)
	r := start(t, func(s *setup) { s.budget, s.limits.turn = memory, time.Millisecond })
	if !r.routes.searches.TryAcquire(1) {
		t.Fatal("a search is running")
	}
	r.want(503, "another search", "GET /v1/find?selector=a")
	r.send("a", "1")
	r.routes.searches.Release(1)
	r.await("a turn", func() bool { return r.do("GET /v1/find?selector=a").status == 200 })
	r.await("the memory", func() bool { return memory.Lent() == 0 })
}

func TestMetricsHaveEachBridgesLatency(t *testing.T) {
	r := start(t)
	r.add("queue:a", "queue:b", true)
	r.send("a", "1 2 3")
	r.await("the bridge", func() bool { return r.engine.Bridge("orders").Status().Forwarded == 3 })
	for _, line := range []string{`_count{bridge="orders"} 3`, `_bucket{bridge="orders",le="86400"} 3`, `_bucket{bridge="orders",le="+Inf"} 3`} {
		r.want(200, "\nferry_bridge_latency_seconds"+line+"\n", "GET /metrics")
	}
}
