package link

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
)

// A frame is a CRC-32C of the rest, the size of its content, the sender's clock in
// microseconds, and the content in zstd. The content is a head in JSON and then
// items: a run, a number and a message. A head and a message follow their length.
// Numbers are big-endian.
const (
	sizeAt, clockAt, contentAt = 4, 8, 16
	markSize, lengthSize       = 16, 4
)

// Head is what a frame can begin with.
type Head interface{ Request | Answer }

var (
	// ErrTooLarge is a frame past one of the limits.
	ErrTooLarge = errors.New("too large for the link")
	errDamaged  = errors.New("the data was damaged on its way; check the proxies between the two Ferries")

	order      = binary.BigEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)

	// The options are constant and valid, so there is no error.
	encoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false),
			zstd.WithWindowSize(256<<10), zstd.WithLowerEncoderMem(true))
		return e
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderMaxMemory(MaxFrame))
		return d
	})
)

// contents are buffers for what is yet to be compressed.
var contents = sync.Pool{New: func() any { return new([]byte) }}

// Pack makes a frame. now is the clock that the messages' times go by.
func Pack[H Head](head H, items []adapters.Item, now time.Time) ([]byte, error) {
	text, err := json.Marshal(head)
	if err != nil {
		return nil, err
	}
	size := lengthSize + len(text)
	for _, item := range items {
		size += markSize + lengthSize + item.Message.Size()
	}
	if len(text) > maxHead || len(items) > MaxItems || size > MaxFrame {
		return nil, fmt.Errorf("%d messages of %d bytes are %w", len(items), size, ErrTooLarge)
	}
	buffer := contents.Get().(*[]byte)
	defer contents.Put(buffer)
	*buffer = slices.Grow((*buffer)[:0], size)
	content := append(order.AppendUint32(*buffer, uint32(len(text))), text...)
	for _, item := range items {
		content = order.AppendUint64(order.AppendUint64(content, item.Mark.Run), item.Mark.Number)
		at := len(content)
		content, _ = item.Message.AppendBinary(order.AppendUint32(content, 0)) // it never fails
		order.PutUint32(content[at:], uint32(len(content)-at-lengthSize))
	}
	return seal(content, now), nil
}

func seal(content []byte, now time.Time) []byte {
	frame := make([]byte, contentAt, contentAt+encoder().MaxEncodedSize(len(content)))
	order.PutUint32(frame[sizeAt:], uint32(len(content)))
	order.PutUint64(frame[clockAt:], uint64(now.UnixMicro()))
	frame = encoder().EncodeAll(content, frame)
	order.PutUint32(frame, crc32.Checksum(frame[sizeAt:], castagnoli))
	return frame
}

// ContentSize is the memory that Unpack will take for a frame's content.
func ContentSize(frame []byte) int {
	if len(frame) < contentAt {
		return 0
	}
	return int(min(order.Uint32(frame[sizeAt:]), MaxFrame+1))
}

// Unpack reads a frame. Its messages have as long until their expiry and delivery
// by the clock now as they had by the sender's.
func Unpack[H Head](frame []byte, now time.Time) (head H, items []adapters.Item, err error) {
	if len(frame) < contentAt || order.Uint32(frame) != crc32.Checksum(frame[sizeAt:], castagnoli) {
		return head, nil, errDamaged
	}
	size := ContentSize(frame)
	if size > MaxFrame {
		return head, nil, fmt.Errorf("a frame is %w", ErrTooLarge)
	}
	if !canFill(frame[contentAt:], size) {
		return head, nil, errDamaged
	}
	content, err := decoder().DecodeAll(frame[contentAt:], make([]byte, 0, size))
	text, content, whole := cut(content)
	if err != nil || !whole || len(text) > maxHead || json.Unmarshal(text, &head) != nil {
		return head, nil, errDamaged
	}
	items, err = readItems(content, time.UnixMicro(now.UnixMicro()).Sub(time.UnixMicro(int64(order.Uint64(frame[clockAt:])))))
	return head, items, err
}

func readItems(content []byte, skew time.Duration) (items []adapters.Item, err error) {
	for size := 0; len(content) > 0; {
		data, rest, whole := cut(content[min(markSize, len(content)):])
		if !whole {
			return nil, errDamaged
		}
		m, fits, err := message.DecodeUpTo(data, MaxFrame-size)
		if err != nil {
			return nil, errDamaged
		}
		if size += m.Size(); !fits || len(items) == MaxItems {
			return nil, fmt.Errorf("a batch is %w", ErrTooLarge)
		}
		for _, t := range []*time.Time{&m.Expires, &m.DeliverAt} {
			if !t.IsZero() {
				*t = t.Add(skew)
			}
		}
		mark := adapters.Mark{Run: order.Uint64(content), Number: order.Uint64(content[markSize/2:])}
		items, content = append(items, adapters.Item{Mark: mark, Message: &m}), rest
	}
	return items, nil
}

// cut takes a length and so many bytes from the front of data.
func cut(data []byte) (front, rest []byte, whole bool) {
	if len(data) < lengthSize || uint64(order.Uint32(data)) > uint64(len(data)-lengthSize) {
		return nil, nil, false
	}
	end := lengthSize + int(order.Uint32(data))
	return data[lengthSize:end], data[end:], true
}
