package amqp

import (
	"io"
	"slices"
)

// The protocol headers, with which each side begins.
const (
	Header     = "AMQP\x00\x01\x00\x00"
	SASLHeader = "AMQP\x03\x01\x00\x00"
)

const (
	frameHead = 8
	// MinFrameSize is what every peer must take.
	MinFrameSize = 512
)

// Frame is one frame. One with no Body is a heart-beat.
type Frame struct {
	Channel uint16
	Body    Composite
	// Payload follows a Transfer.
	Payload []byte
	// Size is that of the whole frame.
	Size int
}

// ReadFrame refuses a frame of more than maxSize bytes before it reads it.
func ReadFrame(r io.Reader, maxSize int) (Frame, error) {
	var head [frameHead]byte
	if _, err := io.ReadFull(r, head[:]); err != nil {
		return Frame{}, err
	}
	size, offset := unsigned(head[:4]), 4*uint64(head[4])
	switch {
	case size > uint64(maxSize):
		return Frame{}, Errorf(FramingError, "a frame has %d bytes, and the limit is %d; keep to the max-frame-size", size, maxSize)
	case offset < frameHead || offset > size || head[5] > 1:
		return Frame{}, Errorf(FramingError, "% x is not the header of a frame", head)
	}
	f, content := Frame{Channel: bigEndian.Uint16(head[6:]), Size: int(size)}, make([]byte, size-frameHead)
	if _, err := io.ReadFull(r, content); err != nil || offset == size {
		return f, err
	}
	d := decoder{rest: content[offset-frameHead:]}
	value := d.value(0)
	if d.err != nil {
		return f, d.err
	}
	body, err := compose(value)
	if err == nil && body == nil {
		err = Errorf(DecodeError, "a frame does not begin with a performative")
	}
	f.Body, f.Payload = body, d.rest
	return f, err
}

// AppendFrame appends a frame, apart from a payload of this size, which the caller writes behind it.
func AppendFrame(b []byte, channel uint16, body Composite, payload int) []byte {
	start, kind := len(b), byte(0)
	switch body.(type) {
	case *SASLMechanisms, *SASLInit, *SASLChallenge, *SASLResponse, *SASLOutcome:
		kind = 1
	}
	if b = bigEndian.AppendUint16(append(b, 0, 0, 0, 0, frameHead/4, kind), channel); body != nil {
		b = appendComposite(b, body)
	}
	bigEndian.PutUint32(b[start:], uint32(len(b)-start+payload))
	return b
}

// Has says whether the symbol is among them.
func (s Symbols) Has(symbol Symbol) bool { return slices.Contains(s, symbol) }
