package transform

import (
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/testing/testpeer/messagegen"
	"github.com/ferry/ferry/internal/wire/amqp"
)

const order = `{"id": 12345678901234567890123, "total": 10.50, "n": 3, "vip": true, "none": null, "ship_to": {"country": "fr"}, "items": [{"sku": "a<b"}]}`

var origin = Origin{Source: "shop.orders", Taken: time.Unix(1e9, 0).UTC()}

func set(path, text string) Step { return Step{Set: map[string]Value{path: {Text: text}}} }

func apply(t *testing.T, m message.Message, steps ...Step) (message.Message, error) {
	t.Helper()
	parsed, err := Parse(steps)
	if err != nil {
		t.Fatal(err)
	}
	err = parsed.Apply(&m, origin)
	return m, err
}

func sample() message.Message {
	return message.Message{ID: "m1", Subject: "shop.eu.new", Body: []byte(order), Properties: message.Map{{Name: "a.b", Value: message.Int16(7)}}}
}

func TestAPlaceholderAloneKeepsItsType(t *testing.T) {
	for template, want := range map[string]struct {
		property message.Value
		json     string
	}{
		"{json.n}":                 {message.Int64(3), `3`},
		"{json.total}":             {message.Float64(10.5), `10.50`},
		"{json.id}":                {message.String("12345678901234567890123"), `12345678901234567890123`},
		"{json.vip}":               {message.Bool(true), `true`},
		"{json.ship_to}":           {message.String(`{"country": "fr"}`), `{"country": "fr"}`},
		"{ json.items.0.sku }":     {message.String("a<b"), `"a<b"`},
		"{properties.a.b}":         {message.Int16(7), `7`},
		"{json.n} at {json.total}": {message.String("3 at 10.50"), `"3 at 10.50"`},
		"{json.none|x}{type|}":     {message.String("x"), `"x"`},
		`{{"{id}"}}`:               {message.String(`{"m1"}`), `"{\"m1\"}"`},
		"{source}/{subject.2}":     {message.String("shop.orders/eu"), `"shop.orders/eu"`},
		"{subject.2+}":             {message.String("eu.new"), `"eu.new"`},
		"":                         {message.String(""), `""`},
	} {
		m, err := apply(t, sample(), Step{Set: map[string]Value{"properties.v": {Text: template}, "json.v": {Text: template}}})
		if got, _ := m.Properties.Get("v"); err != nil || got != want.property || string(m.Body) != order[:len(order)-1]+`,"v":`+want.json+"}" {
			t.Errorf("%s: %#v and %s: %v", template, got, m.Body, err)
		}
	}
}

func TestStepsRunInOrderAndAStepsValuesComeFirst(t *testing.T) {
	got, err := apply(t, sample(),
		Step{Set: map[string]Value{
			"id": {Text: "{subject}"}, "subject": {Text: "{id}.{json.ship_to.country}"}, "key": {Text: "{json.n}"},
			"priority": {Text: "7", Typed: true}, "ttl": {Text: "{json.n}m"}, "properties.rush": {Text: "true", Typed: true},
		}},
		set("type", "{ttl} {priority}"), Step{Remove: []string{"properties.a.b", "properties.absent", "json.absent.too"}})
	want := message.Message{
		ID: "shop.eu.new", Subject: "m1.fr", Key: []byte("3"), Priority: new(uint8(7)), Expires: origin.Taken.Add(3 * time.Minute), Type: "3m0s 7",
		Body: []byte(order), Properties: message.Map{{Name: "rush", Value: message.Bool(true)}},
	}
	if diff := messagegen.Diff(want, got); diff != "" || err != nil {
		t.Error(diff, err)
	}
}

func TestWhatAStepCannotHandleIsNamed(t *testing.T) {
	doubling := make([]Step, 40)
	for i := range doubling {
		doubling[i] = set("type", "{type|x}{type|x}")
	}
	for words, steps := range map[string][]Step{
		"has no json.none; give a default":     {set("key", "{json.none}")},
		"has no subject.4":                     {set("key", "{subject.4}")},
		`its '.' would change`:                 {set("subject", "a.{json.total}")},
		`its ' ' would change`:                 {set("subject", "{json.ship_to}")},
		"from 0 to 255":                        {set("priority", "{json.id}")},
		"needs a unit":                         {set("ttl", "{json.n}")},
		"neither an object nor an array":       {set("json.n.more", "x")},
		"has no place 7":                       {set("json.items.7.sku", "x")},
		"would grow by more than its own size": doubling,
	} {
		if _, err := apply(t, sample(), steps...); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("want %q, got: %v", words, err)
		}
	}
	for body, step := range map[string]Step{"": {Remove: []string{"json.a"}}, `{"a": 1`: set("key", "{json.b|x}"), `{"a": 1, "a": 2}`: set("json.a", "***")} {
		if _, err := apply(t, message.Message{Body: []byte(body)}, step); err == nil {
			t.Errorf("%q was taken", body)
		}
	}
}

func TestMistakesNameTheFix(t *testing.T) {
	for words, step := range map[string]Step{
		`did you mean "properties"`: set("propertys.a", "x"),
		"json.customer.id":          set("key", "{body.id}"),
		"json.items.0.sku":          set("key", "{json.items[0]}"),
		"leads to one value":        {Remove: []string{"json.items.*.sku"}},
		"never closed":              set("key", "{id"),
		`for a brace, write "{{"`:   set("key", `{"a": 1}`),
		"count from 1":              set("key", "{subject.0}"),
		"can only be read":          set("subject.2", "x"),
		"Ferry's own":               {Remove: []string{"properties.ferry-hops"}},
		"needs a unit":              set("ttl", "60"),
		"from 0 to 255":             set("priority", "{json.p|high}"),
		"either sets or removes":    {},
	} {
		if _, err := Parse([]Step{step}); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("want %q, got: %v", words, err)
		}
	}
}

func TestNoValueChangesWhatASubjectMeansAndTheOriginalStays(t *testing.T) {
	steps, _ := Parse([]Step{set("subject", "big.{properties.region}.new"), set("properties.Region", "x"), {Remove: []string{"properties.x-count", "ttl"}}})
	rapid.Check(t, func(t *rapid.T) {
		m := messagegen.Message().Draw(t, "message")
		m.Properties = append(m.Properties, message.Property{Name: "region", Value: messagegen.Value().Draw(t, "region")})
		before, _ := m.AppendBinary(nil)
		changed := m
		if steps.Apply(&changed, origin) == nil {
			if parts := strings.Split(changed.Subject, "."); len(parts) != 3 || parts[1] == "" || strings.ContainsAny(changed.Subject, "*># \t\r\n\x00") {
				t.Fatalf("the subject is %q", changed.Subject)
			}
		}
		if after, _ := m.AppendBinary(nil); string(after) != string(before) {
			t.Fatal("the original has changed")
		}
	})
}

func TestARemovedPropertyLeavesNoTraceAmongAMQPsOwnFields(t *testing.T) {
	const symbolProperty = "\x00\x53\x74\xc1\x0c\x02\xa1\x01p\xa3\x06secret"
	m, _, err := amqp.Decode([]byte(symbolProperty), time.Time{})
	if err != nil {
		t.Fatal(err)
	}
	m, _ = apply(t, m, Step{Remove: []string{"properties.p"}})
	if stored, _ := m.AppendBinary(nil); strings.Contains(string(stored), "secret") {
		t.Errorf("it is in %q", stored)
	}
}
