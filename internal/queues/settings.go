package queues

import (
	"strings"
	"time"

	"github.com/ferry/ferry/adapters/message"
)

// Settings are those of a queue or topic. Begin with Defaults.
type Settings struct {
	// Quota bounds a queue, or each subscription of a topic. A zero is the instance's.
	Quota struct{ Messages, Bytes int64 }
	// SendTimeout is how long a send waits for room.
	SendTimeout time.Duration
	// Thresholds are shares of the quota. A destination is congested from when
	// it reaches High until it is down to Low.
	Thresholds struct{ High, Low float64 }
	// FlowControl slows each producer of a congested destination from Max to Min
	// messages a second, in Steps over Interval, and lets it speed up the same
	// way afterwards. A zero Max turns it off.
	FlowControl struct {
		Min, Max int
		Interval time.Duration
		Steps    int
	}
	MaxMessageSize int
	// TTL is for messages that set no expiry. Zero is never.
	TTL time.Duration
	// Override wins over what the sender set. Nil leaves that alone.
	Override struct {
		Priority   *uint8
		TTL, Delay *time.Duration
		Persistent *bool
	}
	OnExpiry Expiry
	// Redelivery is for messages that were delivered and not acknowledged. Past
	// Limit redeliveries they go to the ErrorQueue. A nil Limit is none.
	Redelivery struct {
		Delay time.Duration
		Limit *int
	}
	// ErrorQueue exists without being declared. If there is none, or it has no
	// room, its messages become dead letters.
	ErrorQueue string

	// SendOnly leaves receiving to relays, which forward the messages.
	SendOnly bool

	// DropOldest has a topic's full subscription drop messages, and not block senders.
	DropOldest bool
	// SubscriptionExpiry deletes a topic's durable subscription that has had no
	// consumer for this long while the broker ran. Zero is never.
	SubscriptionExpiry time.Duration
}

// Expiry is what becomes of an expired message.
type Expiry string

// What can become of an expired message.
const (
	DeadLetter Expiry = "dead-letter"
	Discard    Expiry = "discard"
	// Log discards it with a line in the log.
	Log Expiry = "log"
	// Redirect sends it to the ErrorQueue.
	Redirect Expiry = "redirect"
	// Forward has a SendOnly queue keep it.
	Forward Expiry = "forward"
)

// Defaults are the settings of a destination that states none.
func Defaults() Settings {
	s := Settings{SendTimeout: time.Second, MaxMessageSize: 16 << 20, OnExpiry: DeadLetter}
	s.Thresholds.High, s.Thresholds.Low = 0.8, 0.6
	s.FlowControl.Min, s.FlowControl.Interval, s.FlowControl.Steps = 50, time.Minute, 10
	return s
}

// Mistake is a setting that cannot be used.
type Mistake struct {
	// Key is the setting's name in ferry.yaml, or empty for the destination's name.
	Key     string
	Problem string
}

// Mistakes checks the settings for use with d.
func (s Settings) Mistakes(d Destination) (mistakes []Mistake) {
	need := func(checkouts bool, key, problem string) {
		if !checkouts {
			mistakes = append(mistakes, Mistake{key, problem})
		}
	}
	const negative = "must not be negative"
	if err := d.check(); err != nil {
		need(false, "", err.Error())
	}
	need(!strings.HasPrefix(d.Name, ownPrefix), "", `names that begin "`+ownPrefix+`" are Ferry's own; choose another`)
	need(s.Quota.Messages >= 0, "quota.messages", negative)
	need(s.Quota.Bytes >= 0, "quota.bytes", negative)
	need(s.SendTimeout >= 0, "send_timeout", negative)
	need(s.Thresholds.High > 0 && s.Thresholds.High <= 1, "thresholds.high", "must be above 0% and at most 100%")
	need(s.Thresholds.Low >= 0 && s.Thresholds.Low < s.Thresholds.High, "thresholds.low", "must be below thresholds.high")
	if flow := s.FlowControl; flow.Max != 0 {
		need(flow.Min > 0 && flow.Min <= flow.Max, "flow_control.min", "must be from 1 to flow_control.max")
		need(flow.Interval >= time.Millisecond, "flow_control.interval", "must be at least 1ms")
		need(flow.Steps > 0 && flow.Steps <= 1000, "flow_control.steps", "must be from 1 to 1000")
	}
	need(s.MaxMessageSize > 0 && s.MaxMessageSize <= maxTransactionBytes, "max_message_size", "must be from 1 byte to 256MiB")
	need(s.TTL >= 0, "ttl", negative)
	need(s.Override.Priority == nil || *s.Override.Priority <= maxPriority, "override.priority", "must be from 0 to 9")
	need(s.Override.TTL == nil || *s.Override.TTL >= 0, "override.ttl", negative)
	need(s.Override.Delay == nil || *s.Override.Delay >= 0, "override.delay", negative)
	need(s.OnExpiry == DeadLetter || s.OnExpiry == Discard || s.OnExpiry == Log || s.OnExpiry == Redirect || s.OnExpiry == Forward && s.SendOnly,
		"on_expiry", "must be dead-letter, discard, log or redirect")
	need(s.OnExpiry != Redirect || s.ErrorQueue != "", "on_expiry", "redirect needs an error_destination")
	need(s.Redelivery.Delay >= 0, "redelivery.delay", negative)
	need(s.Redelivery.Limit == nil || *s.Redelivery.Limit >= 0, "redelivery.limit", negative)
	if err := Queue(s.ErrorQueue).check(); err != nil && s.ErrorQueue != "" {
		need(false, "error_destination", err.Error())
	}
	need(d.Topic || !s.DropOldest, "on_full", "only a topic can drop messages")
	need(d.Topic || s.SubscriptionExpiry == 0, "subscription_expiry", "only a topic has subscriptions")
	need(s.SubscriptionExpiry >= 0, "subscription_expiry", negative)
	return mistakes
}

// stamp gives m as the destination keeps it.
func (s *Settings) stamp(m message.Message, now time.Time) message.Message {
	after := func(d time.Duration) time.Time {
		if d == 0 {
			return time.Time{}
		}
		return now.Add(d)
	}
	m.DeliveryCount = 0
	if m.Expires.IsZero() {
		m.Expires = after(s.TTL)
	}
	if s.Override.Priority != nil {
		m.Priority = s.Override.Priority
	}
	if s.Override.TTL != nil {
		m.Expires = after(*s.Override.TTL)
	}
	if s.Override.Delay != nil {
		m.DeliverAt = after(*s.Override.Delay)
	}
	if s.Override.Persistent != nil {
		m.Transient = !*s.Override.Persistent
	}
	return m
}
