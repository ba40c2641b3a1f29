package amqp

import (
	"math"
	"time"
	"unicode/utf8"
)

const (
	// maxNesting bounds lists, maps and described values within each other.
	maxNesting = 32
	// maxValues bounds what is decoded of one frame or one message.
	maxValues = 1 << 20
)

// decoder reads values. After its first error it gives only nil. A []byte or Raw that it gives is part of its input.
type decoder struct {
	rest   []byte
	values int
	err    error
}

func (d *decoder) fail(format string, args ...any) {
	if d.rest = nil; d.err == nil {
		d.err = Errorf(DecodeError, format, args...)
	}
}

func (d *decoder) take(n uint64) []byte {
	if n > uint64(len(d.rest)) {
		d.fail("a value is cut short")
		return nil
	}
	taken := d.rest[:n:n]
	d.rest = d.rest[n:]
	return taken
}

func unsigned(b []byte) (n uint64) {
	for _, digit := range b {
		n = n<<8 | uint64(digit)
	}
	return n
}

func (d *decoder) code() byte { return byte(unsigned(d.take(1))) }

// sizeWidth is how many bytes a size or count takes behind this code.
func sizeWidth(code byte) uint64 {
	if code&wide != 0 {
		return 4
	}
	return 1
}

// content gives the bytes that belong to a code.
func (d *decoder) content(code byte) []byte {
	switch family := code >> 4; {
	case family < 4:
		d.fail("0x%02x is not a type of AMQP", code)
		return nil
	case family < 10:
		return d.take([...]uint64{0, 1, 2, 4, 8, 16}[family-4])
	}
	return d.take(unsigned(d.take(sizeWidth(code))))
}

// skip passes over a value without looking inside it.
func (d *decoder) skip() {
	for pending := 1; pending > 0 && d.err == nil; pending-- {
		if code := d.code(); code == codeDescribed {
			pending += 2
		} else {
			d.content(code)
		}
	}
}

func (d *decoder) value(depth int) any {
	if d.values++; d.values > maxValues {
		d.fail("there are more than %d values", maxValues)
	} else if depth > maxNesting {
		d.fail("values are nested more than %d deep", maxNesting)
	}
	whole := d.rest
	code := d.code()
	if d.err != nil {
		return nil
	}
	if code == codeDescribed {
		return Described{d.value(depth + 1), d.value(depth + 1)}
	}
	content := d.content(code)
	if d.err != nil {
		return nil
	}
	encoded := Raw(whole[:len(whole)-len(d.rest)])
	switch code {
	case codeBinary, codeBinary + wide:
		return content
	case codeString, codeString + wide:
		return string(d.text(content))
	case codeSymbol, codeSymbol + wide:
		return Symbol(d.text(content))
	case codeList, codeList + wide:
		return d.items(code, content, depth)
	case codeMap, codeMap + wide:
		return d.pairs(d.items(code, content, depth))
	case codeArray, codeArray + wide:
		return d.array(code, content, encoded)
	case codeDecimal32, codeDecimal64, codeDecimal:
		return encoded
	case codeUUID:
		return UUID(content)
	}
	return d.scalar(code, unsigned(content))
}

func (d *decoder) text(content []byte) []byte {
	if !utf8.Valid(content) {
		d.fail("a string is not UTF-8; send it as binary")
	}
	return content
}

func (d *decoder) scalar(code byte, n uint64) any {
	switch code {
	case codeNull:
	case codeTrue, codeFalse, codeBool:
		return code == codeTrue || n != 0
	case codeList0:
		return List{}
	case codeUbyte:
		return uint8(n)
	case codeUshort:
		return uint16(n)
	case codeUint0, codeUint8, codeUint:
		return uint32(n)
	case codeUlong0, codeUlong8, codeUlong:
		return n
	case codeByte:
		return int8(n)
	case codeShort:
		return int16(n)
	case codeInt8:
		return int32(int8(n))
	case codeInt:
		return int32(n)
	case codeLong8:
		return int64(int8(n))
	case codeLong:
		return int64(n)
	case codeFloat:
		return math.Float32frombits(uint32(n))
	case codeDouble:
		return math.Float64frombits(n)
	case codeChar:
		return Char(n)
	case codeTimestamp:
		return time.UnixMilli(int64(n)).UTC()
	default:
		d.fail("0x%02x is not a type of AMQP", code)
	}
	return nil
}

// within reads a compound's count, and has read go through the rest of its content.
func (d *decoder) within(code byte, content []byte, read func(count uint64)) {
	behind := d.rest
	d.rest = content
	read(unsigned(d.take(sizeWidth(code))))
	if len(d.rest) > 0 {
		d.fail("a list, map or array is longer than its items")
	}
	if d.err == nil {
		d.rest = behind
	}
}

func (d *decoder) items(code byte, content []byte, depth int) (items List) {
	d.within(code, content, func(count uint64) {
		items = make(List, 0, min(count, 16)) // the count is only a claim
		for ; count > 0 && d.err == nil; count-- {
			items = append(items, d.value(depth+1))
		}
	})
	return items
}

func (d *decoder) pairs(items List) Map {
	if len(items)%2 != 0 {
		d.fail("a map has a key with no value")
	}
	pairs := make(Map, len(items)/2)
	for i := range pairs {
		pairs[i] = Pair{items[2*i], items[2*i+1]}
	}
	return pairs
}

// array leaves all but symbols encoded. An array of nulls could claim billions in a few bytes.
func (d *decoder) array(code byte, content []byte, encoded Raw) (array any) {
	d.within(code, content, func(count uint64) {
		of, symbols := d.code(), Symbols{}
		if of&^wide != codeSymbol {
			array, d.rest = encoded, nil
			return
		}
		for ; count > 0 && d.err == nil; count-- {
			if symbols, d.values = append(symbols, Symbol(d.text(d.content(of)))), d.values+1; d.values > maxValues {
				d.fail("there are more than %d values", maxValues)
			}
		}
		array = symbols
	})
	return array
}
