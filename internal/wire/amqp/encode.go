package amqp

import (
	"encoding/binary"
	"fmt"
	"math"
	"time"
)

var bigEndian = binary.BigEndian

// appendValue panics for a Go type that is no AMQP value, which no input can cause.
func appendValue(b []byte, v any) []byte {
	switch v := v.(type) {
	case nil:
		return append(b, codeNull)
	case bool:
		if v {
			return append(b, codeTrue)
		}
		return append(b, codeFalse)
	case uint8:
		return append(b, codeUbyte, v)
	case uint16:
		return bigEndian.AppendUint16(append(b, codeUshort), v)
	case uint32:
		if v <= math.MaxUint8 {
			return append(b, codeUint8, byte(v))
		}
		return bigEndian.AppendUint32(append(b, codeUint), v)
	case uint64:
		if v <= math.MaxUint8 {
			return append(b, codeUlong8, byte(v))
		}
		return bigEndian.AppendUint64(append(b, codeUlong), v)
	case int8:
		return append(b, codeByte, byte(v))
	case int16:
		return bigEndian.AppendUint16(append(b, codeShort), uint16(v))
	case int32:
		return bigEndian.AppendUint32(append(b, codeInt), uint32(v))
	case int64:
		return bigEndian.AppendUint64(append(b, codeLong), uint64(v))
	case float32:
		return bigEndian.AppendUint32(append(b, codeFloat), math.Float32bits(v))
	case float64:
		return bigEndian.AppendUint64(append(b, codeDouble), math.Float64bits(v))
	case Char:
		return bigEndian.AppendUint32(append(b, codeChar), uint32(v))
	case time.Time:
		return bigEndian.AppendUint64(append(b, codeTimestamp), uint64(v.UnixMilli()))
	case UUID:
		return append(append(b, codeUUID), v[:]...)
	case []byte:
		return append(appendSize(b, codeBinary, len(v)), v...)
	case string:
		return append(appendSize(b, codeString, len(v)), v...)
	case Symbol:
		return append(appendSize(b, codeSymbol, len(v)), v...)
	case Raw:
		return append(b, v...)
	case Described:
		return appendValue(appendValue(append(b, codeDescribed), v.Descriptor), v.Value)
	case List:
		return appendCompound(b, codeList, len(v), func(b []byte) []byte {
			for _, item := range v {
				b = appendValue(b, item)
			}
			return b
		})
	case Map:
		return appendCompound(b, codeMap, 2*len(v), func(b []byte) []byte {
			for _, p := range v {
				b = appendValue(appendValue(b, p.Key), p.Value)
			}
			return b
		})
	case Symbols:
		return appendCompound(b, codeArray, len(v), func(b []byte) []byte {
			b = append(b, codeSymbol+wide)
			for _, s := range v {
				b = append(bigEndian.AppendUint32(b, uint32(len(s))), s...)
			}
			return b
		})
	case Composite:
		return appendComposite(b, v)
	}
	panic(fmt.Sprintf("amqp: cannot encode a %T", v))
}

func appendSize(b []byte, code byte, size int) []byte {
	if size <= math.MaxUint8 {
		return append(b, code, byte(size))
	}
	return bigEndian.AppendUint32(append(b, code+wide), uint32(size))
}

// appendCompound always takes the wide form, whose size can be filled in afterwards.
func appendCompound(b []byte, code byte, count int, appendItems func([]byte) []byte) []byte {
	sizeAt := len(b) + 1
	b = appendItems(bigEndian.AppendUint32(append(b, code+wide, 0, 0, 0, 0), uint32(count)))
	bigEndian.PutUint32(b[sizeAt:], uint32(len(b)-sizeAt-4))
	return b
}
