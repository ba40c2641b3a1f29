package stomp

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
)

// ActiveMQ sends whatever a JMS client has given it, even where STOMP has no room for
// that: a NUL in a text, a property named content-length, a line break in a property's
// name. So only the start of the next frame shows for certain where a text has ended.

// spare is the room past the limit for the vital headers.
const spare = bufferSize

// Guide is what Salvage needs of its connection.
type Guide struct {
	// Tag is random. It is part of every subscription's id and every receipt's, and so of no body.
	Tag []byte
	// Vital is true of the headers that even a damaged frame must have.
	Vital func(name string) bool
	// Nudge has the broker send a frame. It is called on a goroutine of its own.
	Nudge func()
}

// Salvage is Read for what ActiveMQ sends. A frame that is past the limits, or has a
// line that is no header, comes with its Damage. It then has at least the vital headers.
func (r *Reader) Salvage(g *Guide) (f *Frame, err error) {
	if err := r.Await(); err != nil {
		return nil, err
	}
	r.frames, r.start, f = r.frames+1, r.offset, &Frame{}
	if f.Command, err = r.readCommand(); err == nil {
		err = r.salvageHeaders(f, g)
	}
	if err == nil {
		err = r.salvageBody(f, g)
	}
	if err != nil {
		return nil, r.cutShort(err)
	}
	return f, nil
}

func (r *Reader) salvageHeaders(f *Frame, g *Guide) (err error) {
	head, count, hasAck := r.head[:0], 0, false
	for {
		start := len(head)
		if head, err = r.appendWholeLine(head, r.Limits.HeaderBytes+spare); err != nil {
			return err
		}
		// A message that lost its subscription or its ack would be dropped, and the next ack would cover it.
		if string(head[start:]) == "\n" && (f.Command != "MESSAGE" || hasAck && bytes.Contains(head, g.Tag)) {
			head = head[:start]
			break
		}
		name, _, isHeader := bytes.Cut(head[start:], []byte(":"))
		hasAck = hasAck || string(name) == "ack" || string(head[start:]) == "browser:end\n" // which needs none
		switch {
		case len(head) == start, len(head) > r.Limits.HeaderBytes:
			f.Damage = fmt.Sprintf("its headers take more than %d bytes", r.Limits.HeaderBytes)
		case count >= r.Limits.Headers:
			f.Damage = fmt.Sprintf("it has more than %d headers", r.Limits.Headers)
		case !isHeader:
			f.Damage = "the name of one of its headers has a line break"
		}
		if isHeader && (f.Damage == "" || string(name) == ContentLength || g.Vital(string(name))) {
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
