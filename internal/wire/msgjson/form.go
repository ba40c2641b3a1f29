// Package msgjson is a message's JSON form, as the commands and the API use it.
package msgjson

import (
	"encoding/json"

	"github.com/ferry/ferry/adapters/message"
)

// form has the fields in the order in which they are written.
type form struct {
	ID            string          `json:"id,omitempty"`
	Body          *string         `json:"body,omitempty"`
	BodyBase64    *string         `json:"body_base64,omitempty"`
	BodyType      string          `json:"body_type,omitempty"`
	Key           *string         `json:"key,omitempty"`
	KeyBase64     *string         `json:"key_base64,omitempty"`
	Subject       string          `json:"subject,omitempty"`
	Type          string          `json:"type,omitempty"`
	ContentType   string          `json:"content_type,omitempty"`
	CorrelationID string          `json:"correlation_id,omitempty"`
	ReplyTo       string          `json:"reply_to,omitempty"`
	Priority      *uint8          `json:"priority,omitempty"`
	Persistent    *bool           `json:"persistent,omitempty"`
	Timestamp     string          `json:"timestamp,omitempty"`
	TTL           string          `json:"ttl,omitempty"`
	Delay         string          `json:"delay,omitempty"`
	UnitOfOrder   string          `json:"unit_of_order,omitempty"`
	Properties    json.RawMessage `json:"properties,omitempty"`

	// A received message adds these.
	Destination   string `json:"destination,omitempty"`
	Expires       string `json:"expires,omitempty"`
	Redelivered   bool   `json:"redelivered"`
	DeliveryCount int    `json:"delivery_count,omitempty"`
	// A browsed one adds this.
	InFlight bool `json:"in_flight,omitempty"`
}

var bodyTypes = []string{
	message.BytesBody: "bytes", message.TextBody: "text", message.MapBody: "map",
	message.StreamBody: "stream", message.ObjectBody: "object",
}

// maxNesting keeps a property within what JSON readers take. Deeper input is
// refused, and deeper output is written as text.
const maxNesting = 30

// maxValues bounds the values in one message's properties, which take many times
// more memory than their text. More are refused.
const maxValues = 100_000
