package stompserver

import (
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/wire/stomp"
)

func TestAcksCoverWhatAListWould(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := &connection{version: stomp.V11}
		subscriptions := []*subscription{{id: "a", ack: ackCumulative}, {id: "b", ack: ackIndividual}}
		// The model has each subscription's message ids, as its client sees them, and a
		// number for each delivery.
		type sent struct{ id, number string }
		model, count := map[*subscription][]sent{}, 0
		draw := func(t *rapid.T) (*subscription, string) {
			return subscriptions[rapid.IntRange(0, 1).Draw(t, "subscription")], strconv.Itoa(rapid.IntRange(0, 5).Draw(t, "id"))
		}
		expect := func(t *rapid.T, got []queues.Delivery, want []sent) {
			if !slices.EqualFunc(got, want, func(d queues.Delivery, s sent) bool { return d.Destination.Name == s.number }) {
				t.Fatalf("got %v, want %v", got, want)
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"deliver": func(t *rapid.T) {
				s, id := draw(t)
				count++
				f := stomp.New("MESSAGE", "message-id", id)
				c.expect(s, queues.Delivery{Destination: queues.Queue(strconv.Itoa(count))}, f)
				shown, isTaken := f.Get("message-id"), func(id string) bool {
					return slices.ContainsFunc(model[s], func(m sent) bool { return m.id == id })
				}
				if isTaken(shown) || (shown != id) != isTaken(id) {
					t.Fatalf("%s shows as %s beside %v", id, shown, model[s])
				}
				model[s] = append(model[s], sent{shown, strconv.Itoa(count)})
			},
			"ack": func(t *rapid.T) {
				s, id := draw(t)
				if len(model[s]) > 0 && rapid.Bool().Draw(t, "as shown") {
					id = rapid.SampledFrom(model[s]).Draw(t, "message").id
				}
				from, to := 0, 1+slices.IndexFunc(model[s], func(m sent) bool { return m.id == id })
				if s.ack == ackIndividual {
					from = max(0, to-1)
				}
				_, got := c.unacked.take(id, s.id)
				expect(t, got, model[s][from:to])
				model[s] = slices.Delete(model[s], from, to)
			},
			"unsubscribe": func(t *rapid.T) {
				s, _ := draw(t)
				expect(t, c.unacked.takeAll(s), model[s])
				delete(model, s)
			},
		})
	})
}
