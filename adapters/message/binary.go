package message

import (
	"cmp"
	"encoding/binary"
	"errors"
	"math"
	"time"
)

// The binary form is a run of fields, each a tag and a value. A value is a kind
// and its content. Kinds are stored on disk: add to the end, and never renumber.
const (
	kindNull = iota
	kindString
	kindUntyped
	kindBytes
	kindBool
	kindInt8
	kindInt16
	kindInt32
	kindInt64
	kindUint8
	kindUint16
	kindUint32
	kindFloat32
	kindFloat64
	kindTime
	kindDecimal
	kindList
	kindMap
)

// maxNesting keeps crafted input from exhausting the stack. It is deeper than
// an AMQP frame has room for.
const maxNesting = 1 << 15

// minValue is the fewest bytes that encode a value: its kind and a number.
const minValue = 2

var (
	errMalformed = errors.New("not an encoded message")
	errTooMany   = errors.New("too many values")
)

// AppendBinary appends m to b, in a form that keeps every field. It never fails.
func (m *Message) AppendBinary(b []byte) ([]byte, error) {
	for tag := range fields {
		if f := &fields[tag]; f.write != nil {
			b = f.write(b, byte(tag), m)
		} else if v := f.get(m); v != nil {
			b = appendValue(append(b, byte(tag)), v)
		}
	}
	return b, nil
}

// Decode reads what AppendBinary wrote. The message points into data, and its
// values can take 20 times as much memory. For a stranger's bytes, use DecodeUpTo.
func Decode(data []byte) (Message, error) { return decode(data, math.MaxInt) }

// DecodeUpTo is Decode for a message whose Size is at most size. A larger one does
// not fit, and is given up before its lists and maps are made.
func DecodeUpTo(data []byte, size int) (m Message, fits bool, err error) {
	m, err = decode(data, size)
	if errors.Is(err, errTooMany) || err == nil && m.Size() > size {
		return Message{}, false, nil
	}
	return m, err == nil, err
}

func decode(data []byte, size int) (Message, error) {
	var m Message
	r := newReader(data, size)
	for len(r.rest) > 0 {
		// A field from a later version is passed over.
		if tag, v := r.byte(), r.value(0); int(tag) < len(fields) {
			fields[tag].set(&m, v)
		}
	}
	return m, r.err
}

func appendNumber(b []byte, kind byte, n int64) []byte {
	return binary.AppendVarint(append(b, kind), n)
}

func appendRun[T ~string | ~[]byte](b []byte, kind byte, run T) []byte {
	return append(appendNumber(b, kind, int64(len(run))), run...)
}

func appendValue(b []byte, v Value) []byte {
	number := func(kind byte, n int64) []byte { return appendNumber(b, kind, n) }
	switch v := v.(type) {
	case String:
		return appendRun(b, kindString, v)
	case Untyped:
		return appendRun(b, kindUntyped, v)
	case Bytes:
		return appendRun(b, kindBytes, v)
	case Bool:
		if v {
			return number(kindBool, 1)
		}
		return number(kindBool, 0)
	case Int8:
		return number(kindInt8, int64(v))
	case Int16:
		return number(kindInt16, int64(v))
	case Int32:
		return number(kindInt32, int64(v))
	case Int64:
		return number(kindInt64, int64(v))
	case Uint8:
		return number(kindUint8, int64(v))
	case Uint16:
		return number(kindUint16, int64(v))
	case Uint32:
		return number(kindUint32, int64(v))
	case Float32:
		return number(kindFloat32, int64(math.Float32bits(float32(v))))
	case Float64:
		return number(kindFloat64, int64(math.Float64bits(float64(v))))
	case Time:
		return binary.AppendVarint(number(kindTime, time.Time(v).Unix()), int64(time.Time(v).Nanosecond()))
	case Decimal:
		return append(number(kindDecimal, int64(v.Digits)), v.Scale)
	case List:
		b = number(kindList, int64(len(v)))
		for _, item := range v {
			b = appendValue(b, item)
		}
		return b
	case Map:
		b = number(kindMap, int64(len(v)))
		for _, p := range v {
			b = appendValue(append(binary.AppendVarint(b, int64(len(p.Name))), p.Name...), p.Value)
		}
		return b
	}
	return number(kindNull, 0)
}

// reader gives zero values after the first fault, which err keeps.
type reader struct {
	rest []byte
	err  error
	// These count down the items of all lists and maps: as many as the data has
	// room for, and as many as the caller has.
	possible, allowed int
}

func newReader(data []byte, size int) reader {
	return reader{rest: data, possible: len(data) / minValue, allowed: size / valueSize}
}

func (r *reader) fail() { r.rest, r.err = nil, cmp.Or(r.err, errMalformed) }

// items gives the length of a list or map that claims to have n.
func (r *reader) items(n int64) int {
	switch {
	case n < 0 || n > int64(r.possible):
		r.fail()
	case n > int64(r.allowed):
		r.rest, r.err = nil, errTooMany
	default:
		r.possible, r.allowed = r.possible-int(n), r.allowed-int(n)
		return int(n)
	}
	return 0
}

func (r *reader) bytes(n int64) []byte {
	if n < 0 || n > int64(len(r.rest)) {
		r.fail()
		return nil
	}
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

func (r *reader) byte() byte {
	if b := r.bytes(1); b != nil {
		return b[0]
	}
	return 0
}

func (r *reader) number() int64 {
	n, width := binary.Varint(r.rest)
	if width <= 0 {
		r.fail()
		return 0
	}
	r.rest = r.rest[width:]
	return n
}

func (r *reader) value(depth int) Value {
	if depth > maxNesting {
		r.fail()
	}
	switch kind, n := r.byte(), r.number(); kind {
	case kindNull:
		return nil
	case kindString:
		return String(r.bytes(n))
	case kindUntyped:
		return Untyped(r.bytes(n))
	case kindBytes:
		return Bytes(r.bytes(n))
	case kindBool:
		return Bool(n != 0)
	case kindInt8:
		return Int8(n)
	case kindInt16:
		return Int16(n)
	case kindInt32:
		return Int32(n)
	case kindInt64:
		return Int64(n)
	case kindUint8:
		return Uint8(n)
	case kindUint16:
		return Uint16(n)
	case kindUint32:
		return Uint32(n)
	case kindFloat32:
		return Float32(math.Float32frombits(uint32(n)))
	case kindFloat64:
		return Float64(math.Float64frombits(uint64(n)))
	case kindTime:
		return Time(time.Unix(n, r.number()).UTC())
	case kindDecimal:
		return Decimal{Digits: int32(n), Scale: r.byte()}
	case kindList:
		list := make(List, r.items(n))
		for i := 0; i < len(list) && r.err == nil; i++ {
			list[i] = r.value(depth + 1)
		}
		return list
	case kindMap:
		m := make(Map, r.items(n))
		for i := 0; i < len(m) && r.err == nil; i++ {
			m[i] = Property{Name: string(r.bytes(r.number())), Value: r.value(depth + 1)}
		}
		return m
	}
	r.fail()
	return nil
}
