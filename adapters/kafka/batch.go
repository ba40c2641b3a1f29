package kafka

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"math/bits"
	"slices"
	"sync"

	"github.com/segmentio/kafka-go/compress"
)

// Where the parts of a record batch begin.
const (
	lengthAt     = 8
	lengthEnd    = 12
	checksumAt   = 17
	checksumEnd  = 21
	batchHeadEnd = 61
)

// A batch's format, and the bits of its attributes.
const (
	batchFormat = 2
	// smallestOld is the least length in the formats before it.
	smallestOld = 14

	compressionBits  = 0x07
	appendTimeBit    = 0x08
	transactionalBit = 0x10
	controlBit       = 0x20
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// origin is who sends a batch, and how.
type origin struct {
	producerID int64
	epoch      int16
	attributes int16
}

// fitting says how many of the records make a batch of up to limit bytes before
// compression, and its size. One record always does.
func fitting(records []*record, limit int) (count, size int) {
	size = batchHeadEnd
	for i, rec := range records {
		more := sized(rec.size(i, records[0].timestamp))
		if i > 0 && size+more > limit {
			return i, size
		}
		size += more
	}
	return len(records), size
}

// spares are the buffers of batches that a leader has taken.
var spares sync.Pool

func spare() writer {
	if w, found := spares.Get().(*writer); found {
		return (*w)[:0]
	}
	return nil
}

func encodeBatch(records []*record, from origin, sequence int32) ([]byte, error) {
	first, newest := records[0].timestamp, records[0].timestamp
	for _, rec := range records {
		newest = max(newest, rec.timestamp)
	}
	_, size := fitting(records, math.MaxInt)
	w := slices.Grow(spare(), size).int64(0).int32(0).int32(none).int8(batchFormat).int32(0).
		int16(from.attributes).int32(int32(len(records) - 1)).int64(first).int64(newest).
		int64(from.producerID).int16(from.epoch).int32(sequence).int32(int32(len(records)))
	for i, rec := range records {
		w = w.record(rec, i, first)
	}
	if codec := compress.Compression(from.attributes & compressionBits).Codec(); codec != nil {
		packed := bytes.NewBuffer(bytes.Clone(w[:batchHeadEnd]))
		packer := codec.NewWriter(packed)
		_, err := packer.Write(w[batchHeadEnd:])
		if err := errors.Join(err, packer.Close()); err != nil {
			return nil, fmt.Errorf("compressing with %s: %w", codec.Name(), err)
		}
		w = packed.Bytes()
	}
	binary.BigEndian.PutUint32(w[lengthAt:], uint32(len(w)-lengthEnd))
	binary.BigEndian.PutUint32(w[checksumAt:], crc32.Checksum(w[checksumEnd:], castagnoli))
	return w, nil
}

// batch is a record batch as it was fetched.
type batch struct {
	origin
	// first and last are offsets. Compaction may have removed the records there.
	first, last                     int64
	firstTimestamp, newestTimestamp int64
	count                           int32
	leaderEpoch                     int32
	// whole is all its bytes, and packed those of its records.
	whole, packed []byte
	// fault says why it cannot be read. Of the rest, only whole is then certain.
	fault error
}

var errOldFormat = errors.New("the records are in a format from before Kafka 0.11")

// cutBatch takes the first batch off data. It gives nil if only a part of one is
// there, since brokers cut an answer at its limit.
func cutBatch(data []byte) (b *batch, rest []byte, err error) {
	r := reader{rest: data}
	b = &batch{first: r.int64()}
	length := int64(r.int32())
	if r.broken || length > int64(len(r.rest)) {
		return nil, nil, nil
	}
	body := r.take(length)
	rest, r.rest = r.rest, body
	epoch, format, checksum := r.int32(), r.int8(), uint32(r.int32())
	sealed := r.rest
	b.attributes = r.int16()
	delta := r.int32()
	b.firstTimestamp, b.newestTimestamp = r.int64(), r.int64()
	b.producerID, b.epoch, _, b.count = r.int64(), r.int16(), r.int32(), r.int32()
	old := len(body) >= smallestOld && format >= 0 && format < batchFormat
	if r.broken && !old || b.first < 0 || b.first >= math.MaxInt64-math.MaxInt32 {
		return nil, nil, errors.New("the record batch has a broken head")
	}
	b.whole, b.packed, b.last, b.leaderEpoch = data[:len(data)-len(rest)], r.rest, b.first+int64(delta), epoch
	switch {
	case old: // whose one offset is that of its last record
		b.fault, b.last, b.leaderEpoch = errOldFormat, b.first, none
		return b, rest, nil
	case format != batchFormat || checksum != crc32.Checksum(sealed, castagnoli):
		b.fault = errors.New("the record batch does not match its checksum")
	case delta < 0 || b.count < 0 || b.count-1 > delta:
		b.fault = errors.New("the record batch has impossible offsets")
	default:
		return b, rest, nil
	}
	// Either number may be damaged, and the lower one passes over nothing that lies behind the batch.
	b.last, b.leaderEpoch = b.first+max(0, min(int64(delta), int64(b.count)-1)), none
	return b, rest, nil
}

const (
	// maxRecord bounds one record, and so what a batch can make Ferry allocate
	// however well it is compressed.
	maxRecord = 64 << 20
	// maxHeaders is needed because a header of two bytes takes forty in memory.
	maxHeaders = 1 << 16
)

// record is a Kafka record. Nil is null, in the key, the value and headers.
type record struct {
	key, value []byte
	// timestamp is in milliseconds, and negative for none.
	timestamp int64
	headers   []header
	// flaw is set on a record that stands for one or more that cannot be read. It says which, and why.
	flaw string
}

type header struct {
	name  string
	value []byte
}

// size is what a record takes in a batch, without its own length, given its
// place there and the batch's first timestamp.
func (rec *record) size(index int, firstTimestamp int64) int {
	size := 1 + varintSize(rec.timestamp-firstTimestamp) + varintSize(int64(index)) +
		sized(len(rec.key)) + sized(len(rec.value)) + varintSize(int64(len(rec.headers)))
	for _, h := range rec.headers {
		size += sized(len(h.name)) + sized(len(h.value))
	}
	return size
}

// sized is what n bytes take behind their length. Null takes as much as empty.
func sized(n int) int { return varintSize(int64(n)) + n }

func varintSize(n int64) int { return (bits.Len64(uint64(n<<1^n>>63)|1) + 6) / 7 }

func (w writer) record(rec *record, index int, firstTimestamp int64) writer {
	w = w.varint(int64(rec.size(index, firstTimestamp))).int8(0).varint(rec.timestamp - firstTimestamp).varint(int64(index))
	w = w.nullable(rec.key).nullable(rec.value).varint(int64(len(rec.headers)))
	for _, h := range rec.headers {
		w = append(w.varint(int64(len(h.name))), h.name...).nullable(h.value)
	}
	return w
}

func (w writer) nullable(b []byte) writer {
	if b == nil {
		return w.varint(none)
	}
	return w.varint(int64(len(b))).raw(b)
}

// parseRecord reads what follows a record's length. The record points into data.
func parseRecord(data []byte, firstTimestamp int64) (rec record, offsetDelta int64, ok bool) {
	r := reader{rest: data}
	r.int8() // attributes
	rec.timestamp, offsetDelta = firstTimestamp+r.varint(), r.varint()
	rec.key = r.take(r.varint())
	rec.value = r.take(r.varint())
	count := r.varint()
	if count < 0 || count > min(maxHeaders, int64(len(r.rest))/2) {
		return rec, offsetDelta, false
	}
	rec.headers = make([]header, count)
	for i := range rec.headers {
		rec.headers[i].name = string(r.take(r.varint()))
		rec.headers[i].value = r.take(r.varint())
	}
	return rec, offsetDelta, !r.broken && len(r.rest) == 0
}
