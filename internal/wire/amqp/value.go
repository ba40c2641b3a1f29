// Package amqp is AMQP 1.0 on the wire: its types, its frames, and messages as JMS maps them.
// It keeps no state of a connection.
package amqp

import "github.com/google/uuid"

// An AMQP value is nil, a bool, an integer or float of a stated width, a string, a []byte, a
// time.Time, one of the types below, or a pointer to one of the composites in frames.go.
type (
	// Symbol is ASCII that names something.
	Symbol string
	// Char is one Unicode character.
	Char rune
	// UUID is a universally unique id.
	UUID = uuid.UUID
	// List is a sequence of values.
	List []any
	// Map is a sequence of pairs.
	Map []Pair
	// Symbols is an array of symbols.
	Symbols []Symbol
	// Raw is a value that is kept as it was encoded: a decimal, or an array of anything but symbols.
	Raw []byte
	// Described is a value with a descriptor that this package has no composite for.
	Described struct{ Descriptor, Value any }
)

// Pair is an entry of a Map.
type Pair struct{ Key, Value any }

// Get gives the value of a key that is a symbol, or nil.
func (m Map) Get(key Symbol) any {
	for _, p := range m {
		if p.Key == key {
			return p.Value
		}
	}
	return nil
}

// The format codes. The high four bits say how the size is written.
const (
	codeDescribed = 0x00
	codeNull      = 0x40
	codeTrue      = 0x41
	codeFalse     = 0x42
	codeUint0     = 0x43
	codeUlong0    = 0x44
	codeList0     = 0x45
	codeUbyte     = 0x50
	codeByte      = 0x51
	codeUint8     = 0x52
	codeUlong8    = 0x53
	codeInt8      = 0x54
	codeLong8     = 0x55
	codeBool      = 0x56
	codeUshort    = 0x60
	codeShort     = 0x61
	codeUint      = 0x70
	codeInt       = 0x71
	codeFloat     = 0x72
	codeChar      = 0x73
	codeDecimal32 = 0x74
	codeUlong     = 0x80
	codeLong      = 0x81
	codeDouble    = 0x82
	codeTimestamp = 0x83
	codeDecimal64 = 0x84
	codeDecimal   = 0x94
	codeUUID      = 0x98
	codeBinary    = 0xa0
	codeString    = 0xa1
	codeSymbol    = 0xa3
	codeList      = 0xc0
	codeMap       = 0xc1
	codeArray     = 0xe0

	// wide is added to a code whose size takes four bytes instead of one.
	wide = 0x10
)
