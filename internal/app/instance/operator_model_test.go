package instance

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// ledger has every message that was ever acknowledged, and where it must be. Operators
// make dry runs and confirm them later, while clients go on sending and receiving.
type ledger struct {
	*rig
	random *rand.Rand
	// holds has the bodies in each queue and subscription that exists.
	holds map[shelf][]string
	shown []func()
	sent  int
	// seen counts how each kind of operation ended.
	seen map[string]int
}

// shelf is a queue, or a subscription of topic t. It has only red messages if its name is red.
type shelf struct {
	isSubscription bool
	name           string
}

var shelves = []shelf{{false, "a"}, {false, "b"}, {true, "all"}, {true, "red"}}

func (h shelf) request(action, query string) string {
	if h.isSubscription {
		return "/v1/topics/t/" + action + "?subscription=" + h.name + "&" + query
	}
	return "/v1/queues/" + h.name + "/" + action + "?" + query
}

func isRed(body string) bool { return strings.HasSuffix(body, "r") }

func without(all, some []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(body string) bool { return slices.Contains(some, body) })
}

func TestOperatorsAccountForEveryAcknowledgedMessage(t *testing.T) {
	seed, _ := strconv.ParseUint(os.Getenv("RAPID_SEED"), 10, 64)
	onBoth(t, []string{"auto_create: true"}, func(r *rig) {
		l := &ledger{rig: r, random: rand.New(rand.NewPCG(seed, 0)), holds: map[shelf][]string{}, seen: map[string]int{}}
		steps := []func(){l.send, l.send, l.send, l.subscribe, l.consume, l.showPurge, l.showMove, l.showDelete, l.confirm, l.confirm, l.confirm}
		for step := 0; !r.t.Failed() && (step < 300 || len(l.seen) < 5 && step < 3000); step++ {
			steps[l.random.IntN(len(steps))]()
			l.compare()
		}
		if len(l.seen) < 5 {
			r.t.Errorf("with RAPID_SEED=%d the run met only %v", seed, l.seen)
		}
	})
}

func (l *ledger) pick() (h shelf, exists bool) {
	h = shelves[l.random.IntN(len(shelves))]
	_, exists = l.holds[h]
	return h, exists
}

// arrive enters messages that were sent to a queue or, for any subscription, to the topic.
func (l *ledger) arrive(at shelf, bodies []string) {
	if !at.isSubscription {
		l.holds[at] = append(l.holds[at], bodies...)
		return
	}
	for h := range l.holds {
		for _, body := range bodies {
			if h.isSubscription && (h.name != "red" || isRed(body)) {
				l.holds[h] = append(l.holds[h], body)
			}
		}
	}
}

func (l *ledger) send() {
	h, _ := l.pick()
	var bodies, messages []string
	for range 1 + l.random.IntN(4) {
		l.sent++
		body := fmt.Sprint(l.sent, []string{"", "r"}[l.random.IntN(2)])
		bodies = append(bodies, body)
		messages = append(messages, fmt.Sprintf(`{"body": %q, "unit_of_order": "u%d", "priority": %d, "properties": {"red": %t}}`, body, l.sent, l.random.IntN(3), isRed(body)))
	}
	l.want(200, "ids", "POST "+strings.Split(h.request("messages", ""), "?")[0]+" ["+strings.Join(messages, ",")+"]")
	l.arrive(h, bodies)
}

func (l *ledger) subscribe() {
	if h, exists := l.pick(); h.isSubscription && !exists {
		l.want(200, `"messages":[]`, "POST "+h.request("receive", map[string]string{"red": "selector=red"}[h.name]))
		l.holds[h] = nil
	}
}

func (l *ledger) bodies(line string) (bodies []string) {
	var page received
	l.must(json.Unmarshal([]byte(l.want(200, "", line)), &page))
	for _, m := range page.Messages {
		bodies = append(bodies, m.Body)
	}
	return bodies
}

func (l *ledger) consume() {
	if h, exists := l.pick(); exists {
		got := l.bodies("POST " + h.request("receive", "ack=auto&max=2"))
		l.equal(fmt.Sprint("unknown: ", without(got, l.holds[h])), "unknown: []")
		l.holds[h] = without(l.holds[h], got)
	}
}

// choose gives some of the messages of a shelf that exists, and their selector.
func (l *ledger) choose() (h shelf, chosen []string, query string, exists bool) {
	h, exists = l.pick()
	if chosen = slices.Clone(l.holds[h]); l.random.IntN(2) == 0 {
		return h, slices.DeleteFunc(chosen, func(body string) bool { return !isRed(body) }), "selector=red", exists
	}
	return h, chosen, "", exists
}

// stillIn gives those of the shown messages that an operation would now take. A message that
// has left and come back is a later arrival, so confirm forgets all others after a move.
func (l *ledger) stillIn(h shelf, shown []string) []string {
	return without(l.holds[h], without(l.holds[h], shown))
}

func (l *ledger) showPurge() {
	h, shown, query, exists := l.choose()
	if !exists {
		return
	}
	purge := l.dryRun(int64(len(shown)), "", "POST "+h.request("purge", query))
	l.shown = append(l.shown, func() {
		if _, exists := l.holds[h]; exists {
			gone := l.stillIn(h, shown)
			l.want(200, fmt.Sprintf(`{"count":%d}`, len(gone)), purge)
			l.holds[h] = without(l.holds[h], gone)
			l.seen["purged"]++
		}
	})
}

func (l *ledger) showMove() {
	h, shown, query, exists := l.choose()
	to, _ := l.pick()
	if !exists || to == h || to.isSubscription && h.isSubscription {
		return
	}
	name := "queue:" + to.name
	if to.isSubscription {
		name = "topic:t"
	}
	line := "POST " + h.request("move", query+"&to="+url.QueryEscape(name))
	isRefused := func() bool {
		_, forAll := l.holds[shelf{true, "all"}]
		_, forRed := l.holds[shelf{true, "red"}]
		someNotRed := query == "" && slices.ContainsFunc(l.holds[h], func(body string) bool { return !isRed(body) })
		if !to.isSubscription || forAll || forRed && !someNotRed {
			return false
		}
		_, text := l.do(line)
		l.contains(text, "would be lost")
		l.seen["move refused"]++
		return true
	}
	if isRefused() {
		return
	}
	move := l.dryRun(int64(len(shown)), "", line)
	l.shown = append(l.shown, func() {
		if _, exists := l.holds[h]; !exists || isRefused() {
			return
		}
		gone := l.stillIn(h, shown)
		l.want(200, fmt.Sprintf(`{"count":%d}`, len(gone)), move)
		if l.holds[h] = without(l.holds[h], gone); len(gone) > 0 {
			l.arrive(to, gone)
			l.shown = nil
			l.seen["moved"]++
		}
	})
}

func (l *ledger) showDelete() {
	h, exists := l.pick()
	if !exists {
		return
	}
	line, doomed := "DELETE /v1/queues/"+h.name+"?force", []shelf{h}
	if h.isSubscription && l.random.IntN(2) == 0 {
		line = "DELETE /v1/topics/t/subscriptions/" + h.name
	} else if h.isSubscription {
		line, doomed = "DELETE /v1/topics/t?force", shelves[2:]
	}
	contents := func() (all []string) {
		for _, d := range doomed {
			for _, body := range l.holds[d] {
				all = append(all, d.name+" "+body)
			}
		}
		return all
	}
	shown := contents()
	remove := l.dryRun(int64(len(shown)), "", line)
	l.shown = append(l.shown, func() {
		if _, exists := l.holds[h]; !exists {
			return
		}
		now := contents()
		status, text := l.do(remove)
		switch unseen := without(now, shown); {
		case status == 412 && len(now) > 0:
			l.seen["delete refused"]++
		case status != 200 || len(unseen) > 0 || text != fmt.Sprintf("{\"count\":%d}\n", len(now)):
			l.t.Errorf("%s, with %v unseen: %d %s", line, unseen, status, text)
		default:
			maps.DeleteFunc(l.holds, func(other shelf, _ []string) bool { return slices.Contains(doomed, other) })
			l.seen["deleted"]++
		}
	})
}

func (l *ledger) confirm() {
	if len(l.shown) > 0 {
		i := l.random.IntN(len(l.shown))
		act := l.shown[i]
		l.shown = slices.Delete(l.shown, i, i+1)
		act()
	}
}

// compare looks at every message, and at the books.
func (l *ledger) compare() {
	for h, want := range l.holds {
		got := l.bodies("GET " + h.request("messages", "limit=1000"))
		l.equal(fmt.Sprint(h, slices.Sorted(slices.Values(got))), fmt.Sprint(h, slices.Sorted(slices.Values(want))))
		path := "/v1/queues/" + h.name
		if h.isSubscription {
			path = "/v1/topics/t/subscriptions/" + h.name
		}
		var b struct{ Messages, Received, Acknowledged, Dropped, Moved int }
		l.must(json.Unmarshal([]byte(l.want(200, "", "GET "+path)), &b))
		l.equal(fmt.Sprint(h, b.Messages, b.Received), fmt.Sprint(h, len(want), len(want)+b.Acknowledged+b.Dropped+b.Moved))
	}
}

func TestANewQueueCanBeLookedAtOnceASendIsAcknowledged(t *testing.T) {
	onBoth(t, []string{"auto_create: true"}, func(r *rig) {
		for i := range 40 {
			r.want(200, "ids", fmt.Sprintf(`POST /v1/queues/q%d/messages [{"body": "x"}]`, i))
			r.want(200, `"messages":1`, fmt.Sprint("GET /v1/queues/q", i))
		}
	})
}
