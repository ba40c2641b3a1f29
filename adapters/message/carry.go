package message

import (
	"bytes"
	"encoding/base64"
	"hash/crc32"
	"slices"
	"sync"
	"time"
)

// CarryHeader names the header that holds what a broker cannot express.
const CarryHeader = "ferry-carry"

// maxCarried bounds the Size of a header's values. It has room for 4 million, which
// take a header of 11 MB.
const maxCarried = 64 << 20

// Carry gives the CarryHeader for a message on its way to a broker, or "" if it
// needs none. plain is what that broker's source would make of the message
// without the header; the header holds the fields in which the two differ.
//
// Applications copy headers into other messages. So the header also holds
// checksums of the body and of each plain field, and Restore leaves alone
// whatever has changed since.
func Carry(original, plain *Message) string {
	if sent, wasStamped := original.unstamped(plain.Timestamp); wasStamped {
		original = &sent
	}
	if survives(original, plain) {
		return ""
	}
	// Copies, so that the callers' messages can stay on the stack.
	c := carriers.Get().(*carrier)
	defer carriers.Put(c)
	c.original, c.plain = *original, *plain
	return c.header()
}

// survives spares most messages the comparison by fields, which allocates.
func survives(a, b *Message) bool {
	return a.ID == b.ID && (a.Subject == b.Subject || b.Subject != "") && a.Type == b.Type && a.ContentType == b.ContentType &&
		a.CorrelationID == b.CorrelationID && a.ReplyTo == b.ReplyTo && a.UnitOfOrder == b.UnitOfOrder && a.Hops == b.Hops &&
		a.Timestamp.Equal(b.Timestamp) && a.Expires.Equal(b.Expires) && a.DeliverAt.Equal(b.DeliverAt) &&
		a.Transient == b.Transient && a.Priority == nil && b.Priority == nil &&
		(a.Key == nil) == (b.Key == nil) && bytes.Equal(a.Key, b.Key) && len(a.Body) > 0 && a.BodyKind == b.BodyKind &&
		len(a.Native)+len(b.Native) == 0 && slices.EqualFunc(a.Properties, b.Properties, sameProperty)
}

// carrier is the memory that Carry works in.
type carrier struct {
	original, plain  Message
	changes, scratch []byte
}

var carriers = sync.Pool{New: func() any { return new(carrier) }}

// header encodes List{body's sum, List{List{tag, plain's sum, original}...}}.
func (c *carrier) header() string {
	original, plain, count := &c.original, &c.plain, 0
	c.changes = c.changes[:0]
	add := func(tag int, got, want Value) {
		c.scratch = appendValue(c.scratch[:0], got)
		c.changes = appendNumber(appendNumber(c.changes, kindList, 3), kindUint8, int64(tag))
		c.changes = appendValue(appendNumber(c.changes, kindUint32, int64(crc32.Checksum(c.scratch, castagnoli))), want)
		count++
	}
	for tag, f := range &fields {
		switch {
		case f.equal != nil && f.equal(original, plain):
		case tag == tagDeliveryCount, tag == tagSubject && plain.Subject != "":
			// These describe the latest delivery.
		case tag == tagBody && len(original.Body) > 0:
			// Every broker keeps a body, but not all tell null from empty.
		case tag == tagProperties:
			if !slices.EqualFunc(original.Properties, plain.Properties, sameProperty) {
				add(tag, plain.Properties, carryProperties(original.Properties, plain.Properties))
			}
		default:
			if want, got := f.get(original), f.get(plain); !same(want, got) {
				add(tag, got, want)
			}
		}
	}
	if count == 0 {
		return ""
	}
	c.scratch = appendNumber(appendNumber(c.scratch[:0], kindList, 2), kindUint32, int64(bodySum(plain)))
	c.scratch = append(appendNumber(c.scratch, kindList, int64(count)), c.changes...)
	c.changes = base64.RawURLEncoding.AppendEncode(c.changes[:0], c.scratch)
	return string(c.changes)
}

// Restore puts back into m, as read from a broker without its CarryHeader, what
// Carry put in that header. A header that is not Carry's, or that has more than
// 4 million values, changes nothing.
func Restore(m *Message, header string) {
	restored := *m // so that the caller's message can stay on the stack
	restore(&restored, header)
	*m = restored
}

func restore(m *Message, header string) {
	data, err := base64.RawURLEncoding.DecodeString(header)
	r := newReader(data, maxCarried)
	carried := as[List](r.value(0))
	if err != nil || r.err != nil || len(carried) != 2 || !same(carried[0], bodySum(m)) {
		return
	}
	for _, item := range as[List](carried[1]) {
		change := as[List](item)
		if len(change) != 3 {
			continue
		}
		switch tag, sum := int(as[Uint8](change[0])), as[Uint32](change[1]); {
		case tag == tagBody && len(m.Body)+len(as[Bytes](change[2])) > 0:
			// A header may tell null from empty, but never replaces a body.
		case tag == tagProperties:
			m.Properties = restoreProperties(m.Properties, sum, as[Map](change[2]))
		case tag < len(fields) && sum == checksum(fields[tag].get(m)):
			fields[tag].set(m, change[2])
		}
	}
}

// carryProperties lists the names of the plain properties, each with null, and
// then the original ones. An original that survived is the index of its plain
// twin; any other is its value, in a list of one.
func carryProperties(original, plain Map) Map {
	carried := make(Map, 0, len(plain)+len(original))
	twins := make(map[string]int, len(plain))
	for i, p := range plain {
		carried = append(carried, Property{Name: p.Name})
		twins[p.Name] = i
	}
	for _, p := range original {
		if i, ok := twins[p.Name]; ok && sameProperty(p, plain[i]) {
			carried = append(carried, Property{Value: Uint32(i)})
			delete(twins, p.Name)
		} else {
			carried = append(carried, Property{Name: p.Name, Value: List{p.Value}})
		}
	}
	return carried
}

// restoreProperties undoes carryProperties, and keeps at the end what a broker
// or an application has added since.
func restoreProperties(current Map, sum Uint32, carried Map) Map {
	written := make(map[string]bool)
	for _, p := range carried {
		if p.Value == nil {
			written[p.Name] = true
		}
	}
	var plain, added, restored Map
	for _, p := range current {
		if written[p.Name] {
			plain = append(plain, p)
		} else {
			added = append(added, p)
		}
	}
	if checksum(plain) != sum {
		return current
	}
	used := make([]bool, len(plain))
	for _, p := range carried {
		switch v := p.Value.(type) {
		case Uint32:
			// A crafted header could otherwise multiply one large value.
			if v >= Uint32(len(plain)) || used[v] {
				return current
			}
			used[v] = true
			restored = append(restored, plain[v])
		case List:
			if len(v) == 1 {
				restored = append(restored, Property{Name: p.Name, Value: v[0]})
			}
		}
	}
	return append(restored, added...)
}

// sameProperty takes typed and untyped text for the same, since every broker
// writes them alike.
func sameProperty(a, b Property) bool {
	untyped := func(v Value) Value {
		if s, ok := v.(String); ok {
			return Untyped(s)
		}
		return v
	}
	return a.Name == b.Name && same(untyped(a.Value), untyped(b.Value))
}

func same(a, b Value) bool {
	switch a.(type) {
	case nil, String, Untyped:
		return a == b
	}
	return bytes.Equal(appendValue(nil, a), appendValue(nil, b))
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(v Value) Uint32 { return Uint32(crc32.Checksum(appendValue(nil, v), castagnoli)) }

func bodySum(m *Message) Uint32 { return Uint32(crc32.Checksum(m.Body, castagnoli)) }

// stamped marks, in Native, a Timestamp that is the broker's and not the sender's.
const stamped = "ferry.stamped"

var onlyStamped = Map{{Name: stamped, Value: Bool(true)}}

// Stamp gives a message that has no Timestamp the time at which its broker stored it.
// Selectors see it as any other, but it is not worth a CarryHeader.
func Stamp(m *Message, stored time.Time) {
	switch {
	case !m.Timestamp.IsZero():
	case len(m.Native) == 0:
		m.Timestamp, m.Native = stored, onlyStamped
	default:
		m.Timestamp, m.Native = stored, slices.Concat(m.Native, onlyStamped)
	}
}

// IsStamped says whether m's Timestamp came from Stamp.
func IsStamped(m *Message) bool {
	_, is := m.Native.Get(stamped)
	return is
}

// unstamped gives m without Stamp's mark, and with the Timestamp that it will get anyway.
func (m *Message) unstamped(timestamp time.Time) (_ Message, wasStamped bool) {
	i := slices.IndexFunc(m.Native, func(p Property) bool { return p.Name == stamped })
	if i < 0 {
		return Message{}, false
	}
	plain := *m
	plain.Timestamp, plain.Native = timestamp, nil
	if len(m.Native) > 1 {
		plain.Native = slices.Concat(m.Native[:i], m.Native[i+1:])
	}
	return plain, true
}
