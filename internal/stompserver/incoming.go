package stompserver

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/stomp"
)

const (
	idHeader = stomp.IDHeader
	// typeHeader makes a text of a body that has a content-length.
	typeHeader  = "amq-msg-type"
	groupHeader = "JMSXGroupID"
	countHeader = "JMSXDeliveryCount"
	delayHeader = "AMQ_SCHEDULED_DELAY"

	defaultPriority = 4
	maxPriority     = 9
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
		stomp.ContentLength, typeHeader, groupHeader, countHeader, delayHeader, idHeader, message.HopsHeader, message.CarryHeader:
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
		stomp.KeepBytes(&m)
	}
	if carried != "" && err == nil {
		sortProperties(m.Properties)
		message.Restore(&m, carried)
	}
	return m, err
}

// sortProperties gives the order that Ferry's STOMP client takes checksums in.
func sortProperties(properties message.Map) {
	slices.SortStableFunc(properties, func(a, b message.Property) int { return cmp.Compare(a.Name, b.Name) })
}

// plainMessage is what a frame says without its message.CarryHeader.
func plainMessage(f *stomp.Frame) (message.Message, error) {
	m := message.Message{Body: f.Body}
	if _, sized := f.Lookup(stomp.ContentLength); (!sized || strings.EqualFold(f.Get(typeHeader), "text")) && utf8.Valid(f.Body) {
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
	case idHeader:
		m.ID = h.Value
	case "correlation-id":
		m.CorrelationID = h.Value
	case "content-type":
		m.ContentType = h.Value
	case "reply-to":
		m.ReplyTo = h.Value
	case "type":
		m.Type = h.Value
	case groupHeader:
		m.UnitOfOrder = h.Value
	case message.HopsHeader:
		m.Hops = h.Value
	case "timestamp":
		// ActiveMQ's clients also use this name for times in forms of their own.
		if !readTime(&m.Timestamp, h.Value) {
			m.Properties = append(m.Properties, message.Property{Name: h.Name, Value: message.Untyped(h.Value)})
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
		if m.Priority = new(uint8(min(max(priority, 0), maxPriority))); err != nil {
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
		if !isReserved(h.Name) {
			m.Properties = append(m.Properties, message.Property{Name: h.Name, Value: message.Untyped(h.Value)})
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
