package kafka

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/ferry/ferry/adapters/message"
)

// nativePlaces says where among a record's headers the standard fields were, if
// not in front and in order. It has a number for each of fieldHeaders.
const nativePlaces = "kafka.header-places"

// timestampHeader shows consumers a timestamp that was too old for the record itself. Ferry
// reads it from the carry, which knows whether a header was copied into another message.
const timestampHeader = "ferry-timestamp"

// fieldHeaders says which header holds which standard field.
var fieldHeaders = [...]string{"ferry-id", "Correlation-Id", "Content-Type", "Message-Type", "Reply-To"}

func headerFields(m *message.Message) [len(fieldHeaders)]*string {
	return [...]*string{&m.ID, &m.CorrelationID, &m.ContentType, &m.Type, &m.ReplyTo}
}

func decode(rec *record) message.Message {
	m := message.Message{Key: rec.key, Body: rec.value}
	if rec.timestamp >= 0 {
		m.Timestamp = time.UnixMilli(rec.timestamp).UTC()
	}
	if carried := readHeaders(&m, rec.headers); carried != "" {
		message.Restore(&m, carried)
	}
	return m
}

func readHeaders(m *message.Message, headers []header) (carried string) {
	var counts, places [len(fieldHeaders)]int
	for _, h := range headers {
		if field := slices.Index(fieldHeaders[:], h.name); field >= 0 {
			counts[field]++
		}
	}
	place, lastField, inFront := 0, none, true
	for _, h := range headers {
		switch field := slices.Index(fieldHeaders[:], h.name); {
		case h.name == message.CarryHeader:
			carried = string(h.value)
		case h.name == message.HopsHeader:
			m.Hops = string(h.value)
		case h.name == timestampHeader:
		case field >= 0 && counts[field] == 1 && len(h.value) > 0 && utf8.Valid(h.value):
			*headerFields(m)[field], places[field] = string(h.value), place
			place, lastField, inFront = place+1, field, inFront && field > lastField && len(m.Properties) == 0
		default:
			m.Properties = append(m.Properties, message.Property{Name: h.name, Value: headerValue(h.value)})
			place++
		}
	}
	if !inFront {
		list := make(message.List, len(places))
		for field, place := range places {
			list[field] = message.Int32(place)
		}
		m.Native = message.Map{{Name: nativePlaces, Value: list}}
	}
	return carried
}

func headerValue(b []byte) message.Value {
	switch {
	case b == nil:
		return nil
	case utf8.Valid(b):
		return message.Untyped(b)
	}
	return message.Bytes(b)
}

// headerBytes is the reverse of headerValue, for any value.
func headerBytes(v message.Value) []byte {
	switch v := v.(type) {
	case nil:
		return nil
	case message.Bytes:
		return append([]byte{}, v...)
	}
	return append([]byte{}, message.Text(v)...)
}

// encode translates a message that is sent at the time now. That takes the place of a
// timestamp which is more than maxAge milliseconds old.
func encode(original *message.Message, keyFrom string, now time.Time, maxAge int64) *record {
	m := *original
	m.Key = keyOf(&m, keyFrom)
	rec := &record{key: m.Key, value: m.Body, timestamp: timestampOf(&m, now).UnixMilli(), headers: plainHeaders(&m)}
	if now.UnixMilli()-rec.timestamp > maxAge {
		rec.timestamp = now.UnixMilli()
		rec.headers = append(rec.headers, header{timestampHeader, m.Timestamp.UTC().AppendFormat(nil, time.RFC3339Nano)})
	}
	if m.Hops != "" {
		rec.headers = append(rec.headers, header{message.HopsHeader, []byte(m.Hops)})
	}
	plain := decode(rec)
	if carried := message.Carry(&m, &plain); carried != "" {
		rec.headers = append(rec.headers, header{message.CarryHeader, []byte(carried)})
	}
	return rec
}

// timestampOf gives now for no timestamp, and for one before 1970, which Kafka
// cannot express.
func timestampOf(m *message.Message, now time.Time) time.Time {
	if m.Timestamp.Unix() < 0 {
		return now
	}
	return m.Timestamp
}

func plainHeaders(m *message.Message) []header {
	const ferrys = 3 // the timestamp, the hops and the carry
	headers := make([]header, 0, len(m.Properties)+ferrys)
	for _, p := range m.Properties {
		if p.Name != message.CarryHeader && p.Name != message.HopsHeader && p.Name != timestampHeader {
			headers = append(headers, header{p.Name, headerBytes(p.Value)})
		}
	}
	type placed struct {
		header
		place int
	}
	fields := make([]placed, 0, len(fieldHeaders))
	native, _ := m.Native.Get(nativePlaces)
	places, _ := native.(message.List)
	for i, text := range headerFields(m) {
		if *text == "" {
			continue
		}
		place := message.Int32(len(fields))
		if i < len(places) {
			place, _ = places[i].(message.Int32)
		}
		fields = append(fields, placed{header{fieldHeaders[i], []byte(*text)}, int(place)})
	}
	slices.SortStableFunc(fields, func(a, b placed) int { return cmp.Compare(a.place, b.place) })
	for _, f := range fields {
		headers = slices.Insert(headers, min(max(f.place, 0), len(headers)), f.header)
	}
	return headers
}

// keyOf gives the field or property that key_from names or, if the message has
// none, its own key.
func keyOf(m *message.Message, from string) []byte {
	var field string
	switch from {
	case "", "key":
	case "id":
		field = m.ID
	case "subject":
		field = m.Subject
	case "type":
		field = m.Type
	case "content_type":
		field = m.ContentType
	case "correlation_id":
		field = m.CorrelationID
	case "reply_to":
		field = m.ReplyTo
	case "unit_of_order":
		field = m.UnitOfOrder
	default:
		if value, _ := m.Properties.Get(strings.TrimPrefix(from, "properties.")); value != nil {
			return headerBytes(value)
		}
	}
	if field == "" {
		return m.Key
	}
	return []byte(field)
}
