package message

import (
	"encoding/base64"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// Value is a property's value: one of the types below, or nil for null.
type Value interface{ isValue() }

// The types of value. They are those of JMS and of AMQP tables.
type (
	// String is text that its sender typed as text.
	String string
	// Untyped is a header from a protocol that has only text. A selector
	// converts it to the type that it is compared with.
	Untyped string
	// Bytes is binary data.
	Bytes []byte
	// Bool is true or false.
	Bool bool
	// Int8 is a JMS byte.
	Int8 int8
	// Int16 is a JMS short.
	Int16 int16
	// Int32 is a JMS int.
	Int32 int32
	// Int64 is a JMS long.
	Int64 int64
	// Uint8 is an unsigned byte.
	Uint8 uint8
	// Uint16 is an unsigned short.
	Uint16 uint16
	// Uint32 is an unsigned int.
	Uint32 uint32
	// Float32 is a JMS float.
	Float32 float32
	// Float64 is a JMS double.
	Float64 float64
	// Time is an instant.
	Time time.Time
	// Decimal is Digits divided by ten to the power of Scale.
	Decimal struct {
		Digits int32
		Scale  uint8
	}
	// List is a sequence of values.
	List []Value
	// Map is a sequence of named values. A name may repeat.
	Map []Property
)

// Property is one named value.
type Property struct {
	Name  string
	Value Value
}

func (String) isValue()  {}
func (Untyped) isValue() {}
func (Bytes) isValue()   {}
func (Bool) isValue()    {}
func (Int8) isValue()    {}
func (Int16) isValue()   {}
func (Int32) isValue()   {}
func (Int64) isValue()   {}
func (Uint8) isValue()   {}
func (Uint16) isValue()  {}
func (Uint32) isValue()  {}
func (Float32) isValue() {}
func (Float64) isValue() {}
func (Time) isValue()    {}
func (Decimal) isValue() {}
func (List) isValue()    {}
func (Map) isValue()     {}

// Get gives the first value with this name.
func (m Map) Get(name string) (Value, bool) {
	for _, p := range m {
		if p.Name == name {
			return p.Value, true
		}
	}
	return nil, false
}

// Text is v as a plain header shows it, where a protocol has only text. Bytes
// that are not UTF-8 show as base64, and null as nothing.
func Text(v Value) string {
	switch v := v.(type) {
	case nil:
		return ""
	case String:
		return string(v)
	case Untyped:
		return string(v)
	case Bytes:
		if utf8.Valid(v) {
			return string(v)
		}
		return base64.StdEncoding.EncodeToString(v)
	case Time:
		return time.Time(v).UTC().Format(time.RFC3339Nano)
	case Decimal:
		unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(v.Scale)), nil)
		return new(big.Rat).SetFrac(big.NewInt(int64(v.Digits)), unit).FloatString(int(v.Scale))
	case List, Map:
		var b strings.Builder
		writeNested(&b, v)
		return b.String()
	}
	return fmt.Sprint(v)
}

// writeNested writes v in the shape of JSON.
func writeNested(b *strings.Builder, v Value) {
	switch v := v.(type) {
	case nil:
		b.WriteString("null")
	case String, Untyped, Bytes, Time:
		b.WriteString(strconv.Quote(Text(v)))
	case List:
		b.WriteByte('[')
		for i, item := range v {
			if i > 0 {
				b.WriteByte(',')
			}
			writeNested(b, item)
		}
		b.WriteByte(']')
	case Map:
		b.WriteByte('{')
		for i, p := range v {
			if i > 0 {
				b.WriteByte(',')
			}
			b.WriteString(strconv.Quote(p.Name) + ":")
			writeNested(b, p.Value)
		}
		b.WriteByte('}')
	default:
		b.WriteString(Text(v))
	}
}

func (m Map) size() (n int) {
	for _, p := range m {
		n += len(p.Name) + sizeOf(p.Value)
	}
	return n
}

// valueSize is what each value adds to a Size, besides its content.
const valueSize = 16

func sizeOf(v Value) int {
	n := valueSize
	switch v := v.(type) {
	case String:
		n += len(v)
	case Untyped:
		n += len(v)
	case Bytes:
		n += len(v)
	case List:
		for _, item := range v {
			n += sizeOf(item)
		}
	case Map:
		n += v.size()
	}
	return n
}
