package jms

import (
	"encoding/json"
	"mime"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ferry/ferry/adapters/message"
)

// nativeBytes marks a body whose sender chose bytes, where nothing else shows that.
const nativeBytes = "stomp.bytes"

// LooksLikeText is true of text that has bytes for its kind only because its broker has
// no other. An id that begins "ID:" is that of JMS, whose senders choose the kind.
func LooksLikeText(m *message.Message) bool {
	if m.BodyKind != message.BytesBody || strings.HasPrefix(m.ID, "ID:") {
		return false
	}
	if _, chosen := m.Native.Get(nativeBytes); chosen || slices.ContainsFunc(m.Properties, isEncoding) {
		return false
	}
	if m.ContentType == "" {
		return isPrintable(m.Body)
	}
	return isTextType(m.ContentType) && utf8.Valid(m.Body)
}

// KeepBytes notes that the sender chose m's kind of body.
func KeepBytes(m *message.Message) {
	if LooksLikeText(m) {
		m.Native = append(m.Native, message.Property{Name: nativeBytes, Value: message.Bool(true)})
	}
}

func isEncoding(p message.Property) bool {
	// Celery and Spring put their text's character set there.
	return strings.EqualFold(p.Name, "Content-Encoding") && !isUTF8(message.Text(p.Value))
}

func isUTF8(charset string) bool {
	return slices.Contains([]string{"", "utf-8", "utf8", "us-ascii"}, strings.ToLower(charset))
}

func isTextType(contentType string) bool {
	name, params, err := mime.ParseMediaType(contentType)
	if err != nil || !isUTF8(params["charset"]) {
		return false
	}
	// The syntax is the subtype, or its suffix as in application/soap+xml.
	switch name[strings.LastIndexAny(name, "/+")+1:] {
	case "json", "ndjson", "x-ndjson", "xml", "yaml", "x-yaml", "x-www-form-urlencoded":
		return true
	}
	return strings.HasPrefix(name, "text/")
}

// isPrintable keeps out binary formats that happen to be UTF-8. A Protocol Buffers message
// that holds one string, for example, begins with a line feed.
func isPrintable(body []byte) bool {
	isControl := func(b byte) bool { return b < ' ' && b != '\t' && b != '\n' && b != '\r' }
	return len(body) > 0 && !slices.ContainsFunc(body, isControl) && utf8.Valid(body) && (body[0] >= ' ' || json.Valid(body))
}
