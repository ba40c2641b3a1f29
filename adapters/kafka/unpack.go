package kafka

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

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
	// most bounds the length of a record in this batch.
	most   int64
	closer io.Closer
	zstd   *zstd.Decoder
}

func (u *unpacker) open(b *batch) (err error) {
	u.close()
	var plain io.Reader = bytes.NewReader(b.packed)
	u.most = maxRecord
	switch kind := compress.Compression(b.attributes & compressionBits); kind {
	case compress.None:
		u.most = min(u.most, int64(len(b.packed)))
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

// next gives a record that has memory of its own, and its offset.
func (u *unpacker) next(b *batch) (record, int64, error) {
	length, err := binary.ReadVarint(u.stream)
	if err == nil && (length < 0 || length > u.most) {
		return record{}, 0, fmt.Errorf("a record claims %d bytes, more than its batch or Ferry's limit of %d allows", length, maxRecord)
	}
	var data []byte
	if err == nil {
		data = make([]byte, length)
		_, err = io.ReadFull(u.stream, data)
	}
	if err != nil {
		return record{}, 0, fmt.Errorf("the record batch cannot be unpacked: %w", err)
	}
	rec, delta, ok := parseRecord(data, b.firstTimestamp)
	if !ok || delta < 0 || delta > b.last-b.first {
		return record{}, 0, fmt.Errorf("a record is malformed, or has more than %d headers", maxHeaders)
	}
	if b.attributes&appendTimeBit != 0 {
		rec.timestamp = b.newestTimestamp
	}
	return rec, b.first + delta, nil
}

func (u *unpacker) close() {
	if u.closer != nil {
		_ = u.closer.Close() // it only returns the reader to a pool
		u.closer = nil
	}
}
