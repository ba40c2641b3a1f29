package link

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"testing"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/testing/testpeer/fuzzing"
)

// FuzzFrame makes the checksum right, or no input would get past it. The data is
// a whole frame, or else the content of one.
func FuzzFrame(f *testing.F) {
	m := &message.Message{ID: "1", Expires: noon, Body: []byte("pears"), Properties: message.Map{{Name: "a", Value: message.List{nil}}}}
	frame := pack(f, Request{Name: "a", Unanswered: []Mark{{Run: 1, Number: 2}}, State: []byte{1}}, []adapters.Item{{Message: m}})
	content, _ := decoder().DecodeAll(frame[contentAt:], make([]byte, 0, ContentSize(frame)))
	f.Add(frame, true)
	f.Add(content, false)
	f.Fuzz(func(t *testing.T, data []byte, whole bool) {
		frame := seal(data, noon)
		if whole && len(data) >= contentAt {
			frame = bytes.Clone(data)
			order.PutUint32(frame[sizeAt:], order.Uint32(frame[sizeAt:])%(1<<20)) // larger ones only slow the search
			order.PutUint32(frame, crc32.Checksum(frame[sizeAt:], castagnoli))
		}
		var request Request
		var items []adapters.Item
		var err error
		fuzzing.Within(t, 100*ContentSize(frame), func() {
			_, _, _ = Unpack[Answer](frame, noon)
			request, items, err = Unpack[Request](frame, noon)
		})
		if err != nil {
			return
		}
		written := pack(t, request, items)
		if request, items, err = Unpack[Request](written, noon); err != nil || !bytes.Equal(pack(t, request, items), written) {
			t.Fatalf("it reads back as %+v with %d items, %v", request, len(items), err)
		}
	})
}

func TestAFrameOfTooManyValuesIsRefusedBeforeTheyAreMade(t *testing.T) {
	const count = MaxFrame/16 + 1
	few, _ := (&message.Message{Properties: message.Map{{Name: "a", Value: message.List{}}}}).AppendBinary(nil)
	// The list's length is the last byte, and a null is two zeros.
	data := append(binary.AppendVarint(few[:len(few)-1], count), make([]byte, 2*count)...)
	content := append(order.AppendUint32(make([]byte, markSize), uint32(len(data))), data...)
	fuzzing.Within(t, 0, func() {
		if _, err := readItems(content, 0); !errors.Is(err, ErrTooLarge) {
			t.Errorf("got %v", err)
		}
	})
}
