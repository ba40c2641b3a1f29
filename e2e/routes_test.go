//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/ferry/ferry/internal/testing/testpeer/natspeer"
	"github.com/ferry/ferry/internal/testing/testpeer/pgpeer"
)

// asJSON has an end's publisher wrap each body in an order with an e-mail address, and its reader unwrap it.
func asJSON(t *testing.T, e *end) *end {
	send, take := e.send, e.take
	e.send = func(bodies []string, headers map[string]string) {
		orders := make([]string, len(bodies))
		for i, body := range bodies {
			orders[i] = `{"tag":"` + body + `","email":"a@example.org"}`
		}
		send(orders, headers)
	}
	e.take = func() (tags []string) {
		for _, body := range take() {
			var order struct{ Tag, Email, Version string }
			if must(t, json.Unmarshal([]byte(body), &order)); order.Email != "" || order.Version == "" {
				t.Fatalf("%s has not been reshaped", body)
			}
			tags = append(tags, order.Tag)
		}
		return tags
	}
	return e
}

func (f *ferry) awaitRoute(route string, forwarded int) {
	f.t.Helper()
	await(f.t, fmt.Sprintf("route %s to have forwarded %d", route, forwarded), func() bool {
		var s status
		f.lastStatus = f.mustGet("/v1/bridges/" + theBridge + "~" + route)
		must(f.t, json.Unmarshal([]byte(f.lastStatus), &s))
		return s.Forwarded >= forwarded && s.isSettled()
	})
}

func TestRoutesLoseRepeatAndReorderNothingWhileReloadsChangeThem(t *testing.T) {
	eachFault(t, func(t *testing.T, next faults) {
		t.Parallel()
		source, version := asJSON(t, classic.open(t)), 0
		targets := []*end{asJSON(t, limits.open(t)), asJSON(t, kafka.open(t)), asJSON(t, artemis.open(t))}
		config := func() string {
			version++
			text := fmt.Sprintf("bridges:\n  %s:\n    source: %s\n    batch: {size: 100}\n    buffer: {bytes: 10MiB}\n", theBridge, source.url()) +
				fmt.Sprintf("    transform: [{remove: [json.email]}, {set: {json.version: '%d'}}]\n    routes:\n", version)
			for i, e := range targets {
				text += fmt.Sprintf("      r%d: {target: %q, transform: [{set: {properties.version: %d}}]}\n", i, e.url(), version/2)
			}
			return text + strings.Repeat("      passing: {target: 'queue:passing'}\n", version%2)
		}
		s := &storm{t: t, source: source, target: targets[0], random: seeded(t), alike: 1, ferry: newFerry(t, config())}
		s.ferry.start()
		for i := range targets {
			s.ferry.awaitRoute(fmt.Sprint("r", i), 0)
		}
		rounds, perRound := s.size()
		for round := range 2 * rounds {
			s.target = targets[round%len(targets)]
			f, burst := next(s, true), s.bodies(0, perRound)
			trap := f.at.wire.stopAt(t, burst[s.random.IntN(len(burst))], f.strike)
			s.letLoose(burst)
			awaitClosed(t, "the chosen message to pass", trap.sprung)
			trap.release()
			f.noticed()
			f.heal()
			s.ferry.configure(config())
			s.ferry.command(0, "reload")
		}
		for i := range targets {
			s.ferry.awaitRoute(fmt.Sprint("r", i), len(source.published))
		}
		s.ferry.expectDelivered(source, targets[0])
		for _, e := range targets[1:] {
			e.expect(source.published)
		}
	})
}

func TestATwoWayPairThatRewritesBodiesDoesNotLoop(t *testing.T) {
	t.Parallel()
	a, b := limits.open(t), limits.open(t)
	there := startFerry(t, a, b, `transform: [{set: {json.via: "{json.via|}there", id: "there-{id|}"}}]`)
	back := newFerry(t, "bridges:", fmt.Sprintf(`  %s: {source: %q, transform: [{set: {json.via: "{json.via|}back"}}], routes: {home: {target: %q}}}`, theBridge, b.url(), a.url()))
	back.start()
	a.publishBodies([]string{`{"from":"a"}`})
	back.awaitSettled(1)
	b.publishBodies([]string{`{"from":"b"}`})
	back.awaitRoute("home", 1)
	if s := there.awaitSettled(2); s.Looped != 1 {
		t.Errorf("the status is %+v", s)
	}
	a.expect([]string{`{"from":"a"}`, `{"from":"b","via":"back"}`})
	b.expect([]string{`{"from":"a","via":"there"}`, `{"from":"b"}`})
}

func TestPlaceholdersGiveEachMessageItsSubjectAndRoutingKey(t *testing.T) {
	t.Parallel()
	peer, rabbit := natspeer.Start(t, natspeer.Options{}), exchange.open(t)
	stream := peer.NewStream(t, jetstream.StreamConfig{Name: "BIG", Subjects: []string{"big.>"}})
	f := newFerry(t, fmt.Sprintf(`bridges: {%s: {source: 'queue:in', routes: {
  nats: {selector: "json.total > 1000", target: "nats://%s?stream=BIG&subject=big.{json.region}.{source}"},
  rabbit: {selector: "json.total = 5", target: %q}}}}`, theBridge, peer.Addresses[0], strings.Replace(rabbit.url(), "key=orders", "key=orders.{json.region}", 1)))
	f.start()
	large := `{"total":2000,"region":"eu","filler":"` + strings.Repeat("x", 20_000) + `"}`
	f.plainQueue("in").publishBodies([]string{`{"total":2000,"region":"*"}`, large, `{"total":5,"region":"fr"}`, `{"total":6}`})
	f.awaitRoute("nats", 1)
	f.awaitRoute("rabbit", 1)
	f.awaitSettled(4)
	got, err := peer.JetStream.Stream(t.Context(), stream.Name)
	must(t, err)
	if m, err := got.GetLastMsgForSubject(t.Context(), "big.eu.in"); err != nil || string(m.Data) != large || stream.Count(t) != 1 {
		t.Errorf("the stream has %d: %v", stream.Count(t), err)
	}
	rabbit.expect([]string{`{"total":5,"region":"fr"}`})
	var letters []string
	for _, l := range f.deadLetters() {
		letters = append(letters, l.Origin+" "+l.Reason+" "+l.Message.Body)
	}
	if slices.Sort(letters); !slices.Equal(letters, []string{`orders unmatched {"total":6}`, `orders~nats transform {"total":2000,"region":"*"}`}) {
		t.Errorf("the dead letters are %q", letters)
	}
}

func TestRoutesMoveWithTheirBridgeInACluster(t *testing.T) {
	t.Parallel()
	source, first, second := limits.open(t), limits.open(t), classic.open(t)
	c := newCrew(t, pgpeer.Shared(t), "2s", "bridges:",
		fmt.Sprintf("  %s: {source: %q, routes: {first: {target: %q}, second: {target: %q}}}", theBridge, source.url(), first.url(), second.url()))
	c.start("a", "b")
	holder, burst := c.holder(theBridge), source.next(3000, small)
	trap := second.wire.stopAt(t, burst[1500], holder.kill)
	source.publishBodies(burst)
	awaitClosed(t, "the kill", trap.sprung)
	trap.release()
	heir := c.besides(holder)
	heir.awaitHolder(theBridge, heir.name)
	heir.awaitRoute("first", len(burst))
	heir.awaitRoute("second", len(burst))
	first.expect(burst)
	second.expect(burst)
}

func TestAStoredBridgeHasRoutesAndHidesTheirPasswords(t *testing.T) {
	t.Parallel()
	f, target := newFerry(t, "queues: {in: {}, out: {}}"), classic.open(t)
	f.start()
	definition := fmt.Sprintf(`{"name": %q, "definition": {"source": "queue:in", "transform": [{"set": {"json.n": 5, "json.text": "5"}}],
		"routes": {"far": {"target": %q}, "near": {"target": "queue:out"}}}}`, theBridge, target.url())
	_, err := applicationAt(t, f.address).post("/v1/bridges", definition)
	must(t, err)
	if shown := f.mustGet("/v1/bridges/" + theBridge + "/definition"); strings.Contains(shown, "guest:guest") || !strings.Contains(shown, "guest:") {
		t.Errorf("it shows as %s", shown)
	}
	f.stop()
	f.start()
	f.plainQueue("in").publishBodies([]string{"{}"})
	f.awaitRoute("far", 1)
	target.expect([]string{`{"n":5,"text":"5"}`})
	applicationAt(t, f.address).expect("out", `{"n":5,"text":"5"}`)

	f.expectSaid(1, "is a route", "bridge", "delete", theBridge+"~far")
	f.command(0, "bridge", "delete", theBridge)
	if left := f.mustGet("/v1/bridges"); strings.Contains(left, theBridge) {
		t.Errorf("what is left is %s", left)
	}
}

func TestRoutesStartWithTheirBridge(t *testing.T) {
	t.Parallel()
	f := newFerry(t, "bridges: {"+theBridge+": {source: 'queue:in', started: false, routes: {r: {target: 'queue:out'}}}}")
	f.start()
	f.plainQueue("in").publishBodies([]string{"1"})
	f.awaitMatches(1, "stopped", 0)
	f.command(0, "bridge", "start", theBridge)
	f.awaitRoute("r", 1)
	f.awaitSettled(1)
	f.command(0, "bridge", "delete", theBridge)
	f.awaitMatches(1, "stopped", 0)
}
