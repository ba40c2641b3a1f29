package stomp

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
)

// trustedLength is how much of a content-length is allocated before the bytes
// have come.
const trustedLength = 256 << 10

// ReadBody follows ReadHead. It gives admit's refusal as soon as there is one, and
// SkipBody must then come before the next frame. After an error nothing can be read.
func (r *Reader) ReadBody(f *Frame, admit Admit) (refusal, err error) {
	text, sized := f.Lookup(ContentLength)
	if !sized {
		f.Body, refusal, err = r.readUnsized(admit)
		return refusal, r.cutShort(err)
	}
	length, err := strconv.ParseUint(strings.TrimSpace(text), 10, 63)
	if err != nil {
		return nil, r.broken("its content-length is not a number of bytes")
	}
	if length > uint64(r.Limits.Body) {
		return nil, r.broken("its body has %d bytes, and the limit is %d", length, r.Limits.Body)
	}
	if refusal = admit(int(length)); refusal != nil {
		r.skip = func() error { return r.skipSized(int(length)) }
		return refusal, nil
	}
	f.Body, err = r.readSized(int(length))
	return nil, r.cutShort(err)
}

// SkipBody passes over what is left of a refused body, and keeps none of it.
func (r *Reader) SkipBody() error {
	skip := r.skip
	if r.skip = nil; skip == nil {
		return nil
	}
	return r.cutShort(skip())
}

func (r *Reader) readUnsized(admit Admit) (body []byte, refusal, err error) {
	for body = []byte{}; ; {
		part, last, err := r.nextPart(len(body))
		if err != nil {
			return nil, nil, err
		}
		size := len(body) + len(part)
		if refusal = admit(size); refusal != nil {
			if !last {
				r.skip = func() error { return r.skipUnsized(size) }
			}
			return nil, refusal, nil
		}
		if body = append(body, part...); last {
			return body, nil, nil
		}
	}
}

func (r *Reader) skipUnsized(have int) error {
	for {
		part, last, err := r.nextPart(have)
		if have += len(part); last || err != nil {
			return err
		}
	}
}

// nextPart gives more of a body that ends at a NUL. It is good until the next read.
func (r *Reader) nextPart(have int) (part []byte, last bool, err error) {
	part, err = r.in.ReadSlice(0)
	r.offset += int64(len(part))
	if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
		return nil, false, err
	}
	if part, last = bytes.CutSuffix(part, []byte{0}); have+len(part) > r.Limits.Body {
		return nil, false, r.broken("its body is longer than %d bytes", r.Limits.Body)
	}
	return part, last, nil
}

func (r *Reader) readSized(length int) ([]byte, error) {
	body := []byte{}
	for have := 0; have < length; have = len(body) {
		step := min(length-have, max(trustedLength, 3*have))
		body = slices.Grow(body, step)[:have+step]
		if _, err := io.ReadFull(r.in, body[have:]); err != nil {
			return nil, err
		}
	}
	return body, r.endSized(length)
}

func (r *Reader) skipSized(length int) error {
	if _, err := r.in.Discard(length); err != nil {
		return err
	}
	return r.endSized(length)
}

func (r *Reader) endSized(length int) error {
	r.offset += int64(length) + 1
	end, err := r.in.ReadByte()
	if err == nil && end != 0 {
		err = r.broken("no NUL follows the %d bytes that its content-length gives", length)
	}
	return err
}
