package model

import (
	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
)

// Requests and answers travel as lines of JSON.
type request struct {
	Verb        verb
	Queue, Link string `json:",omitempty"`
	// Hold is how a join keeps other connections out.
	Hold hold `json:",omitempty"`
	// ID is where a join or a scan begins, or where an ack ends.
	ID int `json:",omitempty"`
	// Mark, unless it is zero, is stored in one step with the rest.
	Mark    adapters.Mark  `json:",omitzero"`
	Limit   adapters.Limit `json:",omitzero"`
	Records []record       `json:",omitempty"`
}

type verb string

const (
	count  verb = "count"
	forget verb = "forget"
	join   verb = "join"
	// fetch keeps its records from other connections while this one lasts, and read does not.
	fetch verb = "fetch"
	read  verb = "read"
	ack   verb = "ack"
	// commit stores all of its records or none, and push stores them one by one.
	commit verb = "commit"
	push   verb = "push"
	scan   verb = "scan"
)

type hold string

const (
	// lock fails while another connection has it, and fence takes it from that one.
	lock  hold = "lock"
	fence hold = "fence"
)

type answer struct {
	// Wake answers no request. It follows an empty fetch, once there is more.
	Wake bool `json:",omitempty"`
	// Refusal is also the answer to every later request of the connection.
	Refusal refusal            `json:",omitempty"`
	Mark    adapters.Mark      `json:",omitzero"`
	Records []record           `json:",omitempty"`
	Results []adapters.Outcome `json:",omitempty"`

	Count, LastID, Trimmed int `json:",omitempty"`
}

type refusal string

const (
	missing  refusal = "it does not exist"
	locked   refusal = "it is locked"
	fenced   refusal = "a newer connection has taken over"
	full     refusal = "it is full"
	poisoned refusal = "a message is poison"
	halted   refusal = "an earlier request was refused"
)

type record struct {
	ID, Deliveries int           `json:",omitempty"`
	Link           string        `json:",omitempty"`
	Mark           adapters.Mark `json:",omitzero"`
	Message        []byte        `json:",omitempty"`
	fetchedBy      *session
}

func encode(m *message.Message) []byte {
	encoded, _ := m.AppendBinary(nil) // never fails
	return encoded
}

func (r record) decode() message.Message {
	m, _ := message.Decode(r.Message) // only encode writes it
	m.DeliveryCount = r.Deliveries
	return m
}
