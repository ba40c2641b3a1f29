package message_test

import (
	"encoding/base64"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/testing/testpeer/messagegen"
)

// Each model gives what a source would read back from a broker that loses things.
var models = map[string]func(message.Message) message.Message{
	"only a body": func(m message.Message) message.Message {
		return message.Message{Body: append([]byte{}, m.Body...)}
	},
	"text headers that repeat": func(m message.Message) message.Message {
		plain := message.Message{Key: m.Key, Body: m.Body, Timestamp: m.Timestamp.Truncate(time.Millisecond)}
		for _, p := range m.Properties {
			if p.Name != "" && !strings.ContainsAny(p.Name, " :") {
				plain.Properties = append(plain.Properties, textHeader(p.Name, strings.TrimSpace(message.Text(p.Value))))
			}
		}
		return plain
	},
	"a typed table with no order": func(m message.Message) message.Message {
		plain := message.Message{ID: m.ID, Type: m.Type, Priority: new(uint8(4)), Body: append([]byte(nil), m.Body...)}
		table := map[string]message.Value{"added-by-the-target": message.Int32(1)}
		for _, p := range m.Properties {
			table[p.Name] = p.Value
		}
		for _, name := range slices.Sorted(maps.Keys(table)) {
			plain.Properties = append(plain.Properties, message.Property{Name: name, Value: table[name]})
		}
		return plain
	},
}

func textHeader(name, value string) message.Property {
	return message.Property{Name: name, Value: message.Untyped(value)}
}

// lasting leaves out what Carry does not promise: the delivery count, and
// whether a text property was typed.
func lasting(m message.Message) message.Message {
	m.DeliveryCount, m.Properties = 0, slices.Clone(m.Properties)
	for i, p := range m.Properties {
		if text, ok := p.Value.(message.String); ok {
			m.Properties[i].Value = message.Untyped(text)
		}
	}
	return m
}

func TestAMessageComesBackWholeThroughLossyBrokers(t *testing.T) {
	routes := rapid.SliceOfN(rapid.SampledFrom(slices.Sorted(maps.Keys(models))), 1, 3)
	rapid.Check(t, func(t *rapid.T) {
		original := messagegen.Message().Draw(t, "message")
		m := original
		for _, name := range routes.Draw(t, "route") {
			plain := models[name](m)
			header := message.Carry(&m, &plain)
			if strings.ContainsFunc(header, func(r rune) bool { return r <= ' ' || r > '~' }) {
				t.Fatalf("not every broker could hold the header %q", header)
			}
			message.Restore(&plain, header)
			m = plain
		}
		wantSame(t, lasting(original), lasting(m))
	})
}

func TestNothingIsCarriedWhenNothingIsLost(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		original := messagegen.Message().Draw(t, "message")
		plain := lasting(original)
		plain.Subject = "where.it.went"
		if header := message.Carry(&original, &plain); header != "" {
			t.Fatalf("carried %q", header)
		}
	})
}

func TestWhatSurvivesIsNotCarriedTwice(t *testing.T) {
	large := strings.Repeat("x", 10_000)
	original := message.Message{Body: []byte(large), Properties: message.Map{textHeader("large", large), {Name: "n", Value: message.Int32(1)}}}
	plain := models["text headers that repeat"](original)
	if header := message.Carry(&original, &plain); len(header) == 0 || len(header) > 100 {
		t.Errorf("the header has %d bytes", len(header))
	}
}

func TestLaterChangesOutrankTheHeader(t *testing.T) {
	typed := message.Property{Name: "n", Value: message.Int32(1)}
	original := message.Message{ID: "first", Type: "order", Body: []byte("body"), Properties: message.Map{typed}}
	for name, c := range map[string]struct {
		change func(*message.Message)
		want   message.Message
	}{
		"the header is copied to another body": {
			func(m *message.Message) { m.Body = []byte("reply") },
			message.Message{Body: []byte("reply"), Properties: message.Map{textHeader("n", "1")}},
		},
		"a field is set": {
			func(m *message.Message) { m.ID = "second" },
			message.Message{ID: "second", Type: "order", Body: original.Body, Properties: message.Map{typed}},
		},
		"a property is changed": {
			func(m *message.Message) { m.Properties = message.Map{textHeader("n", "2")} },
			message.Message{ID: "first", Type: "order", Body: original.Body, Properties: message.Map{textHeader("n", "2")}},
		},
		"a property is removed": {
			func(m *message.Message) { m.Properties = nil },
			message.Message{ID: "first", Type: "order", Body: original.Body},
		},
		"a property is added": {
			func(m *message.Message) { m.Properties = message.Map{textHeader("a", "new"), m.Properties[0]} },
			message.Message{ID: "first", Type: "order", Body: original.Body, Properties: message.Map{typed, textHeader("a", "new")}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := models["text headers that repeat"](original)
			header := message.Carry(&original, &m)
			c.change(&m)
			message.Restore(&m, header)
			wantSame(t, c.want, m)
		})
	}
}

func TestAJunkHeaderChangesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		noise := rapid.Map(rapid.SliceOf(rapid.ByteMax(20)), base64.RawURLEncoding.EncodeToString)
		m := full()
		message.Restore(&m, rapid.OneOf(rapid.String(), noise).Draw(t, "header"))
		wantSame(t, full(), m)
	})
}

func TestADamagedHeaderLeavesASoundMessageWithItsBody(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		original := messagegen.Message().Draw(t, "message")
		m := models["text headers that repeat"](original)
		data, err := base64.RawURLEncoding.DecodeString(message.Carry(&original, &m))
		if err != nil {
			t.Fatal(err)
		}
		message.Restore(&m, base64.RawURLEncoding.EncodeToString(damaged(t, data)))
		if string(m.Body) != string(original.Body) {
			t.Fatalf("the body became %q", m.Body)
		}
		wantRoundTrip(t, m)
	})
}

func TestAHeaderCannotReplaceTheBody(t *testing.T) {
	// Carry writes a change of body only for an empty one, so the test builds it.
	header := message.BodyChange([]byte("real"), []byte("other"))
	m := message.Message{Body: []byte("real")}
	message.Restore(&m, header)
	if string(m.Body) != "real" {
		t.Errorf("the body became %q", m.Body)
	}
}

func TestNoFieldThatAloneDiffersIsLeftBehind(t *testing.T) {
	set := reflect.ValueOf(full())
	for i := range set.NumField() {
		name := set.Type().Field(i).Name
		plain, original := message.Message{Body: []byte("b")}, message.Message{Body: []byte("b")}
		reflect.ValueOf(&original).Elem().Field(i).Set(set.Field(i))
		if carried := message.Carry(&original, &plain) != ""; carried != (name != "Body" && name != "DeliveryCount") {
			t.Errorf("%s: carried is %v", name, carried)
		}
	}
}
