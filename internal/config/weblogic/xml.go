package weblogic

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/net/html/charset"

	"github.com/ferry/ferry/internal/base/textfile"
)

// The limits are far above any real domain. Past one, the import is refused.
const (
	maxFileBytes  = 16 << 20
	maxValueBytes = 256 << 10
	maxDepth      = 64
	// These are for all files together.
	maxTotalBytes = 64 << 20
	maxElements   = 500_000 // with attributes
	maxModules    = 5000
)

// reader parses a domain's files.
type reader struct {
	// roots are in the order read.
	roots           []*element
	bytes, elements int
}

// read expands no entity of a DTD, and fetches nothing: encoding/xml cannot.
func (r *reader) read(file string, from io.Reader) (*element, error) {
	raw, err := io.ReadAll(io.LimitReader(from, maxFileBytes+1))
	switch r.bytes += len(raw); {
	case err != nil:
		return nil, err
	case len(raw) > maxFileBytes:
		return nil, fmt.Errorf("%s: the file is larger than %d MiB; is it the right one?", file, maxFileBytes>>20)
	case r.bytes > maxTotalBytes:
		return nil, fmt.Errorf("%s: with this file the domain is larger than %d MiB; import fewer modules at once", file, maxTotalBytes>>20)
	}
	root, line, err := r.parse(file, newDecoder(raw))
	if err != nil {
		return nil, fmt.Errorf("%s:%d: %w", file, line, err)
	}
	r.roots = append(r.roots, root)
	return root, nil
}

// unknownEncoding is the label that a file declares.
type unknownEncoding string

func (label unknownEncoding) Error() string {
	return fmt.Sprintf("the encoding %.40q is unknown; save the file as UTF-8, and say so in its first line", string(label))
}

func newDecoder(raw []byte) *xml.Decoder {
	d := xml.NewDecoder(textfile.Decode(bytes.NewReader(raw)))
	d.CharsetReader = func(label string, text io.Reader) (io.Reader, error) {
		// A byte-order mark wins over the declaration, which editors leave as it was.
		if _, _, marked := charset.DetermineEncoding(raw, ""); marked {
			return text, nil
		}
		decoded, err := charset.NewReaderLabel(label, text)
		if err != nil {
			return nil, unknownEncoding(label)
		}
		return decoded, nil
	}
	return d
}

// parse gives the root, or an error and its line.
func (r *reader) parse(file string, d *xml.Decoder) (root *element, line int, err error) {
	var open *element
	var texts [][]byte // one for each open element
	for {
		line, _ = d.InputPos()
		token, err := d.Token()
		if errors.Is(err, io.EOF) && root != nil {
			return root, 0, nil
		} else if err != nil {
			line, _ = d.InputPos()
			return nil, line, explain(err, open)
		}
		switch token := token.(type) {
		case xml.StartElement:
			switch r.elements += 1 + len(token.Attr); {
			case r.elements > maxElements:
				return nil, line, fmt.Errorf("the domain has more than %d elements and attributes; import fewer modules at once", maxElements)
			case len(texts) == maxDepth:
				return nil, line, fmt.Errorf("elements nest more than %d deep; is it the right file?", maxDepth)
			case open == nil && root != nil:
				return nil, line, errors.New("a second root element begins here; keep one in each file")
			}
			open, texts = newElement(token, open, file, line), append(texts, nil)
			if root == nil {
				root = open
			}
		case xml.CharData:
			if open != nil {
				texts[len(texts)-1] = append(texts[len(texts)-1], token...)
			}
		case xml.EndElement:
			text := bytes.TrimSpace(texts[len(texts)-1])
			if max(len(text), len(open.nameAttribute), len(open.name)) > maxValueBytes {
				return nil, open.line, fmt.Errorf("a value is longer than %d KiB; shorten it", maxValueBytes>>10)
			}
			open.text = string(text)
			open, texts = open.parent, texts[:len(texts)-1]
		}
	}
}

// explain does not repeat the library's message, which quotes the text at fault:
// that is often a password with a "&" or "<" in it.
func explain(err error, open *element) error {
	if label, ok := errors.AsType[unknownEncoding](err); ok {
		return label
	}
	says := func(words string) bool { return strings.Contains(err.Error(), words) }
	switch {
	case errors.Is(err, io.EOF):
		return errors.New("there is no XML element here; is it the right file, whole, and in the encoding that it declares?")
	case says("unexpected EOF") && open != nil:
		return fmt.Errorf("the file ends inside the element that begins on line %d; copy it again, whole", open.line)
	case says("closed by") && open != nil:
		return fmt.Errorf("this end tag does not match the element that begins on line %d; correct one of them", open.line)
	case says("character entity"):
		return errors.New(`a "&" begins none of XML's own entities, and others are not expanded; write the text out, with "&amp;" for "&"`)
	case says("invalid UTF-8"):
		return errors.New("the text is not UTF-8; name its encoding in the first line, or save it as UTF-8")
	case says("illegal character"):
		return errors.New("XML forbids a control character here; remove it, or if the file is UTF-16, save it with a byte-order mark")
	case says("unsupported version"):
		return errors.New(`only XML 1.0 is read; write version="1.0" in the first line`)
	case open == nil:
		return errors.New("this is not XML; is it the right file? If it is UTF-16, save it with a byte-order mark")
	}
	return errors.New(`this is not well-formed XML; check the tags and quotes, and in a value write "&lt;" for "<"`)
}
