package stomp

import (
	"strings"
	"unicode/utf8"

	"github.com/ferry/ferry/adapters/message"
)

// These are the headers for a message's fields, as ActiveMQ has them. Ferry's listener and its client both use them.
const (
	// TypeHeader makes a text of a body that has a content-length.
	TypeHeader  = "amq-msg-type"
	GroupHeader = "JMSXGroupID"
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

// Property gives the header as a message's property.
func (h Header) Property() message.Property {
	return message.Property{Name: h.Name, Value: message.Untyped(h.Value)}
}

// IsHeaderText is true of text that comes back from a header as it went.
func IsHeaderText(text string) bool { return utf8.ValidString(text) && strings.IndexByte(text, 0) < 0 }
