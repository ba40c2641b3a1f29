package msgjson_test

import (
	"encoding/json"
	"math"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/testing/testpeer/messagegen"
	"github.com/ferry/ferry/internal/wire/jms"
	"github.com/ferry/ferry/internal/wire/msgjson"
)

var now = time.Date(2026, 1, 31, 9, 30, 0, 0, time.UTC)

func decode(t rapid.TB, text string) message.Message {
	t.Helper()
	m, err := msgjson.Decode([]byte(text), now)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return m
}

func TestEveryFieldIsRead(t *testing.T) {
	got := decode(t, `{"id": "i", "body": "text", "key": "k", "subject": "s", "type": "t", "content_type": "c", "correlation_id": "r",
		"reply_to": "q", "priority": 0, "persistent": false, "timestamp": "2026-01-31T10:30:00+01:00", "ttl": "30s", "delay": "5s",
		"unit_of_order": "u", "properties": {"z": "eu", "count": 9007199254740993, "ratio": 3.0, "big": 1e3, "vip": true, "z": null}}`)
	want := message.Message{
		ID: "i", Body: []byte("text"), BodyKind: message.TextBody, Key: []byte("k"), Subject: "s", Type: "t", ContentType: "c",
		CorrelationID: "r", ReplyTo: "q", Priority: new(uint8(0)), Transient: true, Timestamp: now,
		Expires: now.Add(30 * time.Second), DeliverAt: now.Add(5 * time.Second), UnitOfOrder: "u",
		Properties: message.Map{
			{Name: "z", Value: message.String("eu")}, {Name: "count", Value: message.Int64(9007199254740993)},
			{Name: "ratio", Value: message.Float64(3)}, {Name: "big", Value: message.Float64(1000)},
			{Name: "vip", Value: message.Bool(true)}, {Name: "z"},
		},
	}
	if diff := messagegen.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if diff := messagegen.Diff(message.Message{}, decode(t, `{}`)); diff != "" {
		t.Error(diff)
	}
}

// jsonValue draws the values that JSON has a type for.
func jsonValue(t *rapid.T, depth int) message.Value {
	switch kind := rapid.IntRange(0, 4+depth).Draw(t, "kind"); kind {
	case 0:
		return nil
	case 1:
		return message.String(rapid.String().Draw(t, "text"))
	case 2:
		return message.Bool(rapid.Bool().Draw(t, "bool"))
	case 3:
		return message.Int64(rapid.Int64().Draw(t, "integer"))
	case 4:
		return message.Float64(rapid.Float64().Draw(t, "float"))
	case 5:
		return message.List{jsonValue(t, depth-1), jsonValue(t, depth-1)}
	}
	return jsonMap(t, depth-1)
}

func jsonMap(t *rapid.T, depth int) (m message.Map) {
	for _, name := range rapid.SliceOfN(rapid.StringN(0, 2, -1), 0, 4).Draw(t, "names") {
		m = append(m, message.Property{Name: name, Value: jsonValue(t, depth)})
	}
	return m
}

func TestAMessageSurvivesItsOwnJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := messagegen.Message().Draw(t, "message")
		want.Properties, want.Native, want.DeliveryCount = jsonMap(t, 2), nil, 0
		for _, text := range []*string{&want.ID, &want.Subject, &want.Type, &want.ContentType, &want.CorrelationID, &want.ReplyTo, &want.UnitOfOrder} {
			*text = strings.ToValidUTF8(*text, "")
		}
		if !want.DeliverAt.After(now) {
			want.DeliverAt = time.Time{}
		}
		if diff := messagegen.Diff(want, decode(t, string(msgjson.Encode(&want, "here", now)))); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestAnyMessageGivesOneLineThatCanBeRead(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := messagegen.Message().Draw(t, "message")
		line := string(msgjson.Encode(&m, "", now))
		if got := decode(t, line); strings.ContainsAny(line, "\r\n") || len(got.Properties) != len(m.Properties) {
			t.Fatal(line)
		}
	})
}

func TestWhatJSONCannotHoldIsWrittenAsText(t *testing.T) {
	var deep message.Value = message.Int8(1)
	for range 20_000 {
		deep = message.List{deep}
	}
	m := message.Message{Body: []byte{0xff}, DeliveryCount: 2, Properties: message.Map{
		{Name: "nan", Value: message.Float64(math.NaN())}, {Name: "inf", Value: message.Float32(math.Inf(-1))}, {Name: "deep", Value: deep},
	}}
	line := msgjson.Encode(&m, "", now)
	for _, want := range []string{`{"body_base64":"/w==",`, `{"nan":"NaN","inf":"-Inf","deep":[[`, `["[[`, `"redelivered":true,"delivery_count":2}`} {
		if !strings.Contains(string(line), want) || !json.Valid(line) {
			t.Errorf("want JSON with %s, got %.200s", want, line)
		}
	}
	decode(t, string(line))
}

func TestBadInputIsRefusedWithItsCause(t *testing.T) {
	for text, cause := range map[string]string{
		`hello`:                           "not JSON",
		`{"body": "a"} {"body": "b"}`:     "not JSON",
		`[{"body": "a"}]`:                 "not a JSON object",
		`null`:                            "not a JSON object",
		"{\"body\": \"\xe9\"}":            "not UTF-8",
		`{"propertys": {}}`:               `did you mean "properties"`,
		`{"body": "a", "Body": "b"}`:      "Body is given twice",
		`{"key": {"a": 1}}`:               "key must be a string",
		`{"body": "", "body_base64": ""}`: "keep one",
		`{"body_base64": "?"}`:            "base64",
		`{"body_type": "txet"}`:           `did you mean "text"`,
		`{"priority": 256}`:               "from 0 to 255",
		`{"persistent": "yes"}`:           "true or false",
		`{"timestamp": "31/01/2026"}`:     "2026-01-31T",
		`{"ttl": 30}`:                     "with a unit",
		`{"ttl": "30"}`:                   "30s",
		`{"delay": "-1s"}`:                "delay cannot be",
		`{"ttl": "1s", "expires": "x"}`:   "keep one",
		`{"properties": [1]}`:             "must be an object",
		`{"properties": {"n": 1e999}}`:    "64-bit float",

		`{"properties": {"n": 9223372036854775808}}`:                                       "64-bit integer",
		`{"properties": {"n": ` + strings.Repeat("[", 31) + strings.Repeat("]", 31) + `}}`: "more than 30 deep",
	} {
		if _, err := msgjson.Decode([]byte(text), now); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: want %q, got %v", text, cause, err)
		}
	}
}

func TestTextIsCalledNotJSONExactlyWhenItIsNot(t *testing.T) {
	pieces := []string{`{`, `}`, `[`, `]`, `,`, `:`, ` `, "\r\n", `"body"`, `"id"`, `"properties"`, `"a"`, `1`, `"`}
	rapid.Check(t, func(t *rapid.T) {
		parts := []string{`{`, `"body"`, `:`, `"a"`, `,`, `"properties"`, `:`, `{`, `"a"`, `:`, `1`, `}`, `}`, ``}
		for _, at := range rapid.SliceOfN(rapid.IntRange(0, len(parts)-1), 1, 2).Draw(t, "places") {
			parts[at] = strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 2).Draw(t, "pieces"), "")
		}
		text := []byte(strings.Join(parts, ""))
		_, err := msgjson.Decode(text, time.Now())
		if refused := err != nil && strings.HasPrefix(err.Error(), "not JSON"); refused == json.Valid(text) {
			t.Fatalf("%s gives %v", text, err)
		}
	})
}

func TestBytesWithTheSendersOwnIDAreNotTakenForText(t *testing.T) {
	for _, body := range []string{`"body": "{}", "body_type": "bytes"`, `"body_base64": "e30="`} {
		if m := decode(t, `{"id": "order-1", `+body+`}`); jms.LooksLikeText(&m) {
			t.Errorf("%s would reach a STOMP or JMS consumer as a text", body)
		}
	}
}
