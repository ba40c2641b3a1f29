package cluster

import "github.com/ferry/ferry/broker"

// Census is Statuses for a caller that must not take an unavailable destination for a missing one.
func (b Broker) Census() (known, unavailable []broker.Status) { return b.member.Statuses() }
