package msgjson

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/base/spelling"
	"github.com/ferry/ferry/internal/base/units"
	"github.com/ferry/ferry/internal/wire/jms"
)

const maxPriority = 255

// Decode reads one message. A ttl or delay counts from now. What describes a
// delivery (destination, redelivered, delivery_count, in_flight) is accepted and left out,
// so that a received message can be sent on.
func Decode(data []byte, now time.Time) (message.Message, error) {
	f, err := readForm(data)
	if err != nil {
		return message.Message{}, err
	}
	m := message.Message{
		ID: f.ID, Subject: f.Subject, Type: f.Type, ContentType: f.ContentType, CorrelationID: f.CorrelationID,
		ReplyTo: f.ReplyTo, Priority: f.Priority, Transient: f.Persistent != nil && !*f.Persistent, UnitOfOrder: f.UnitOfOrder,
	}
	var faults [8]error
	m.Body, faults[0] = readBytes("body", f.Body, f.BodyBase64)
	m.BodyKind, faults[1] = f.bodyKind()
	m.Key, faults[2] = readBytes("key", f.Key, f.KeyBase64)
	m.Timestamp, faults[3] = readInstant("timestamp", f.Timestamp)
	m.DeliverAt, faults[4] = readSpan("delay", f.Delay, now)
	m.Properties, faults[5] = readProperties(f.Properties)
	if f.TTL != "" {
		m.Expires, faults[6] = readSpan("ttl", f.TTL, now)
	} else {
		m.Expires, faults[6] = readInstant("expires", f.Expires)
	}
	if f.TTL != "" && f.Expires != "" {
		faults[7] = errors.New("ttl and expires are both given; keep one")
	}
	// Without an id it gets one from the broker, which shows that its sender chose the kind.
	if m.ID != "" {
		jms.KeepBytes(&m)
	}
	return m, errors.Join(faults[:]...)
}

// fieldNames are in the order of form's fields.
var fieldNames = func() (names []string) {
	for field := range reflect.TypeFor[form]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		names = append(names, name)
	}
	return names
}()

func readForm(data []byte) (form, error) {
	if !utf8.Valid(data) {
		return form{}, errors.New("the text is not UTF-8; save it as UTF-8, and give binary data as body_base64")
	}
	f, err := readFields(data)
	// Only now, since it takes another pass over the text.
	if err != nil && !json.Valid(data) {
		err = json.Unmarshal(data, new(json.RawMessage))
		err = fmt.Errorf(`not JSON (%w); write each message on one line, like {"body": "text"}`, err)
	}
	return f, err
}

// readFields goes one by one, since json.Unmarshal lets a repeated field replace the
// first in silence. It fails on any text that is not JSON, but with no fitting words.
func readFields(data []byte) (f form, err error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	if token, _ := decoder.Token(); token != json.Delim('{') {
		return f, errors.New(`not a JSON object; write each message on one line, like {"body": "text"}`)
	}
	seen, bodyIsJSON := make([]bool, len(fieldNames)), false
	for decoder.More() {
		token, _ := decoder.Token() // a failure gives a name that is unknown
		name, _ := token.(string)
		i := slices.Index(fieldNames, strings.ToLower(name))
		if i < 0 {
			return f, fmt.Errorf("unknown field %.80q; %s", name, spelling.Suggest(name, fieldNames))
		}
		if seen[i] {
			return f, fmt.Errorf("%s is given twice; keep one", name)
		}
		seen[i] = true
		if fieldNames[i] == "body" && !isText(data[decoder.InputOffset():]) {
			var written json.RawMessage
			if err := decoder.Decode(&written); err != nil {
				return f, err
			}
			f.Body, bodyIsJSON = new(string(written)), true
		} else if field := reflect.ValueOf(&f).Elem().Field(i).Addr().Interface(); decoder.Decode(field) != nil {
			return f, fmt.Errorf("%s must be %s", name, expected(fieldNames[i], field))
		}
	}
	if end, _ := decoder.Token(); end != json.Delim('}') || len(bytes.Trim(data[decoder.InputOffset():], " \t\r\n")) > 0 {
		return f, errors.New("the object does not end the text")
	}
	if bodyIsJSON && f.ContentType == "" {
		f.ContentType = "application/json"
	}
	return f, nil
}

// isText says whether what follows a field's name is a string or null.
func isText(rest []byte) bool {
	rest = bytes.TrimLeft(rest, ": \t\r\n")
	return len(rest) == 0 || rest[0] == '"' || rest[0] == 'n'
}

func expected(name string, field any) string {
	if name == "ttl" || name == "delay" {
		return `a duration with a unit, in quotes, like "30s"`
	}
	switch field.(type) {
	case **uint8:
		return fmt.Sprintf("a whole number from 0 to %d", maxPriority)
	case *int:
		return "a whole number"
	case *bool, **bool:
		return "true or false"
	}
	return "a string, in quotes"
}

func (f form) bodyKind() (message.BodyKind, error) {
	switch kind := slices.Index(bodyTypes, spelling.Fold(f.BodyType)); {
	case kind >= 0:
		return message.BodyKind(kind), nil
	case f.BodyType != "":
		return 0, fmt.Errorf("body_type cannot be %.80q; %s", f.BodyType, spelling.Suggest(f.BodyType, bodyTypes))
	case f.Body != nil:
		return message.TextBody, nil
	}
	return message.BytesBody, nil
}

func readBytes(name string, text, encoded *string) ([]byte, error) {
	switch {
	case text != nil && encoded != nil:
		return nil, fmt.Errorf("%s and %[1]s_base64 are both given; keep one", name)
	case text != nil:
		return []byte(*text), nil
	case encoded == nil:
		return nil, nil
	}
	b, err := base64.StdEncoding.DecodeString(*encoded)
	if err != nil {
		return nil, fmt.Errorf("%s_base64: %w; use standard base64, with padding", name, err)
	}
	return b, nil
}

func readInstant(name, text string) (time.Time, error) {
	t, err := time.Parse(time.RFC3339, text)
	if text != "" && err != nil {
		return time.Time{}, fmt.Errorf("%s cannot be %.80q; write it like 2026-01-31T09:30:00Z", name, text)
	}
	return t.UTC(), nil
}

// readSpan gives the instant that a duration leads to, or none for zero.
func readSpan(name, text string, now time.Time) (time.Time, error) {
	d, err := units.ParseDuration(text)
	switch {
	case text != "" && err != nil:
		return time.Time{}, fmt.Errorf("%s cannot be %.80q; write it like 500ms, 30s or 7d", name, text)
	case d == 0:
		return time.Time{}, nil
	}
	return now.Add(d), nil
}

func readProperties(data json.RawMessage) (message.Map, error) {
	if data == nil {
		return nil, nil
	}
	decoder := &values{Decoder: json.NewDecoder(bytes.NewReader(data))}
	decoder.UseNumber()
	v, err := readValue(decoder, 0)
	if err != nil {
		return nil, fmt.Errorf("properties: %w", err)
	}
	properties, isMap := v.(message.Map)
	if !isMap && v != nil {
		return nil, errors.New(`properties must be an object, like {"region": "eu"}`)
	}
	return properties, nil
}

// values is a decoder that counts the values that it has read.
type values struct {
	*json.Decoder
	count int
}

// readValue reads by tokens, which keeps the order of names and their repeats.
func readValue(decoder *values, depth int) (message.Value, error) {
	if decoder.count++; decoder.count > maxValues {
		return nil, fmt.Errorf("there are more than %d values; move them into the body", maxValues)
	}
	token, err := decoder.Token()
	switch token := token.(type) {
	case string:
		return message.String(token), nil
	case bool:
		return message.Bool(token), nil
	case json.Number:
		return readNumber(token.String())
	case json.Delim:
		if depth > maxNesting {
			return nil, fmt.Errorf("a value is nested more than %d deep; move it into the body", maxNesting)
		}
		return readNested(decoder, token == '{', depth)
	}
	return nil, err
}

func readNested(decoder *values, named bool, depth int) (message.Value, error) {
	var list message.List
	var properties message.Map
	for decoder.More() {
		var name string
		if named {
			token, _ := decoder.Token() // readForm has checked the syntax
			name, _ = token.(string)
		}
		v, err := readValue(decoder, depth+1)
		switch {
		case err != nil:
			return nil, err
		case named:
			properties = append(properties, message.Property{Name: name, Value: v})
		default:
			list = append(list, v)
		}
	}
	_, err := decoder.Token()
	if named {
		return properties, err
	}
	return list, err
}

func readNumber(text string) (message.Value, error) {
	if !strings.ContainsAny(text, ".eE") {
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return nil, fmt.Errorf("%.80s does not fit a 64-bit integer; put it in quotes, or add .0 for a float", text)
		}
		return message.Int64(n), nil
	}
	f, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return nil, fmt.Errorf("%.80s does not fit a 64-bit float; put it in quotes", text)
	}
	return message.Float64(f), nil
}
