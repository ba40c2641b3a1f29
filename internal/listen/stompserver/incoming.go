package stompserver

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/wire/jms"
	"github.com/ferry/ferry/internal/wire/stomp"
)

const (
	countHeader = "JMSXDeliveryCount"
	delayHeader = "AMQ_SCHEDULED_DELAY"

	// lastMillisecond is the end of the year 9999. A later time counts as none.
	lastMillisecond = 253402300799999
	// delayBits allow over a century of milliseconds.
	delayBits = 42
)

// isReserved is true of the headers that are not properties.
func isReserved(name string) bool {
	switch name {
	case "ack", "browser", "content-type", "correlation-id", "destination", "expires", "message-id", "persistent",
		"priority", "receipt", "redelivered", "reply-to", "subscription", "timestamp", "transaction", "type",
		stomp.ContentLength, stomp.TypeHeader, stomp.GroupHeader, countHeader, delayHeader, stomp.IDHeader, message.HopsHeader, message.CarryHeader:
		return true
	}
	return false
}

// sentMessage reads a SEND.
func sentMessage(f *stomp.Frame) (message.Message, error) {
	m, err := plainMessage(f)
	carried := f.Get(message.CarryHeader)
	// Without an id it gets one from the broker, which shows that its sender chose the kind.
	if m.ID != "" || carried != "" {
		jms.KeepBytes(&m)
	}
	if carried != "" && err == nil {
		jms.SortProperties(m.Properties)
		message.Restore(&m, carried)
	}
	return m, err
}

// plainMessage is what a frame says without its message.CarryHeader.
func plainMessage(f *stomp.Frame) (message.Message, error) {
	m := message.Message{Body: f.Body}
	if _, sized := f.Lookup(stomp.ContentLength); (!sized || strings.EqualFold(f.Get(stomp.TypeHeader), "text")) && utf8.Valid(f.Body) {
		m.BodyKind = message.TextBody
	}
	seen := map[string]bool{}
	for _, h := range f.Headers {
		if seen[h.Name] {
			continue
		}
		seen[h.Name] = true
		if expected := readHeader(&m, h); expected != "" {
			return m, fmt.Errorf("%s is %.40q; it must be %s", h.Name, h.Value, expected)
		}
	}
	return m, nil
}

// readHeader says what it expected of a value that it cannot use.
func readHeader(m *message.Message, h stomp.Header) (expected string) {
	switch h.Name {
	case stomp.IDHeader:
		m.ID = h.Value
	case stomp.GroupHeader:
		m.UnitOfOrder = h.Value
	case "timestamp":
		// ActiveMQ's clients also use this name for times in forms of their own.
		if !readTime(&m.Timestamp, h.Value) {
			m.Properties = append(m.Properties, h.Property())
		}
	case "expires":
		if !readTime(&m.Expires, h.Value) {
			return "a time in milliseconds since 1970, or 0 for never"
		}
	case "persistent":
		persistent, err := strconv.ParseBool(strings.TrimSpace(h.Value))
		if m.Transient = !persistent; err != nil {
			return "true or false"
		}
	case "priority":
		priority, err := strconv.Atoi(strings.TrimSpace(h.Value))
		if m.Priority = new(uint8(min(max(priority, 0), jms.MaxPriority))); err != nil {
			return "a number from 0 to 9"
		}
	case delayHeader:
		delay, err := strconv.ParseUint(strings.TrimSpace(h.Value), 10, delayBits)
		if m.DeliverAt = time.Now().Add(time.Duration(delay) * time.Millisecond); err != nil {
			return "a number of milliseconds"
		}
	case "AMQ_SCHEDULED_PERIOD", "AMQ_SCHEDULED_REPEAT", "AMQ_SCHEDULED_CRON":
		return "left out, since Ferry delivers a message once; use " + delayHeader
	default:
		if !stomp.ReadTextField(m, h) && !isReserved(h.Name) {
			m.Properties = append(m.Properties, h.Property())
		}
	}
	return ""
}

func readTime(t *time.Time, text string) bool {
	ms, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err == nil && ms > 0 && ms <= lastMillisecond {
		*t = time.UnixMilli(ms).UTC()
	}
	return err == nil
}
