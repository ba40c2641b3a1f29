package rabbitmq

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
)

const (
	// markHeader holds a stamp.
	markHeader = "ferry-mark"
	// serialHeader tells which message an exchange has returned.
	serialHeader = "ferry-serial"
	// deliveryCountHeader counts a quorum queue's earlier deliveries.
	deliveryCountHeader = "x-delivery-count"
	// acquiredCountHeader does so from RabbitMQ 4.3, where the other counts only some.
	acquiredCountHeader = "x-acquired-count"
)

// The properties that are no headers.
const (
	// encodingProperty is the field content-encoding, without which no consumer can read the body.
	encodingProperty = "Content-Encoding"
	// unreadableProperty has the headers that Ferry cannot read, as they were on the wire.
	unreadableProperty = "amqp-headers"
)

// The names in Message.Native.
const (
	nativeAppID = "amqp.app-id"
	// nativeContentEncoding is the field, even if empty, where encodingProperty is a header.
	nativeContentEncoding = "amqp.content-encoding"
	nativeDeliveryMode    = "amqp.delivery-mode"
	nativeUserID          = "amqp.user-id"
	nativeExpiration      = "amqp.expiration"
)

const (
	// maxTTL is the longest expiration that RabbitMQ takes.
	maxTTL = 10 * 365 * 24 * time.Hour
	// directReplyTo asks the broker for a reply path on the publisher's channel.
	directReplyTo = "amq.rabbitmq.reply-to"
)

// transitHeaders describe one trip through a broker, and are no properties.
var transitHeaders = []string{markHeader, serialHeader, message.CarryHeader, message.HopsHeader, deliveryCountHeader, acquiredCountHeader, movedHeader}

// fromDelivery translates a message that arrived at the time given.
func fromDelivery(d *amqp.Delivery, now time.Time) message.Message {
	m := plainMessage(d)
	moved, _ := d.Headers[movedHeader].(int64)
	m.Body = m.Body[moved:]
	if carried, ok := d.Headers[message.CarryHeader].(string); ok {
		message.Restore(&m, carried)
	}
	if moved > 0 {
		m.Properties = append(m.Properties, message.Property{Name: unreadableProperty, Value: message.Bytes(d.Body[:moved])})
		name, _, _ := cutEntry(d.Body)
		adapters.SetAside(&m, adapters.Unreadable, fmt.Sprintf(
			"Ferry cannot read its header %q: headers may nest %d deep, hold %d items in a list or table, and must fit in the broker's frame_max; "+
				"those that do not are in the property %s, as AMQP encodes them", name, maxNesting, maxElements, unreadableProperty))
	}
	m.DeliveryCount = 1
	if d.Redelivered {
		failed, _ := d.Headers[deliveryCountHeader].(int64)
		acquired, _ := d.Headers[acquiredCountHeader].(int64)
		m.DeliveryCount += int(min(max(1, failed, acquired), math.MaxInt32))
	}
	if ttl, ok := parseExpiration(d.Expiration); ok {
		m.Expires = now.Add(ttl)
		m.Native = append(m.Native, message.Property{Name: nativeExpiration, Value: message.String(d.Expiration)})
	}
	return m
}

// plainMessage holds all of a delivery that is the same whenever it arrives.
func plainMessage(d *amqp.Delivery) message.Message {
	m := message.Message{
		ID: d.MessageId, Subject: d.RoutingKey, Timestamp: d.Timestamp.UTC(), Type: d.Type, ContentType: d.ContentType,
		CorrelationID: d.CorrelationId, ReplyTo: d.ReplyTo, Transient: d.DeliveryMode != amqp.Persistent, Body: d.Body,
	}
	if m.Body == nil {
		m.Body = []byte{}
	}
	if d.Priority != 0 {
		m.Priority = new(d.Priority)
	}
	m.Hops, _ = d.Headers[message.HopsHeader].(string)
	m.Properties = fromTable(d.Headers, transitHeaders...)
	native := func(name, text string) {
		if text != "" {
			m.Native = append(m.Native, message.Property{Name: name, Value: message.String(text)})
		}
	}
	native(nativeAppID, d.AppId)
	at, isHeader := slices.BinarySearchFunc(m.Properties, encodingProperty, func(p message.Property, name string) int { return strings.Compare(p.Name, name) })
	if encoding := message.String(d.ContentEncoding); isHeader {
		m.Native = append(m.Native, message.Property{Name: nativeContentEncoding, Value: encoding})
	} else if encoding != "" {
		m.Properties = slices.Insert(m.Properties, at, message.Property{Name: encodingProperty, Value: encoding})
	}
	if d.DeliveryMode == 0 {
		m.Native = append(m.Native, message.Property{Name: nativeDeliveryMode, Value: message.Uint8(0)})
	}
	native(nativeUserID, d.UserId)
	return m
}

// toPublishing translates a message that is sent with this routing key.
func toPublishing(m *message.Message, key string, now time.Time) amqp.Publishing {
	// There is no user id, which the broker would check and then vouch for.
	d := amqp.Delivery{
		RoutingKey: key, MessageId: short(m.ID), Type: short(m.Type), ContentType: short(m.ContentType),
		CorrelationId: short(m.CorrelationID), Body: m.Body, Headers: toTable(m.Properties, 0), DeliveryMode: deliveryMode(m),
		AppId: short(nativeText(m, nativeAppID)), ContentEncoding: short(nativeText(m, nativeContentEncoding)),
	}
	if len(d.Headers) > 0 {
		for _, name := range transitHeaders {
			delete(d.Headers, name)
		}
		// These would route copies to other queues.
		delete(d.Headers, "CC")
		delete(d.Headers, "BCC")
		if encoding, _ := d.Headers[encodingProperty].(string); short(encoding) != "" {
			if _, isHeader := m.Native.Get(nativeContentEncoding); !isHeader {
				d.ContentEncoding = encoding
				delete(d.Headers, encodingProperty)
			}
		}
	}
	if m.Hops != "" {
		d.Headers[message.HopsHeader] = m.Hops
	}
	if m.ReplyTo != directReplyTo {
		d.ReplyTo = short(m.ReplyTo)
	}
	if m.Priority != nil {
		d.Priority = *m.Priority
	}
	// The field is for the sender's time, and costs RabbitMQ a tenth of its rate.
	if seconds := m.Timestamp.Unix(); seconds >= 0 && !message.IsStamped(m) {
		d.Timestamp = time.Unix(seconds, 0)
	}
	plain, original := plainMessage(&d), withoutExpiry(m)
	if carried := message.Carry(&original, &plain); carried != "" {
		d.Headers[message.CarryHeader] = carried
	}
	return amqp.Publishing{
		MessageId: d.MessageId, Type: d.Type, ContentType: d.ContentType, CorrelationId: d.CorrelationId, ReplyTo: d.ReplyTo,
		Priority: d.Priority, Timestamp: d.Timestamp, DeliveryMode: d.DeliveryMode, Expiration: expiration(m, now),
		AppId: d.AppId, ContentEncoding: d.ContentEncoding, Headers: d.Headers, Body: d.Body,
	}
}

// withoutExpiry is what Carry sees. Expiry travels as a time to live alone, so
// that the clocks at the two ends need not agree.
func withoutExpiry(m *message.Message) message.Message {
	timeless := *m
	timeless.Expires = time.Time{}
	if _, ok := m.Native.Get(nativeExpiration); ok {
		timeless.Native = slices.DeleteFunc(slices.Clone(m.Native), func(p message.Property) bool { return p.Name == nativeExpiration })
	}
	return timeless
}

func deliveryMode(m *message.Message) uint8 {
	if !m.Transient {
		return amqp.Persistent
	}
	if _, unset := m.Native.Get(nativeDeliveryMode); unset {
		return 0
	}
	return amqp.Transient
}

// expiration never ends before m.Expires, which proofs rely on.
func expiration(m *message.Message, now time.Time) string {
	if m.Expires.IsZero() {
		return ""
	}
	left := min(max(m.Expires.Sub(now), 0), maxTTL)
	original := short(nativeText(m, nativeExpiration))
	if ttl, ok := parseExpiration(original); ok && ttl >= left {
		return original
	}
	return strconv.FormatInt((left + time.Millisecond - 1).Milliseconds(), 10)
}

func parseExpiration(text string) (time.Duration, bool) {
	if text == "" {
		return 0, false
	}
	ms, err := strconv.ParseInt(text, 10, 64)
	return time.Duration(ms) * time.Millisecond, err == nil && ms >= 0 && ms <= maxTTL.Milliseconds()
}

func nativeText(m *message.Message, name string) string {
	v, _ := m.Native.Get(name)
	text, _ := v.(message.String)
	return string(text)
}

// short leaves out text that a short string cannot hold. Carry then keeps it.
func short(text string) string {
	if len(text) > maxShort {
		return ""
	}
	return text
}
