package rabbitmq

import (
	"errors"
	"regexp"
	"strconv"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"
)

// The types of queue. One that is not known is "".
const (
	classicQueue = "classic"
	quorumQueue  = "quorum"
)

// beforeV4 says whether the broker may be older than RabbitMQ 4.
func (c *connection) beforeV4() bool {
	version, _ := c.Properties["version"].(string)
	major, _, _ := strings.Cut(version, ".")
	number, _ := strconv.Atoi(major)
	return number < 4
}

// inequivalence is how RabbitMQ names the first thing in a declaration that
// differs from the queue: the argument, then its value with or without its type.
var inequivalence = regexp.MustCompile(
	`(?s)^PRECONDITION_FAILED - inequivalent arg '([\w-]+)'.* but current is (?:none|'(.*)'|the value '(.*)' of type '(\w+)')$`)

// learnType gives the type of a place's queue or, if the broker does not tell,
// the one that the user states. A broken connection shows at the next call.
//
// AMQP cannot ask. So Ferry declares a stream of that name, and copies each
// argument that the broker objects to until it objects to the type.
func (c *connection) learnType(p place) string {
	// A stream cannot have no members, so a missing queue is not created.
	args := amqp.Table{"x-queue-type": "stream", "x-initial-cluster-size": int64(0)}
	for {
		err := c.briefly(func(ch *channel) error {
			_, err := ch.QueueDeclare(p.queue, true, false, false, false, args)
			return err
		})
		var refused *refusal
		if !errors.As(err, &refused) {
			return p.statedType
		}
		match := inequivalence.FindStringSubmatch(refused.text)
		if match == nil {
			return p.statedType
		}
		switch name, value, valueType := match[1], match[2]+match[3], match[4]; {
		case name == "x-queue-type" && value == quorumQueue:
			return quorumQueue
		case name == "x-queue-type" && (value == classicQueue || value == ""), name == "durable", name == "auto_delete":
			return classicQueue
		case args[name] != nil:
			return p.statedType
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
