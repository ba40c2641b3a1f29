package config

import (
	"strings"
	"testing"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/nats"
	"github.com/ferry/ferry/adapters/rabbitmq"
	"github.com/ferry/ferry/internal/engine/localend"
)

func TestTwoBridgesCannotShareASubscription(t *testing.T) {
	for bridges, clash := range map[string]bool{
		`a: {source: "amqp://h?exchange=x", subscription: s}, b: {source: "amqp://h?exchange=y", subscription: s}`: true,
		`p.q: {source: "nats://h?stream=S"}, p_q: {source: "nats://h?stream=S"}`:                                   true,
		`p.q: {source: "nats://h?stream=S&core=false"}, p_q: {source: "nats://h?stream=S"}`:                        true,
		`a: {source: "nats://h?stream=S"}, b: {source: "nats://h?stream=S"}`:                                       false,
		`a: {source: "nats://h?stream=S", subscription: s}, b: {source: "nats://h?stream=T", subscription: s}`:     false,
	} {
		files{"ferry.yaml": "defaults: {bridges: {target: 'amqp://t?queue=q'}}\nbridges: {" + bridges + "}"}.write(t)
		_, err := Load("ferry.yaml", Checks{Adapters: map[string]adapters.Adapter{"amqp": rabbitmq.New(rabbitmq.Options{}), "nats": nats.New(nats.Options{})}})
		if clash != (err != nil) || clash && !strings.Contains(err.Error(), "has the same subscription") {
			t.Errorf("%s: %v", bridges, err)
		}
	}
}

func TestTwoBridgesCannotSplitAQueue(t *testing.T) {
	for bridges, clash := range map[string]bool{
		`a: {source: "amqp://h,i?queue=x"}, b: {source: "amqps://i,h/%2F?queue=x&create=true"}`:                 true,
		`a: {source: "queue:x"}, b: {source: "queue:x", selector: "n = 1"}`:                                     true,
		`a: {source: "queue:x", selector: "n = 1"}, b: {source: "queue:x", selector: "n = 1"}`:                  true,
		`a: {source: "queue:x", selector: "n = 1"}, b: {source: "queue:x", selector: "n = 2", unmatched: drop}`: true,
		`a: {source: "queue:x", selector: "n = 1"}, b: {source: "queue:x", selector: "n = 2"}`:                  false,
		`a: {source: "queue:x"}, b: {source: "queue:x", started: false}`:                                        false,
		`a: {source: "amqp://h/one?queue=x"}, b: {source: "amqp://h/two?queue=x"}`:                              false,
	} {
		files{"ferry.yaml": "defaults: {bridges: {target: 'amqp://t?queue=q'}}\nbridges: {" + bridges + "}"}.write(t)
		amqp := rabbitmq.New(rabbitmq.Options{})
		_, err := Load("ferry.yaml", Checks{Adapters: map[string]adapters.Adapter{"amqp": amqp, "amqps": amqp, "queue": localend.New(nil)}})
		if clash != (err != nil) || clash && !strings.Contains(err.Error(), "bridges.b.source: bridge a takes from the same queue") {
			t.Errorf("%s: %v", bridges, err)
		}
	}
}
