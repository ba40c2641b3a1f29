package kafka

import (
	"encoding/binary"

	"github.com/segmentio/kafka-go"
)

// reader takes values off the front of bytes that are not trusted. Once it is
// broken it gives zeros, so a caller checks only at the end.
type reader struct {
	rest     []byte
	flexible bool
	broken   bool
}

// take gives nil for the length -1, which stands for null.
func (r *reader) take(n int64) []byte {
	if r.broken = r.broken || n < -1 || n > int64(len(r.rest)); r.broken || n == -1 {
		return nil
	}
	taken := r.rest[:n:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *reader) number(size int64) (n uint64) {
	for _, b := range r.take(size) {
		n = n<<8 | uint64(b)
	}
	return n
}

func (r *reader) int8() int8   { return int8(r.number(1)) }
func (r *reader) int16() int16 { return int16(r.number(2)) }
func (r *reader) int32() int32 { return int32(r.number(4)) }
func (r *reader) int64() int64 { return int64(r.number(8)) }

func (r *reader) uvarint() uint64 {
	n, size := binary.Uvarint(r.rest)
	if r.broken = r.broken || size <= 0; r.broken {
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

func (r *reader) varint() int64 {
	n := r.uvarint()
	return int64(n>>1) ^ -int64(n&1)
}

// length reads that of a list or of bytes.
func (r *reader) length() int64 {
	if r.flexible {
		return int64(r.uvarint()) - 1
	}
	return int64(r.int32())
}

func (r *reader) string() string {
	if r.flexible {
		return string(r.take(r.length()))
	}
	return string(r.take(int64(r.int16())))
}

// each calls read for each structure in a list.
func (r *reader) each(read func()) {
	for n := r.length(); n > 0 && !r.broken; n-- {
		read()
		r.tags()
	}
}

// eachPartition is each for the partitions in a list of topics.
func (r *reader) eachPartition(read func(partition int32)) {
	r.each(func() {
		r.string()
		r.each(func() { read(r.int32()) })
	})
}

// tags skips the tagged fields that end a structure.
func (r *reader) tags() {
	if !r.flexible {
		return
	}
	for n := r.uvarint(); n > 0 && !r.broken; n-- {
		r.uvarint()
		r.take(int64(r.uvarint()))
	}
}

// code reads an error code.
func (r *reader) code() error {
	if code := r.int16(); code != 0 {
		return kafka.Error(code)
	}
	return nil
}

// writer builds a record batch, or a request in a flexible version.
type writer []byte

func (w writer) raw(b []byte) writer   { return append(w, b...) }
func (w writer) int8(n int8) writer    { return append(w, byte(n)) }
func (w writer) int16(n int16) writer  { return binary.BigEndian.AppendUint16(w, uint16(n)) }
func (w writer) int32(n int32) writer  { return binary.BigEndian.AppendUint32(w, uint32(n)) }
func (w writer) int64(n int64) writer  { return binary.BigEndian.AppendUint64(w, uint64(n)) }
func (w writer) varint(n int64) writer { return binary.AppendVarint(w, n) }
func (w writer) length(n int) writer   { return binary.AppendUvarint(w, uint64(n)+1) }
func (w writer) string(s string) writer {
	return append(w.length(len(s)), s...)
}

// tags ends a structure.
func (w writer) tags() writer { return append(w, 0) }

func (w writer) bool(b bool) writer {
	if b {
		return w.int8(1)
	}
	return w.int8(0)
}
