package amqp10

import (
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/wire/amqp"
	"github.com/ferry/ferry/internal/wire/jms"
)

// paths are how Ferry spells a JMS destination as a reply address, as ActiveMQ does over STOMP.
var paths = [...]string{amqp.Queue: "/queue/", amqp.Topic: "/topic/", amqp.TemporaryQueue: "/remote-temp-queue/", amqp.TemporaryTopic: "/remote-temp-topic/"}

func pathOf(a amqp.Address) string { return paths[a.Kind] + a.Name }

// read gives a message that has come at this time.
func (b broker) read(payload []byte, now time.Time) message.Message {
	m, carried, err := b.plain(payload, now)
	if err != nil {
		m = message.Message{Body: payload}
		adapters.SetAside(&m, adapters.Unreadable, err.Error()+"; the body is the whole message in AMQP's encoding")
	} else if carried != "" {
		message.Restore(&m, carried)
	}
	return m
}

// plain gives a message apart from its carry header.
func (b broker) plain(payload []byte, now time.Time) (m message.Message, carried string, err error) {
	m, addresses, err := amqp.Decode(payload, now)
	if reply := addresses.ReplyTo; reply.Name != "" {
		for kind, prefix := range b.prefixes {
			if name, has := strings.CutPrefix(addresses.ReplyTo.Name, prefix); has && prefix != "" {
				reply = amqp.Address{Name: name, Kind: kind}
			}
		}
		m.ReplyTo = pathOf(reply)
	}
	m.Properties = slices.DeleteFunc(m.Properties, func(p message.Property) bool {
		if p.Name == message.CarryHeader {
			carried = message.Text(p.Value)
		}
		return p.Name == message.CarryHeader
	})
	switch b.product {
	case activeMQ:
		jms.SortProperties(m.Properties)
	case rabbitMQ:
		amqp.DropAnnotations(&m, isRabbitMQs)
	}
	if b.product != rabbitMQ {
		jms.KeepBytes(&m)
	}
	return m, carried, err
}

func without(native message.Map, names ...string) message.Map {
	return slices.DeleteFunc(slices.Clone(native), func(p message.Property) bool { return slices.Contains(names, p.Name) })
}

// write leaves the broker nothing to add or change, so that Carry sees the message as it will be delivered.
func (b broker) write(m *message.Message, p place, now time.Time) (amqp.Payload, error) {
	out := *m
	out.DeliveryCount = 0
	if !out.DeliverAt.After(now) {
		out.DeliverAt = time.Time{} // a broker puts a message that it has scheduled out of order
	}
	if p.detectText && b.product != rabbitMQ && jms.LooksLikeText(m) {
		out.BodyKind = message.TextBody
	}
	out.Properties = without(m.Properties, message.CarryHeader, message.HopsHeader)
	amqp.DropAnnotations(&out, b.actsOn)
	switch b.product {
	case activeMQ:
		fitActiveMQ(&out, now)
	case artemis:
		out.Properties = slices.DeleteFunc(out.Properties, upsetsArtemis)
	case rabbitMQ: // which checks it against the login
		out.Native = without(out.Native, amqp.NativeUserID)
	}
	addresses := amqp.Addresses{To: amqp.Address{Name: b.address(p.Address), Kind: p.Kind}, ReplyTo: b.replyAddress(m.ReplyTo)}
	payload := amqp.Encode(&out, addresses, now)
	plain, _, err := b.plain(slices.Concat(payload[:]...), now)
	if carried := message.Carry(m, &plain); carried != "" && err == nil {
		out.Properties = append(out.Properties, message.Property{Name: message.CarryHeader, Value: message.String(carried)})
		if payload = amqp.Encode(&out, addresses, now); len(payload[0])+len(payload[2]) > amqp.MaxHead {
			err = amqp.ErrLargeHead
		}
	}
	return payload, err
}

// actsOn is true of an annotation that a broker would refuse, or would schedule, repeat or route the message by.
func (b broker) actsOn(key string) bool {
	if b.product == rabbitMQ && (isRabbitMQs(key) || !strings.HasPrefix(key, "x-")) {
		return true
	}
	return key == "" || key == "x-opt-routing-type" || strings.HasPrefix(key, "x-opt-delivery-")
}

// isRabbitMQs is true of an annotation that RabbitMQ adds at a delivery. The others are a sender's, and include headers that begin "x-".
func isRabbitMQs(key string) bool {
	return slices.Contains([]string{"x-exchange", "x-routing-key", "x-cc", "x-delivery-count", "x-acquired-count"}, key) || strings.HasPrefix(key, "x-opt-rabbitmq-")
}

// upsetsArtemis is true of one of its own properties, with a type that it cannot read or a time that it has acted on before.
func upsetsArtemis(p message.Property) bool {
	switch p.Value.(type) {
	case message.String, message.Untyped:
		return p.Name == "_AMQ_SCHED_DELIVERY"
	}
	return p.Name == "_AMQ_SCHED_DELIVERY" || p.Name == "_AMQ_DUPL_ID"
}

// replyAddress leaves out an address that the broker would alter, or choke on.
func (b broker) replyAddress(path string) amqp.Address {
	a := amqp.Address{Name: path}
	if b.product == rabbitMQ {
		return a
	}
	for kind := amqp.Queue; kind <= amqp.TemporaryTopic; kind++ {
		if name, has := strings.CutPrefix(path, paths[kind]); has {
			a = amqp.Address{Name: name, Kind: kind}
		}
	}
	if b.product == activeMQ && a.Kind == amqp.Unsaid {
		a.Kind = amqp.Queue
	}
	if a.Name == "" || len(a.Name) > maxName || !b.isOneName(a.Name) {
		return amqp.Address{}
	}
	return amqp.Address{Name: b.address(a), Kind: a.Kind}
}

// maxJavaText is what fits the 64 KiB that ActiveMQ has for a field or a name, however that encodes it.
const maxJavaText = 20_000

// fitActiveMQ does what ActiveMQ would, since that keeps each message in the form of JMS.
func fitActiveMQ(m *message.Message, now time.Time) {
	if m.Priority = new(jms.Priority(m)); m.Timestamp.UnixMilli() <= 0 {
		m.Timestamp = now
	}
	for _, text := range []*string{&m.ID, &m.CorrelationID, &m.Type, &m.UnitOfOrder} {
		if len(*text) > maxJavaText {
			*text = ""
		}
	}
	if m.ID == "" {
		m.ID = "ID:" + rand.Text()
	}
	m.Properties = slices.DeleteFunc(m.Properties, func(p message.Property) bool {
		return p.Name == "" || len(p.Name) > maxJavaText || jms.ActiveMQActsOn(p.Name) || strings.HasPrefix(p.Name, "JMS_AMQP_")
	})
	for i, p := range m.Properties {
		m.Properties[i].Value = jmsValue(p.Value)
	}
}

// jmsValue gives the nearest value that a property can have in JMS.
func jmsValue(v message.Value) message.Value {
	switch v := v.(type) {
	case message.Uint8:
		return message.Int16(v)
	case message.Uint16:
		return message.Int32(v)
	case message.Uint32:
		return message.Int64(v)
	case nil, message.Bool, message.Int8, message.Int16, message.Int32, message.Int64, message.Float32, message.Float64:
		return v
	}
	return message.String(strings.ToValidUTF8(message.Text(v), "\uFFFD"))
}
