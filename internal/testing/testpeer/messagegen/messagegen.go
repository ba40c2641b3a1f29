// Package messagegen draws messages for property-based tests, and compares them.
package messagegen

import (
	"math"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/ferry/ferry/adapters/message"
)

// Message draws a message in which any field may be set, to anything that its
// type allows. A test for one broker clears the fields that it has no use for.
func Message() *rapid.Generator[message.Message] {
	text, instant := orZero(Text()), orZero(Time())
	return rapid.Custom(func(t *rapid.T) message.Message {
		m := message.Message{
			ID:            text.Draw(t, "id"),
			Key:           Bytes().Draw(t, "key"),
			Subject:       text.Draw(t, "subject"),
			Timestamp:     instant.Draw(t, "timestamp"),
			Type:          text.Draw(t, "type"),
			ContentType:   text.Draw(t, "content type"),
			CorrelationID: text.Draw(t, "correlation id"),
			ReplyTo:       text.Draw(t, "reply to"),
			Priority:      rapid.Ptr(rapid.Uint8(), true).Draw(t, "priority"),
			Transient:     rapid.Bool().Draw(t, "transient"),
			Expires:       instant.Draw(t, "expires"),
			DeliverAt:     instant.Draw(t, "deliver at"),
			UnitOfOrder:   text.Draw(t, "unit of order"),
			DeliveryCount: rapid.IntRange(0, 1000).Draw(t, "delivery count"),
			Body:          Bytes().Draw(t, "body"),
			BodyKind:      message.BodyKind(rapid.Uint8Max(uint8(message.ObjectBody)).Draw(t, "body kind")),
			Properties:    Properties().Draw(t, "properties"),
			Native:        Properties().Draw(t, "native"),
		}
		for i := range m.Native {
			m.Native[i].Name = "other." + m.Native[i].Name
		}
		return m
	})
}

// Properties draws nil or a few named values. Names often repeat.
func Properties() *rapid.Generator[message.Map] {
	return rapid.Map(mapOf(Value(), 6), func(m message.Map) message.Map {
		if len(m) == 0 {
			return nil
		}
		return m
	})
}

// Value draws a value of any type, null included, nested up to two deep.
func Value() *rapid.Generator[message.Value] { return anyValue }

var anyValue = nest(nest(scalar))

var scalar = rapid.OneOf(
	value(Text(), func(v string) message.Value { return message.String(v) }),
	value(Text(), func(v string) message.Value { return message.Untyped(v) }),
	rapid.Just[message.Value](nil),
	value(Bytes(), func(v []byte) message.Value { return append(message.Bytes{}, v...) }),
	value(rapid.Bool(), func(v bool) message.Value { return message.Bool(v) }),
	value(rapid.Int8(), func(v int8) message.Value { return message.Int8(v) }),
	value(rapid.Int16(), func(v int16) message.Value { return message.Int16(v) }),
	value(rapid.Int32(), func(v int32) message.Value { return message.Int32(v) }),
	value(rapid.Int64(), func(v int64) message.Value { return message.Int64(v) }),
	value(rapid.Uint8(), func(v uint8) message.Value { return message.Uint8(v) }),
	value(rapid.Uint16(), func(v uint16) message.Value { return message.Uint16(v) }),
	value(rapid.Uint32(), func(v uint32) message.Value { return message.Uint32(v) }),
	value(rapid.Float32(), func(v float32) message.Value { return message.Float32(v) }),
	value(rapid.OneOf(rapid.Float64(), rapid.SampledFrom([]float64{math.NaN(), math.Inf(-1), math.Copysign(0, -1)})),
		func(v float64) message.Value { return message.Float64(v) }),
	value(Time(), func(v time.Time) message.Value { return message.Time(v) }),
	rapid.Custom(func(t *rapid.T) message.Value {
		return message.Decimal{Digits: rapid.Int32().Draw(t, "digits"), Scale: rapid.Uint8().Draw(t, "scale")}
	}),
)

func value[T any](g *rapid.Generator[T], wrap func(T) message.Value) *rapid.Generator[message.Value] {
	return rapid.Map(g, wrap)
}

func nest(inner *rapid.Generator[message.Value]) *rapid.Generator[message.Value] {
	return rapid.OneOf(scalar, scalar, scalar,
		value(rapid.SliceOfN(inner, 0, 3), func(v []message.Value) message.Value { return append(message.List{}, v...) }),
		value(mapOf(inner, 3), func(v message.Map) message.Value { return v }))
}

func mapOf(values *rapid.Generator[message.Value], most int) *rapid.Generator[message.Map] {
	names := rapid.OneOf(rapid.SampledFrom([]string{"region", "Region", "x-count", "a b", "a:b", ""}), Text())
	property := rapid.Custom(func(t *rapid.T) message.Property {
		return message.Property{Name: names.Draw(t, "name"), Value: values.Draw(t, "value")}
	})
	return rapid.Map(rapid.SliceOfN(property, 0, most), func(p []message.Property) message.Map { return append(message.Map{}, p...) })
}

// Text draws short text: plain, of any characters, or of a sort that brokers alter.
func Text() *rapid.Generator[string] {
	return rapid.OneOf(
		rapid.StringMatching(`[a-z0-9]{1,8}`),
		rapid.StringN(0, 12, -1),
		rapid.SampledFrom([]string{"", " padded ", "two\r\nlines", "nul\x00", "\xff\xfe", "größe", "42", "true"}))
}

// Bytes draws nil, empty or a few bytes.
func Bytes() *rapid.Generator[[]byte] {
	return rapid.OneOf(rapid.SliceOfN(rapid.Byte(), 1, 32), rapid.Just[[]byte](nil), rapid.Just([]byte{}))
}

// Time draws an instant in UTC, between the years 1900 and 2200.
func Time() *rapid.Generator[time.Time] {
	return rapid.Custom(func(t *rapid.T) time.Time {
		seconds := rapid.Int64Range(-2208988800, 7258118400).Draw(t, "seconds")
		return time.Unix(seconds, rapid.Int64Range(0, 999_999_999).Draw(t, "nanoseconds")).UTC()
	})
}

func orZero[T any](g *rapid.Generator[T]) *rapid.Generator[T] {
	var zero T
	return rapid.OneOf(rapid.Just(zero), g)
}

// Diff says how two messages differ, or gives "". Nil and empty differ, except
// in lists and maps; floats are compared bit for bit, and times as instants.
func Diff(want, got message.Message) string {
	return cmp.Diff(want, got,
		cmp.Comparer(func(a, b message.Time) bool { return time.Time(a).Equal(time.Time(b)) }),
		cmp.Comparer(func(a, b message.Float32) bool { return math.Float32bits(float32(a)) == math.Float32bits(float32(b)) }),
		cmp.Comparer(func(a, b message.Float64) bool { return math.Float64bits(float64(a)) == math.Float64bits(float64(b)) }),
		ignoreIfEmpty[message.Map](), ignoreIfEmpty[message.List]())
}

func ignoreIfEmpty[S ~[]E, E any]() cmp.Option {
	return cmp.FilterValues(func(a, b S) bool { return len(a)+len(b) == 0 }, cmp.Ignore())
}
