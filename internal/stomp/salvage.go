package stomp

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
)

// ActiveMQ sends whatever a JMS client has given it, even where STOMP has no room for
// that: a NUL in a text, a property named content-length, a line break in a property's
// name. It does follow each frame's NUL with a line feed, which is enough to keep in step.

const frameEnd = "\x00\n"

// Salvage is Read for what ActiveMQ sends. A frame that is past the limits, or has a
// line that is no header, comes with its Damage. It then has at least the vital headers.
func (r *Reader) Salvage(vital func(name string) bool) (f *Frame, err error) {
	if err := r.Await(); err != nil {
		return nil, err
	}
	r.frames, r.start, f = r.frames+1, r.offset, &Frame{}
	if f.Command, err = r.readCommand(); err == nil {
		err = r.salvageHeaders(f, vital)
	}
	if err == nil {
		err = r.salvageBody(f)
	}
	if err != nil {
		return nil, r.cutShort(err)
	}
	return f, nil
}

func (r *Reader) salvageHeaders(f *Frame, vital func(name string) bool) (err error) {
	// spare is the room past the limit for the vital headers.
	const spare = bufferSize
	head, count := r.head[:0], 0
	for {
		start := len(head)
		if head, err = r.appendWholeLine(head, r.Limits.HeaderBytes+spare); err != nil {
			return err
		}
		if string(head[start:]) == "\n" {
			head = head[:start]
			break
		}
		name, _, isHeader := bytes.Cut(head[start:], []byte(":"))
		switch {
		case len(head) == start, len(head) > r.Limits.HeaderBytes:
			f.Damage = fmt.Sprintf("its headers take more than %d bytes", r.Limits.HeaderBytes)
		case count >= r.Limits.Headers:
			f.Damage = fmt.Sprintf("it has more than %d headers", r.Limits.Headers)
		case !isHeader:
			f.Damage = "the name of one of its headers has a line break"
		}
		if isHeader && (f.Damage == "" || string(name) == ContentLength || vital(string(name))) {
			count++
		} else {
			head = head[:start]
		}
	}
	if cap(head) <= r.in.Size() {
		r.head = head
	}
	f.Headers, err = r.parseHeaders(string(head), count, r.Version.escaped(f.Command))
	return err
}

// appendWholeLine reads a line to its end, and appends none of it if head would pass most.
func (r *Reader) appendWholeLine(head []byte, most int) ([]byte, error) {
	for start, size := len(head), len(head); ; {
		part, err := r.in.ReadSlice('\n')
		r.offset += int64(len(part))
		if size += len(part); size <= most {
			head = append(head, part...)
		} else {
			head = head[:start]
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return head, err
		}
	}
}

func (r *Reader) salvageBody(f *Frame) error {
	if text, sized := f.Lookup(ContentLength); sized {
		if fits, err := r.salvageSized(f, text); fits || err != nil {
			return err
		}
		f.Headers = slices.DeleteFunc(f.Headers, func(h Header) bool { return h.Name == ContentLength })
	}
	for size := 0; ; {
		part, err := r.in.ReadSlice(0)
		r.offset += int64(len(part))
		if size += len(part); size-1 <= r.Limits.Body {
			f.Body = append(f.Body, part...)
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		if err != nil {
			return err
		}
		switch ends, err := r.endsFrame(); {
		case err != nil:
			return err
		case ends && size-1 > r.Limits.Body:
			r.dropBody(f)
			return nil
		case ends:
			f.Body = f.Body[:size-1]
			return nil
		}
	}
}

func (r *Reader) dropBody(f *Frame) {
	f.Body, f.Damage = nil, fmt.Sprintf("its body is longer than %d bytes", r.Limits.Body)
}

// salvageSized leaves the body unread if the length does not fit it.
func (r *Reader) salvageSized(f *Frame, text string) (fits bool, err error) {
	length, notNumber := strconv.ParseUint(text, 10, 31)
	if notNumber != nil {
		return false, nil //nolint:nilerr // it is a text's property
	}
	if int(length) > r.Limits.Body {
		r.dropBody(f)
		return true, r.skipSized(int(length))
	}
	body, err := r.readBytes(int(length))
	if err != nil {
		return false, err
	}
	end, err := r.in.Peek(len(frameEnd))
	if err != nil {
		return false, err
	}
	if string(end) == frameEnd {
		f.Body = body
		return true, r.endSized(len(body))
	}
	buffered, _ := r.in.Peek(r.in.Buffered())
	r.source = io.MultiReader(bytes.NewReader(append(body, buffered...)), r.source)
	r.in.Reset(r.source)
	return false, nil
}

// endsFrame says whether the NUL that was just read is a frame's end, or part of a text.
func (r *Reader) endsFrame() (bool, error) {
	if next, err := r.in.Peek(1); err != nil || next[0] != '\n' {
		return false, err
	}
	rest, _ := r.in.Peek(r.in.Buffered())
	rest = bytes.TrimLeft(rest, "\n")
	return slices.ContainsFunc([]string{"MESSAGE\n", "RECEIPT\n", "ERROR\n"}, func(command string) bool {
		n := min(len(rest), len(command))
		return string(rest[:n]) == command[:n]
	}), nil
}
