package message

import (
	"slices"
	"time"
)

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
