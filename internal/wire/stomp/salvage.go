package stomp

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"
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
	f.Headers, err = r.parseHeaders(head, count, r.Version.escaped(f.Command))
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

const (
	// frameEnd is how ActiveMQ ends every frame.
	frameEnd = "\x00\n"
	// nudgeAfter spares a busy broker the nudges, since its next frame comes anyway.
	nudgeAfter = time.Millisecond
)

// EndsBrowsing is true of the frame that follows a browser's last message.
func (f *Frame) EndsBrowsing() bool { return f.Get("browser") == "end" && f.Get("ack") == "" }

func (r *Reader) salvageBody(f *Frame, g *Guide) error {
	if f.Command != "MESSAGE" || f.EndsBrowsing() {
		_, err := r.ReadBody(f, admitAll)
		return err
	}
	if text, sized := f.Lookup(ContentLength); sized {
		if fits, err := r.salvageSized(f, text, g); fits || err != nil {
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
		switch next, err := r.nextCommand(g); {
		case err != nil:
			return err
		case next == "":
		case next == "ERROR":
			// An ERROR has no tag to prove it, so the text may be incomplete. The broker still has it.
			failure, err := r.Read()
			if err == nil {
				*f = *failure
			}
			return err
		case size-1 > r.Limits.Body:
			r.dropBody(f)
			return nil
		default:
			f.Body = f.Body[:size-1]
			return nil
		}
	}
}

func (r *Reader) dropBody(f *Frame) {
	f.Body, f.Damage = nil, fmt.Sprintf("its body is longer than %d bytes", r.Limits.Body)
}

// mostAhead is how far a frame's tag can be from the start of the body before it.
func (r *Reader) mostAhead() int { return r.Limits.Body + r.Limits.HeaderBytes + spare }

// salvageSized leaves the body unread if the length does not fit it, and so is a text's property.
func (r *Reader) salvageSized(f *Frame, text string, g *Guide) (fits bool, err error) {
	number, notNumber := strconv.ParseUint(text, 10, 63)
	if notNumber != nil {
		return false, nil //nolint:nilerr // it is a text's property
	}
	length := int(min(number, uint64(r.mostAhead())))
	var body []byte
	for want, afterNUL := length+len(frameEnd), false; len(body) < want; {
		have := len(body)
		part, err := r.peekPast(0, g, afterNUL)
		if err != nil {
			return false, err
		}
		if part = part[:min(len(part), want-have)]; have+len(part) > cap(body) {
			body = slices.Grow(body, min(want-have, max(trustedLength, 3*have)))
		}
		body, afterNUL = append(body, part...), endsInNUL(part, afterNUL)
		_, _ = r.in.Discard(len(part)) // it is in the buffer
		if bytes.Contains(body[max(0, have-len(g.Tag)):], g.Tag) {
			r.unread(body, r.in.Size())
			return false, nil
		}
	}
	if number > uint64(length) {
		r.dropBody(f)
		r.unread(body[length:], r.in.Size())
		r.offset += int64(length)
		return true, r.skipSized(int(number) - length)
	}
	if !bytes.HasSuffix(body, []byte(frameEnd)) {
		r.unread(body, r.in.Size())
		return false, nil
	}
	r.offset += int64(len(body))
	if f.Body = body[:length]; length > r.Limits.Body {
		r.dropBody(f)
	}
	return true, nil
}

// endsInNUL passes over line feeds, and gives before if there is nothing else.
func endsInNUL(b []byte, before bool) bool {
	if b = bytes.TrimRight(b, "\n"); len(b) == 0 {
		return before
	}
	return b[len(b)-1] == 0
}

// unread puts bytes before those that are buffered, in a new buffer of this size.
func (r *Reader) unread(read []byte, size int) {
	buffered, _ := r.in.Peek(r.in.Buffered())
	r.source = io.MultiReader(bytes.NewReader(read), bytes.NewReader(buffered), r.source)
	r.in = bufio.NewReaderSize(r.source, size)
}

// peekPast gives all that is buffered, once that is more than n bytes. mayEnd says that
// those may end a frame, so that nothing more would come by itself.
func (r *Reader) peekPast(n int, g *Guide, mayEnd bool) ([]byte, error) {
	if n >= r.in.Buffered() && mayEnd {
		defer time.AfterFunc(nudgeAfter, g.Nudge).Stop()
	}
	if n >= r.in.Size() {
		r.unread(nil, 2*n)
	}
	if _, err := r.in.Peek(n + 1); err != nil {
		return nil, err
	}
	return r.in.Peek(r.in.Buffered())
}

// nextCommand names the frame that follows the NUL that was just read, or gives "" if that
// NUL is part of a text. A real frame shows its tag before any further frame begins.
func (r *Reader) nextCommand(g *Guide) (command string, err error) {
	if next, err := r.in.Peek(1); err != nil || next[0] != '\n' {
		return "", err
	}
	for start, seen, afterNUL := 1, 1, true; seen < r.mostAhead(); {
		ahead, err := r.peekPast(seen, g, afterNUL && start == seen)
		if err != nil {
			return "", err
		}
		length := bytes.IndexByte(ahead[seen:], '\n')
		if length < 0 {
			seen = len(ahead)
			continue
		}
		line := ahead[start : seen+length]
		start, seen = seen+length+1, seen+length+1
		known := slices.IndexFunc(brokerCommands, func(c string) bool { return c == string(line) })
		switch {
		case len(line) == 0:
		case command == "" && known >= 0:
			command = brokerCommands[known]
		case command == "", known >= 0 && afterNUL:
			return "", nil
		case bytes.Contains(line, g.Tag), command == "ERROR" && bytes.HasPrefix(line, []byte("message:")):
			return command, nil
		}
		afterNUL = endsInNUL(line, afterNUL)
	}
	return command, nil
}

var brokerCommands = []string{"MESSAGE", "RECEIPT", "ERROR"}
