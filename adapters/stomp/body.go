package stomp

import (
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/wire/jms"
	"github.com/ferry/ferry/internal/wire/stomp"
)

const (
	// transformation asks ActiveMQ to convert a body. Asked for anyAsXML, it says
	// in the same header whether it found a map or an object.
	transformation = "transformation"
	anyAsXML       = "jms-xml"
	mapAsXML       = "jms-map-xml"
	objectAsXML    = "jms-object-xml"
)

// mayHaveLostBody is true of a map, stream or object message that came without
// its own body, and of an empty text that cannot be told from those.
func mayHaveLostBody(f *stomp.Frame, maps bool) bool {
	if maps && f.Get(transformation) == objectAsXML {
		return true
	}
	if len(f.Body) > 0 || f.Get(stomp.ContentLength) != "" {
		return false
	}
	// An id ends in connection:session:producer:number. Session -1 is that of a
	// STOMP sender, which can make more than a text only by a transformation.
	parts := strings.Split(f.Get("message-id"), ":")
	overSTOMP := len(parts) > 3 && parts[len(parts)-3] == "-1"
	return !overSTOMP || !maps && f.Get(transformation) != ""
}

func readBody(m *message.Message, f *stomp.Frame) {
	m.Body, m.BodyKind = f.Body, message.TextBody
	if m.Body == nil {
		m.Body = []byte{}
	}
	switch {
	case f.Get(stomp.ContentLength) != "" && !strings.EqualFold(f.Get(stomp.TypeHeader), "text"):
		m.BodyKind = message.BytesBody
	case f.Get(transformation) == mapAsXML && len(f.Body) > 0:
		m.BodyKind = message.MapBody
	default:
		if text, ok := fromJavaText(f.Body); ok {
			m.Body = text
		}
	}
}

func writeBody(f *stomp.Frame, m *message.Message, p place) {
	f.Body = m.Body
	// ActiveMQ or its Java client would spoil a text that is not UTF-8.
	isText := (m.BodyKind == message.TextBody || m.BodyKind == message.MapBody) && utf8.Valid(m.Body) || p.detectText && jms.LooksLikeText(m)
	isMap := isText && p.maps && m.BodyKind == message.MapBody && isPlainMap(m.Body)
	if isText && !isMap && p.javaText && slices.ContainsFunc(m.Body, differsInJava) {
		f.Body = toJavaText(m.Body)
	}
	switch {
	case isMap:
		f.Add(transformation, mapAsXML)
	case !isText:
		f.Add(stomp.ContentLength, strconv.Itoa(len(f.Body)))
	case bytes.IndexByte(f.Body, 0) >= 0:
		f.Add(stomp.ContentLength, strconv.Itoa(len(f.Body)))
		f.Add(stomp.TypeHeader, "text")
	}
}

var mapElements = []string{"map", "entry", "list", "null", "string", "char", "boolean", "byte", "short", "int", "long", "float", "double", "byte-array"}

// isPlainMap is true of XStream's XML for a JMS map. Any other XML could make the
// broker build objects of the sender's choice.
func isPlainMap(body []byte) bool {
	const maxNesting = 32
	if !bytes.HasPrefix(body, []byte("<map>")) && string(body) != "<map/>" {
		return false
	}
	decoder := xml.NewDecoder(bytes.NewReader(body))
	for depth, roots := 0, 0; ; {
		token, err := decoder.Token()
		switch token := token.(type) {
		case nil:
			return errors.Is(err, io.EOF) && roots == 1
		case xml.StartElement:
			if depth++; depth > maxNesting || len(token.Attr) > 0 || token.Name.Space != "" || !slices.Contains(mapElements, token.Name.Local) {
				return false
			}
		case xml.EndElement:
			if depth--; depth == 0 {
				roots++
			}
		case xml.CharData:
		default:
			return false
		}
	}
}

// An older ActiveMQ gives and expects a JMS client's text in Java's modified UTF-8, where
// NUL takes two bytes and a character such as an emoji is two surrogates of three.

func differsInJava(b byte) bool { return b == 0 || b >= 0xf0 }

func toJavaText(text []byte) []byte {
	java := make([]byte, 0, len(text)+16)
	for _, unit := range utf16.Encode(bytes.Runes(text)) {
		switch {
		case unit == 0:
			java = append(java, 0xc0, 0x80)
		case utf16.IsSurrogate(rune(unit)):
			java = append(java, 0xed, 0x80|byte(unit>>6)&0x3f, 0x80|byte(unit)&0x3f)
		default:
			java = utf8.AppendRune(java, rune(unit))
		}
	}
	return java
}

// fromJavaText converts only what is not UTF-8, and converts back to itself.
func fromJavaText(java []byte) (text []byte, ok bool) {
	if utf8.Valid(java) {
		return nil, false
	}
	units := make([]uint16, 0, len(java))
	for rest := java; len(rest) > 0; {
		r, size := utf8.DecodeRune(rest)
		switch {
		case size > 1 || r != utf8.RuneError:
		case len(rest) >= 2 && rest[0] == 0xc0:
			r, size = 0, 2
		case len(rest) >= 3 && rest[0] == 0xed:
			r, size = 0xd000|rune(rest[1]&0x3f)<<6|rune(rest[2]&0x3f), 3
		default:
			return nil, false
		}
		units, rest = append(units, uint16(r)), rest[size:]
	}
	text = []byte(string(utf16.Decode(units)))
	return text, bytes.Equal(toJavaText(text), java)
}
