package amqp

import (
	"fmt"
	"time"
)

func init() {
	describe[Open](0x10, "open")
	describe[Begin](0x11, "begin")
	describe[Attach](0x12, "attach")
	describe[Flow](0x13, "flow")
	describe[Transfer](0x14, "transfer")
	describe[Disposition](0x15, "disposition")
	describe[Detach](0x16, "detach")
	describe[End](0x17, "end")
	describe[Close](0x18, "close")
	describe[Error](0x1d, "error")
	describe[Received](0x23, "received")
	describe[Accepted](0x24, "accepted")
	describe[Rejected](0x25, "rejected")
	describe[Released](0x26, "released")
	describe[Modified](0x27, "modified")
	describe[Source](0x28, "source")
	describe[Target](0x29, "target")
	describe[Coordinator](0x30, "coordinator")
	describe[Declare](0x31, "declare")
	describe[Discharge](0x32, "discharge")
	describe[Declared](0x33, "declared")
	describe[TransactionalState](0x34, "transactional-state")
	describe[SASLMechanisms](0x40, "sasl-mechanisms")
	describe[SASLInit](0x41, "sasl-init")
	describe[SASLChallenge](0x42, "sasl-challenge")
	describe[SASLResponse](0x43, "sasl-response")
	describe[SASLOutcome](0x44, "sasl-outcome")
	describe[header](sectionHeader, "header")
	describe[properties](sectionProperties, "properties")
}

// Open begins a connection.
type Open struct {
	composite
	ContainerID  string `amqp:"required"`
	Hostname     string
	MaxFrameSize uint32
	ChannelMax   *uint16
	// IdleTimeout is in milliseconds.
	IdleTimeout                      uint32
	OutgoingLocales, IncomingLocales Symbols
	Offered, Desired                 Symbols
	Properties                       Map
}

// Begin begins a session.
type Begin struct {
	composite
	RemoteChannel                                  *uint16
	NextOutgoingID, IncomingWindow, OutgoingWindow uint32 `amqp:"required"`
	HandleMax                                      *uint32
}

// Attach begins a link, or with no Source or Target of its own refuses one.
type Attach struct {
	composite
	Name     string `amqp:"required"`
	Handle   uint32 `amqp:"required"`
	Receiver bool   `amqp:"required"`
	// SenderSettles is Mixed if it is nil.
	SenderSettles   *uint8
	ReceiverSettles uint8
	Source          *Source
	// Target is a *Target or a *Coordinator.
	Target               Composite
	Unsettled            Map
	IncompleteUnsettled  bool
	InitialDeliveryCount *uint32
	MaxMessageSize       uint64
	Offered, Desired     Symbols
}

// The values of Attach.SenderSettles.
const (
	Unsettled uint8 = iota
	Presettled
	Mixed
)

// Flow gives a session's windows and, with a Handle, a link's credit.
type Flow struct {
	composite
	NextIncomingID                                 *uint32
	IncomingWindow, NextOutgoingID, OutgoingWindow uint32 `amqp:"required"`
	Handle, DeliveryCount, LinkCredit              *uint32
	Available                                      uint32
	Drain, Echo                                    bool
}

// Transfer comes before a message, or a part of one.
type Transfer struct {
	composite
	Handle          uint32 `amqp:"required"`
	DeliveryID      *uint32
	DeliveryTag     []byte
	MessageFormat   *uint32
	Settled, More   bool
	ReceiverSettles uint8
	State           Composite
	Resume, Aborted bool
}

// Disposition gives the state of the deliveries from First to Last.
type Disposition struct {
	composite
	Receiver bool   `amqp:"required"`
	First    uint32 `amqp:"required"`
	Last     *uint32
	Settled  bool
	State    Composite
}

// Detach ends a link. Unless it is Closed, a durable subscription stays.
type Detach struct {
	composite
	Handle uint32 `amqp:"required"`
	Closed bool
	Error  *Error
}

// End ends a session.
type End struct {
	composite
	Error *Error
}

// Close ends a connection.
type Close struct {
	composite
	Error *Error
}

// Source is where a link's messages come from.
type Source struct {
	composite
	Address string
	// Durable is 0 for a source that is not kept.
	Durable          uint32
	ExpiryPolicy     Symbol
	Timeout          uint32
	Dynamic          bool
	NodeProperties   Map
	DistributionMode Symbol
	Filter           Map
	DefaultOutcome   Composite
	Outcomes         Symbols
	Capabilities     Symbols
}

// Target is where a link's messages go.
type Target struct {
	composite
	Address        string
	Durable        uint32
	ExpiryPolicy   Symbol
	Timeout        uint32
	Dynamic        bool
	NodeProperties Map
	Capabilities   Symbols
}

// Received is the state of a delivery that has no outcome yet.
type Received struct{ composite }

// Accepted is the outcome of a message that has been dealt with.
type Accepted struct{ composite }

// Rejected is the outcome of a message that cannot be dealt with.
type Rejected struct {
	composite
	Error *Error
}

// Released is the outcome of a message that no application has seen.
type Released struct{ composite }

// Modified is the outcome of a message that is given back with a remark.
type Modified struct {
	composite
	Failed, UndeliverableHere bool
}

// Coordinator is the target of a link that begins and ends transactions.
type Coordinator struct {
	composite
	Capabilities Symbols
}

// Declare is the body of a message that begins a transaction.
type Declare struct {
	composite
	GlobalID any
}

// Declared is the outcome of a Declare.
type Declared struct {
	composite
	Transaction []byte `amqp:"required"`
}

// Discharge is the body of a message that ends a transaction.
type Discharge struct {
	composite
	Transaction []byte `amqp:"required"`
	// Fail is false if it is nil, but Artemis and ActiveMQ need it said.
	Fail *bool
}

// TransactionalState makes a transfer or an outcome part of a transaction.
type TransactionalState struct {
	composite
	Transaction []byte `amqp:"required"`
	Outcome     Composite
}

// SASLMechanisms are those that a server offers.
type SASLMechanisms struct {
	composite
	Mechanisms Symbols `amqp:"required"`
}

// SASLInit is a client's choice.
type SASLInit struct {
	composite
	Mechanism Symbol `amqp:"required"`
	Response  []byte
}

// SASLChallenge asks a client for more.
type SASLChallenge struct {
	composite
	Challenge []byte `amqp:"required"`
}

// SASLResponse answers a challenge.
type SASLResponse struct {
	composite
	Response []byte `amqp:"required"`
}

// SASLOutcome has the code 0 for a good login, and 1 for a bad one.
type SASLOutcome struct {
	composite
	Code uint8 `amqp:"required"`
}

type header struct {
	composite
	Durable  bool
	Priority *uint8
	// TTL is in milliseconds.
	TTL           uint32
	FirstAcquirer bool
	// DeliveryCount is that of the earlier deliveries.
	DeliveryCount uint32
}

type properties struct {
	composite
	MessageID                    any
	UserID                       []byte
	To, Subject, ReplyTo         string
	CorrelationID                any
	ContentType, ContentEncoding Symbol
	Expires, Created             time.Time
	GroupID                      string
	GroupSequence                *uint32
	ReplyToGroupID               string
}

// Error says why something has ended or been refused.
type Error struct {
	composite
	Condition   Symbol `amqp:"required"`
	Description string
	Info        Map
}

func (e *Error) Error() string { return e.Description }

// Errorf makes an error with this condition.
func Errorf(condition Symbol, format string, args ...any) *Error {
	return &Error{Condition: condition, Description: fmt.Sprintf(format, args...)}
}

// The conditions of errors.
const (
	InternalError         Symbol = "amqp:internal-error"
	NotFound              Symbol = "amqp:not-found"
	UnauthorizedAccess    Symbol = "amqp:unauthorized-access"
	DecodeError           Symbol = "amqp:decode-error"
	ResourceLimitExceeded Symbol = "amqp:resource-limit-exceeded"
	NotAllowed            Symbol = "amqp:not-allowed"
	InvalidField          Symbol = "amqp:invalid-field"
	NotImplemented        Symbol = "amqp:not-implemented"
	ResourceLocked        Symbol = "amqp:resource-locked"
	PreconditionFailed    Symbol = "amqp:precondition-failed"
	ConnectionForced      Symbol = "amqp:connection:forced"
	FramingError          Symbol = "amqp:connection:framing-error"
	HandleInUse           Symbol = "amqp:session:handle-in-use"
	UnattachedHandle      Symbol = "amqp:session:unattached-handle"
	MessageSizeExceeded   Symbol = "amqp:link:message-size-exceeded"
	UnknownTransaction    Symbol = "amqp:transaction:unknown-id"
)
