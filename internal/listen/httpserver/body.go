package httpserver

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"hash"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/ferry/ferry/internal/base/textfile"
)

// body reads a request's body within the limits.
type body struct {
	call        *call
	limit, read int64
	// held is the memory that it has taken.
	held   int64
	began  time.Time
	digest hash.Hash
	// err is why it ended. It lasts, since json.Decoder.More swallows errors.
	err error
}

func (b *body) Read(p []byte) (n int, err error) {
	if b.err == nil {
		n, b.err = b.next(p)
	}
	return n, b.err
}

func (b *body) next(p []byte) (int, error) {
	c := b.call
	if c.r.ContentLength > b.limit {
		return 0, b.tooLarge()
	}
	earned := time.Until(b.began.Add(time.Duration(b.read) * time.Second / minRate))
	_ = c.control.SetReadDeadline(time.Now().Add(c.limits.stall + min(earned, 0)))
	n, err := c.r.Body.Read(p)
	b.digest.Write(p[:n])
	if b.read += int64(n); b.read > b.limit {
		return 0, b.tooLarge()
	}
	if err := b.hold(); err != nil {
		return 0, err
	}
	switch {
	case errors.Is(err, io.EOF):
		c.unread = false
		_ = c.control.SetReadDeadline(time.Time{}) // or it would end a wait
	case errors.Is(err, os.ErrDeadlineExceeded):
		err = refuse(http.StatusRequestTimeout, "the body stalled for %s or came slower than 1 KiB a second; send it again", c.limits.stall)
	case err != nil:
		err = invalid("the body was cut off (%v); send it again", err)
	}
	return n, err
}

// earnest is how much of a body must have arrived before it takes the memory for all of it, so
// that merely announcing one keeps nobody waiting.
const earnest = 16 << 10

// hold has a large body wait for all its memory at once. Half of it would be of no use to anyone.
func (b *body) hold() error {
	size, began := b.read, time.Now()
	if size >= earnest {
		size = max(size, b.call.r.ContentLength)
	}
	if size <= b.held {
		return nil
	}
	err := b.call.client.Take(int(size - b.held))
	b.held, b.began = size, b.began.Add(time.Since(began)) // the wait is not the client's slowness
	return err
}

func (b *body) tooLarge() error {
	return refuse(http.StatusRequestEntityTooLarge, "the body is larger than %s; send less at a time", humanize.IBytes(uint64(b.limit)))
}

// document is a body of JSON, read as it arrives.
type document struct {
	*json.Decoder
	body *body
	// example shows the route's shape in a refusal.
	example string
}

// readBody has read go through the one value of the body, and gives the body's digest.
func (c *call) readBody(limit int64, example string, read func(document) error) (fingerprint string, err error) {
	if encoding := c.r.Header.Get("Content-Encoding"); encoding != "" && !strings.EqualFold(encoding, "identity") {
		return "", refuse(http.StatusUnsupportedMediaType, "the body has the Content-Encoding %.40q; send it uncompressed", encoding)
	}
	b := &body{call: c, limit: limit, began: time.Now(), digest: sha256.New()}
	d := document{Decoder: json.NewDecoder(textfile.Decode(b)), body: b, example: example}
	if err = read(d); err == nil {
		if _, end := d.Token(); !errors.Is(end, io.EOF) {
			err = d.misshapen("more follows the end of the JSON")
		}
	}
	if b.err != nil && !errors.Is(b.err, io.EOF) {
		return "", b.err
	}
	return string(b.digest.Sum(nil)), err
}

func (d document) misshapen(problem string) error {
	return invalid("%s; the body must be like %s", problem, d.example)
}

func (d document) unreadable(err error) error {
	switch {
	case err == nil:
		return nil
	case d.body.read == 0:
		return d.misshapen("there is no body")
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return d.misshapen("the JSON ends too soon")
	}
	return d.misshapen("not JSON (" + err.Error() + ")")
}

func (d document) value() (raw json.RawMessage, err error) {
	err = d.Decode(&raw)
	return raw, d.unreadable(err)
}

func (d document) text(what string) (string, error) {
	token, err := d.Token()
	text, isText := token.(string)
	if err == nil && !isText {
		return "", d.misshapen(what + " is not a string")
	}
	return text, d.unreadable(err)
}

// list calls item to read each element of an array.
func (d document) list(what string, item func() error) error {
	return d.within('[', what+" is not an array", item)
}

// object calls field to read the value of each name, which it gives in lower case.
func (d document) object(what string, field func(name string) error) error {
	seen := map[string]bool{}
	return d.within('{', what+" is not an object", func() error {
		name, err := d.text("a name")
		if err != nil {
			return err
		}
		if name = strings.ToLower(name); seen[name] {
			return invalid("%.80q is given twice; keep one", name)
		}
		seen[name] = true
		return field(name)
	})
}

func (d document) within(open json.Delim, otherwise string, each func() error) error {
	token, err := d.Token()
	if err != nil {
		return d.unreadable(err)
	}
	if token != open {
		return d.misshapen(otherwise)
	}
	return d.rest(each)
}

// rest reads an array or object that has been opened.
func (d document) rest(each func() error) error {
	for d.More() {
		if err := each(); err != nil {
			return err
		}
	}
	_, err := d.Token()
	return d.unreadable(err)
}
