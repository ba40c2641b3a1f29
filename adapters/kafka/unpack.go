package kafka

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/segmentio/kafka-go/compress"
)

const (
	// snappyRatio is above the 21 to 1 that the format can reach.
	snappyRatio = 24
	// maxWindow is what zstd uses at its highest level.
	maxWindow = 128 << 20
)

// unpacker reads one batch at a time, record by record, so that memory does not
// depend on how far a batch expands.
type unpacker struct {
	stream *bufio.Reader
	// most bounds the length that a record of this batch can truly have.
	most   int64
	closer io.Closer
	zstd   *zstd.Decoder
}

func (u *unpacker) open(b *batch) (err error) {
	u.close()
	var plain io.Reader = bytes.NewReader(b.packed)
	u.most = math.MaxInt32
	switch kind := compress.Compression(b.attributes & compressionBits); kind {
	case compress.None:
		u.most = int64(len(b.packed))
	case compress.Gzip, compress.Lz4:
		unpacked := kind.Codec().NewReader(plain)
		plain, u.closer = unpacked, unpacked
	case compress.Snappy: // kafka-go's readers for this and zstd believe the sizes that the data claims
		plain, err = unsnappy(b.packed)
	case compress.Zstd:
		if u.zstd == nil {
			u.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxWindow))
		}
		if err == nil {
			plain, err = u.zstd, u.zstd.Reset(plain)
		}
	default:
		err = fmt.Errorf("compression %d is unknown", int(kind))
	}
	if err != nil {
		return fmt.Errorf("the record batch cannot be unpacked: %w", err)
	}
	if u.stream == nil {
		u.stream = bufio.NewReader(nil)
	}
	u.stream.Reset(plain)
	return nil
}

func unsnappy(packed []byte) (io.Reader, error) {
	for ratio := snappyRatio / 8; ; ratio *= 2 {
		plain, err := xerial.DecodeCapped(make([]byte, min(ratio*len(packed), 2*maxRecord)), packed)
		if !errors.Is(err, xerial.ErrDstTooSmall) || ratio == snappyRatio {
			return bytes.NewReader(plain), err
		}
	}
}

// next gives a record that has memory of its own, and its offset. One that cannot be read
// comes with a flaw, so long as the records behind it can.
func (u *unpacker) next(b *batch) (record, int64, error) {
	// recordHead is the most that a record takes up to the end of its offset.
	const recordHead = 1 + 2*binary.MaxVarintLen64
	length, err := binary.ReadVarint(u.stream)
	if err == nil && (length < 0 || length > u.most) {
		return record{}, 0, fmt.Errorf("a record claims %d bytes, more than its batch can hold", length)
	}
	var data []byte
	if kept := length; err == nil {
		if length > maxRecord {
			kept = recordHead
		}
		data = make([]byte, kept)
		if _, err = io.ReadFull(u.stream, data); err == nil {
			_, err = u.stream.Discard(int(length - kept))
		}
	}
	if err != nil {
		return record{}, 0, fmt.Errorf("the record batch cannot be unpacked: %w", err)
	}
	rec, delta, ok := parseRecord(data, b.firstTimestamp)
	if delta < 0 || delta > b.last-b.first {
		return record{}, 0, errors.New("a record has an offset outside its batch")
	}
	if b.attributes&appendTimeBit != 0 {
		rec.timestamp = b.newestTimestamp
	}
	offset := b.first + delta
	switch {
	case length > maxRecord:
		rec = record{value: bytes.Clone(b.whole), timestamp: rec.timestamp, flaw: fmt.Sprintf(
			"offset %d: the record takes %d bytes, and Ferry's limit is %d. The body is its whole record batch", offset, length, maxRecord)}
	case !ok:
		rec = record{value: data, timestamp: rec.timestamp, flaw: fmt.Sprintf(
			"offset %d: the record is malformed, or has more than %d headers. The body is the whole record", offset, maxHeaders)}
	}
	return rec, offset, nil
}

func (u *unpacker) close() {
	if u.closer != nil {
		_ = u.closer.Close() // it only returns the reader to a pool
		u.closer = nil
	}
}
