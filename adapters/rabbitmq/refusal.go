package rabbitmq

import (
	"errors"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferry/ferry/adapters"
)

// The broker's reply codes.
const (
	accessRefused = amqp.AccessRefused
	notFound      = amqp.NotFound
	inOthersUse   = amqp.ResourceLocked
	objection     = amqp.PreconditionFailed
)

// refusal is the broker's reason for closing a channel or a connection.
type refusal struct {
	code int
	text string
}

func (r *refusal) Error() string {
	if r.code == accessRefused {
		return "RabbitMQ says " + r.text + "; check the user's permissions"
	}
	return "RabbitMQ says " + r.text
}

// Is has the engine connect again at once when a node sends its clients away. A drained
// node is about to stop, and the proof must leave it first.
func (r *refusal) Is(target error) bool {
	return target == adapters.ErrSplit && r.code == amqp.ConnectionForced
}

// isDrain says whether a node has closed the connection for "rabbitmq-upgrade drain".
func isDrain(err error) bool {
	return hasCode(err, amqp.ConnectionForced) && strings.Contains(err.Error(), "maintenance mode")
}

// reasonOf takes the library's wrapping off an error.
func reasonOf(err error) error {
	var wrapped *amqp.Error
	switch {
	case !errors.As(err, &wrapped):
		return err
	case wrapped.Server:
		return &refusal{code: wrapped.Code, text: wrapped.Reason}
	}
	return errors.New(wrapped.Reason)
}

func hasCode(err error, code int) bool {
	var r *refusal
	return errors.As(reasonOf(err), &r) && r.code == code
}
