package kafka

import (
	"encoding/binary"

	"github.com/segmentio/kafka-go"
)

// reader takes values off the front of bytes that are not trusted. Once it is
// broken it gives zeros, so a caller checks only at the end.
type reader struct {
	form
	rest   []byte
	broken bool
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

// int32From reads a field that answers have from a version on, or gives none.
func (r *reader) int32From(version int16) int32 {
	if r.version < version {
		return none
	}
	return r.int32()
}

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
func (r *reader) tags() { r.eachTag(func(uint64, []byte) {}) }

func (r *reader) eachTag(read func(tag uint64, field []byte)) {
	if !r.flexible {
		return
	}
	for n := r.uvarint(); n > 0 && !r.broken; n-- {
		read(r.uvarint(), r.take(int64(r.uvarint())))
	}
}

// code reads an error code.
func (r *reader) code() error {
	if code := r.int16(); code != 0 {
		return kafka.Error(code)
	}
	return nil
}

// writer builds a record batch, or the bytes of a draft.
type writer []byte

func (w writer) raw(b []byte) writer   { return append(w, b...) }
func (w writer) int8(n int8) writer    { return append(w, byte(n)) }
func (w writer) int16(n int16) writer  { return binary.BigEndian.AppendUint16(w, uint16(n)) }
func (w writer) int32(n int32) writer  { return binary.BigEndian.AppendUint32(w, uint32(n)) }
func (w writer) int64(n int64) writer  { return binary.BigEndian.AppendUint64(w, uint64(n)) }
func (w writer) varint(n int64) writer { return binary.AppendVarint(w, n) }

// draft is a request that is being written.
type draft struct {
	form
	w writer
}

func (d *draft) set(w writer) *draft  { d.w = w; return d }
func (d *draft) raw(b []byte) *draft  { return d.set(d.w.raw(b)) }
func (d *draft) int8(n int8) *draft   { return d.set(d.w.int8(n)) }
func (d *draft) int32(n int32) *draft { return d.set(d.w.int32(n)) }
func (d *draft) int64(n int64) *draft { return d.set(d.w.int64(n)) }

// int32From writes a field that requests have from a version on.
func (d *draft) int32From(version int16, n int32) *draft {
	if d.version < version {
		return d
	}
	return d.int32(n)
}

func (d *draft) bool(b bool) *draft {
	if b {
		return d.int8(1)
	}
	return d.int8(0)
}

// length writes that of a list.
func (d *draft) length(n int) *draft {
	if d.flexible {
		return d.set(binary.AppendUvarint(d.w, uint64(n)+1))
	}
	return d.int32(int32(n))
}

func (d *draft) string(s string) *draft {
	if d.flexible {
		return d.length(len(s)).raw([]byte(s))
	}
	return d.set(d.w.int16(int16(len(s))).raw([]byte(s)))
}

// tags ends a structure.
func (d *draft) tags() *draft {
	if d.flexible {
		return d.int8(0)
	}
	return d
}
