package rabbitmq

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"pgregory.net/rapid"
)

// The model is a queue that nobody reads, with other publishers, looked at while messages are in flight.
func TestGaugeNeverForetellsMoreThanAQueueHolds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var g gauge
		var sent, stored, answered int64
		others := rapid.Int64Range(0, 5).Draw(t, "before")
		g.note(amqp.Queue{Messages: int(others)}, 0, 0)
		first := others
		for range 10 {
			others += rapid.Int64Range(0, 1).Draw(t, "others")
			sent += rapid.Int64Range(0, 5).Draw(t, "sent")
			stored = rapid.Int64Range(stored, sent).Draw(t, "stored")
			answered = rapid.Int64Range(answered, stored).Draw(t, "answered")
			g.note(amqp.Queue{Messages: int(others + stored)}, answered, sent)
			if got := g.after(sent); got > others+sent || got < first+sent {
				t.Fatalf("it foretells %d, of %d", got, others+sent)
			}
		}
	})
}

func TestGaugeForetellsNothingOfAQueueThatMessagesLeave(t *testing.T) {
	for name, counts := range map[string]amqp.Queue{"it has a consumer": {Messages: 15, Consumers: 1}, "it drops its oldest": {Messages: 10}} {
		var g gauge
		g.note(amqp.Queue{Messages: 10}, 0, 0)
		if g.note(counts, 5, 5); g.after(6) != 0 {
			t.Errorf("%s, and it foretells %d", name, g.after(6))
		}
	}
}
