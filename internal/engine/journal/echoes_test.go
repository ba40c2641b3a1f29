package journal_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/engine/journal"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/memstore"
)

// taker takes from a source that can undo its last depth acks.
type taker struct {
	t     *testing.T
	disk  *memstore.Disk
	j     *journal.Journal
	depth int
	// seen is the last number that result has given.
	seen uint64
}

func newTaker(t *testing.T, depth int) *taker {
	k := &taker{t: t, disk: memstore.NewDisk(), depth: depth}
	k.restart(true)
	return k
}

// restart opens the journal again, and recovers as the engine does when no ack is proven.
func (k *taker) restart(crashed bool) {
	if k.j != nil {
		check(k.t, k.j.Close())
	}
	k.disk = k.disk.Copy()
	k.j = open(k.t, k.disk.Open())
	check(k.t, k.j.Remember(true))
	check(k.t, k.j.ExpectEchoes(k.depth, crashed))
	check(k.t, k.j.ResumeSource(journal.End{}, true))
}

// deliver appends messages. In a word, # gives it an id, ^ a priority, and + makes it a first delivery.
func (k *taker) deliver(words ...string) {
	messages := make([]message.Message, len(words))
	for i, word := range words {
		m := message.Message{Body: []byte(strings.TrimRight(word, "#^+")), DeliveryCount: 2}
		if strings.Contains(word, "#") {
			m.ID = string(m.Body)
		}
		if strings.Contains(word, "^") {
			m.Priority = new(uint8(9))
		}
		if strings.Contains(word, "+") {
			m.DeliveryCount = 1
		}
		messages[i] = m
	}
	k.j.Append(journal.Batch{Messages: messages, Keeping: journal.Prepared})
}

func (k *taker) take(words ...string) {
	k.deliver(words...)
	k.j.Confirm()
}

// result gives the bodies that were taken since it was last asked, with ? after those that are set aside.
func (k *taker) result() (bodies []string) {
	check(k.t, k.j.Warn("this syncs"))
	check(k.t, journal.Browse(openStore(k.t, k.disk.Copy().Open()), "orders", k.seen, func(number uint64, m *message.Message) bool {
		body := string(m.Body)
		if flaw, _ := adapters.TakeFlaw(m); flaw == adapters.MayRepeat {
			body += "?"
		}
		k.seen, bodies = number, append(bodies, body)
		return true
	}))
	return bodies
}

func TestWhatComesAgainIsDroppedAndWhatMayIsSetAside(t *testing.T) {
	for name, c := range map[string]struct {
		taken, delivered, afterCrash, afterCut string
	}{
		"a run":                      {"a# b# c# d#", "b# c# d# e#", "e", "b? c? d? e"},
		"a run without ids":          {"on off", "on off e", "on? off? e", "on? off? e"},
		"a run with a gap":           {"a# b# c# d# e#", "a# b# d# e# f#", "f", "a? b? d? e? f"},
		"nothing again":              {"a b c", "d b c", "d b c", "d b c"},
		"first deliveries":           {"a b c", "b+ c+", "b c", "b c"},
		"one alone":                  {"a b c", "c d", "c? d", "c d"},
		"one with an id":             {"a b c#", "c# d", "d", "c d"},
		"an older one with an id":    {"a# b# c#", "a# d#", "a? d", "a d"},
		"identical bodies":           {"a a a a a a", "a a a a a a", "a? a? a? a? a a", "a a a a a a"},
		"identical ids":              {"a# a#", "a# b", "a? b", "a b"},
		"a heartbeat among orders":   {"h a# b# h c# d#", "a# b# h c# d# h e", "h? h e", "a? b? h c? d? h e"},
		"a sender that starts over":  {"a# b# c# d# a#", "b# c# d#", "b? c? d?", "b c d"},
		"the same in another order":  {"a b c", "c b a", "c? b a", "c b a"},
		"priorities":                 {"a# b# x#^ c# y#^", "x#^ y#^ z#^ b# c# d#", "z d", "x? y? z b? c? d"},
		"more than should come back": {"a b c d e f g", "a b c d e f g h", "a? b? c? d? e? f? g? h", "a? b? c? d? e? f? g? h"},
	} {
		for crashed, want := range map[bool]string{true: c.afterCrash, false: c.afterCut} {
			k := newTaker(t, 4)
			k.take(strings.Fields(c.taken)...)
			k.result()
			k.restart(crashed)
			k.take(strings.Fields(c.delivered)...)
			if got := strings.Join(k.result(), " "); got != want {
				t.Errorf("%s, crashed %t: got %q, want %q", name, crashed, got, want)
			}
		}
	}
}

func TestNoMessageWithoutAnIDIsDropped(outer *testing.T) {
	rapid.Check(outer, func(t *rapid.T) {
		k, delivered := newTaker(outer, 4), 0
		words := rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"a", "b", "c^"}), 1, 3, rapid.ID)
		for _, batch := range rapid.SliceOfN(words, 2, 4).Draw(t, "batches") {
			k.take(batch...)
			delivered += len(batch)
			k.restart(rapid.Bool().Draw(t, "crashed"))
		}
		if got := k.result(); len(got) != delivered {
			t.Fatalf("of %d messages came %v", delivered, got)
		}
	})
}

// numbers gives words with this suffix.
func numbers(from, to int, suffix string) (words []string) {
	for i := from; i < to; i++ {
		words = append(words, fmt.Sprint(i, suffix))
	}
	return words
}

func TestMessagesWithIDsAreTakenOnceThroughCrashesOfBothSides(outer *testing.T) {
	rapid.Check(outer, func(t *rapid.T) {
		k := newTaker(outer, 1000)
		// The broker delivers head next. The journal has all before taken.
		head, taken := 0, 0
		for range rapid.IntRange(1, 25).Draw(t, "steps") {
			batch := numbers(head, head+rapid.IntRange(2, 200).Draw(t, "batch"), "#")
			switch rapid.SampledFrom([]string{"take", "take", "cut", "crash"}).Draw(t, "step") {
			case "take":
				k.take(batch...)
				head += len(batch)
				taken = max(taken, head)
			case "cut":
				k.deliver(batch...)
				k.restart(false)
			case "crash":
				head = max(0, head-rapid.IntRange(2, 300).Draw(t, "undone"))
				k.restart(true)
			}
		}
		if got := k.result(); !slices.Equal(got, numbers(0, taken, "")) {
			t.Fatalf("of %d messages came %v", taken, got)
		}
	})
}

func TestTheRingStaysSmallAndKeepsTheLastSixteenThousand(t *testing.T) {
	const count, undone = 40_000, 16_000
	k := newTaker(t, 10)
	for batch := range slices.Chunk(numbers(0, count, "#"), 999) {
		k.take(batch...)
	}
	k.result()
	k.restart(true)
	k.take(numbers(count-undone, count+1, "#")...)
	if got, dropped := k.result(), k.j.DroppedEchoes(); len(got) != 1 || dropped != undone {
		t.Errorf("%d messages are taken and %d dropped", len(got), dropped)
	}
	size := func() (bytes int) {
		check(t, k.disk.Copy().Open().Scan(store.Prefix("taken/"), func(_ string, value []byte) bool { bytes += len(value); return true }))
		return bytes
	}
	if bytes := size(); bytes > 130<<10 {
		t.Errorf("the ring takes %d bytes", bytes)
	}
	check(t, k.j.Close())
	k.disk = k.disk.Copy()
	check(t, journal.Discard(openStore(t, k.disk.Open()), "orders"))
	if bytes := size(); bytes > 0 {
		t.Errorf("%d bytes outlast the journal", bytes)
	}
}

func TestARedeliveryClearsASuspectWhoseEncodingWasStoredAsNative(t *testing.T) {
	j := open(t, memstore.NewDisk().Open())
	gzip := message.String("gzip")
	j.Append(journal.Batch{Keeping: journal.Prepared, Messages: []message.Message{{Native: message.Map{{Name: "amqp.content-encoding", Value: gzip}}}}})
	check(t, j.ResumeSource(journal.End{}, false))
	j.Append(journal.Batch{Keeping: journal.Prepared, Messages: []message.Message{{DeliveryCount: 2, Properties: message.Map{{Name: "Content-Encoding", Value: gzip}}}}})
	if left := j.Summary().Suspects; left > 0 {
		t.Errorf("%d suspects are left", left)
	}
}
