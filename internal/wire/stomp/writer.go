package stomp

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// Writer writes frames to a stream. They wait in its buffer until Flush.
type Writer struct {
	// Version may change between frames.
	Version Version
	out     *bufio.Writer
}

// NewWriter writes STOMP 1.2 to out.
func NewWriter(out io.Writer) *Writer { return NewWriterSize(out, bufferSize) }

// NewWriterSize is NewWriter with a buffer of this many bytes.
func NewWriterSize(out io.Writer, size int) *Writer {
	return &Writer{out: bufio.NewWriterSize(out, size)}
}

// Write writes nothing of a frame that would be read as a different one.
func (w *Writer) Write(f *Frame) error {
	if err := checkBody(f); err != nil {
		return err
	}
	escaped := w.Version.escaped(f.Command)
	head := append(append(w.out.AvailableBuffer(), f.Command...), '\n')
	for _, h := range f.Headers {
		if escaped == "" && (strings.ContainsAny(h.Name, ":\r\n") || strings.ContainsAny(h.Value, "\r\n")) {
			return fmt.Errorf("header %.40q has a line break, or a colon in its name, and this %s frame has no escapes", h.Name, f.Command)
		}
		head = append(appendEscaped(head, h.Name, escaped), ':')
		head = append(appendEscaped(head, h.Value, escaped), '\n')
	}
	// The buffer keeps its first error for the last call.
	_, _ = w.out.Write(append(head, '\n'))
	_, _ = w.out.Write(f.Body)
	return w.out.WriteByte(0)
}

func checkBody(f *Frame) error {
	switch length, sized := f.Lookup(ContentLength); {
	case sized && length != strconv.Itoa(len(f.Body)):
		return fmt.Errorf("the content-length is %.20q, and the body has %d bytes", length, len(f.Body))
	case !sized && bytes.IndexByte(f.Body, 0) >= 0:
		return errors.New("a body with a NUL needs a content-length")
	}
	return nil
}

func appendEscaped(b []byte, text, escaped string) []byte {
	for {
		at := strings.IndexAny(text, escaped)
		if at < 0 {
			return append(b, text...)
		}
		b = append(append(b, text[:at]...), '\\', letters[strings.IndexByte(special, text[at])])
		text = text[at+1:]
	}
}

// Beat writes a heart-beat.
func (w *Writer) Beat() error { return w.out.WriteByte('\n') }

// Flush sends what has been written.
func (w *Writer) Flush() error { return w.out.Flush() }
