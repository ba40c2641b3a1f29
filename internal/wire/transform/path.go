package transform

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/base/spelling"
	"github.com/ferry/ferry/internal/base/units"
	"github.com/ferry/ferry/internal/wire/amqp"
	"github.com/ferry/ferry/internal/wire/jsonbody"
)

// Path names a part of a message.
type Path struct {
	name string
	// get gives no value for what the message lacks.
	get func(*draft) (value, error)
	// set and remove are nil for a path that can only be read.
	set    func(*draft, value) error
	remove func(*draft) error
	// hasSeparators is set for a name, whose dots a subject may keep.
	hasSeparators bool
}

// value has no Value if it is missing.
type value struct {
	message.Value
	// json is how a body or a config has spelt it, or empty.
	json string
}

func textValue(text string) value {
	if text == "" {
		return value{}
	}
	return value{Value: message.String(text)}
}

// jsonValue gives a number that no property can hold exactly, an object and an array as their text.
func jsonValue(r gjson.Result) value {
	v := value{message.String(r.Raw), r.Raw}
	switch r.Type {
	case gjson.Null:
		return value{}
	case gjson.String:
		v.Value = message.String(r.Str)
	case gjson.True, gjson.False:
		v.Value = message.Bool(r.Bool())
	case gjson.Number:
		if n, err := strconv.ParseInt(r.Raw, 10, 64); err == nil {
			v.Value = message.Int64(n)
		} else if strings.ContainsAny(r.Raw, ".eE") && !math.IsInf(r.Num, 0) {
			v.Value = message.Float64(r.Num)
		}
	case gjson.JSON:
	}
	return v
}

// text keeps a number as it was spelt.
func (v value) text() string {
	if _, isNumber := v.Value.(message.Float64); isNumber && v.json != "" {
		return v.json
	}
	return message.Text(v.Value)
}

func (v value) asJSON() string {
	switch typed := v.Value.(type) {
	case message.Bool, message.Int8, message.Int16, message.Int32, message.Int64, message.Uint8, message.Uint16, message.Uint32,
		message.Float32, message.Float64, message.Decimal:
		if text := message.Text(typed); v.json == "" && gjson.Valid(text) { // as NaN is not
			return text
		}
	}
	if v.json != "" {
		return v.json
	}
	return jsonbody.Quote(v.text())
}

var fields = map[string]Path{
	"id":             textField(func(d *draft) *string { return &d.ID }),
	"subject":        textField(func(d *draft) *string { return &d.Subject }),
	"type":           textField(func(d *draft) *string { return &d.Type }),
	"content_type":   textField(func(d *draft) *string { return &d.ContentType }),
	"correlation_id": textField(func(d *draft) *string { return &d.CorrelationID }),
	"reply_to":       textField(func(d *draft) *string { return &d.ReplyTo }),
	"unit_of_order":  textField(func(d *draft) *string { return &d.UnitOfOrder }),
	"source":         {get: func(d *draft) (value, error) { return textValue(d.Source), nil }},
	"key": {
		get:    func(d *draft) (value, error) { return textValue(string(d.Key)), nil },
		set:    func(d *draft, v value) error { d.Key = []byte(v.text()); return nil },
		remove: func(d *draft) error { d.Key = nil; return nil },
	},
	"priority": {
		get: func(d *draft) (v value, _ error) {
			if d.Priority != nil {
				v.Value = message.Int32(*d.Priority)
			}
			return v, nil
		},
		set: func(d *draft, v value) error {
			priority, err := strconv.ParseUint(v.text(), 10, 8)
			if d.Priority = new(uint8(priority)); err != nil {
				return fmt.Errorf("%.40q is not a whole number from 0 to 255", v.text())
			}
			return nil
		},
		remove: func(d *draft) error { d.Priority = nil; return nil },
	},
	"ttl": {
		get: func(d *draft) (v value, _ error) {
			if !d.Expires.IsZero() {
				v.Value = message.String(max(d.Expires.Sub(d.Taken).Round(time.Millisecond), time.Millisecond).String())
			}
			return v, nil
		},
		set: func(d *draft, v value) error {
			ttl, err := units.ParseDuration(v.text())
			if d.expire(d.Taken.Add(ttl)); ttl == 0 {
				d.expire(time.Time{})
			}
			if err != nil {
				return fmt.Errorf("%.40q %w", v.text(), err)
			}
			return nil
		},
		remove: func(d *draft) error { d.expire(time.Time{}); return nil },
	},
}

func textField(at func(*draft) *string) Path {
	return Path{
		get:    func(d *draft) (value, error) { return textValue(*at(d)), nil },
		set:    func(d *draft, v value) error { *at(d) = v.text(); return nil },
		remove: func(d *draft) error { *at(d) = ""; return nil },
	}
}

// expire also drops the lifetime that RabbitMQ gave the message, which another RabbitMQ would get in its place.
func (d *draft) expire(at time.Time) { d.Expires, d.Native = at, without(d.Native, "amqp.expiration") }

// without gives a copy, with room for one more.
func without(all message.Map, name string) message.Map {
	return slices.DeleteFunc(append(make(message.Map, 0, len(all)+1), all...), func(p message.Property) bool { return p.Name == name })
}

// ParsePath reads one such as "id", "properties.region" or "json.customer.id".
func ParsePath(text string) (Path, error) {
	p, err := parsePath(text)
	if err != nil {
		return p, fmt.Errorf("the path %.80q %w", text, err)
	}
	p.name, p.hasSeparators = text, p.hasSeparators || text == "subject" || text == "source"
	return p, nil
}

func parsePath(text string) (Path, error) {
	if p, is := fields[text]; is {
		return p, nil
	}
	switch first, rest, _ := strings.Cut(text, "."); {
	case first == "properties" && rest != "":
		return property(rest)
	case first == "json" && rest != "":
		return inBody(rest)
	case first == "subject":
		return inSubject(rest)
	case first == "properties", first == "json":
		return Path{}, fmt.Errorf("needs a name; write it like %s.region", first)
	case first == "body", first == "$", first == "":
		return Path{}, errors.New("is unknown; a value in the body is written like json.customer.id")
	case first == "headers", first == "header":
		return Path{}, errors.New("is unknown; a header is written like properties.region")
	case fields[first].get != nil:
		return Path{}, fmt.Errorf("has parts, and %s has none", first)
	default:
		return Path{}, errors.New("is unknown; " + spelling.Suggest(first, append(slices.Sorted(maps.Keys(fields)), "properties", "json")) + " (a property is written like properties.region)")
	}
}

func property(name string) (Path, error) {
	if strings.HasPrefix(strings.ToLower(name), "ferry-") {
		return Path{}, errors.New("is one of Ferry's own headers; choose another name")
	} else if strings.Contains(name, "*") {
		return Path{}, errors.New(`has a "*", and there are no wildcards; name each property`)
	}
	remove := func(d *draft) {
		d.Properties = without(d.Properties, name)
		amqp.ForgetProperty(d.Message, name)
	}
	return Path{
		get: func(d *draft) (value, error) {
			v, _ := d.Properties.Get(name)
			return value{Value: v}, nil
		},
		set: func(d *draft, v value) error {
			// It takes the place of the first of its name, so only others of that name go.
			at := slices.IndexFunc(d.Properties, func(p message.Property) bool { return p.Name == name })
			if remove(d); at < 0 {
				at = len(d.Properties)
			}
			d.Properties = slices.Insert(d.Properties, at, message.Property{Name: name, Value: v.Value})
			return nil
		},
		remove: func(d *draft) error { remove(d); return nil },
	}, nil
}

func inBody(text string) (Path, error) {
	p, err := jsonbody.ParsePath(text)
	return Path{
		get: func(d *draft) (value, error) {
			if err := d.checkJSON(); err != nil {
				return value{}, err
			}
			return jsonValue(p.Get(d.Body)), nil
		},
		set: func(d *draft, v value) (err error) {
			if !utf8.ValidString(v.text()) {
				return errors.New("the value is not UTF-8 text, so JSON cannot hold it")
			}
			if err = d.checkJSON(); err == nil {
				d.Body, err = p.Set(d.Body, v.asJSON())
			}
			return err
		},
		remove: func(d *draft) (err error) {
			if err = d.checkJSON(); err == nil {
				d.Body, err = p.Remove(d.Body)
			}
			return err
		},
	}, err
}

func inSubject(text string) (Path, error) {
	number, toEnd := strings.CutSuffix(text, "+")
	n, err := strconv.ParseUint(number, 10, 8)
	if err != nil || n == 0 {
		return Path{}, errors.New("names no part of the subject; they count from 1, as in subject.2, or subject.2+ for all from the second on")
	}
	return Path{hasSeparators: toEnd, get: func(d *draft) (value, error) {
		rest := d.Subject
		for range n - 1 {
			_, rest, _ = strings.Cut(rest, ".")
		}
		if !toEnd {
			rest, _, _ = strings.Cut(rest, ".")
		}
		return textValue(rest), nil
	}}, nil
}

// Text gives what the message has there, or "".
func (p Path) Text(m *message.Message, from Origin) string {
	v, _ := p.get(&draft{Message: m, Origin: from}) // a body that is not JSON has nothing there
	return v.text()
}

func (p Path) String() string { return p.name }
