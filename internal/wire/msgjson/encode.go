package msgjson

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"math"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/ferry/ferry/adapters/message"
)

// Encode gives m as one line of JSON, without a line end. destination is where
// it was received, or empty. A delay counts from now.
func Encode(m *message.Message, destination string, now time.Time) []byte {
	return EncodeBrowsed(m, false, destination, now)
}

// EncodeBrowsed is Encode for a message that stays where it is.
func EncodeBrowsed(m *message.Message, inFlight bool, destination string, now time.Time) []byte {
	f := form{
		ID: m.ID, Subject: m.Subject, Type: m.Type, ContentType: m.ContentType, CorrelationID: m.CorrelationID,
		ReplyTo: m.ReplyTo, Priority: m.Priority, Persistent: new(!m.Transient), UnitOfOrder: m.UnitOfOrder,
		Timestamp: instant(m.Timestamp), Expires: instant(m.Expires),
		Destination: destination, Redelivered: m.DeliveryCount > 1, DeliveryCount: m.DeliveryCount, InFlight: inFlight,
	}
	f.Body, f.BodyBase64 = textOrBase64(m.Body)
	f.Key, f.KeyBase64 = textOrBase64(m.Key)
	if int(m.BodyKind) < len(bodyTypes) {
		f.BodyType = bodyTypes[m.BodyKind]
	}
	if m.DeliverAt.After(now) {
		f.Delay = m.DeliverAt.Sub(now).String()
	}
	if len(m.Properties) > 0 {
		f.Properties = appendValue(nil, m.Properties, 0)
	}
	return appendJSON(nil, f)
}

func textOrBase64(b []byte) (text, encoded *string) {
	switch {
	case b == nil:
		return nil, nil
	case utf8.Valid(b):
		return new(string(b)), nil
	}
	return nil, new(base64.StdEncoding.EncodeToString(b))
}

// RFC 3339 has no form for an instant beyond these, so it is shown as the nearer one.
var (
	earliest = time.Date(0, 1, 1, 0, 0, 0, 0, time.UTC)
	latest   = time.Date(9999, 12, 31, 23, 59, 59, 999_999_999, time.UTC)
)

func instant(t time.Time) string {
	switch {
	case t.IsZero():
		return ""
	case t.Before(earliest):
		t = earliest
	case t.After(latest):
		t = latest
	}
	return t.UTC().Format(time.RFC3339Nano)
}

func appendJSON[T form | string](b []byte, v T) []byte {
	buffer := bytes.NewBuffer(b)
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v) // text, integers and what appendValue wrote always encode
	return bytes.TrimSuffix(buffer.Bytes(), []byte("\n"))
}

// appendValue writes what JSON has no type for as text.
func appendValue(b []byte, v message.Value, depth int) []byte {
	switch v := v.(type) {
	case nil:
		return append(b, "null"...)
	case message.Bool, message.Int8, message.Int16, message.Int32, message.Int64,
		message.Uint8, message.Uint16, message.Uint32, message.Decimal:
		return append(b, message.Text(v)...)
	case message.Float32:
		return appendFloat(b, float64(v), message.Text(v))
	case message.Float64:
		return appendFloat(b, float64(v), message.Text(v))
	case message.List:
		if depth <= maxNesting {
			return appendList(b, v, depth)
		}
	case message.Map:
		if depth <= maxNesting {
			return appendMap(b, v, depth)
		}
	}
	return appendJSON(b, message.Text(v))
}

func appendFloat(b []byte, f float64, text string) []byte {
	switch {
	case math.IsNaN(f) || math.IsInf(f, 0):
		return appendJSON(b, text)
	case !strings.ContainsAny(text, ".e"):
		text += ".0" // or it would be read as an integer
	}
	return append(b, text...)
}

func appendList(b []byte, list message.List, depth int) []byte {
	b = append(b, '[')
	for i, item := range list {
		if i > 0 {
			b = append(b, ',')
		}
		b = appendValue(b, item, depth+1)
	}
	return append(b, ']')
}

func appendMap(b []byte, m message.Map, depth int) []byte {
	b = append(b, '{')
	for i, p := range m {
		if i > 0 {
			b = append(b, ',')
		}
		b = appendValue(append(appendJSON(b, p.Name), ':'), p.Value, depth+1)
	}
	return append(b, '}')
}
