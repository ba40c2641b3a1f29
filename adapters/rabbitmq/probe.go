package rabbitmq

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferry/ferry/adapters"
)

// The types of queue. One that is not known is "".
const (
	classicQueue = "classic"
	quorumQueue  = "quorum"
	streamQueue  = "stream"
)

// inequivalence is how RabbitMQ names the first thing in a declaration that
// differs from the queue: the argument, then its value with or without its type.
var inequivalence = regexp.MustCompile(
	`(?s)^PRECONDITION_FAILED - inequivalent arg '([\w-]+)'.* but current is (?:none|'(.*)'|the value '(.*)' of type '(\w+)')$`)

// firstDifference declares a queue, and gives what RabbitMQ objects to first, with the value that
// the queue has. The name is "" if there is no such objection.
func (c *connection) firstDifference(queue string, durable, autoDelete bool, args amqp.Table) (name, value, valueType string) {
	err := c.briefly(func(ch *channel) error {
		_, err := ch.QueueDeclare(queue, durable, autoDelete, false, false, args)
		return err
	})
	if refused, ok := errors.AsType[*refusal](err); ok {
		if match := inequivalence.FindStringSubmatch(refused.text); match != nil {
			return match[1], match[2] + match[3], match[4]
		}
	}
	return "", "", ""
}

// learnQueue gives the type of a place's queue or, if the broker does not tell, the one
// that the user states. It also gives the arguments that the broker compares before the
// type, which include all limits. A broken connection shows at the next call.
//
// AMQP cannot ask. So Ferry declares a stream of that name, and copies each
// argument that the broker objects to until it objects to the type.
func (c *connection) learnQueue(p place) (queueType string, args amqp.Table) {
	// A stream cannot have no members, so a missing queue is not created.
	const members = "x-initial-cluster-size"
	args = amqp.Table{"x-queue-type": streamQueue, members: int64(0)}
	for durable, autoDelete := true, false; ; {
		switch name, value, valueType := c.firstDifference(p.queue, durable, autoDelete, args); {
		case name == "x-queue-type" && value == quorumQueue:
			return quorumQueue, args
		case name == "x-queue-type" && (value == classicQueue || value == ""):
			return classicQueue, args
		case name == members:
			return streamQueue, args
		case name == "durable" && durable:
			durable = false
		case name == "auto_delete" && !autoDelete:
			autoDelete = true
		case name == "", args[name] != nil:
			return p.statedType, args
		default:
			args[name] = argument(value, valueType)
		}
	}
}

// argument reads a value as the broker printed it. All sizes of integer are
// equivalent to the broker.
func argument(value, valueType string) any {
	if valueType == "bool" {
		return value == "true"
	}
	if number, err := strconv.ParseInt(value, 10, 64); err == nil && valueType != "longstr" {
		return number
	}
	return value
}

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
// limit. As connection.learnQueue does, it needs the configure right and makes a declaration that must fail.
func (c *connection) firstObjection(p place, queueType string) (name, value string) {
	// No quorum queue has this limit, and none can be created with priorities.
	durable, args := true, amqp.Table{"x-queue-type": quorumQueue, deliveryLimitArg: int64(math.MinInt32), "x-max-priority": int64(1)}
	for {
		switch name, value, valueType := c.firstDifference(p.queue, durable, false, args); {
		case name == "durable" && durable:
			durable = false
		case name == "", name == "auto_delete", queueType != quorumQueue, args[name] != nil:
			return name, value
		default:
			args[name] = argument(value, valueType)
		}
	}
}
