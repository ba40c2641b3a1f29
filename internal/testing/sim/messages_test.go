package sim

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/testing/sim/model"
)

// A message's Type says what should become of it.
const (
	plain      = "plain"
	perishable = "perishable"
	// unwanted does not match the selector.
	unwanted = "unwanted"
	// oversize is refused before it is sent, and poison only by the broker.
	oversize = "oversize"
	poison   = model.Poison
)

// write has the producer send a message of each type, in one transaction.
func (w *world) write(types ...string) {
	var messages []message.Message
	for _, kind := range types {
		m := message.Message{Type: kind, Body: fmt.Appendf(nil, "<<message %d>>", len(w.written))}
		switch kind {
		case perishable:
			m.Expires = time.Now().Add(pick(w.random, 10*time.Millisecond, 200*time.Millisecond, 2*time.Second))
		case oversize:
			m.Body = append(m.Body, strings.Repeat(".", largest)...)
		}
		w.written, messages = append(w.written, m), append(messages, m)
	}
	w.unsent = append(w.unsent, messages)
}

func (w *world) writeSome() {
	odd := []string{perishable, perishable, oversize}
	if w.unmatched != "" {
		odd = append(odd, unwanted, unwanted)
	}
	if w.target.isModel() {
		odd = append(odd, poison)
	}
	types := make([]string, pick(w.random, 1, 1, 2, 4, 9))
	for i := range types {
		if types[i] = plain; w.random.Float64() < w.odd {
			types[i] = pick(w.random, odd...)
		}
	}
	w.write(types...)
}

var serialPattern = regexp.MustCompile(`<<message (\d+)>>`)

// serialsIn finds the messages in a body, or in a value of the store.
func serialsIn(data []byte) (serials []int) {
	for _, match := range serialPattern.FindAllSubmatch(data, -1) {
		serial, _ := strconv.Atoi(string(match[1])) // they are digits
		serials = append(serials, serial)
	}
	return serials
}

func serialOf(m *message.Message) int { return serialsIn(m.Body)[0] }
