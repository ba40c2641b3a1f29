package message

import "time"

// field reads and writes one field of a message as a Value. Nil is unset.
type field struct {
	get func(*Message) Value
	set func(*Message, Value)
	// equal, if set, is a quick way to know that two messages have the same value.
	equal func(a, b *Message) bool
	// write, if set, appends the tag and what get would give, without allocating that.
	write func(b []byte, tag byte, m *Message) []byte
}

// Tags are stored on disk and in headers: add to the end, and never renumber.
const (
	tagID = iota
	tagKey
	tagSubject
	tagTimestamp
	tagType
	tagContentType
	tagCorrelationID
	tagReplyTo
	tagPriority
	tagTransient
	tagExpires
	tagDeliverAt
	tagUnitOfOrder
	tagDeliveryCount
	tagBody
	tagBodyKind
	tagProperties
	tagNative
	tagHops
)

var fields = [...]field{
	tagID:            textField(func(m *Message) *string { return &m.ID }),
	tagKey:           bytesField(func(m *Message) *[]byte { return &m.Key }),
	tagSubject:       textField(func(m *Message) *string { return &m.Subject }),
	tagTimestamp:     timeField(func(m *Message) *time.Time { return &m.Timestamp }),
	tagType:          textField(func(m *Message) *string { return &m.Type }),
	tagContentType:   textField(func(m *Message) *string { return &m.ContentType }),
	tagCorrelationID: textField(func(m *Message) *string { return &m.CorrelationID }),
	tagReplyTo:       textField(func(m *Message) *string { return &m.ReplyTo }),
	tagPriority: {
		get: func(m *Message) Value {
			if m.Priority == nil {
				return nil
			}
			return Uint8(*m.Priority)
		},
		set: func(m *Message, v Value) {
			m.Priority = nil
			if p, ok := v.(Uint8); ok {
				m.Priority = new(uint8(p))
			}
		},
	},
	tagTransient: {
		get: func(m *Message) Value { return unlessZero(Bool(m.Transient)) },
		set: func(m *Message, v Value) { m.Transient = bool(as[Bool](v)) },
	},
	tagExpires:     timeField(func(m *Message) *time.Time { return &m.Expires }),
	tagDeliverAt:   timeField(func(m *Message) *time.Time { return &m.DeliverAt }),
	tagUnitOfOrder: textField(func(m *Message) *string { return &m.UnitOfOrder }),
	tagDeliveryCount: {
		get: func(m *Message) Value { return unlessZero(Int64(m.DeliveryCount)) },
		set: func(m *Message, v Value) { m.DeliveryCount = int(as[Int64](v)) },
	},
	tagBody: bytesField(func(m *Message) *[]byte { return &m.Body }),
	tagBodyKind: {
		get: func(m *Message) Value { return unlessZero(Uint8(m.BodyKind)) },
		set: func(m *Message, v Value) { m.BodyKind = BodyKind(as[Uint8](v)) },
	},
	tagProperties: mapField(func(m *Message) *Map { return &m.Properties }),
	tagNative:     mapField(func(m *Message) *Map { return &m.Native }),
	tagHops:       textField(func(m *Message) *string { return &m.Hops }),
}

func textField(at func(*Message) *string) field {
	return field{
		get:   func(m *Message) Value { return unlessZero(String(*at(m))) },
		set:   func(m *Message, v Value) { *at(m) = string(as[String](v)) },
		equal: func(a, b *Message) bool { return *at(a) == *at(b) },
		write: func(b []byte, tag byte, m *Message) []byte {
			if text := *at(m); text != "" {
				return appendRun(append(b, tag), kindString, text)
			}
			return b
		},
	}
}

func timeField(at func(*Message) *time.Time) field {
	return field{
		get:   func(m *Message) Value { return unlessZero(Time(at(m).UTC())) },
		set:   func(m *Message, v Value) { *at(m) = time.Time(as[Time](v)) },
		equal: func(a, b *Message) bool { return at(a).Equal(*at(b)) },
	}
}

func bytesField(at func(*Message) *[]byte) field {
	return field{
		get: func(m *Message) Value {
			if *at(m) == nil {
				return nil
			}
			return Bytes(*at(m))
		},
		set: func(m *Message, v Value) { *at(m) = as[Bytes](v) },
		write: func(b []byte, tag byte, m *Message) []byte {
			if bytes := *at(m); bytes != nil {
				return appendRun(append(b, tag), kindBytes, bytes)
			}
			return b
		},
	}
}

func mapField(at func(*Message) *Map) field {
	return field{
		get: func(m *Message) Value {
			if len(*at(m)) == 0 {
				return nil
			}
			return *at(m)
		},
		set: func(m *Message, v Value) { *at(m) = as[Map](v) },
	}
}

func unlessZero[T interface {
	Value
	comparable
}](v T) Value {
	var zero T
	if v == zero {
		return nil
	}
	return v
}

// as gives v if it is a T, and otherwise the zero T.
func as[T Value](v Value) T {
	t, _ := v.(T)
	return t
}
