package rabbitmq

import (
	"errors"
	"math"
	"strconv"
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
	case !hasCode(err, objection):
		return "", p.explain(err)
	case strings.HasSuffix(refused.text, "rabbit_classic_queue"):
		return classicQueue, nil
	case strings.HasSuffix(refused.text, "rabbit_quorum_queue"):
		return quorumQueue, nil
	}
	return "", nil
}

// learnQueue reads the settings of the queue that deliveries come from.
func (s *source) learnQueue() (err error) {
	queue := s.queue()
	if s.queueType, err = s.conn.sourceType(queue); err != nil {
		return err
	}
	switch name, value := s.conn.firstObjection(queue, s.queueType); name {
	case "auto_delete":
		return adapters.Unfit("%s is auto-delete, so RabbitMQ would delete it with its messages as soon as Ferry pauses; declare it without auto-delete", queue)
	case deliveryLimitArg:
		if limit, err := strconv.Atoi(value); err == nil && limit >= 0 {
			s.deliveryLimit = min(limit, usualDeliveryLimit)
		}
	}
	return nil
}

const deliveryLimitArg = "x-delivery-limit"

// firstObjection finds out that a queue is auto-delete, or else a quorum queue's delivery
// limit. As learnType does, it needs the configure right and makes a declaration that must fail.
func (c *connection) firstObjection(p place, queueType string) (name, value string) {
	// No quorum queue has this limit, and none can be created with priorities.
	durable, args := true, amqp.Table{"x-queue-type": quorumQueue, deliveryLimitArg: int64(math.MinInt32), "x-max-priority": int64(1)}
	for {
		refused, ok := errors.AsType[*refusal](c.briefly(func(ch *channel) error {
			_, err := ch.QueueDeclare(p.queue, durable, false, false, false, args)
			return err
		}))
		if !ok || !inequivalence.MatchString(refused.text) {
			return "", ""
		}
		match := inequivalence.FindStringSubmatch(refused.text)
		switch name, value = match[1], match[2]+match[3]; {
		case name == "durable" && durable:
			durable = false
		case name == "auto_delete", queueType != quorumQueue, args[name] != nil:
			return name, value
		default:
			args[name] = argument(value, match[4])
		}
	}
}
