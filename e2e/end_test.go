//go:build linux

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ferry/ferry/internal/testing/testnet"
)

// end is an endpoint on a broker. Ferry reaches it through proxy and then
// wire; the functions use a plain client, which goes direct.
type end struct {
	name string
	// prefix and query are its URL, before and after the address.
	prefix, query string
	// destructive sources remove what they have given.
	destructive bool
	// named ends are spelt with their host's name, not its number.
	named bool

	send func(bodies []string, headers map[string]string)
	// take gives the messages that no earlier take gave, and count their number.
	take           func() []string
	count          func() int
	remove, create func()
	// holdAnswers makes a target's next messages arrive with no word of it to Ferry.
	holdAnswers func()

	t         *testing.T
	proxy     proxies
	wire      *wire
	published []string
}

func newEnd(t *testing.T, address string, e end) *end {
	e.t, e.wire = t, new(wire)
	e.proxy = proxies{testnet.NewProxy(t, e.wire.front(t, address))}
	e.holdAnswers = e.proxy.HoldAnswers
	return &e
}

func (e *end) url() string {
	hosts := e.proxy.Addresses()
	if e.named {
		hosts = strings.ReplaceAll(hosts, "127.0.0.1", "localhost")
	}
	return e.prefix + hosts + "?" + e.query
}

// byName is the same endpoint in another spelling.
func (e end) byName() *end {
	e.named = true
	return &e
}

// publish sends the next n small messages. They have no ids.
func (e *end) publish(n int) { e.publishBodies(e.next(n, small)) }

// small is the size of most bodies.
const small = 200

// next gives the n bodies that follow those published.
func (e *end) next(n, size int) []string { return numbered(len(e.published), n, size) }

func (e *end) publishBodies(bodies []string) { e.publishWith(bodies, nil) }

func (e *end) publishWith(bodies []string, headers map[string]string) {
	e.send(bodies, headers)
	e.published = append(e.published, bodies...)
}

// tagSize is how much of a body it takes to tell which it is.
const tagSize = len("<0000000>")

// numbered gives n bodies of this size, which sort by their numbers.
func numbered(first, n, size int) []string {
	bodies := make([]string, n)
	for i := range bodies {
		bodies[i] = fmt.Sprintf("<%07d>", first+i) + strings.Repeat(".", size-tagSize)
	}
	return bodies
}

// expect takes what a target has, which must be want, once and in order.
func (e *end) expect(want []string) {
	e.t.Helper()
	if got := e.take(); !slices.Equal(got, want) {
		right := 0
		for right < min(len(got), len(want)) && got[right] == want[right] {
			right++
		}
		e.t.Errorf("%d of %d messages arrived, the first %d as they should: %+v", len(got), len(want), right, compare(want, got))
	}
}

// expectNothingLeft shows that a source has nothing that could yet come again.
func (e *end) expectNothingLeft() {
	e.t.Helper()
	if e.destructive {
		await(e.t, "the source to be empty", func() bool { return e.count() == 0 })
	}
}

// tally is how what arrived differs from what was sent.
type tally struct{ lost, repeated, outOfOrder, foreign int }

// compare needs sent to be sorted.
func compare(sent, arrived []string) (result tally) {
	due := map[string]int{}
	for _, body := range sent {
		due[body]++
	}
	highest := ""
	for _, body := range arrived {
		switch left, known := due[body]; {
		case !known:
			result.foreign++
		case left == 0:
			result.repeated++
		default:
			if due[body]--; body < highest {
				result.outOfOrder++
			}
			highest = max(highest, body)
		}
	}
	for _, left := range due {
		result.lost += left
	}
	return result
}

func TestCompareSeesEachKindOfFault(t *testing.T) {
	got := compare([]string{"a", "b", "b", "c", "d"}, []string{"b", "a", "d", "d", "d", "x"})
	if want := (tally{lost: 2, repeated: 2, outOfOrder: 1, foreign: 1}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
