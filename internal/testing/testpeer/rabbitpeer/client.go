package rabbitpeer

import (
	"crypto/rand"
	"maps"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// The types of queue.
const (
	Classic = "classic"
	Quorum  = "quorum"
)

const (
	// window is how many messages may be unconfirmed or unacknowledged.
	window = 2000
	// patience is how long a read waits for the next message.
	patience = time.Minute
)

// Name gives a name that nothing on the broker has.
func Name(prefix string) string { return prefix + "-" + strings.ToLower(rand.Text()[:10]) }

// Do lends a channel of the plain client, and fails the test on an error.
func (b *Broker) Do(t testing.TB, use func(*amqp.Channel) error) {
	t.Helper()
	conn, err := b.connection()
	if err != nil {
		t.Fatalf("RabbitMQ %s: %v", b.Version, err)
	}
	ch, err := conn.Channel()
	if err != nil {
		t.Fatalf("RabbitMQ %s: %v", b.Version, err)
	}
	defer ch.Close()
	if err := use(ch); err != nil {
		t.Fatalf("RabbitMQ %s: %v", b.Version, err)
	}
}

// Queue declares a new durable queue, Classic or Quorum, until the test ends.
func (b *Broker) Queue(t testing.TB, kind string, args amqp.Table) string {
	t.Helper()
	name := Name(kind)
	b.DeclareQueue(t, name, kind, args)
	return name
}

// DeclareQueue is Queue for a given name.
func (b *Broker) DeclareQueue(t testing.TB, name, kind string, args amqp.Table) {
	t.Helper()
	all := amqp.Table{"x-queue-type": kind}
	maps.Copy(all, args)
	b.Do(t, func(ch *amqp.Channel) error {
		_, err := ch.QueueDeclare(name, true, false, false, false, all)
		return err
	})
	t.Cleanup(func() { _ = b.deleteQueue(name) }) // which only makes room
}

// DeleteQueue removes a queue, if it is there.
func (b *Broker) DeleteQueue(t testing.TB, name string) {
	t.Helper()
	if err := b.deleteQueue(name); err != nil {
		t.Fatalf("RabbitMQ %s: deleting queue %s: %v", b.Version, name, err)
	}
}

// deleteQueue spares the connection that all tests share, since RabbitMQ 3.10 can
// answer by closing it with an internal error.
func (b *Broker) deleteQueue(name string) error {
	conn, err := amqp.Dial("amqp://" + b.Address)
	if err != nil {
		return err
	}
	defer conn.Close()
	ch, err := conn.Channel()
	if err == nil {
		_, err = ch.QueueDelete(name, false, false, false)
	}
	return err
}

// HasQueue says whether the queue exists.
func (b *Broker) HasQueue(t testing.TB, name string) (found bool) {
	t.Helper()
	b.Do(t, func(ch *amqp.Channel) error {
		_, err := ch.QueueDeclarePassive(name, false, false, false, false, nil)
		refusal, _ := err.(*amqp.Error) //nolint:errorlint // the library does not wrap it
		if refusal == nil {
			found = true
			return err
		}
		found = refusal.Code != amqp.NotFound
		return nil
	})
	return found
}

// Exchange declares a new durable exchange, such as a "topic". It is not deleted when
// the test ends, since the test may have done that: RabbitMQ 4.2 can answer a second
// delete by closing the connection, which all tests share.
func (b *Broker) Exchange(t testing.TB, kind string) string {
	t.Helper()
	name := Name(kind)
	b.Do(t, func(ch *amqp.Channel) error { return ch.ExchangeDeclare(name, kind, true, false, false, false, nil) })
	return name
}

// Bind routes an exchange's messages with this key to a queue.
func (b *Broker) Bind(t testing.TB, queue, exchange, key string) {
	t.Helper()
	b.Do(t, func(ch *amqp.Channel) error { return ch.QueueBind(queue, key, exchange, false, nil) })
}

// Publish sends messages and waits for their confirms. To reach a queue, give no
// exchange and the queue's name as the key.
func (b *Broker) Publish(t testing.TB, exchange, key string, messages ...amqp.Publishing) {
	t.Helper()
	b.PublishMany(t, exchange, key, len(messages), func(i int) amqp.Publishing { return messages[i] })
}

// PublishMany is Publish for messages 0 to count-1, made as they are needed.
func (b *Broker) PublishMany(t testing.TB, exchange, key string, count int, message func(i int) amqp.Publishing) {
	t.Helper()
	b.Do(t, func(ch *amqp.Channel) error {
		t.Helper()
		err := ch.Confirm(false)
		confirms := make([]*amqp.DeferredConfirmation, window)
		for i := 0; err == nil && i < count+window; i++ {
			if i >= window && !confirms[i%window].Wait() {
				t.Fatalf("RabbitMQ %s did not confirm message %d to %q", b.Version, i-window, key)
			}
			if i < count {
				confirms[i%window], err = ch.PublishWithDeferredConfirm(exchange, key, false, false, message(i))
			}
		}
		return err
	})
}

// Count gives the number of messages that are ready in a queue. Those that a
// consumer holds are not among them.
func (b *Broker) Count(t testing.TB, queue string) int {
	t.Helper()
	return b.Inspect(t, queue).Messages
}

// Inspect gives a queue's counts of ready messages and of consumers.
func (b *Broker) Inspect(t testing.TB, queue string) (q amqp.Queue) {
	t.Helper()
	b.Do(t, func(ch *amqp.Channel) (err error) {
		q, err = ch.QueueDeclarePassive(queue, false, false, false, false, nil)
		return err
	})
	return q
}

// ReadAll takes the messages that are ready in a queue.
func (b *Broker) ReadAll(t testing.TB, queue string) []amqp.Delivery {
	t.Helper()
	return b.Read(t, queue, b.Count(t, queue))
}

// Read waits for count messages and takes them.
func (b *Broker) Read(t testing.TB, queue string, count int) []amqp.Delivery {
	t.Helper()
	var all []amqp.Delivery
	b.ReadEach(t, queue, count, func(d amqp.Delivery) { all = append(all, d) })
	return all
}

// ReadEach is Read for more messages than are worth keeping.
func (b *Broker) ReadEach(t testing.TB, queue string, count int, visit func(amqp.Delivery)) {
	t.Helper()
	if count == 0 {
		return
	}
	b.Do(t, func(ch *amqp.Channel) error {
		t.Helper()
		if err := ch.Qos(min(count, window), 0, false); err != nil {
			return err
		}
		deliveries, err := ch.Consume(queue, "plain", false, false, false, false, nil)
		timer := time.NewTimer(patience)
		defer timer.Stop()
		for got := 1; err == nil && got <= count; got++ {
			select {
			case <-timer.C:
				t.Fatalf("queue %s gave %d of %d messages", queue, got-1, count)
			case d, open := <-deliveries:
				if !open {
					return amqp.ErrClosed
				}
				visit(d)
				timer.Reset(patience)
				// An ack makes room for more, so none may reach past count: a
				// quorum queue can put what is given back behind the rest.
				switch beyond := count - got - window; {
				case got == count:
					if err = ch.Cancel("plain", false); err == nil {
						err = d.Ack(true)
					}
				case beyond == 0, beyond > 0 && got%(window/4) == 0:
					err = d.Ack(true)
				}
			}
		}
		if err == nil {
			// The queue answers this only after it has applied the acks.
			_, err = ch.QueueDeclarePassive(queue, false, false, false, false, nil)
		}
		return err
	})
}
