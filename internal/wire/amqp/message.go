package amqp

import (
	"fmt"
	"math"
	"time"
	"unicode/utf8"

	"github.com/ferry/ferry/adapters/message"
)

// The sections of a message, by their descriptors.
const (
	sectionHeader uint64 = 0x70 + iota
	sectionDeliveryAnnotations
	sectionAnnotations
	sectionProperties
	sectionApplication
	sectionData
	sectionSequence
	sectionValue
	sectionFooter
)

var sectionNames = map[Symbol]uint64{
	"amqp:header:list": sectionHeader, "amqp:delivery-annotations:map": sectionDeliveryAnnotations,
	"amqp:message-annotations:map": sectionAnnotations, "amqp:properties:list": sectionProperties,
	"amqp:application-properties:map": sectionApplication, "amqp:data:binary": sectionData,
	"amqp:amqp-sequence:list": sectionSequence, "amqp:amqp-value:*": sectionValue, "amqp:footer:map": sectionFooter,
}

// The annotations of JMS.
const (
	annotationType    Symbol = "x-opt-jms-msg-type"
	annotationTo      Symbol = "x-opt-jms-dest"
	annotationReplyTo Symbol = "x-opt-jms-reply-to"
	annotationTime    Symbol = "x-opt-delivery-time"
	annotationDelay   Symbol = "x-opt-delivery-delay"
)

// jmsKinds are the kinds of body by their values of annotationType. 0 is a message with no body.
var jmsKinds = []message.BodyKind{1: message.ObjectBody, 2: message.MapBody, 3: message.BytesBody, 4: message.StreamBody, 5: message.TextBody}

// What only AMQP has is kept in a message's Native.
const (
	NativeUserID         = "amqp10.user-id"
	nativeEncoding       = "amqp10.content-encoding"
	nativeGroupSequence  = "amqp10.group-sequence"
	nativeReplyToGroupID = "amqp10.reply-to-group-id"
	// These are encoded maps. nativeTypes has the properties that a message.Value only comes near.
	nativeAnnotations = "amqp10.annotations"
	nativeFooter      = "amqp10.footer"
	nativeTypes       = "amqp10.types"
	// nativeListValue is set for a list that came as a value, which clients tell from a sequence.
	nativeListValue = "amqp10.list-value"
	// nativeSections is set if the Body is the body's sections as they were encoded.
	nativeSections = "amqp10.sections"
)

// Address is a node's name, with what JMS says that it is.
type Address struct {
	Name string
	Kind Kind
}

// Kind is that of a destination.
type Kind int8

// The kinds. Each is one more than its value in an annotation.
const (
	Unsaid Kind = iota
	Queue
	Topic
	TemporaryQueue
	TemporaryTopic
)

var capabilities = Symbols{Queue: "queue", Topic: "topic", TemporaryQueue: "temporary-queue", TemporaryTopic: "temporary-topic"}

// KindOf reads the capabilities of a source or target.
func KindOf(has Symbols) Kind {
	for kind := Queue; kind <= TemporaryTopic; kind++ {
		if has.Has(capabilities[kind]) {
			return kind
		}
	}
	return Unsaid
}

// Capabilities undoes KindOf.
func (k Kind) Capabilities() Symbols {
	if k == Unsaid {
		return nil
	}
	return Symbols{capabilities[k]}
}

// IsTopic is true of temporary ones too.
func (k Kind) IsTopic() bool { return k == Topic || k == TemporaryTopic }

// Addresses go with a message. What they mean is not for this package to say, so it leaves a message's ReplyTo alone.
type Addresses struct{ To, ReplyTo Address }

// valueOf gives the nearest message.Value, and whether that is exact.
func valueOf(v any) (_ message.Value, exact bool) {
	switch v := v.(type) {
	case nil:
		return nil, true
	case string:
		return message.String(v), true
	case []byte:
		return append(message.Bytes{}, v...), true
	case bool:
		return message.Bool(v), true
	case int8:
		return message.Int8(v), true
	case int16:
		return message.Int16(v), true
	case int32:
		return message.Int32(v), true
	case int64:
		return message.Int64(v), true
	case uint8:
		return message.Uint8(v), true
	case uint16:
		return message.Uint16(v), true
	case uint32:
		return message.Uint32(v), true
	case float32:
		return message.Float32(v), true
	case float64:
		return message.Float64(v), true
	case time.Time:
		if isUsable(v) {
			return message.Time(v), true
		}
		return message.Int64(v.UnixMilli()), false
	case uint64:
		if v <= math.MaxInt64 {
			return message.Int64(v), false
		}
		return message.String(fmt.Sprint(v)), false
	case Char:
		return message.String(v), false
	case Symbol, UUID:
		return message.String(fmt.Sprint(v)), false
	}
	return message.Bytes(appendValue(nil, v)), false
}

// isUsable is true from 1970 to the year 9999. Some clients write 0 for no time.
func isUsable(t time.Time) bool { return t.UnixMilli() > 0 && t.Year() <= 9999 }

// simpleOf gives what stands for v among application properties, which cannot be lists or maps.
func simpleOf(v message.Value) any {
	switch v := v.(type) {
	case nil:
		return nil
	case message.Bytes:
		return []byte(v)
	case message.Bool:
		return bool(v)
	case message.Int8:
		return int8(v)
	case message.Int16:
		return int16(v)
	case message.Int32:
		return int32(v)
	case message.Int64:
		return int64(v)
	case message.Uint8:
		return uint8(v)
	case message.Uint16:
		return uint16(v)
	case message.Uint32:
		return uint32(v)
	case message.Float32:
		return float32(v)
	case message.Float64:
		return float64(v)
	case message.Time:
		return time.Time(v)
	}
	text := message.Text(v)
	if !utf8.ValidString(text) {
		return []byte(text)
	}
	return text
}
