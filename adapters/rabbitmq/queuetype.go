package rabbitmq

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"

	amqp "github.com/rabbitmq/amqp091-go"
)

// The types of queue. One that is not known is "".
const (
	classicQueue = "classic"
	quorumQueue  = "quorum"
	streamQueue  = "stream"
)

// before says whether the broker may be older than a release of RabbitMQ.
func (c *connection) before(major, minor int) bool {
	version, _ := c.Properties["version"].(string)
	var hasMajor, hasMinor int
	_, _ = fmt.Sscanf(version, "%d.%d", &hasMajor, &hasMinor) // what cannot be read stays 0
	return hasMajor < major || hasMajor == major && hasMinor < minor
}

func (c *connection) beforeV4() bool { return c.before(4, 0) }

// inequivalence is how RabbitMQ names the first thing in a declaration that
// differs from the queue: the argument, then its value with or without its type.
var inequivalence = regexp.MustCompile(
	`(?s)^PRECONDITION_FAILED - inequivalent arg '([\w-]+)'.* but current is (?:none|'(.*)'|the value '(.*)' of type '(\w+)')$`)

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
		err := c.briefly(func(ch *channel) error {
			_, err := ch.QueueDeclare(p.queue, durable, autoDelete, false, false, args)
			return err
		})
		var refused *refusal
		if !errors.As(err, &refused) {
			return p.statedType, args
		}
		match := inequivalence.FindStringSubmatch(refused.text)
		if match == nil {
			return p.statedType, args
		}
		switch name, value, valueType := match[1], match[2]+match[3], match[4]; {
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
		case args[name] != nil:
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
