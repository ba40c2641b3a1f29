package amqp10

import (
	"strings"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/adaptertest"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/testing/testpeer/activemqpeer"
	"github.com/ferry/ferry/internal/testing/testpeer/rabbitpeer"
)

var hugeProperty = message.Message{Properties: message.Map{{Name: "note", Value: message.String(strings.Repeat("x", 300<<10))}}}

func TestJMSBrokersKeepTheContract(t *testing.T) {
	eachJMSBroker(t, func(t *testing.T, b *activemqpeer.Broker) {
		for _, kind := range []string{"queue", "topic"} {
			t.Run(kind+"_source", func(t *testing.T) { adaptertest.Source(t, jmsHarness(b, kind, asSource)) })
			t.Run(kind+"_target", func(t *testing.T) { adaptertest.Target(t, jmsHarness(b, kind, asTarget)) })
		}
	})
}

func jmsHarness(b *activemqpeer.Broker, kind string, r role) adaptertest.Harness {
	return adaptertest.Harness{Adapter: New(Options{}), New: func(t *testing.T) adaptertest.Fixture {
		name := activemqpeer.Name(kind)
		client := b.AMQP(t, kind, name)
		f := adaptertest.Fixture{
			Endpoint: parse(t, b.AMQPURL(kind+"="+name)), Name: name, AlwaysExists: true,
			Bookkeeping: func(link adapters.Link) []string {
				return append(b.Kept(t, link.Name), b.Kept(t, link.Subscription)...)
			},
			Publish: func(bodies []string) { client.Publish(bodies, nil) },
			Read:    client.Take, Untakable: []message.Message{hugeProperty},
		}
		if kind == "topic" && r == asTarget {
			f.Read = client.Subscribe()
		}
		return f
	}}
}

func TestRabbitMQKeepsTheContract(t *testing.T) {
	t.Parallel()
	b := rabbitpeer.Shared(t, rabbitpeer.V4)
	for _, queueType := range []string{rabbitpeer.Classic, rabbitpeer.Quorum} {
		harness := adaptertest.Harness{Adapter: New(Options{}), New: func(t *testing.T) adaptertest.Fixture {
			name := b.Queue(t, queueType, nil)
			return adaptertest.Fixture{
				Endpoint: parse(t, rabbitURL(b, name)), Name: name, Remove: func() { b.DeleteQueue(t, name) },
				Publish: func(bodies []string) {
					b.PublishMany(t, "", name, len(bodies), func(i int) amqp091.Publishing {
						return amqp091.Publishing{Body: []byte(bodies[i]), DeliveryMode: amqp091.Persistent}
					})
				},
				Read: func() (bodies []string) {
					for _, d := range b.ReadAll(t, name) {
						bodies = append(bodies, string(d.Body))
					}
					return bodies
				},
				Untakable: []message.Message{hugeProperty, {Body: make([]byte, 17<<20)}},
			}
		}}
		t.Run(queueType+"_source", func(t *testing.T) { adaptertest.Source(t, harness) })
		t.Run(queueType+"_target", func(t *testing.T) { adaptertest.Target(t, harness) })
	}
}
