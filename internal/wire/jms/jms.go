// Package jms has what JMS makes of a message, whichever protocol carries it.
package jms

import (
	"cmp"
	"slices"

	"github.com/ferry/ferry/adapters/message"
)

const (
	// MaxPriority is the highest.
	MaxPriority     = 9
	defaultPriority = 4
)

// Priority gives m's priority in JMS.
func Priority(m *message.Message) uint8 {
	if m.Priority == nil {
		return defaultPriority
	}
	return min(*m.Priority, MaxPriority)
}

// SortProperties gives the order that checksums are taken in, since ActiveMQ keeps none.
func SortProperties(properties message.Map) {
	slices.SortStableFunc(properties, func(a, b message.Property) int { return cmp.Compare(a.Name, b.Name) })
}
