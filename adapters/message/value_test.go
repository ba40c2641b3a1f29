package message_test

import (
	"encoding/json"
	"math"
	"testing"
	"time"

	"github.com/ferry/ferry/adapters/message"
)

func TestTextIsWhatAPlainConsumerExpects(t *testing.T) {
	for _, c := range []struct {
		value message.Value
		want  string
	}{
		{nil, ""},
		{message.String("größe"), "größe"},
		{message.Untyped(" 1 "), " 1 "},
		{message.Bytes("text"), "text"},
		{message.Bytes{0xff, 0}, "/wA="},
		{message.Bool(true), "true"},
		{message.Int8(-128), "-128"},
		{message.Uint8(65), "65"},
		{message.Int64(math.MinInt64), "-9223372036854775808"},
		{message.Uint32(math.MaxUint32), "4294967295"},
		{message.Float32(0.1), "0.1"},
		{message.Float64(1234.5), "1234.5"},
		{message.Decimal{Digits: -1050, Scale: 2}, "-10.50"},
		{message.Decimal{Digits: 7, Scale: 3}, "0.007"},
		{message.Decimal{Digits: 7}, "7"},
		{message.Time(time.Date(2024, 2, 29, 13, 0, 0, 5e8, time.FixedZone("", 3600))), "2024-02-29T12:00:00.5Z"},
		{message.List{}, "[]"},
		{message.List{nil, message.Int32(1), message.String(`"`)}, `[null,1,"\""]`},
		{message.Map{{Name: "a", Value: message.Map{}}, {Name: "a", Value: message.Bool(false)}}, `{"a":{},"a":false}`},
	} {
		if got := message.Text(c.value); got != c.want {
			t.Errorf("Text(%#v) = %q, want %q", c.value, got, c.want)
		}
	}
}

func TestNestedTextReadsAsJSON(t *testing.T) {
	if text := message.Text(full().Properties); !json.Valid([]byte(text)) {
		t.Errorf("not JSON: %s", text)
	}
}

func TestGetGivesTheFirstOfANameAndTellsNullFromMissing(t *testing.T) {
	m := message.Map{{Name: "a"}, {Name: "a", Value: message.Int8(1)}}
	if v, ok := m.Get("a"); v != nil || !ok {
		t.Errorf("a is %v, %v", v, ok)
	}
	if v, ok := m.Get("A"); ok {
		t.Errorf("A is %v", v)
	}
}
