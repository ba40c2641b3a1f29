package rabbitmq

import (
	"bufio"
	"bytes"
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
