package cli

import (
	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/kafka"
	"github.com/ferry/ferry/adapters/nats"
	"github.com/ferry/ferry/adapters/rabbitmq"
)

// byScheme lists the adapters that the binary has.
func byScheme() map[string]adapters.Adapter {
	rabbit := rabbitmq.New(rabbitmq.Options{})
	return map[string]adapters.Adapter{"amqp": rabbit, "amqps": rabbit, "nats": nats.New(nats.Options{}), "kafka": kafka.New(kafka.Options{})}
}
