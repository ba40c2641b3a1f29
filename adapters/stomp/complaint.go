package stomp

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/ferry/ferry/internal/wire/stomp"
)

// An ERROR frame has no code, so these are known by ActiveMQ's words.
const (
	clientIDInUse  = "already connected from"
	notAuthorized  = "is not authorized to"
	noSubscription = "No durable subscription exists"
	rolledBack     = "Transaction marked rollback only"
	frameTooLarge  = "The maximum frame size was exceeded"
	bodyTooLarge   = "The maximum data length was exceeded"
)

// rabbitMQRefusal is all that RabbitMQ says when it takes the host's name for an unknown vhost.
const rabbitMQRefusal = "Bad CONNECT"

// complaint is what an ERROR frame says.
type complaint string

// complaintIn leaves out the body's stack trace.
func complaintIn(f *stomp.Frame) complaint {
	first, _, _ := strings.Cut(cmp.Or(f.Get("message"), string(f.Body)), "\n")
	return complaint(first)
}

func (c complaint) Error() string {
	text := fmt.Sprintf("ActiveMQ says %.400q", string(c))
	if strings.Contains(string(c), notAuthorized) {
		text += "; grant the user that right"
	}
	return text
}

func says(err error, words string) bool {
	c, ok := errors.AsType[complaint](err)
	return ok && strings.Contains(string(c), words)
}

// causeOf waits for the reason why a commit failed. ActiveMQ's answer to the
// commit can overtake its complaint about the message that spoilt it.
func (c *connection) causeOf(first complaint) complaint {
	if !says(first, rolledBack) {
		return first
	}
	defer time.AfterFunc(closeWait, func() { c.fail(first) }).Stop()
	for {
		f, err := c.in.Read()
		if err != nil {
			return first
		}
		if f.Command == "ERROR" {
			return complaintIn(f)
		}
	}
}
