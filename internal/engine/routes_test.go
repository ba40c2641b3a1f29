package engine_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/qos"
)

// routed is a world whose bridge has routes, each to a broker of the route's name. Its bodies are like {"n":7}.
type routed struct {
	*world
	plain   engine.Config
	targets map[string]*broker
}

func withRoutes(t *testing.T, test func(*testing.T, routed)) {
	inWorld(t, func(t *testing.T, w *world) {
		test(t, routed{w, w.config, map[string]*broker{"a": newBroker(), "b": newBroker(), "c": newBroker()}})
	})
}

func orders(first, end int) (bodies []string) {
	for n := first; n < end; n++ {
		bodies = append(bodies, fmt.Sprintf(`{"n":%d}`, n))
	}
	return bodies
}

// start takes a selector for each route, as in "a:json.n < 5".
func (r routed) start(crashAt int, routes ...string) *process {
	pulled := map[string]*bool{}
	r.more = map[string]adapters.Adapter{}
	var all []engine.Route
	for _, route := range routes {
		name, selector, _ := strings.Cut(route, ":")
		pulled[name] = new(bool)
		r.more[name] = plug{r.targets[name], pulled[name]}
		c := engine.NewRoute(r.plain, name, map[string]adapters.Adapter{"from": plug{r.source, new(bool)}})
		c.Target = adapters.Endpoint{Scheme: name, Hosts: []string{name}}
		all = append(all, engine.Route{Name: name, Selector: selector, Config: c})
	}
	r.config = engine.WithRoutes(r.plain, all...)
	return r.world.start(func(p *process) {
		if crashAt >= 0 {
			p.store.CrashAfter(crashAt/2, crashAt%2 == 0, func() {
				p.unplug()
				for name, flag := range pulled {
					r.targets[name].set(func() { *flag = true })
				}
			})
		}
		for _, route := range all {
			if _, err := p.engine.Add(route.Config); err != nil {
				r.t.Fatal(err)
			}
		}
	})
}

const never = -1

func (r routed) want(route string, bodies []string) {
	r.t.Helper()
	if diff := cmp.Diff(bodies, r.targets[route].bodies()); diff != "" {
		r.t.Fatalf("route %s has forwarded (-want +got):\n%s", route, diff)
	}
}

func TestACrashAtAnyWriteDeliversOnceOnEachRoute(t *testing.T) {
	routes := []string{"a:", "b:json.n >= 12 AND json.n < 33", "c:json.n < 5"}
	for _, isLog := range []bool{false, true} {
		for write := range 2 * 60 {
			withRoutes(t, func(_ *testing.T, r routed) {
				r.source.isLog = isLog
				r.publish(orders(0, 45)...)
				p := r.start(write, routes...)
				time.Sleep(time.Second)
				p.kill()
				p = r.start(never, routes...)
				settle()
				r.want("a", orders(0, 45))
				r.want("b", orders(12, 33))
				r.want("c", orders(0, 5))
				p.wantBooks(engine.Books{Received: 45, Forwarded: 45})
				if books := p.engine.Bridge("orders~b").Status().Books; books != (engine.Books{Received: 21, Forwarded: 21}) {
					r.t.Fatalf("the books of b are %+v", books)
				}
			})
		}
	}
}

func TestATargetThatIsAwayHoldsUpTheOthersOnlyOnceItsBufferIsFull(t *testing.T) {
	withRoutes(t, func(t *testing.T, r routed) {
		r.plain.BufferBytes, r.options.Workers = 20_000, 1
		r.targets["a"].setDown(true)
		p := r.start(never, "a:", "b:")
		r.publish(orders(0, 50)...)
		settle()
		r.want("b", orders(0, 50))
		r.publish(orders(50, 1000)...)
		settle()
		if p.wantState(engine.Blocked, "target", "route orders~a holds up the others"); len(r.targets["b"].bodies()) > 500 {
			t.Errorf("%d have passed a buffer that is full", len(r.targets["b"].bodies()))
		}
		r.targets["a"].setDown(false)
		settle()
		r.want("a", orders(0, 1000))
		r.want("b", orders(0, 1000))
	})
}

func TestARouteThatIsAwayLeavesNoBatchHalfHandedOn(t *testing.T) {
	for _, after := range [][]string{{"b:"}, {"c:"}, {"b:json.n >= 1", "c:json.n < 1"}} {
		withRoutes(t, func(t *testing.T, r routed) {
			r.targets["a"].setDown(true)
			r.publish(orders(0, 6)...)
			p := r.start(never, "a:json.n < 3", "b:json.n >= 3")
			settle()
			r.want("b", nil)
			p.stop(time.Minute, engine.DrainInFlight)
			p.kill()
			p = r.start(never, after...)
			settle()
			if diff := cmp.Diff(orders(0, 6), append(r.targets["c"].bodies(), r.targets["b"].bodies()...)); diff != "" {
				t.Error(diff)
			}
			p.wantBooks(engine.Books{Received: 6, Forwarded: 6})
		})
	}
}

func TestARouteThatIsRenamedAfterACrashRepeatsNothingUnasked(t *testing.T) {
	doubts := 0
	for write := range 2 * 40 {
		withRoutes(t, func(t *testing.T, r routed) {
			r.publish(orders(0, 25)...)
			p := r.start(write, "a:", "b:")
			time.Sleep(time.Second)
			p.kill()
			p = r.start(never, "a:", "c:")
			settle()
			if p.Status().State == engine.InDoubt {
				doubts++
			}
			for _, body := range r.targets["c"].bodies() {
				if slices.Contains(r.targets["b"].bodies(), body) {
					t.Fatalf("%s has come by both names, after a crash at write %d", body, write)
				}
			}
		})
	}
	if doubts == 0 {
		t.Error("no crash has come while a batch was handed on")
	}
}

func TestRoutesGoOnInAFullStore(t *testing.T) {
	withRoutes(t, func(_ *testing.T, r routed) {
		r.limits.Quota = store.Usage{Messages: 15, Bytes: 1 << 30}
		r.publish(orders(0, 200)...)
		r.start(never, "a:", "b:")
		settle()
		r.want("a", orders(0, 200))
		r.want("b", orders(0, 200))
	})
}

func TestAMessageExpiresOnEachRouteByItself(t *testing.T) {
	withRoutes(t, func(t *testing.T, r routed) {
		r.source.publish(message.Message{Body: []byte("x"), Expires: time.Now().Add(-time.Second)})
		p := r.start(never, "a:")
		settle()
		p.wantBooks(engine.Books{Received: 1, Forwarded: 1})
		if books := p.engine.Bridge("orders~a").Status().Books; books != (engine.Books{Received: 1, Expired: 1}) {
			t.Errorf("the route's books are %+v", books)
		}
	})
}

func TestWhatNoRouteWantsIsADeadLetterUnlessItIsToBeDropped(t *testing.T) {
	for unmatched, want := range map[engine.Unmatched]engine.Books{
		"": {Received: 3, Forwarded: 1, DeadLettered: 2}, engine.Drop: {Received: 3, Forwarded: 1, Filtered: 2},
	} {
		withRoutes(t, func(_ *testing.T, r routed) {
			r.plain.Unmatched = unmatched
			r.publish(`{"n":1}`, `{"n":7}`, "no JSON")
			p := r.start(never, "a:json.n = 7")
			settle()
			if p.wantBooks(want); unmatched == "" {
				p.wantDead(`unmatched {"n":1}`, "unmatched no JSON")
			}
		})
	}
}

func TestARouteClaimsNoMoreThanItsBridgeTakesWith(t *testing.T) {
	withRoutes(t, func(t *testing.T, r routed) {
		r.plain.AllowDegradation = true
		p := r.start(never, "a:")
		r.source.set(func() { r.source.best = qos.DuplicateOkay })
		p.kill()
		p = r.start(never, "a:")
		r.publish(orders(0, 3)...)
		settle()
		if r.want("a", orders(0, 3)); p.engine.Bridge("orders~a").Status().QoS != qos.DuplicateOkay {
			t.Errorf("the route is %+v", p.engine.Bridge("orders~a").Status())
		}
	})
}

func TestARouteBackToTheSourceFails(t *testing.T) {
	withRoutes(t, func(t *testing.T, r routed) {
		r.source.place, r.targets["a"].place = adapters.Place{ID: "one"}, adapters.Place{ID: "one"}
		r.publish(orders(0, 3)...)
		p := r.start(never, "a:")
		settle()
		if s := p.engine.Bridge("orders~a").Status(); s.State != engine.Failed || !strings.Contains(s.Detail, "go round") {
			t.Errorf("the route is %+v", s)
		}
		r.want("a", nil)
	})
}

func TestAStopThatDrainsEmptiesTheBridgeAndItsRoutes(t *testing.T) {
	withRoutes(t, func(t *testing.T, r routed) {
		r.targets["a"].perMessage = 50 * time.Millisecond
		r.publish(orders(0, 500)...)
		p := r.start(never, "a:")
		time.Sleep(5 * time.Second)
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		p.engine.Stop(ctx, engine.DrainAll)
		r.want("a", orders(0, int(p.Status().Received)))
	})
}
