package amqp

import (
	"bytes"
	"encoding/hex"
	"reflect"
	"strings"
	"testing"
	"time"

	goamqp "github.com/Azure/go-amqp"
	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/testing/testpeer/fuzzing"
	"github.com/ferry/ferry/internal/testing/testpeer/messagegen"
)

var now = time.UnixMilli(1_800_000_000_000).UTC()

func anyOf[T any](g *rapid.Generator[T]) *rapid.Generator[any] { return g.AsAny() }

var simple = rapid.OneOf(
	rapid.Just[any](nil), anyOf(rapid.Bool()), anyOf(rapid.Uint8()), anyOf(rapid.Uint16()), anyOf(rapid.Uint32()), anyOf(rapid.Uint64()),
	anyOf(rapid.Int8()), anyOf(rapid.Int16()), anyOf(rapid.Int32()), anyOf(rapid.Int64()), anyOf(rapid.Float32()), anyOf(rapid.Float64()),
	anyOf(rapid.StringN(0, 300, -1)), anyOf(rapid.SliceOfN(rapid.Byte(), 1, 300)),
	rapid.Map(rapid.Rune(), func(r rune) any { return Char(r) }),
	rapid.Map(rapid.StringMatching("[a-z:]*"), func(s string) any { return Symbol(s) }),
	rapid.Map(rapid.Int64Range(-1<<45, 1<<50), func(ms int64) any { return time.UnixMilli(ms).UTC() }),
	rapid.Map(rapid.SliceOfN(rapid.Byte(), 16, 16), func(b []byte) any { return UUID(b) }),
	rapid.Just[any](Raw{codeDecimal32, 1, 2, 3, 4}),
)

func nested(depth int) *rapid.Generator[any] {
	if depth == 0 {
		return simple
	}
	inner := nested(depth - 1)
	pair := rapid.Custom(func(t *rapid.T) Pair { return Pair{simple.Draw(t, "key"), inner.Draw(t, "value")} })
	return rapid.OneOf(simple, rapid.Just[any](Symbols{"a", "b"}),
		rapid.Map(rapid.SliceOfN(inner, 0, 4), func(items []any) any { return append(List{}, items...) }),
		rapid.Map(rapid.SliceOfN(pair, 0, 4), func(pairs []Pair) any { return append(Map{}, pairs...) }),
		rapid.Map(inner, func(v any) any { return Described{Symbol("d"), v} }))
}

func TestAValueComesBackAndNoPartOfItDecodes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		v := nested(3).Draw(t, "value")
		encoded := appendValue(nil, v)
		if back, err := decodeValue(encoded); err != nil || !reflect.DeepEqual(back, v) {
			t.Fatalf("got %#v (%v)", back, err)
		}
		if _, err := decodeValue(encoded[:rapid.IntRange(0, len(encoded)-1).Draw(t, "cut")]); err == nil {
			t.Fatal("a part decodes")
		}
	})
}

func join(payload Payload) []byte { return bytes.Join(payload[:], nil) }

func TestAClientsMessageArrivesAsItLeft(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		id := rapid.SampledFrom([]any{"ID:x", "ID:AMQP_ULONG:7", uint64(7), []byte{0xff}, UUID{1}})
		application := Map{{"a", simple.Draw(t, "a")}, {"b", simple.Draw(t, "b")}}
		body := Described{sectionValue, nested(2).Draw(t, "body")}
		if _, isList := body.Value.(List); isList && rapid.Bool().Draw(t, "sequence") {
			body.Descriptor = sectionSequence
		} else if _, isBinary := body.Value.([]byte); isBinary {
			body.Descriptor = sectionData
		}
		p := &properties{MessageID: id.Draw(t, "id"), CorrelationID: id.Draw(t, "correlation"), UserID: []byte("u"), GroupSequence: new(uint32), ReplyToGroupID: "g"}
		var payload []byte
		for _, section := range []any{p, Described{sectionApplication, application}, body, Described{sectionFooter, Map{{Symbol("f"), true}}}} {
			payload = appendValue(payload, section)
		}
		m, addresses, err := Decode(payload, now)
		if err != nil {
			t.Fatal(err)
		}
		stored, _ := m.AppendBinary(nil)
		if m, err = message.Decode(stored); err != nil || m.Transient {
			t.Fatalf("%+v (%v)", m, err)
		}
		if again := join(Encode(&m, addresses, now)); !bytes.HasSuffix(again, payload) {
			t.Fatalf("sent\n%x and got\n%x", payload, again)
		}
	})
}

func TestAnyMessageEncodesSoThatAnotherLibraryReadsIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := messagegen.Message().Draw(t, "message")
		payload := join(Encode(&m, Addresses{To: Address{"q", Queue}}, now))
		if err := new(goamqp.Message).UnmarshalBinary(payload); err != nil {
			t.Fatal(err)
		}
		back, addresses, err := Decode(payload, now)
		if err != nil || !bytes.Equal(back.Body, m.Body) || back.Transient != m.Transient || addresses.To != (Address{"q", Queue}) {
			t.Fatalf("got %+v for %v (%v)", back, addresses, err)
		}
	})
}

func TestAMapIsKeptAsTheXMLThatActiveMQMakes(t *testing.T) {
	const text = "<map><entry><string>n</string><int>7</int></entry><entry><string>s</string><string>a&lt;b</string></entry></map>"
	pairs := Map{{"n", int32(7)}, {"s", "a<b"}}
	if m, _, err := Decode(appendValue(nil, Described{sectionValue, pairs}), now); err != nil || string(m.Body) != text || m.BodyKind != message.MapBody {
		t.Errorf("got %+v (%v)", m, err)
	}
	if got, _ := fromXML([]byte(strings.ReplaceAll(text, "<entry>", "\n  <entry>\n    "))); !cmp.Equal(got, any(pairs)) {
		t.Errorf("indented, it is %v", got)
	}
	for _, bad := range []string{"", "{}", "<map>", "<int>1</int>", "<map><int>1</int></map>", "<list><int>x</int></list>", "<list><file/></list>", "<map/><map/>", strings.Repeat("<list>", 40) + strings.Repeat("</list>", 40)} {
		if v, ok := fromXML([]byte(bad)); ok {
			t.Errorf("%q is taken for %v", bad, v)
		}
	}
}

var badMessages = map[string]string{
	"005377a10561":             "cut short",
	"005377a101ff":             "not UTF-8",
	"40":                       "not a section",
	"00537740" + "00537045":    "out of order",
	"00537740" + "00537740":    "repeated",
	"005375a100":               "must hold binary",
	"005374c1020140":           "key with no value",
	"005374c103024040":         "not a string",
	"005370c0030153" + "01":    "durable of header has the wrong type",
	"005377d000000004ffffffff": "cut short",
	"005372" + strings.Repeat("0040", 40) + "40": "nested",
}

func TestAMalformedMessageIsRefusedWithItsCause(t *testing.T) {
	for text, cause := range badMessages {
		payload, _ := hex.DecodeString(text)
		if _, _, err := Decode(payload, now); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want %q", text, err, cause)
		}
	}
}

func FuzzFramesAndMessages(f *testing.F) {
	for text := range badMessages {
		payload, _ := hex.DecodeString(text)
		f.Add(payload)
	}
	f.Add(join(Encode(&message.Message{ID: "i", BodyKind: message.StreamBody, Body: []byte("<list><int>1</int></list>"), Properties: message.Map{{Name: "p"}}}, Addresses{}, now)))
	f.Add(AppendFrame(nil, 1, &Attach{Name: "l", Source: &Source{Filter: Map{{Symbol("f"), Described{uint64(1), "x"}}}, DefaultOutcome: &Modified{}}, Target: &Coordinator{}}, 0))
	f.Fuzz(func(t *testing.T, input []byte) {
		fuzzing.Within(t, 1000*len(input), func() {
			if frame, err := ReadFrame(bytes.NewReader(input), 1<<15); err == nil {
				if _, err := ReadFrame(bytes.NewReader(AppendFrame(nil, frame.Channel, frame.Body, 0)), 1<<20); err != nil {
					t.Fatal(err)
				}
			}
			_, _ = DecodeControl(input)
			if m, addresses, err := Decode(input, now); err == nil && len(input) < MaxHead/8 {
				if back, _, err := Decode(join(Encode(&m, addresses, now)), now); err != nil || !bytes.Equal(back.Body, m.Body) {
					t.Fatalf("the body %q came back as %q (%v)", m.Body, back.Body, err)
				}
			}
		})
	})
}
