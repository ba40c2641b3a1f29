package kafka

import "math/bits"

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
