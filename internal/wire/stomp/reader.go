package stomp

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
)

const (
	// maxCommand is the most letters in a command. UNSUBSCRIBE has 11.
	maxCommand = 32
	bufferSize = 64 << 10
)

// Limits bound one frame. A frame past them is an error.
type Limits struct {
	// Headers is their number, and HeaderBytes their size together.
	Headers, HeaderBytes int
	Body                 int
}

// FrameError is a frame that breaks the protocol or the limits. Nothing can be
// read after it. It quotes no header value, since that may be a password.
type FrameError struct {
	// Frame counts from 1, and Offset is the byte of the stream where it begins.
	Frame, Offset int64
	Problem       string
}

func (e *FrameError) Error() string {
	return fmt.Sprintf("STOMP frame %d, at byte %d: %s", e.Frame, e.Offset, e.Problem)
}

// Reader reads frames from a stream. Its fields may change between frames.
type Reader struct {
	Version Version
	Limits  Limits
	// Lenient takes a backslash that begins no escape for itself. ActiveMQ does
	// not escape the names of headers.
	Lenient bool

	// in is the buffer over source.
	source                io.Reader
	in                    *bufio.Reader
	frames, start, offset int64
	// head is reused, for the header lines of the frame at hand.
	head []byte
	// skip reads the rest of a body that was refused.
	skip func() error
}

// NewReader reads STOMP 1.2 from in, with a buffer.
func NewReader(in io.Reader, limits Limits) *Reader { return NewReaderSize(in, limits, bufferSize) }

// NewReaderSize is NewReader with a buffer of this many bytes.
func NewReaderSize(in io.Reader, limits Limits, size int) *Reader {
	return &Reader{Limits: limits, source: in, in: bufio.NewReaderSize(in, size)}
}

// Admit is asked before a head or a body grows to this many bytes, and may refuse.
type Admit func(size int) error

func admitAll(int) error { return nil }

// Read gives the next frame, which the caller owns, and passes over heart-beats.
// The error is io.EOF only if the stream ends between frames.
func (r *Reader) Read() (*Frame, error) {
	f, err := r.ReadHead(admitAll)
	if err != nil {
		return nil, err
	}
	if _, err := r.ReadBody(f, admitAll); err != nil {
		return nil, err
	}
	return f, nil
}

// ReadHead is Read up to the body. Only a head that outgrows the buffer is put to
// admit, and nothing can be read after a refusal.
func (r *Reader) ReadHead(admit Admit) (*Frame, error) {
	if err := r.Await(); err != nil {
		return nil, err
	}
	r.frames, r.start = r.frames+1, r.offset
	f := &Frame{}
	var err error
	if f.Command, err = r.readCommand(); err == nil {
		f.Headers, err = r.readHeaders(r.Version.escaped(f.Command), admit)
	}
	if err != nil {
		return nil, r.cutShort(err)
	}
	return f, nil
}

func (r *Reader) cutShort(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("%w in STOMP frame %d, at byte %d", io.ErrUnexpectedEOF, r.frames, r.start)
	}
	return err
}

func (r *Reader) broken(format string, args ...any) error {
	return &FrameError{Frame: r.frames, Offset: r.start, Problem: fmt.Sprintf(format, args...)}
}

// Await passes over heart-beats, and returns once a frame has begun.
func (r *Reader) Await() error {
	for ; ; r.offset++ {
		b, err := r.in.ReadByte()
		if err != nil {
			return err
		}
		if b != '\n' && b != '\r' {
			return r.in.UnreadByte()
		}
	}
}

// readCommand goes by the byte, so that another protocol is refused at once.
func (r *Reader) readCommand() (string, error) {
	word := r.head[:0]
	for ended := false; ; {
		b, err := r.in.ReadByte()
		r.offset++
		switch {
		case err != nil:
			return "", err
		case b == '\n':
			return string(word), nil
		case b == '\r' && !ended:
			ended = true
		case ended || b < 'A' || b > 'Z' || len(word) == maxCommand:
			return "", r.broken("it begins %q, which is no command", append(word, b))
		default:
			word = append(word, b)
		}
	}
}

// appendLine reads a line onto head, and gives up once head is past its limit.
func (r *Reader) appendLine(head []byte, admit Admit) ([]byte, error) {
	for len(head) <= r.Limits.HeaderBytes {
		part, err := r.in.ReadSlice('\n')
		r.offset += int64(len(part))
		if size := len(head) + len(part); size > r.in.Size() {
			if err := admit(size); err != nil {
				return nil, err
			}
		}
		if head = append(head, part...); !errors.Is(err, bufio.ErrBufferFull) {
			return head, err
		}
	}
	return head, nil
}

func (r *Reader) readHeaders(escaped string, admit Admit) ([]Header, error) {
	head, count := r.head[:0], 0
	for ; ; count++ {
		start := len(head)
		var err error
		if head, err = r.appendLine(head, admit); err != nil {
			return nil, err
		}
		if line := string(head[start:]); line == "\n" || line == "\r\n" {
			head = head[:start]
			break
		}
		if len(head) > r.Limits.HeaderBytes {
			return nil, r.broken("its headers take more than %d bytes", r.Limits.HeaderBytes)
		}
		if count == r.Limits.Headers {
			return nil, r.broken("it has more than %d headers", r.Limits.Headers)
		}
	}
	return r.parseHeaders(head, count, escaped)
}

// parseHeaders reads count lines, and keeps their buffer for the next frame unless it is large.
func (r *Reader) parseHeaders(head []byte, count int, escaped string) ([]Header, error) {
	if cap(head) <= r.in.Size() {
		r.head = head
	}
	headers := make([]Header, 0, count)
	// One string holds all the names and values that have no escape.
	for line := range strings.Lines(string(head)) {
		// In 1.1 alone, a carriage return is data.
		if line = line[:len(line)-1]; r.Version != V11 || escaped == "" {
			line = strings.TrimSuffix(line, "\r")
		}
		name, value, found := strings.Cut(line, ":")
		if !found {
			return nil, r.broken("header %d has no colon", len(headers)+1)
		}
		name, nameOK := unescape(name, escaped)
		value, valueOK := unescape(value, escaped)
		if !r.Lenient && (!nameOK || !valueOK) {
			return nil, r.broken(`header %d, %.40q, has a backslash that begins no escape; write it as \\`, len(headers)+1, name)
		}
		headers = append(headers, Header{name, value})
	}
	return headers, nil
}

func unescape(text, escaped string) (plain string, ok bool) {
	if escaped == "" || !strings.Contains(text, `\`) {
		return text, true
	}
	var b strings.Builder
	b.Grow(len(text))
	for ok = true; ; {
		before, after, found := strings.Cut(text, `\`)
		if b.WriteString(before); !found {
			return b.String(), ok
		}
		which := -1
		if after != "" {
			which = strings.IndexByte(letters[:len(escaped)], after[0])
		}
		if which < 0 {
			b.WriteByte('\\')
			text, ok = after, false
		} else {
			b.WriteByte(special[which])
			text = after[1:]
		}
	}
}
