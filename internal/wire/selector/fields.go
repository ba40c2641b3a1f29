package selector

import (
	"math"
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/wire/jsonbody"
)

// headerFields are the names that stand for a message's own fields.
var headerFields = map[string]evaluator{
	"JMSDeliveryMode": func(m *message.Message) value {
		if m.Transient {
			return textValue("NON_PERSISTENT")
		}
		return textValue("PERSISTENT")
	},
	"JMSPriority": func(m *message.Message) value {
		if m.Priority == nil {
			return integerValue(4)
		}
		return integerValue(*m.Priority)
	},
	"JMSMessageID":     func(m *message.Message) value { return textOrNull(m.ID) },
	"JMSCorrelationID": func(m *message.Message) value { return textOrNull(m.CorrelationID) },
	"JMSType":          func(m *message.Message) value { return textOrNull(m.Type) },
	"JMSTimestamp":     func(m *message.Message) value { return milliseconds(m.Timestamp) },
	"JMSXDeliveryCount": func(m *message.Message) value {
		return integerValue(max(m.DeliveryCount, 1))
	},
	"JMSXGroupID": func(m *message.Message) value {
		if m.UnitOfOrder == "" {
			return property(m, "JMSXGroupID")
		}
		return textValue(m.UnitOfOrder)
	},

	// JMS leaves these out of selectors, but providers take them, and as
	// missing properties they would match nothing in silence.
	"JMSExpiration":   func(m *message.Message) value { return milliseconds(m.Expires) },
	"JMSDeliveryTime": func(m *message.Message) value { return milliseconds(m.DeliverAt) },
	"JMSRedelivered":  func(m *message.Message) value { return truth(m.DeliveryCount > 1) },
}

// lookUp reads a header field or else a property.
func lookUp(name string) evaluator {
	if field, ok := headerFields[name]; ok {
		return field
	}
	return func(m *message.Message) value { return property(m, name) }
}

func property(m *message.Message, name string) value {
	found, _ := m.Properties.Get(name)
	switch v := found.(type) {
	case nil:
		return unknown
	case message.String:
		return textValue(string(v))
	case message.Untyped:
		return value{kind: untyped, text: string(v)}
	case message.Bool:
		return truth(bool(v))
	case message.Int8:
		return integerValue(v)
	case message.Int16:
		return integerValue(v)
	case message.Int32:
		return integerValue(v)
	case message.Uint8:
		return integerValue(v)
	case message.Uint16:
		return integerValue(v)
	case message.Uint32:
		return longValue(int64(v))
	case message.Int64:
		return longValue(int64(v))
	case message.Float32:
		return value{kind: float, real: float64(v)}
	case message.Float64:
		return value{kind: double, real: float64(v)}
	case message.Decimal:
		return value{kind: double, real: float64(v.Digits) / math.Pow10(int(v.Scale))}
	}
	return value{kind: opaque}
}

func integerValue[T ~int | ~int8 | ~int16 | ~int32 | ~uint8 | ~uint16](n T) value {
	return value{kind: integer, whole: int64(n)}
}

func textOrNull(s string) value {
	if s == "" {
		return unknown
	}
	return textValue(s)
}

// milliseconds gives 0 for a time that is not set, as JMS does.
func milliseconds(t time.Time) value {
	if t.IsZero() {
		return longValue(0)
	}
	return longValue(t.UnixMilli())
}

// inBody reads a value in a JSON body, which Matches has checked.
func (p *parser) inBody(text string, offset int) evaluator {
	path, err := jsonbody.ParsePath(text)
	if p.readsBody = true; err != nil {
		p.fail(offset, "the path %.80q %v", "json."+text, err)
	}
	return func(m *message.Message) value {
		switch found := path.Get(m.Body); found.Type {
		case gjson.Null:
			return unknown
		case gjson.String:
			return textValue(found.Str)
		case gjson.True, gjson.False:
			return truth(found.Bool())
		case gjson.Number:
			if n, err := strconv.ParseInt(found.Raw, 10, 64); err == nil {
				return longValue(n)
			}
			return value{kind: double, real: found.Num}
		default:
			return value{kind: opaque}
		}
	}
}
