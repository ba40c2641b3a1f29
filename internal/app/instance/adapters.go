package instance

import (
	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/amqp10"
	"github.com/ferry/ferry/adapters/ferry"
	"github.com/ferry/ferry/adapters/kafka"
	"github.com/ferry/ferry/adapters/nats"
	"github.com/ferry/ferry/adapters/rabbitmq"
	"github.com/ferry/ferry/adapters/stomp"
	"github.com/ferry/ferry/internal/engine/localend"
	"github.com/ferry/ferry/internal/queues/provider"
)

// Adapters lists those that the binary has, by scheme. With a nil broker, queue:
// and topic: can be checked but not used.
func Adapters(b provider.Broker) map[string]adapters.Adapter {
	rabbit, activeMQ := rabbitmq.New(rabbitmq.Options{}), stomp.New(stomp.Options{})
	jms := amqp10.New(amqp10.Options{})
	own, other := localend.New(b), ferry.New(ferry.Options{})
	return map[string]adapters.Adapter{
		"amqp": rabbit, "amqps": rabbit, "nats": nats.New(nats.Options{}), "kafka": kafka.New(kafka.Options{}),
		"stomp": activeMQ, "stomps": activeMQ, "amqp10": jms, "amqp10s": jms,
		"queue": own, "topic": own, "ferry": other, "ferrys": other,
	}
}
