package amqp

import (
	"cmp"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/ferry/ferry/adapters/message"
)

// Payload is an encoded message as head, body and footer, so that its body is not copied.
type Payload [3][]byte

// Size counts its bytes.
func (p *Payload) Size() int { return len(p[0]) + len(p[1]) + len(p[2]) }

// Cut takes up to size bytes off its front.
func (p *Payload) Cut(size int) (front Payload) {
	for i, part := range p {
		n := min(size, len(part))
		front[i], p[i], size = part[:n], part[n:], size-n
	}
	return front
}

// Encode gives a message as it is at this time.
func Encode(m *message.Message, addresses Addresses, now time.Time) Payload {
	h := &header{Durable: !m.Transient, Priority: m.Priority, DeliveryCount: uint32(max(m.DeliveryCount-1, 0))}
	if left := m.Expires.Sub(now).Milliseconds(); !m.Expires.IsZero() && left <= math.MaxUint32 {
		h.TTL = uint32(max(left, 1))
	}
	p := &properties{
		MessageID: idOf(m.ID), CorrelationID: idOf(m.CorrelationID), UserID: native[message.Bytes](m, NativeUserID),
		To: valid(addresses.To.Name), ReplyTo: valid(addresses.ReplyTo.Name), Subject: valid(m.Type),
		ContentType: symbolOf(m.ContentType), ContentEncoding: symbolOf(string(native[message.String](m, nativeEncoding))),
		Expires: m.Expires, Created: m.Timestamp,
		GroupID: valid(m.UnitOfOrder), ReplyToGroupID: valid(string(native[message.String](m, nativeReplyToGroupID))),
	}
	if v, _ := m.Native.Get(nativeGroupSequence); v != nil {
		p.GroupSequence = new(uint32(native[message.Uint32](m, nativeGroupSequence)))
	}
	opening, body, kind := bodyOf(m)
	if kind == message.ObjectBody && len(opening) > 0 && body != nil {
		p.ContentType = cmp.Or(p.ContentType, serializedObject)
	}
	head := appendComposite(make([]byte, 0, 512), h)
	head = appendSection(head, sectionAnnotations, annotationsOf(m, kind, addresses))
	head = appendSection(appendComposite(head, p), sectionApplication, applicationOf(m))
	return Payload{append(head, opening...), body, appendSection(nil, sectionFooter, nativeMap(m, nativeFooter))}
}

// EncodeControl gives the payload of a message to a Coordinator.
func EncodeControl(c Composite) Payload { return Payload{appendValue(nil, Described{sectionValue, c})} }

func valid(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

// symbolOf leaves out what is not ASCII, on which a client would fail.
func symbolOf(text string) Symbol {
	if strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return ""
	}
	return Symbol(text)
}

func native[T message.Value](m *message.Message, name string) T {
	v, _ := m.Native.Get(name)
	t, _ := v.(T)
	return t
}

// nativeMap decodes what keepMap has kept, since a sender over another protocol can put anything there.
func nativeMap(m *message.Message, name string) Map {
	encoded := native[message.Bytes](m, name)
	if encoded == nil {
		return nil
	}
	v, err := decodeValue(encoded)
	if pairs, is := v.(Map); is && err == nil {
		return pairs
	}
	return nil
}

// DropAnnotations takes those that drop is true of off a message. A key that is no symbol is given as "".
func DropAnnotations(m *message.Message, drop func(key string) bool) {
	dropNative(m, nativeAnnotations, func(p Pair) bool {
		key, _ := p.Key.(Symbol)
		return drop(string(key))
	})
}

// ForgetProperty takes off a message what Decode has kept of a property that is now changed or gone.
func ForgetProperty(m *message.Message, name string) {
	dropNative(m, nativeTypes, func(p Pair) bool { return p.Key == name })
}

func dropNative(m *message.Message, name string, drop func(Pair) bool) {
	all := nativeMap(m, name)
	if kept := slices.DeleteFunc(slices.Clone(all), drop); len(kept) < len(all) {
		m.Native = slices.DeleteFunc(slices.Clone(m.Native), func(p message.Property) bool { return p.Name == name })
		keepMap(m, name, kept)
	}
}

func appendSection(b []byte, kind uint64, pairs Map) []byte {
	if len(pairs) == 0 {
		return b
	}
	return appendValue(b, Described{kind, pairs})
}

// bodyOf gives what goes before the body, the body, and the kind that it goes as.
func bodyOf(m *message.Message) (opening, body []byte, kind message.BodyKind) {
	if kind = m.BodyKind; m.Body == nil {
		return appendValue(nil, Described{sectionValue, nil}), nil, kind
	}
	if native[message.Bool](m, nativeSections) {
		if s, err := split(m.Body); err == nil && s.parts > 0 && len(s.body) == len(m.Body) {
			return nil, m.Body, kind
		}
	}
	if kind == message.MapBody || kind == message.StreamBody {
		switch v, _ := fromXML(m.Body); v.(type) {
		case Map:
			return nil, appendValue(nil, Described{sectionValue, v}), message.MapBody
		case List:
			section := sectionSequence
			if native[message.Bool](m, nativeListValue) {
				section = sectionValue
			}
			return nil, appendValue(nil, Described{section, v}), message.StreamBody
		}
		kind = message.TextBody
	}
	section, code := sectionData, byte(codeBinary)
	switch {
	case kind == message.TextBody && utf8.Valid(m.Body):
		section, code = sectionValue, codeString
	case kind != message.ObjectBody:
		kind = message.BytesBody
	}
	return appendSize(appendValue([]byte{codeDescribed}, section), code, len(m.Body)), m.Body, kind
}

func annotationsOf(m *message.Message, kind message.BodyKind, addresses Addresses) Map {
	all := nativeMap(m, nativeAnnotations)
	switch {
	case kind != message.BytesBody:
		all = append(all, Pair{annotationType, int8(slices.Index(jmsKinds, kind))})
	case m.Body == nil:
		all = append(all, Pair{annotationType, int8(0)})
	default: // JMS then goes by the content type, as it does for any other sender's bytes
	}
	if kind := addresses.To.Kind; kind != Unsaid {
		all = append(all, Pair{annotationTo, int8(kind - 1)})
	}
	if kind := addresses.ReplyTo.Kind; kind != Unsaid {
		all = append(all, Pair{annotationReplyTo, int8(kind - 1)})
	}
	if !m.DeliverAt.IsZero() {
		all = append(all, Pair{annotationTime, m.DeliverAt.UnixMilli()})
	}
	return all
}

// applicationOf keeps the first of each name, since a map cannot repeat one.
func applicationOf(m *message.Message) (all Map) {
	originals, written := map[string]any{}, map[string]bool{}
	for _, p := range nativeMap(m, nativeTypes) {
		name, _ := p.Key.(string)
		originals[name] = p.Value
	}
	if m.Hops != "" {
		all, written[message.HopsHeader] = Map{{message.HopsHeader, valid(m.Hops)}}, true
	}
	for _, p := range m.Properties {
		name, v := valid(p.Name), simpleOf(p.Value)
		if written[name] {
			continue
		}
		if original, has := originals[name]; has {
			if near, _ := valueOf(original); reflect.DeepEqual(near, p.Value) {
				v = original
			}
		}
		all, written[name] = append(all, Pair{name, v}), true
	}
	return all
}
