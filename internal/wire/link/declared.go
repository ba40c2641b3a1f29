package link

import (
	"bytes"
	"io"

	"github.com/klauspost/compress/zstd"
)

const (
	// Upfront is the memory that is taken on a peer's word alone.
	Upfront = 8 << 20
	// maxWindow is what every zstd decoder is asked to have room for.
	maxWindow = 8 << 20
)

// canFill says whether to make room for the size that a frame declares. One that is far
// above the frame's own is first counted out, in constant memory.
func canFill(compressed []byte, size int) bool {
	if size <= 4*len(compressed)+Upfront {
		return true
	}
	counter, err := zstd.NewReader(bytes.NewReader(compressed), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
	if err != nil {
		return false
	}
	defer counter.Close()
	_, err = io.CopyN(io.Discard, counter, int64(size))
	return err == nil
}
