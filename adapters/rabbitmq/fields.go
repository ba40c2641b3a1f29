package rabbitmq

import (
	"crypto/rand"
	"encoding/binary"
)

// movedHeader is in a delivery whose body begins with headers; see mend. No publisher
// can know its name.
var movedHeader = "ferry-moved-" + rand.Text()

// roomForCounts is kept free in a mended frame for movedHeader and a quorum queue's counts.
const roomForCounts = 128

// fixedWidths has the bytes that follow each tag whose value has no length of its own.
var fixedWidths = [256]int{'t': 1, 'b': 1, 'B': 1, 's': 2, 'u': 2, 'I': 4, 'i': 4, 'f': 4, 'D': 5, 'l': 8, 'L': 8, 'd': 8, 'T': 8}

// field is a value as it is on the wire. Its tag is the first byte.
type field []byte

// cutLong takes a run of bytes, with its length, off the front of b.
func cutLong(b []byte) (run, rest []byte, ok bool) {
	if len(b) < 4 || uint64(binary.BigEndian.Uint32(b)) > uint64(len(b)-4) {
		return nil, nil, false
	}
	end := 4 + int(binary.BigEndian.Uint32(b))
	return b[4:end], b[end:], true
}

// cutField gives no field unless b begins with one that RabbitMQ takes.
func cutField(b []byte) (f field, rest []byte) {
	if len(b) == 0 {
		return nil, nil
	}
	switch tag, width := b[0], fixedWidths[b[0]]; {
	case tag == 'V', width > 0 && width < len(b):
		return b[:1+width], b[1+width:]
	case tag == 'S', tag == 'x', tag == 'A', tag == 'F':
		if _, rest, ok := cutLong(b[1:]); ok {
			return b[:len(b)-len(rest)], rest
		}
	}
	return nil, nil
}

// cutEntry is cutField for a table, which must not be empty.
func cutEntry(table []byte) (name []byte, f field, rest []byte) {
	end := min(1+int(table[0]), len(table))
	f, rest = cutField(table[end:])
	return table[1:end], f, rest
}

// readable says whether the library reads f, which lies depth levels below the headers.
// It changes the tag L, which Python's clients write, to the l that means the same.
func (f field) readable(depth int) bool {
	if f == nil {
		return false
	}
	switch f[0] {
	case 'L':
		f[0] = 'l'
	case 'A':
		return depth < maxNesting && readableList(f[5:], depth+1)
	case 'F':
		return depth < maxNesting && readableTable(f[5:], depth+1)
	}
	return true
}

func readableList(list []byte, depth int) bool {
	for count := 1; len(list) > 0; count++ {
		var f field
		if f, list = cutField(list); count > maxElements || !f.readable(depth) {
			return false
		}
	}
	return true
}

func readableTable(table []byte, depth int) bool {
	for count := 1; len(table) > 0; count++ {
		var f field
		if _, f, table = cutEntry(table); count > maxElements || !f.readable(depth) {
			return false
		}
	}
	return true
}

// divide keeps the headers that the library reads, as far as there is room. The counts of
// deliveries take none of it, so that a redelivery is divided like the first.
func divide(table []byte, room int) (kept, moved []byte) {
	const places = maxElements - 3
	for count, counts := 0, 0; len(table) > 0; {
		name, f, rest := cutEntry(table)
		entry := table[:len(table)-len(rest)]
		switch readable := f.readable(0); {
		case readable && f[0] == 'l' && counts < 2 && (string(name) == deliveryCountHeader || string(name) == acquiredCountHeader):
			kept, counts = append(kept, entry...), counts+1
		case readable && len(entry) <= room && count < places:
			kept, room, count = append(kept, entry...), room-len(entry), count+1
		default:
			moved = append(moved, entry...)
		}
		table = rest
	}
	return kept, moved
}
