package stomp

import (
	"strconv"
	"strings"
	"time"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/wire/jms"
	"github.com/ferry/ferry/internal/wire/stomp"
)

// reserved are the names that no property may have as a header.
var reserved = func() map[string]bool {
	names := map[string]bool{}
	for name := range strings.FieldsSeq(`
		correlation-id content-type expires persistent priority reply-to timestamp type
		ack browser destination message-id original-destination receipt redelivered subscription transaction transformation-error`) {
		names[name] = true
	}
	for _, name := range []string{stomp.ContentLength, stomp.TypeHeader, transformation, stomp.IDHeader, message.HopsHeader, message.CarryHeader} {
		names[name] = true
	}
	return names
}()

func messageID(f *stomp.Frame) string { return f.Get("message-id") }

func isRedelivered(f *stomp.Frame) bool { return f.Get("redelivered") == "true" }

func fromFrame(f *stomp.Frame) message.Message {
	m := plainMessage(f)
	if carried := f.Get(message.CarryHeader); carried != "" {
		message.Restore(&m, carried)
	}
	if m.DeliveryCount = 1; isRedelivered(f) {
		m.DeliveryCount = 2
	}
	return m
}

// plainMessage reads a MESSAGE, or the SEND that becomes it.
func plainMessage(f *stomp.Frame) message.Message {
	m := message.Message{Transient: true}
	readBody(&m, f)
	var hasID bool
	if m.ID, hasID = f.Lookup(stomp.IDHeader); !hasID {
		m.ID = f.Get("message-id")
	}
	for _, h := range f.Headers {
		if !readField(&m, h) {
			m.Properties = append(m.Properties, h.Property())
		}
	}
	jms.SortProperties(m.Properties)
	jms.KeepBytes(&m)
	return m
}

// readField is false of a property. One that a JMS client has named like a field
// takes that field's header, whatever its value.
func readField(m *message.Message, h stomp.Header) bool {
	switch h.Name {
	case "persistent":
		m.Transient = h.Value != "true"
	case "timestamp":
		return readTime(&m.Timestamp, h.Value)
	case "expires":
		return readTime(&m.Expires, h.Value)
	case "priority":
		priority, err := strconv.ParseUint(h.Value, 10, 8)
		if err == nil {
			m.Priority = new(uint8(priority))
		}
		return err == nil
	case transformation:
		return strings.HasPrefix(h.Value, "jms-")
	case "ack", "destination", "message-id", "original-destination", "redelivered", "subscription", "JMSXDeliveryCount", "JMSXGroupID",
		stomp.ContentLength, stomp.TypeHeader, stomp.IDHeader, message.CarryHeader:
	default:
		return stomp.ReadTextField(m, h)
	}
	return true
}

func readTime(t *time.Time, text string) bool {
	ms, err := strconv.ParseInt(text, 10, 64)
	if err == nil && ms > 0 {
		*t = time.UnixMilli(ms).UTC()
	}
	return err == nil
}

// toFrame leaves to the broker nothing but the message-id, so that Carry sees the
// message as it will be delivered.
func toFrame(m *message.Message, p place, now time.Time) *stomp.Frame {
	f := &stomp.Frame{Command: "SEND", Headers: make([]stomp.Header, 0, 12+len(m.Properties))}
	if m.Timestamp.UnixMilli() > 0 {
		now = m.Timestamp
	}
	f.Add("destination", p.destination())
	f.Add("persistent", strconv.FormatBool(!m.Transient))
	f.Add("priority", strconv.Itoa(int(jms.Priority(m))))
	f.Add("timestamp", strconv.FormatInt(now.UnixMilli(), 10))
	f.Add(stomp.IDHeader, headerText(m.ID))
	if !m.Expires.IsZero() {
		f.Add("expires", strconv.FormatInt(max(1, m.Expires.Add(time.Millisecond-1).UnixMilli()), 10))
	}
	for _, h := range stomp.TextFields(m, replyAddress(m.ReplyTo)) {
		if headerText(h.Value) != "" {
			f.Headers = append(f.Headers, h)
		}
	}
	writeBody(f, m, p)
	writeProperties(f, m.Properties)
	plain := plainMessage(f)
	if carried := message.Carry(m, &plain); carried != "" {
		f.Add(message.CarryHeader, carried)
	}
	return f
}

// writeProperties gives each name its first value, as ActiveMQ would.
func writeProperties(f *stomp.Frame, properties message.Map) {
	written := map[string]bool{}
	for _, p := range properties {
		// ActiveMQ does not undo the escapes in a name.
		fit := headerText(p.Name) != "" && !strings.ContainsAny(p.Name, ":\\\r\n")
		if !fit || written[p.Name] || reserved[p.Name] || jms.ActiveMQActsOn(p.Name) {
			continue
		}
		if text := message.Text(p.Value); headerText(text) == text {
			written[p.Name] = true
			f.Add(p.Name, text)
		}
	}
}

// headerText leaves out text that would not come back as it went. Carry keeps it.
func headerText(text string) string {
	if !stomp.IsHeaderText(text) {
		return ""
	}
	return text
}

// replyAddress leaves out an address that ActiveMQ would choke on or alter, or
// would take for a temporary queue of Ferry's own connection. One that it does not
// know at all it keeps as a property.
func replyAddress(address string) string {
	for _, prefix := range [...]string{"/queue/", "/topic/", "/remote-temp-queue/", "/remote-temp-topic/"} {
		if name, ok := strings.CutPrefix(address, prefix); ok && name != "" && checkName("", name) == nil {
			return address
		}
	}
	if strings.HasPrefix(strings.TrimLeftFunc(address, func(r rune) bool { return r <= ' ' }), "/") || strings.Contains(address, ",") {
		return ""
	}
	return address
}
