package amqp

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/ferry/ferry/adapters/message"
)

const (
	// MaxHead bounds all of a message but its body.
	MaxHead = 256 << 10
	// maxConverted bounds a map or stream that becomes XML, which takes several times the memory.
	maxConverted = 1 << 20
)

// ErrLargeHead refuses a message that is past MaxHead.
var ErrLargeHead = Errorf(MessageSizeExceeded, "the message's properties and annotations have more than %d KiB; move some into its body", MaxHead>>10)

// sections is a message taken apart.
type sections struct {
	header                           *header
	properties                       properties
	annotations, application, footer Map
	// body is the body's sections as they were encoded. There are so many of this kind, and content is the last one's value.
	body, content []byte
	parts         int
	kind          uint64
}

func split(payload []byte) (s sections, err error) {
	var bodyAt int
	for d, head, last := (decoder{rest: payload}), 0, uint64(0); len(d.rest) > 0; {
		start := len(payload) - len(d.rest)
		kind := d.section()
		valueAt := d.rest
		d.skip()
		encoded, end := valueAt[:len(valueAt)-len(d.rest)], len(payload)-len(d.rest)
		isBody := kind >= sectionData && kind <= sectionValue
		switch {
		case d.err != nil:
			return s, d.err
		case kind < last, kind == last && (!isBody || kind == sectionValue), isBody && s.parts > 0 && kind != s.kind:
			return s, Errorf(DecodeError, "the sections of the message are repeated or out of order")
		case isBody:
			if s.parts++; s.parts == 1 {
				bodyAt = start
			}
			s.body, s.content, s.kind = payload[bodyAt:end], encoded, kind
		default:
			if head += len(encoded); head > MaxHead {
				return s, ErrLargeHead
			}
			if err := s.add(kind, encoded); err != nil {
				return s, err
			}
		}
		last = kind
	}
	return s, nil
}

// section reads the descriptor of one.
func (d *decoder) section() (kind uint64) {
	if d.code() == codeDescribed {
		switch descriptor := d.value(maxNesting).(type) {
		case uint64:
			kind = descriptor
		case Symbol:
			kind = sectionNames[descriptor]
		}
	}
	if kind < sectionHeader || kind > sectionFooter {
		d.fail("the message has something that is not a section")
	}
	return kind
}

func decodeValue(encoded []byte) (any, error) {
	d := decoder{rest: encoded}
	v := d.value(0)
	return v, d.err
}

func (s *sections) add(kind uint64, encoded []byte) error {
	v, err := decodeValue(encoded)
	if err != nil || v == nil {
		return err
	}
	if kind == sectionHeader || kind == sectionProperties {
		c, err := compose(Described{kind, v})
		switch c := c.(type) {
		case *header:
			s.header = c
		case *properties:
			s.properties = *c
		}
		return err
	}
	pairs, isMap := v.(Map)
	switch {
	case !isMap:
		return Errorf(DecodeError, "the message's annotations or application properties are not a map")
	case kind == sectionAnnotations:
		s.annotations = pairs
	case kind == sectionApplication:
		s.application = pairs
	case kind == sectionFooter:
		s.footer = pairs
	}
	return nil
}

// DecodeControl reads a message to a Coordinator, which is a *Declare or a *Discharge if it is right.
func DecodeControl(payload []byte) (Composite, error) {
	s, err := split(payload)
	if err != nil {
		return nil, err
	}
	v, err := decodeValue(s.content)
	if err != nil {
		return nil, err
	}
	return compose(v)
}

// Decode reads a message that has come at this time. Its body is a part of the payload.
func Decode(payload []byte, now time.Time) (message.Message, Addresses, error) {
	s, err := split(payload)
	if err != nil {
		return message.Message{}, Addresses{}, err
	}
	p := &s.properties
	m := message.Message{Type: p.Subject, ContentType: string(p.ContentType), UnitOfOrder: p.GroupID, Timestamp: usable(p.Created), Expires: usable(p.Expires), DeliveryCount: 1}
	jmsType, fromJMS := number(s.annotations.Get(annotationType))
	// JMS leaves the header out to say non-persistent. Other clients do so when nobody has chosen.
	if m.Transient = fromJMS; s.header != nil {
		m.Transient, m.Priority = !s.header.Durable, s.header.Priority
		m.DeliveryCount += int(s.header.DeliveryCount)
		if s.header.TTL > 0 && m.Expires.IsZero() {
			m.Expires = now.Add(time.Duration(s.header.TTL) * time.Millisecond)
		}
	}
	if at, has := number(s.annotations.Get(annotationTime)); has {
		m.DeliverAt = usable(time.UnixMilli(at).UTC())
	} else if delay, has := number(s.annotations.Get(annotationDelay)); has {
		m.DeliverAt = usable(time.UnixMilli(now.UnixMilli() + delay).UTC())
	}
	addresses := Addresses{Address{p.To, kindIn(s.annotations, annotationTo)}, Address{p.ReplyTo, kindIn(s.annotations, annotationReplyTo)}}
	var badID, badCorrelation error
	m.ID, badID = idText(p.MessageID)
	m.CorrelationID, badCorrelation = idText(p.CorrelationID)
	s.keepNative(&m)
	if jmsType > 0 && jmsType < int64(len(jmsKinds)) {
		m.BodyKind = jmsKinds[jmsType]
	}
	err = cmp.Or(badID, badCorrelation, s.readProperties(&m), s.readBody(&m))
	return m, addresses, err
}

func usable(t time.Time) time.Time {
	if isUsable(t) {
		return t
	}
	return time.Time{}
}

// number reads an annotation of any type that clients use for one.
func number(v any) (n int64, is bool) {
	switch v := v.(type) {
	case int8:
		return int64(v), true
	case uint8:
		return int64(v), true
	case int32:
		return int64(v), true
	case uint32:
		return int64(v), true
	case int64:
		return v, true
	case uint64:
		return int64(v), true
	case time.Time:
		return v.UnixMilli(), true
	}
	return 0, false
}

func kindIn(annotations Map, key Symbol) Kind {
	if n, has := number(annotations.Get(key)); has && n >= 0 && n < int64(TemporaryTopic) {
		return Kind(n + 1)
	}
	return Unsaid
}

func keep(m *message.Message, name string, v message.Value) {
	m.Native = append(m.Native, message.Property{Name: name, Value: v})
}

func keepMap(m *message.Message, name string, pairs Map) {
	if len(pairs) > 0 {
		keep(m, name, message.Bytes(appendValue(nil, pairs)))
	}
}

func (s *sections) keepNative(m *message.Message) {
	p := &s.properties
	if len(p.UserID) > 0 {
		keep(m, NativeUserID, message.Bytes(bytes.Clone(p.UserID)))
	}
	if p.ContentEncoding != "" {
		keep(m, nativeEncoding, message.String(p.ContentEncoding))
	}
	if p.GroupSequence != nil {
		keep(m, nativeGroupSequence, message.Uint32(*p.GroupSequence))
	}
	if p.ReplyToGroupID != "" {
		keep(m, nativeReplyToGroupID, message.String(p.ReplyToGroupID))
	}
	keepMap(m, nativeFooter, s.footer)
	keepMap(m, nativeAnnotations, slices.DeleteFunc(slices.Clone(s.annotations), func(p Pair) bool {
		key, _ := p.Key.(Symbol)
		return key == annotationType || key == annotationTo || key == annotationReplyTo || key == annotationTime || key == annotationDelay
	}))
}

func (s *sections) readProperties(m *message.Message) error {
	var inexact Map
	for _, p := range s.application {
		name, isString := p.Key.(string)
		if !isString {
			return Errorf(DecodeError, "the name of an application property is not a string")
		}
		if hops, is := p.Value.(string); is && name == message.HopsHeader {
			m.Hops = hops
			continue
		}
		v, exact := valueOf(p.Value)
		if m.Properties = append(m.Properties, message.Property{Name: name, Value: v}); !exact {
			inexact = append(inexact, p)
		}
	}
	keepMap(m, nativeTypes, inexact)
	return nil
}

// readBody finds the kind in m if JMS has named one.
func (s *sections) readBody(m *message.Message) error {
	if s.parts == 0 {
		return nil
	}
	d := decoder{rest: s.content}
	code := d.code()
	isValue, isBinary, isList := s.kind == sectionValue, code&^wide == codeBinary, code&^wide == codeList || code == codeList0
	switch {
	case s.kind == sectionData && !isBinary, s.kind == sectionSequence && !isList:
		return Errorf(DecodeError, "a data section must hold binary, and a sequence a list")
	case s.parts > 1 && s.kind == sectionData:
		m.Body = []byte{}
		for d = (decoder{rest: s.body}); len(d.rest) > 0; {
			d.section()
			if code = d.code(); code&^wide != codeBinary {
				d.fail("a data section must hold binary")
			}
			m.Body = append(m.Body, d.content(code)...)
		}
		s.nameData(m)
		return d.err
	case s.kind == sectionData, isValue && isBinary && m.BodyKind != message.ObjectBody:
		m.Body = d.content(code)
		s.nameData(m)
		return nil
	case isValue && code == codeNull:
		return nil
	case m.BodyKind == message.ObjectBody:
	case isValue && code&^wide == codeString:
		m.Body, m.BodyKind = d.text(d.content(code)), message.TextBody
		return d.err
	case isList, code&^wide == codeMap:
		if m.BodyKind = message.MapBody; isList {
			m.BodyKind = message.StreamBody
		}
		if len(s.body) > maxConverted {
			break
		}
		v, err := decodeValue(s.content)
		if err != nil {
			return err
		}
		if text, ok := toXML(v); ok && s.parts == 1 {
			if m.Body = text; isValue && isList {
				keep(m, nativeListValue, message.Bool(true))
			}
			return nil
		}
	default:
		m.BodyKind = message.ObjectBody
	}
	m.Body = s.body
	keep(m, nativeSections, message.Bool(true))
	return nil
}

const serializedObject = "application/x-java-serialized-object"

// nameData gives a body of bytes its kind.
func (s *sections) nameData(m *message.Message) {
	switch {
	case strings.HasPrefix(m.ContentType, serializedObject):
		m.BodyKind = message.ObjectBody
	case m.BodyKind == message.ObjectBody, m.BodyKind == message.TextBody && utf8.Valid(m.Body):
	default:
		m.BodyKind = message.BytesBody
	}
}
