package amqp10

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/wire/amqp"
)

// complaint is an error that the broker has sent.
type complaint struct {
	// act is what the broker did, such as "refused the link".
	act         string
	condition   amqp.Symbol
	description string
}

const closed = "closed the connection"

// complain takes nil where the broker gave no reason.
func complain(act string, reason *amqp.Error) error {
	if reason == nil {
		return complaint{act: act}
	}
	if strings.Contains(reason.Description, "AMQ229032") { // a missing right, which Artemis 2.57 may call an internal error
		return complaint{act, amqp.UnauthorizedAccess, reason.Description}
	}
	return complaint{act, reason.Condition, reason.Description}
}

var advice = map[amqp.Symbol]string{
	amqp.NotFound:           "; create it on the broker",
	amqp.UnauthorizedAccess: "; check the login, and its rights on the broker",
}

func (c complaint) Error() string {
	if c.condition == "" {
		return "the broker " + c.act + ", and gave no reason"
	}
	return fmt.Sprintf("the broker %s with %.60q: %.400q%s", c.act, c.condition, c.description, advice[c.condition])
}

// isRefusal is true of a complaint with one of these conditions.
func isRefusal(err error, conditions ...amqp.Symbol) bool {
	c, is := errors.AsType[complaint](err)
	return is && slices.Contains(conditions, c.condition)
}

func says(err error, words string) bool {
	c, is := errors.AsType[complaint](err)
	return is && strings.Contains(c.description, words)
}

func isFull(err error) bool { return isRefusal(err, amqp.ResourceLimitExceeded) }

// isDuplicate is true where Artemis has seen a message's _AMQ_DUPL_ID before, and so has rolled its transaction back.
func isDuplicate(err error) bool { return says(err, "Duplicate message detected") }

// blamesMessage is true where the broker has rejected one of the messages for good. Anything else may pass, so it waits.
func blamesMessage(err error) bool {
	return isRefusal(err, amqp.MessageSizeExceeded, amqp.DecodeError) && !mayBlameMessage(err) || isDuplicate(err)
}

// mayBlameMessage is true of how ActiveMQ hangs up at a message that is too large for it. It also does so when it shuts down.
func mayBlameMessage(err error) bool {
	c, _ := errors.AsType[complaint](err)
	return c.act == closed && c.condition == amqp.DecodeError
}

// isOtherKind is true where Artemis has a queue of a topic's name, or the other way round.
func isOtherKind(err error) bool { return says(err, "is not configured for") }

var errOtherKind = adapters.Unfit("the broker has this name for the other kind of destination; write queue= for topic=, or the other way round")
