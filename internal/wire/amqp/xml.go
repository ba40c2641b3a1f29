package amqp

import (
	"bytes"
	"encoding/base64"
	"encoding/xml"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Ferry keeps the body of a map or stream message as the XML that ActiveMQ makes of a map, which
// clients of any protocol can read and write: <map><entry><string>n</string><int>7</int></entry></map>.

// toXML is false unless fromXML gives exactly the same List or Map back.
func toXML(v any) (text []byte, ok bool) {
	var b bytes.Buffer
	writeXML(&b, v)
	back, ok := fromXML(b.Bytes())
	return b.Bytes(), ok && bytes.Equal(appendValue(nil, back), appendValue(nil, v))
}

func writeXML(b *bytes.Buffer, v any) {
	element := func(name string, text any) {
		b.WriteString("<" + name + ">")
		_ = xml.EscapeText(b, fmt.Append(nil, text)) // a buffer takes all
		b.WriteString("</" + name + ">")
	}
	switch v := v.(type) {
	case Map:
		b.WriteString("<map>")
		for _, p := range v {
			b.WriteString("<entry>")
			writeXML(b, p.Key)
			writeXML(b, p.Value)
			b.WriteString("</entry>")
		}
		b.WriteString("</map>")
	case List:
		b.WriteString("<list>")
		for _, item := range v {
			writeXML(b, item)
		}
		b.WriteString("</list>")
	case string:
		element("string", v)
	case Char:
		element("char", string(v))
	case bool:
		element("boolean", v)
	case int8:
		element("byte", v)
	case int16:
		element("short", v)
	case int32:
		element("int", v)
	case int64:
		element("long", v)
	case uint8:
		element("ubyte", v)
	case uint16:
		element("ushort", v)
	case uint32:
		element("uint", v)
	case uint64:
		element("ulong", v)
	case float32:
		element("float", javaInfinity.Replace(fmt.Sprint(v)))
	case float64:
		element("double", javaInfinity.Replace(fmt.Sprint(v)))
	case []byte:
		element("byte-array", base64.StdEncoding.EncodeToString(v))
	default:
		b.WriteString("<null/>")
	}
}

var javaInfinity = strings.NewReplacer("+Inf", "Infinity", "-Inf", "-Infinity")

// fromXML is false of anything but one map or list.
func fromXML(text []byte) (v any, ok bool) {
	r := xmlReader{Decoder: xml.NewDecoder(bytes.NewReader(text))}
	roots, _, _ := r.content(0)
	if r.failed || len(roots) != 1 {
		return nil, false
	}
	switch roots[0].(type) {
	case Map, List:
		return roots[0], true
	}
	return nil, false
}

type xmlReader struct {
	*xml.Decoder
	values int
	failed bool
}

// content reads to the end of an element, or at depth 0 of the text.
func (r *xmlReader) content(depth int) (items List, entries Map, text string) {
	var chars []byte
	for items, entries = (List{}), (Map{}); !r.failed; {
		token, err := r.Token()
		switch token := token.(type) {
		case nil:
			_, isMalformed := err.(*xml.SyntaxError) //nolint:errorlint // it is not wrapped
			r.failed = isMalformed || depth > 0
			return items, entries, ""
		case xml.EndElement:
			return items, entries, string(chars)
		case xml.CharData:
			chars = append(chars, token...)
		case xml.StartElement:
			r.values++
			r.failed = depth >= maxNesting || r.values > maxValues || len(token.Attr) > 0
			inner, innerEntries, text := r.content(depth + 1)
			if token.Name.Local == "entry" && len(inner) == 2 {
				entries = append(entries, Pair{inner[0], inner[1]})
			} else {
				items = append(items, r.value(token.Name.Local, inner, innerEntries, text))
			}
		}
	}
	return nil, nil, ""
}

func (r *xmlReader) value(name string, items List, entries Map, text string) any {
	if name != "list" && len(items) > 0 || name != "map" && len(entries) > 0 {
		r.failed = true
	}
	trimmed := strings.TrimSpace(text)
	switch name {
	case "map":
		return entries
	case "list":
		return items
	case "null":
		return nil
	case "string":
		return text
	case "char":
		char, size := utf8.DecodeRuneInString(text)
		r.failed = r.failed || size == 0 || size < len(text)
		return Char(char)
	case "boolean":
		return checked[bool](r)(strconv.ParseBool(trimmed))
	case "byte":
		return int8(checked[int64](r)(strconv.ParseInt(trimmed, 10, 8)))
	case "short":
		return int16(checked[int64](r)(strconv.ParseInt(trimmed, 10, 16)))
	case "int":
		return int32(checked[int64](r)(strconv.ParseInt(trimmed, 10, 32)))
	case "long":
		return checked[int64](r)(strconv.ParseInt(trimmed, 10, 64))
	case "ubyte":
		return uint8(checked[uint64](r)(strconv.ParseUint(trimmed, 10, 8)))
	case "ushort":
		return uint16(checked[uint64](r)(strconv.ParseUint(trimmed, 10, 16)))
	case "uint":
		return uint32(checked[uint64](r)(strconv.ParseUint(trimmed, 10, 32)))
	case "ulong":
		return checked[uint64](r)(strconv.ParseUint(trimmed, 10, 64))
	case "float":
		return float32(checked[float64](r)(strconv.ParseFloat(trimmed, 32)))
	case "double":
		return checked[float64](r)(strconv.ParseFloat(trimmed, 64))
	case "byte-array":
		return checked[[]byte](r)(base64.StdEncoding.DecodeString(trimmed))
	}
	r.failed = true
	return nil
}

func checked[T any](r *xmlReader) func(T, error) T {
	return func(v T, err error) T {
		r.failed = r.failed || err != nil
		return v
	}
}
