// Package fidelity_test sends random messages through every pair of real brokers.
package fidelity_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"pgregory.net/rapid"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/amqp10"
	"github.com/ferry/ferry/adapters/ferry"
	"github.com/ferry/ferry/adapters/kafka"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/adapters/nats"
	"github.com/ferry/ferry/adapters/rabbitmq"
	"github.com/ferry/ferry/adapters/stomp"
	"github.com/ferry/ferry/internal/testing/testpeer/activemqpeer"
	"github.com/ferry/ferry/internal/testing/testpeer/kafkapeer"
	"github.com/ferry/ferry/internal/testing/testpeer/messagegen"
	"github.com/ferry/ferry/internal/testing/testpeer/natspeer"
	"github.com/ferry/ferry/internal/testing/testpeer/rabbitpeer"
)

func TestMain(m *testing.M) {
	defer rabbitpeer.Stop()
	defer activemqpeer.Stop()
	m.Run()
}

// brokers each make a new endpoint.
var brokers = map[string]func(*testing.T) (adapters.Adapter, string){
	"RabbitMQ": func(t *testing.T) (adapters.Adapter, string) {
		b := rabbitpeer.Shared(t, rabbitpeer.V3)
		return rabbitmq.New(rabbitmq.Options{}), b.URL("queue=" + b.Queue(t, rabbitpeer.Classic, nil))
	},
	"JetStream": func(t *testing.T) (adapters.Adapter, string) {
		return nats.New(nats.Options{}), natspeer.Start(t, natspeer.Options{}).NewStream(t, jetstream.StreamConfig{}).URL()
	},
	"Kafka": func(t *testing.T) (adapters.Adapter, string) {
		return kafka.New(kafka.Options{}), kafkapeer.Start(t, kafkapeer.Options{}).NewTopic(t, 1).URL()
	},
	"Ferry": func(t *testing.T) (adapters.Adapter, string) {
		return ferry.New(ferry.Options{}), "ferry://" + startFerry(t) + "?queue=orders"
	},
	"Artemis": func(t *testing.T) (adapters.Adapter, string) {
		return amqp10.New(amqp10.Options{}), activemqpeer.SharedArtemis(t).AMQPURL("queue=" + activemqpeer.Name("fidelity"))
	},
	"ActiveMQ-AMQP": func(t *testing.T) (adapters.Adapter, string) {
		b := activemqpeer.Shared6(t)
		return amqp10.New(amqp10.Options{}), strings.Replace(b.AMQPURL("queue="+activemqpeer.Name("fidelity")), b.AMQPAddress, b.ConvertingAddress, 1)
	},
	"RabbitMQ-AMQP": func(t *testing.T) (adapters.Adapter, string) {
		b := rabbitpeer.Shared(t, rabbitpeer.V4)
		return amqp10.New(amqp10.Options{}), "amqp10://guest:guest@" + b.Address + "?queue=" + b.Queue(t, rabbitpeer.Classic, nil)
	},
	"ActiveMQ": func(t *testing.T) (adapters.Adapter, string) {
		return stomp.New(stomp.Options{}), activemqpeer.Shared(t).URL("queue=" + activemqpeer.Name("fidelity"))
	},
}

// delays has those that would wait for a time of delivery. Their adapters' tests show that it arrives.
var delays = map[string]bool{"Ferry": true, "Artemis": true, "ActiveMQ-AMQP": true}

func TestAMessageSurvivesATripThroughAnyBrokerAndBack(t *testing.T) {
	for homeName, openHome := range brokers {
		for awayName, openAway := range brokers {
			t.Run(homeName+"_through_"+awayName, func(t *testing.T) {
				t.Parallel()
				home, away := newStop(t, openHome), newStop(t, openAway)
				rapid.Check(t, func(t *rapid.T) {
					m := messagegen.Message().Draw(t, "message")
					if !m.Expires.IsZero() {
						m.Expires = time.Now().Add(time.Hour)
					}
					if m.Timestamp.IsZero() && (homeName == "JetStream" || awayName == "JetStream") {
						m.Timestamp = time.Unix(1e9, 0).UTC() // a stream would give it its own time
					}
					if delays[homeName] || delays[awayName] {
						m.DeliverAt = time.Time{}
					}
					left := home.pass(t, m)
					back := home.pass(t, away.pass(t, left))
					for _, want := range []message.Message{m, left} {
						if diff := messagegen.Diff(lasting(want), lasting(back)); diff != "" {
							t.Fatal(diff)
						}
					}
					if drift := back.Expires.Sub(m.Expires).Abs(); drift > time.Minute {
						t.Fatalf("its expiry moved by %s", drift)
					}
				})
			})
		}
	}
}

// lasting leaves out what describes one delivery. Text that was typed as text
// is the same as text that was not.
func lasting(m message.Message) message.Message {
	m.Subject, m.DeliveryCount, m.Expires = "", 0, time.Time{}
	m.Native = slices.DeleteFunc(slices.Clone(m.Native), func(p message.Property) bool { return p.Name == "amqp.expiration" })
	m.Properties = slices.Clone(m.Properties)
	for i, p := range m.Properties {
		if text, ok := p.Value.(message.String); ok {
			m.Properties[i].Value = message.Untyped(text)
		}
	}
	return m
}

// stop is one endpoint, open as a target and as a source.
type stop struct {
	source adapters.Source
	target adapters.Target
	sent   uint64
}

const timeout = time.Minute

func newStop(t *testing.T, open func(*testing.T) (adapters.Adapter, string)) *stop {
	adapter, url := open(t)
	endpoint, err := adapters.ParseEndpoint(url)
	check(t, err)
	name := rabbitpeer.Name("ferry.fidelity")
	link := adapters.Link{
		Endpoint: endpoint, Name: name, Subscription: name, Durable: true, Timeout: timeout,
		Warn: func(text string) { t.Error(text) },
	}
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	defer cancel()
	s := &stop{}
	s.source, err = adapter.OpenSource(ctx, link)
	check(t, err)
	t.Cleanup(func() { _ = s.source.Close() })
	s.target, err = adapter.OpenTarget(ctx, link)
	check(t, err)
	t.Cleanup(func() { _ = s.target.Close() })
	checkpoint := adapters.Checkpoint{Level: s.source.Caps().Best, Journal: name}
	_, err = s.source.Recover(ctx, checkpoint)
	check(t, err)
	_, err = s.target.Recover(ctx, checkpoint)
	check(t, err)
	return s
}

// pass sends a message to the endpoint, and takes it from there.
func (s *stop) pass(t *rapid.T, m message.Message) message.Message {
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	defer cancel()
	s.sent++
	mark := adapters.Mark{Run: 7, Number: s.sent}
	check(t, s.target.Screen(&m))
	if report := s.target.Send(ctx, []adapters.Item{{Mark: mark, Message: &m}})(); len(report.Results) != 1 || report.Results[0].Outcome != adapters.Accepted {
		t.Fatalf("%s: %+v", s.target.Caps().Name, report)
	}
	for {
		d, err := s.source.Receive(ctx, adapters.Limit{Messages: 100, Bytes: 1 << 20, Ahead: 2})
		check(t, err)
		if d.Ack == nil {
			t.Fatalf("%s gave nothing", s.source.Caps().Name)
		}
		check(t, d.Ack(ctx, mark))
		if len(d.Messages) > 0 {
			return d.Messages[0]
		}
	}
}

func check(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
