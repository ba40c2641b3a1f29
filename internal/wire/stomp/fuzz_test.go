package stomp

import (
	"bytes"
	"io"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/ferry/ferry/internal/testing/testpeer/fuzzing"
)

func FuzzFrames(f *testing.F) {
	f.Add([]byte("CONNECT\r\nlogin:a:b\r\n\r\n\x00\n\nSEND\ndestination:/queue/a\\cb\n\npears\x00"), uint8(V12))
	f.Add([]byte("SEND\ncontent-length:3\na:\\n\n\na\x00b\x00"), uint8(V11))
	f.Add([]byte("SEND\ncontent-length:99999999999\n\n"), uint8(V10))
	f.Fuzz(func(t *testing.T, data []byte, v uint8) {
		version, limits := Version(v%3), Limits{Headers: 16, HeaderBytes: 512, Body: 1024}
		read := func(r *Reader) (frames []Frame, end error) {
			for r.Version = version; ; {
				frame, err := r.Read()
				if err != nil {
					return frames, err
				}
				frames = append(frames, *frame)
			}
		}
		var frames []Frame
		var end error
		fuzzing.Within(t, 200*len(data), func() { frames, end = read(NewReaderSize(bytes.NewReader(data), limits, 4096)) })
		trickled, trickledEnd := read(NewReaderSize(iotest.OneByteReader(bytes.NewReader(data)), limits, 64))
		if !sameFrames(frames, trickled) || (end == io.EOF) != (trickledEnd == io.EOF) { //nolint:errorlint // a wrapped one is a fault
			t.Fatalf("at once %q, %v; byte by byte %q, %v", frames, end, trickled, trickledEnd)
		}
		for _, frame := range frames {
			if len(frame.Headers) > limits.Headers || len(frame.Body) > limits.Body {
				t.Fatalf("%q is past the limits", frame)
			}
			var out bytes.Buffer
			w := NewWriterSize(&out, 64)
			if w.Version = version; w.Write(&frame) != nil || w.Flush() != nil {
				continue // the reader takes more than the writer gives, such as a length of 007
			}
			roomy := Limits{Headers: limits.Headers, HeaderBytes: 3 * limits.HeaderBytes, Body: limits.Body}
			if again, err := read(NewReaderSize(&out, roomy, 4096)); !sameFrames(again, []Frame{frame}) {
				t.Fatalf("%q reads back as %q, %v", frame, again, err)
			}
		}
	})
}

func sameFrames(a, b []Frame) bool {
	return slices.EqualFunc(a, b, func(a, b Frame) bool {
		return a.Command == b.Command && slices.Equal(a.Headers, b.Headers) && bytes.Equal(a.Body, b.Body)
	})
}
