package cli

import (
	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/kafka"
	"github.com/ferry/ferry/adapters/nats"
	"github.com/ferry/ferry/adapters/rabbitmq"
	"github.com/ferry/ferry/adapters/stomp"
)

// byScheme lists the adapters that the binary has.
func byScheme() map[string]adapters.Adapter {
	rabbit, activeMQ := rabbitmq.New(rabbitmq.Options{}), stomp.New(stomp.Options{})
	return map[string]adapters.Adapter{
		"amqp": rabbit, "amqps": rabbit, "nats": nats.New(nats.Options{}), "kafka": kafka.New(kafka.Options{}),
		"stomp": activeMQ, "stomps": activeMQ,
	}
}
