package message_test

import (
	"bytes"
	"encoding/hex"
	"reflect"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/testing/testpeer/messagegen"
)

func encode(t rapid.TB, m message.Message) []byte {
	t.Helper()
	data, err := m.AppendBinary(nil)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func wantSame(t rapid.TB, want, got message.Message) {
	t.Helper()
	if diff := messagegen.Diff(want, got); diff != "" {
		t.Fatalf("-want +got:\n%s", diff)
	}
}

func wantRoundTrip(t rapid.TB, m message.Message) {
	t.Helper()
	got, err := message.Decode(encode(t, m))
	if err != nil {
		t.Fatal(err)
	}
	wantSame(t, m, got)
}

// full has every field set, and a value of every type.
func full() message.Message {
	at := time.Unix(100, 5)
	return message.Message{
		ID: "i", Key: []byte("k"), Subject: "s", Timestamp: at, Type: "t", ContentType: "c", CorrelationID: "o",
		ReplyTo: "r", Priority: new(uint8(0)), Transient: true, Expires: at.Add(1), DeliverAt: at.Add(2),
		UnitOfOrder: "u", DeliveryCount: 2, Hops: "h.1", Body: []byte("b"), BodyKind: message.TextBody,
		Properties: message.Map{{Name: "p", Value: message.List{
			nil, message.String("s"), message.Untyped("u"), message.Bytes("b"), message.Bool(true),
			message.Int8(-1), message.Int16(-2), message.Int32(-3), message.Int64(-4),
			message.Uint8(1), message.Uint16(2), message.Uint32(3), message.Float32(0), message.Float64(0),
			message.Time(at), message.Decimal{Digits: 15, Scale: 1},
		}}},
		Native: message.Map{{Name: "n"}},
	}
}

func TestEveryMessageSurvivesTheBinaryForm(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { wantRoundTrip(t, messagegen.Message().Draw(t, "message")) })
}

func TestNoFieldIsLeftOutOfTheBinaryForm(t *testing.T) {
	for field, value := range reflect.ValueOf(full()).Fields() {
		if value.IsZero() {
			t.Errorf("full() must set %s", field.Name)
		}
	}
	wantRoundTrip(t, full())
}

func TestStoredMessagesStayReadable(t *testing.T) {
	stored, err := hex.DecodeString("00010269" + "0103026b" + "02010273" + "030ec8010a" + "04010274" + "05010263" +
		"0601026f" + "07010272" + "080900" + "090402" + "0a0ec8010c" + "0b0ec8010e" + "0c010275" + "0d0804" +
		"0e030262" + "0f0902" + "10110202701020" + "0000" + "010273" + "020275" + "030262" + "0402" +
		"0501" + "0603" + "0705" + "0807" + "0902" + "0a04" + "0b06" + "0c00" + "0d00" + "0ec8010a" + "0f1e01" +
		"111102026e0000" + "120106682e31")
	if err != nil {
		t.Fatal(err)
	}
	got, err := message.Decode(stored)
	if err != nil {
		t.Fatal(err)
	}
	wantSame(t, full(), got)
}

func TestNullAndEmptyStayApart(t *testing.T) {
	wantRoundTrip(t, message.Message{})
	wantRoundTrip(t, message.Message{Key: []byte{}})
	wantRoundTrip(t, message.Message{Body: []byte{}})
	wantRoundTrip(t, message.Message{Properties: message.Map{
		{Name: "a"}, {Name: "a", Value: message.String("")}, {Name: "a", Value: message.Bytes{}},
		{Name: "a", Value: message.List{}}, {Name: "a", Value: message.Map{}},
	}})
}

func TestAFieldFromALaterVersionIsPassedOver(t *testing.T) {
	later := encode(t, message.Message{ID: "later"})
	later[0] = 200
	got, err := message.Decode(append(later, encode(t, full())...))
	if err != nil {
		t.Fatal(err)
	}
	wantSame(t, full(), got)
}

// damaged draws noise, or a real encoding that is cut short or has a wrong byte.
func damaged(t *rapid.T, data []byte) []byte {
	if len(data) == 0 || rapid.Bool().Draw(t, "noise") {
		return rapid.SliceOf(rapid.OneOf(rapid.ByteMax(20), rapid.Byte())).Draw(t, "data")
	}
	at := rapid.IntRange(0, len(data)-1).Draw(t, "at")
	if rapid.Bool().Draw(t, "cut") {
		return data[:at]
	}
	data[at] = rapid.Byte().Draw(t, "byte")
	return data
}

func TestArbitraryBytesGiveAnErrorOrASoundMessage(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		if m, err := message.Decode(damaged(t, encode(t, messagegen.Message().Draw(t, "message")))); err == nil {
			wantRoundTrip(t, m)
		}
	})
}

func TestMalformedInputIsRefused(t *testing.T) {
	for name, data := range map[string][]byte{
		"a tag alone":       {0},
		"short text":        {0, 1, 10, 'a'},
		"a negative length": {0, 1, 1},
		"an unknown kind":   {0, 99, 0},
		"a huge count":      {16, 17, 0xfe, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f},
		"endless nesting":   append(append([]byte{16}, bytes.Repeat([]byte{16, 2}, 1<<20)...), 0, 0),
	} {
		if _, err := message.Decode(data); err == nil {
			t.Errorf("%s was decoded", name)
		}
	}
}

func TestSizeCountsEverythingThatCanBeLarge(t *testing.T) {
	text := string(make([]byte, 1000))
	nested := message.Map{{Value: message.List{message.Map{{Value: message.Bytes(text)}}}}}
	for i, m := range []message.Message{
		{ID: text}, {Key: []byte(text)}, {Subject: text}, {Type: text}, {ContentType: text}, {CorrelationID: text},
		{ReplyTo: text}, {UnitOfOrder: text}, {Body: []byte(text)}, {Properties: nested}, {Native: nested},
		{Properties: message.Map{{Name: text}}}, {Properties: message.Map{{Value: message.String(text)}}},
		{Properties: message.Map{{Value: message.Untyped(text)}}},
	} {
		if size := m.Size(); size < 1000 || size > 1200 {
			t.Errorf("message %d holds 1000 bytes, and its size is %d", i, size)
		}
	}
}
