package stomp

import (
	"cmp"
	"encoding/json"
	"mime"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ferry/ferry/adapters/message"
)

// These are the headers for a message's fields, as ActiveMQ has them. Ferry's listener and its client both use them.
const (
	// TypeHeader makes a text of a body that has a content-length.
	TypeHeader  = "amq-msg-type"
	GroupHeader = "JMSXGroupID"

	// MaxPriority is the highest in JMS.
	MaxPriority     = 9
	defaultPriority = 4
)

// TextFields gives the headers for those of m's fields that are text. Some may be empty.
func TextFields(m *message.Message, replyTo string) [6]Header {
	return [...]Header{
		{"correlation-id", m.CorrelationID}, {"content-type", m.ContentType}, {"type", m.Type},
		{"reply-to", replyTo}, {GroupHeader, m.UnitOfOrder}, {message.HopsHeader, m.Hops},
	}
}

// ReadTextField undoes TextFields, but for the group. It is false of any other header.
func ReadTextField(m *message.Message, h Header) bool {
	switch h.Name {
	case "correlation-id":
		m.CorrelationID = h.Value
	case "content-type":
		m.ContentType = h.Value
	case "type":
		m.Type = h.Value
	case "reply-to":
		m.ReplyTo = h.Value
	case message.HopsHeader:
		m.Hops = h.Value
	default:
		return false
	}
	return true
}

// Priority gives m's priority in JMS.
func Priority(m *message.Message) uint8 {
	if m.Priority == nil {
		return defaultPriority
	}
	return min(*m.Priority, MaxPriority)
}

// Property gives the header as a message's property.
func (h Header) Property() message.Property {
	return message.Property{Name: h.Name, Value: message.Untyped(h.Value)}
}

// SortProperties gives the order that checksums are taken in, since ActiveMQ keeps none.
func SortProperties(properties message.Map) {
	slices.SortStableFunc(properties, func(a, b message.Property) int { return cmp.Compare(a.Name, b.Name) })
}

// IsHeaderText is true of text that comes back from a header as it went.
func IsHeaderText(text string) bool { return utf8.ValidString(text) && strings.IndexByte(text, 0) < 0 }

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
