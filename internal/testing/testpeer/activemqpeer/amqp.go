package activemqpeer

import (
	"context"
	"testing"

	"github.com/Azure/go-amqp"
)

// AMQP is a plain client of AMQP 1.0 for one queue or topic. It shares no code with Ferry's.
type AMQP struct {
	t          testing.TB
	broker     *Broker
	kind, name string
}

// AMQP takes "queue" or "topic" for the kind.
func (b *Broker) AMQP(t testing.TB, kind, name string) AMQP { return AMQP{t, b, kind, name} }

func (c AMQP) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatalf("%s %s: %v", c.kind, c.name, err)
	}
}

func (c AMQP) do(clientID string, use func(ctx context.Context, s *amqp.Session, address string)) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	conn, err := amqp.Dial(ctx, "amqp://"+c.broker.AMQPAddress, &amqp.ConnOptions{SASLType: amqp.SASLTypePlain(User, Password), ContainerID: clientID})
	c.must(err)
	defer conn.Close()
	session, err := conn.NewSession(ctx, nil)
	c.must(err)
	prefix, _ := conn.Properties()[c.kind+"-prefix"].(string)
	use(ctx, session, prefix+c.name)
	c.must(session.Close(ctx))
}

// Publish sends persistent messages with these bodies, and with these properties unless they are nil.
func (c AMQP) Publish(bodies []string, properties map[string]string) {
	c.t.Helper()
	messages := make([]*amqp.Message, len(bodies))
	for i, body := range bodies {
		messages[i] = &amqp.Message{Data: [][]byte{[]byte(body)}, ApplicationProperties: map[string]any{}}
		for name, value := range properties {
			messages[i].ApplicationProperties[name] = value
		}
	}
	c.Send(messages...)
}

// Send makes the messages persistent, and returns once the broker has them.
func (c AMQP) Send(messages ...*amqp.Message) {
	c.t.Helper()
	c.do("", func(ctx context.Context, s *amqp.Session, address string) {
		sender, err := s.NewSender(ctx, address, &amqp.SenderOptions{TargetCapabilities: []string{c.kind}})
		c.must(err)
		receipts := make([]amqp.SendReceipt, len(messages))
		for i, m := range messages {
			m.Header = &amqp.MessageHeader{Durable: true, Priority: 4}
			receipts[i], err = sender.SendWithReceipt(ctx, m, nil)
			c.must(err)
		}
		for i := range receipts {
			state, err := receipts[i].Wait(ctx)
			if _, accepted := state.(*amqp.StateAccepted); !accepted {
				c.t.Fatalf("%s %s: the outcome is %+v: %v", c.kind, c.name, state, err)
			}
		}
	})
}

// Take empties a queue, and gives its bodies.
func (c AMQP) Take() []string {
	c.t.Helper()
	return c.takeAll("", &amqp.ReceiverOptions{})
}

// takeAll publishes a message to find the end, since a broker's count can be behind.
func (c AMQP) takeAll(clientID string, options *amqp.ReceiverOptions) []string {
	c.t.Helper()
	last := Name("last")
	c.Publish([]string{last}, nil)
	bodies := c.receive(clientID, options, func(bodies []string) bool { return len(bodies) > 0 && bodies[len(bodies)-1] == last })
	return bodies[:len(bodies)-1]
}

// Subscribe subscribes to a topic for good. take gives what has arrived.
func (c AMQP) Subscribe() (take func() []string) {
	c.t.Helper()
	name := Name("reader")
	options := &amqp.ReceiverOptions{Name: name, SourceDurability: amqp.DurabilityUnsettledState, SourceExpiryPolicy: amqp.ExpiryPolicyNever}
	c.receive(name, options, func([]string) bool { return true })
	return func() []string { return c.takeAll(name, options) }
}

func (c AMQP) receive(clientID string, options *amqp.ReceiverOptions, done func(bodies []string) bool) (bodies []string) {
	c.t.Helper()
	c.do(clientID, func(ctx context.Context, s *amqp.Session, address string) {
		options.Credit, options.SourceCapabilities = 500, []string{c.kind}
		receiver, err := s.NewReceiver(ctx, address, options)
		for c.must(err); !done(bodies); {
			m, err := receiver.Receive(ctx, nil)
			c.must(err)
			text, _ := m.Value.(string)
			bodies = append(bodies, text+string(m.GetData()))
			c.must(receiver.AcceptMessage(ctx, m))
		}
	})
	return bodies
}
