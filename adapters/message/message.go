// Package message is the one message type that every broker is translated to
// and from.
package message

import "time"

// Message is a body with its standard fields and properties. A field's zero
// value means that the sender did not set it. Once a message has been handed to
// Ferry, nobody changes it or the memory that it points to.
type Message struct {
	ID string
	// Key picks a partition. Nil and empty differ.
	Key []byte
	// Subject is the NATS subject or AMQP routing key that it was sent with.
	Subject       string
	Timestamp     time.Time
	Type          string
	ContentType   string
	CorrelationID string
	ReplyTo       string
	// Priority is nil if the sender set none; JMS then assumes 4.
	Priority *uint8
	// Transient is set for a message that a broker need not keep on disk.
	Transient   bool
	Expires     time.Time
	DeliverAt   time.Time
	UnitOfOrder string
	// DeliveryCount is 1 at the first delivery, and 0 if the source cannot tell.
	DeliveryCount int
	// Hops is the engine's record of the endpoints that the message has passed, in
	// letters, digits and dots. Adapters keep it in the HopsHeader.
	Hops string
	// Body is never parsed. Nil and empty differ.
	Body     []byte
	BodyKind BodyKind
	// Properties are the sender's headers, in order. A name may repeat.
	Properties Map
	// Native holds the fields that only one kind of broker has, so that they
	// reach another of that kind. Each name begins with its scheme, as in
	// "amqp.app-id".
	Native Map
}

// HopsHeader names the header that holds Hops.
const HopsHeader = "ferry-hops"

// BodyKind is the JMS type of a body.
type BodyKind uint8

// The kinds of body.
const (
	BytesBody BodyKind = iota
	TextBody
	MapBody
	StreamBody
	ObjectBody
)

// Size estimates the bytes that m takes in memory or on disk. Batches and
// budgets are measured in it.
func (m *Message) Size() int {
	const fixed = 64
	return fixed + len(m.ID) + len(m.Key) + len(m.Subject) + len(m.Type) + len(m.ContentType) +
		len(m.CorrelationID) + len(m.ReplyTo) + len(m.UnitOfOrder) + len(m.Hops) + len(m.Body) +
		m.Properties.size() + m.Native.size()
}
