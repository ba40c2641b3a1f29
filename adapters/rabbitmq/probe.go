package rabbitmq

import (
	"errors"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferry/ferry/adapters"
)

// sourceType gives the type of a queue that the user may read, or "", and refuses a stream.
//
// It asks for a consumer with an offset. A stream allows that, and loses nothing by it.
// Any other queue refuses and names its type, unless a long name leaves no room for that.
func (c *connection) sourceType(p place) (string, error) {
	err := c.briefly(func(ch *channel) error {
		if err := ch.Qos(1, 0, false); err != nil {
			return err
		}
		_, err := ch.Consume(p.queue, "probe", false, false, false, false, amqp.Table{"x-stream-offset": "next"})
		return err
	})
	refused, isRefusal := errors.AsType[*refusal](err)
	switch {
	case err == nil, isRefusal && strings.Contains(refused.text, " does not have a running "):
		return "", adapters.Unfit("%s is a stream, which Ferry cannot take from; use a classic or quorum queue, or the exchange that feeds the stream", p)
	case hasCode(err, notFound) && p.create:
		return "", nil
	case !hasCode(err, objection):
		return "", p.explain(err)
	case strings.HasSuffix(refused.text, "rabbit_classic_queue"):
		return classicQueue, nil
	case strings.HasSuffix(refused.text, "rabbit_quorum_queue"):
		return quorumQueue, nil
	}
	return "", nil
}
