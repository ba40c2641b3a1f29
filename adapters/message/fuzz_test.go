package message

import (
	"bytes"
	"encoding/base64"
	"testing"
	"time"

	"github.com/ferry/ferry/internal/testing/testpeer/fuzzing"
)

var fuzzSeeds = []Message{
	{},
	{ID: "1", Key: []byte{}, Priority: new(uint8(7)), Expires: time.Unix(1e9, 5), Body: []byte("pears"), BodyKind: TextBody},
	{Body: []byte("pears"), Native: Map{{"amqp.app-id", String("shop")}}, Properties: Map{
		{"a", Untyped("1")}, {"b", List{nil, Bool(true), Float64(1.5), Decimal{1, 2}, Map{{"c", Time(time.Unix(1, 0))}}}},
	}},
}

func binaryOf(m Message) []byte {
	data, _ := m.AppendBinary(nil)
	return data
}

func FuzzDecode(f *testing.F) {
	for _, m := range fuzzSeeds {
		f.Add(binaryOf(m))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var m Message
		var err error
		if fuzzing.Within(t, 40*len(data), func() { m, err = Decode(data) }); err != nil {
			return
		}
		written := binaryOf(m)
		again, fits, err := DecodeUpTo(written, m.Size())
		if err != nil || !fits || !bytes.Equal(binaryOf(again), written) {
			t.Fatalf("%+v reads back as %+v, %v, %v", m, again, fits, err)
		}
		if _, fits, err := DecodeUpTo(written, m.Size()-1); fits || err != nil {
			t.Fatalf("%+v in too little room: %v, %v", m, fits, err)
		}
	})
}

func FuzzCarryHeader(f *testing.F) {
	plain := Message{Body: []byte("pears"), Properties: Map{{"a", Untyped("1")}}}
	for _, m := range fuzzSeeds[1:] {
		data, _ := base64.RawURLEncoding.DecodeString(Carry(&m, &plain))
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		m := plain
		fuzzing.Within(t, 400*len(data), func() { Restore(&m, base64.RawURLEncoding.EncodeToString(data)) })
		if !bytes.Equal(m.Body, plain.Body) || m.Size() > plain.Size()+valueSize*len(data) {
			t.Fatalf("the header made %+v", m)
		}
		if _, err := Decode(binaryOf(m)); err != nil {
			t.Fatalf("%+v cannot be stored: %v", m, err)
		}
	})
}

func TestTooManyValuesAreGivenUpBeforeTheyAreMade(t *testing.T) {
	many := Message{Body: []byte("pears"), Properties: Map{{"a", make(List, maxCarried/valueSize)}}}
	data := binaryOf(many)
	fuzzing.Within(t, 0, func() {
		if _, fits, err := DecodeUpTo(data, maxCarried); fits || err != nil {
			t.Errorf("fits: %v, %v", fits, err)
		}
	})
	plain := Message{Body: many.Body}
	header := Carry(&many, &plain)
	if fuzzing.Within(t, len(header), func() { Restore(&plain, header) }); plain.Properties != nil {
		t.Error("the header was restored")
	}
	if stored, err := Decode(data); err != nil || stored.Size() != many.Size() {
		t.Errorf("stored, it has %d of %d bytes: %v", stored.Size(), many.Size(), err)
	}
}

func TestNestedListsCannotEachClaimTheSameBytes(t *testing.T) {
	data := append([]byte{tagProperties}, bytes.Repeat(appendNumber(nil, kindList, 10_000), 10_000)...)
	fuzzing.Within(t, 20*len(data), func() {
		if _, err := Decode(data); err == nil {
			t.Error("no error")
		}
	})
}
