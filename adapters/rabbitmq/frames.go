package rabbitmq

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"io"
	"math/bits"
	"slices"
	"sync/atomic"
)

// A frame is a type, a channel and a size, then the payload and an end mark.
const (
	frameStart, frameOverhead = 7, 8
	headerFrame, bodyFrame    = 2, 3
	frameEnd                  = 0xCE
	// leastFrameSize is what every peer takes.
	leastFrameSize = 4096
)

// A content header is a class, a weight, the body's size and flags. The flags say
// which properties follow: two short strings, then the headers, then the rest.
const (
	bodySizeAt, flagsAt, propertiesAt = 4, 12, 14
	hasShortStrings, hasHeaders       = 0xC000, 0x2000
)

// frames passes the broker's frames on to the library, and mends the content headers
// that it would answer by dropping the connection, at every delivery of that message.
type frames struct {
	in *bufio.Reader
	// agreed is the largest frame that the library takes, or 0 before the handshake ends.
	agreed atomic.Int64
	// untouched is how much of the present frame is yet to be passed on from in.
	untouched int
	// mended is passed on first.
	mended []byte
}

func (f *frames) Read(b []byte) (n int, err error) {
	if f.untouched == 0 && len(f.mended) == 0 {
		if err := f.begin(); err != nil {
			return 0, err
		}
	}
	if len(f.mended) > 0 {
		n = copy(b, f.mended)
		f.mended = f.mended[n:]
		return n, nil
	}
	n, err = f.in.Read(b[:min(len(b), f.untouched)])
	f.untouched -= n
	return n, err
}

func (f *frames) begin() error {
	start, err := f.in.Peek(frameStart)
	if err != nil {
		return err
	}
	size, agreed := int(binary.BigEndian.Uint32(start[3:]))+frameOverhead, int(f.agreed.Load())
	if start[0] != headerFrame || agreed == 0 {
		f.untouched = size
		return nil
	}
	if size <= f.in.Size() {
		frame, err := f.in.Peek(size)
		if err != nil {
			return err
		}
		f.mended = mend(frame, agreed) // it stays valid until the next read from in
		_, err = f.in.Discard(size)
		return err
	}
	var frame bytes.Buffer
	if _, err := io.CopyN(&frame, f.in, int64(size)); err != nil {
		return err
	}
	f.mended = mend(frame.Bytes(), agreed)
	return nil
}

// mend gives frames of at most the agreed size in place of a content header's. RabbitMQ
// adds headers of its own to a message, and does not mind if the frame is then too large.
//
// Headers that the library cannot read move to the front of the body, and movedHeader
// says how many bytes they are. What RabbitMQ would not have accepted is left as it is.
func mend(frame []byte, agreed int) []byte {
	at, table := findHeaders(frame)
	if table == nil || readableTable(table, 0) && len(frame) <= agreed {
		return frame
	}
	kept, moved := divide(table, agreed-(len(frame)-len(table))-roomForCounts)
	kept = append(append(kept, byte(len(movedHeader))), movedHeader...)
	kept = binary.BigEndian.AppendUint64(append(kept, 'l'), uint64(len(moved)))

	header := slices.Concat(frame[frameStart:at], binary.BigEndian.AppendUint32(nil, uint32(len(kept))), kept, frame[at+4+len(table):len(frame)-1])
	binary.BigEndian.PutUint64(header[bodySizeAt:], binary.BigEndian.Uint64(header[bodySizeAt:])+uint64(len(moved)))
	channel := binary.BigEndian.Uint16(frame[1:])
	mended := appendFrame(nil, headerFrame, channel, header)
	for part := range slices.Chunk(moved, leastFrameSize-frameOverhead) {
		mended = appendFrame(mended, bodyFrame, channel, part)
	}
	return mended
}

// findHeaders gives the fields of a content header's table, or nil, and where their length stands.
func findHeaders(frame []byte) (at int, table []byte) {
	at, end := frameStart+propertiesAt, len(frame)-1
	if at > end {
		return 0, nil
	}
	flags := binary.BigEndian.Uint16(frame[frameStart+flagsAt:])
	for range bits.OnesCount16(flags & hasShortStrings) {
		at = min(at+1+int(frame[at]), end)
	}
	if flags&hasHeaders == 0 {
		return 0, nil
	}
	table, _, _ = cutLong(frame[at:end])
	return at, table
}

func appendFrame(b []byte, kind byte, channel uint16, payload []byte) []byte {
	b = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint16(append(b, kind), channel), uint32(len(payload)))
	return append(append(b, payload...), frameEnd)
}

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
