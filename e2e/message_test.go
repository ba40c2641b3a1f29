//go:build linux

package e2e

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferry/ferry/internal/testing/testpeer/rabbitpeer"
)

func TestOversizedPropertiesMakeOneDeadLetter(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name           string
		source, target func(*testing.T) *end
		level          string
		size           int
	}{
		// Only plain NATS can bring more than a RabbitMQ frame holds.
		{"for RabbitMQ", plainNATS, classic.open, "at-most-once", 200_000},
		{"for JetStream", classic.open, limits.open, "exactly-once", 100_000},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			source, target := c.source(t), c.target(t)
			f := startFerry(t, source, target, "qos: "+c.level)
			f.awaitState("forwarding")
			connections := target.proxy.Accepted()
			source.publish(50)
			source.publishWith(source.next(1, small), map[string]string{"trace": strings.Repeat("x", c.size)})
			source.publish(50)
			f.awaitSettled(101)

			letters := f.deadLetters()
			if len(letters) != 1 || letters[0].Message.Body != source.published[50] {
				t.Fatalf("want message 50 as the one dead letter, got %+v", letters)
			}
			if l := letters[0]; l.Reason != "refused" || l.Origin != theBridge || !hasAll(l.Detail, "bytes") {
				t.Errorf("the dead letter does not say why: %+v", l)
			}
			if listed := f.command(0, "dead", "list"); !hasAll(listed, "refused", theBridge) {
				t.Errorf("ferry dead list does not show it")
			}
			if more := target.proxy.Accepted() - connections; more > 0 {
				t.Errorf("Ferry called the target %d more times", more)
			}
			target.expect(slices.Delete(source.published, 50, 51))
		})
	}
}

func TestRoutingKeysThatTheStreamCannotTakeAreDeadLetters(t *testing.T) {
	t.Parallel()
	source, target := subscription.open(t), limits.open(t)
	target.query = "stream=" + target.name
	f := startFerry(t, source, target)
	f.awaitState("forwarding")

	good, bad := target.name+".eu", []string{"a b", "", "elsewhere.eu"}
	keys := []string{good, bad[0], good, bad[1], good, bad[2], good}
	bodies := numbered(0, len(keys), small)
	for i, key := range keys {
		rabbitpeer.Shared(t, rabbitpeer.V3).Publish(t, source.name, key, amqp.Publishing{Body: []byte(bodies[i])})
	}
	f.awaitSettled(len(keys))

	target.expect([]string{bodies[0], bodies[2], bodies[4], bodies[6]})
	letters := f.deadLetters()
	if len(letters) != len(bad) {
		t.Fatalf("want %d dead letters, got %+v", len(bad), letters)
	}
	for i, key := range bad {
		named := hasAll(letters[i].Detail, strconv.Quote(key)) || key == "" && hasAll(letters[i].Detail, "subject", "empty")
		if !named || letters[i].Message.Body != bodies[2*i+1] {
			t.Errorf("the dead letter for the subject %q is %+v", key, letters[i])
		}
	}
}

// publishByRegion sends runs of messages for two regions, and some for none.
func publishByRegion(source *end) (european, others []string) {
	for range 5 {
		for _, headers := range []map[string]string{{"region": "eu"}, {"region": "us"}, nil} {
			bodies := source.next(5, small)
			if source.publishWith(bodies, headers); headers["region"] == "eu" {
				european = append(european, bodies...)
			} else {
				others = append(others, bodies...)
			}
		}
	}
	return european, others
}

const onlyEurope = `selector: "region = 'eu'"`

func expectFiltered(t *testing.T, source, target *end, settings ...string) {
	european, others := publishByRegion(source)
	f := startFerry(t, source, target, settings...)
	if s := f.awaitSettled(len(source.published)); s.Filtered != len(others) || s.Forwarded != len(european) {
		t.Errorf("want %d filtered and %d forwarded", len(others), len(european))
	}
	target.expect(european)
	f.stop()
	source.expectNothingLeft()
}

func TestSelectorPassesOverTheRestOfALog(t *testing.T) {
	eachPair(t, []pair{{limits, classic}}, func(t *testing.T, source, target *end) { expectFiltered(t, source, target, onlyEurope) })
}

func TestUnmatchedDropCountsWhatItDrops(t *testing.T) {
	eachPair(t, bothWays, func(t *testing.T, source, target *end) {
		expectFiltered(t, source, target, onlyEurope, "unmatched: drop")
	})
}

func TestUnmatchedDeadLetterKeepsTheRest(t *testing.T) {
	eachPair(t, bothWays, func(t *testing.T, source, target *end) {
		european, others := publishByRegion(source)
		f := startFerry(t, source, target, onlyEurope, "unmatched: dead-letter")
		f.awaitSettled(len(source.published))
		target.expect(european)
		var kept []string
		for _, letter := range f.deadLetters() {
			if kept = append(kept, letter.Message.Body); letter.Reason != "unmatched" {
				t.Errorf("the reason is %q", letter.Reason)
			}
		}
		if !slices.Equal(kept, others) {
			t.Errorf("dead letters: %+v", compare(others, kept))
		}
	})
}

func TestSelectorWithoutUnmatchedTakesNothingFromAQueue(t *testing.T) {
	t.Parallel()
	// A config shows that a source is a queue; only NATS can say so of a stream.
	queue, workStream, target := classic.open(t), workQueue.open(t), limits.open(t)
	publishByRegion(queue)
	publishByRegion(workStream)
	if said := newFerry(t, "bridges:", bridge(theBridge, queue, target, onlyEurope)).command(2, "run"); !hasAll(said, "ferry.yaml:", "unmatched") {
		t.Error("the mistake has no line or no fix")
	}
	f := startFerry(t, workStream, target, onlyEurope)
	f.awaitState("failed", "unmatched")
	f.stop()
	queue.expect(queue.published)
	workStream.expect(workStream.published)
}
