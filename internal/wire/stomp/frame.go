// Package stomp reads and writes the frames of STOMP 1.0, 1.1 and 1.2, for a
// client or a server.
package stomp

import "strings"

// Version decides how headers are escaped. The zero value is the newest.
type Version uint8

// The versions of STOMP.
const (
	V12 Version = iota
	V11
	V10
)

// ContentLength is the header that lets a body hold any bytes. Without it the
// body ends at the first NUL.
const ContentLength = "content-length"

// IDHeader holds a sender's own id, where the broker assigns the message-id. Empty,
// it says that the message has none. Ferry's client and its listener both use it.
const IDHeader = "ferry-id"

// Header is one line of a frame, without escapes.
type Header struct{ Name, Value string }

// Frame is a command with its headers, in order, and its body.
type Frame struct {
	Command string
	Headers []Header
	Body    []byte
	// Damage says why Salvage has not read all of it.
	Damage string
}

// New makes a frame with no body. Names and values take turns.
func New(command string, headers ...string) *Frame {
	f := &Frame{Command: command, Headers: make([]Header, 0, len(headers)/2+1)}
	for i := 0; i+1 < len(headers); i += 2 {
		f.Add(headers[i], headers[i+1])
	}
	return f
}

// Add appends a header.
func (f *Frame) Add(name, value string) { f.Headers = append(f.Headers, Header{name, value}) }

// Lookup gives a header's value. Of several with one name, the first counts.
func (f *Frame) Lookup(name string) (value string, found bool) {
	for _, h := range f.Headers {
		if h.Name == name {
			return h.Value, true
		}
	}
	return "", false
}

// Get gives a header's value, or "".
func (f *Frame) Get(name string) string {
	value, _ := f.Lookup(name)
	return value
}

// Each of special is written as a backslash and the letter in the same place.
const (
	special = "\\:\n\r"
	letters = `\cnr`
)

// escaped gives the characters that a frame's headers escape. The handshake has
// none, since it comes before the version is agreed.
func (v Version) escaped(command string) string {
	switch {
	case v == V10, command == "CONNECT", command == "STOMP", command == "CONNECTED":
		return ""
	case v == V11:
		return special[:3]
	}
	return special
}

// Size is the most bytes that the header's line takes, without its end.
func (h Header) Size() int {
	size := len(h.Name) + 1 + len(h.Value)
	for i := range len(special) {
		size += strings.Count(h.Name, special[i:i+1]) + strings.Count(h.Value, special[i:i+1])
	}
	return size
}
