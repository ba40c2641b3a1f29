package config

import (
	"testing"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/client/access"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/saf"
	"github.com/ferry/ferry/qos"
)

func TestEveryKeyOfATopicReachesItsField(t *testing.T) {
	got := load(t, `
auto_create: yes
topics:
  jms/prices:
    quota: {messages: 5, bytes: 6KiB}
    send_timeout: 2s
    thresholds: {high: 50%, low: 12.5 %}
    flow_control: {min: 1, max: 2, interval: 3s, steps: 4}
    max_message_size: 1KiB
    ttl: 1d
    override: {priority: 0, ttl: 0, delay: 5s, persistent: false}
    on_expiry: Redirect
    redelivery: {delay: 7s, limit: 0}
    error_destination: {queue: errors}
    on_full: drop_oldest
    subscription_expiry: 8s
`).Broker
	want := queues.Settings{
		SendTimeout: 2 * time.Second, MaxMessageSize: 1024, TTL: 24 * time.Hour, OnExpiry: queues.Redirect,
		ErrorQueue: "errors", DropOldest: true, SubscriptionExpiry: 8 * time.Second,
	}
	want.Quota.Messages, want.Quota.Bytes = 5, 6<<10
	want.Thresholds.High, want.Thresholds.Low = 0.5, 0.125
	want.FlowControl.Min, want.FlowControl.Max, want.FlowControl.Interval, want.FlowControl.Steps = 1, 2, 3*time.Second, 4
	want.Override.Priority, want.Override.Persistent = new(uint8), new(false)
	want.Override.TTL, want.Override.Delay = new(time.Duration), new(5*time.Second)
	want.Redelivery.Delay, want.Redelivery.Limit = 7*time.Second, new(0)
	same(t, got, queues.Options{AutoCreate: true, Destinations: map[queues.Destination]queues.Settings{
		queues.Topic("jms/prices"): want, queues.Queue("errors"): queues.Defaults(),
	}})
}

func TestEveryKeyOfAnImportedDestinationReachesItsField(t *testing.T) {
	c := load(t, `
defaults: {saf: {retry: {base: 1s, max: 9s}, ttl: 1h}, queues: {send_timeout: 1m}}
saf:
  hq:
    target: amqp://b
    qos: at-least-once
    non_persistent_qos: exactly-once
    allow_degradation: true
    window: {size: 5, interval: 6s}
    retry: {multiplier: 1.5, max: 7s}
    on_expiry: forward
    in_doubt: resend
    rate_limit: {messages: 8, bytes: 9}
    reply_to: /queue/r
    notes: n
`)
	want := saf.Defaults()
	want.Name, want.Target = "hq", adapters.Endpoint{Scheme: "amqp", Hosts: []string{"b"}, Params: map[string]string{}}
	want.QoS, want.NonPersistentQoS, want.AllowDegradation, want.InDoubt = qos.DuplicateOkay, qos.ExactlyOnce, true, engine.Resend
	want.Window.Size, want.Window.Interval = 5, 6*time.Second
	want.Retry.Base, want.Retry.Multiplier, want.Retry.Max = time.Second, 1.5, 7*time.Second
	want.Queue.TTL, want.Queue.OnExpiry = time.Hour, queues.Forward
	want.RateLimit, want.ReplyTo, want.Notes = engine.RateLimit{Messages: 8, Bytes: 9}, "/queue/r", "n"
	same(t, c.Imported, []saf.Config{want})
	same(t, c.Broker.Destinations[queues.Queue("hq")], want.Queue)
}

func TestWhatIsNamedExistsWithTheDefaults(t *testing.T) {
	c := load(t, `
defaults: {queues: {ttl: 1s}, topics: {ttl: 2s}}
queues: {bare, empty: , own: {ttl: 3s, error_destination: "queue:errors"}}
topics:
  news:
endpoints: {named: "topic:in", unused: "queue:never"}
saf: {out: {target: {topic: far}}}
bridges:
  a: {source: named, target: queue:out}
  b: {source: {queue: own}, target: "QUEUE:new"}
`)
	ttls := map[string]time.Duration{}
	for d, s := range c.Broker.Destinations {
		ttls[d.String()] = s.TTL / time.Second
	}
	same(t, ttls, map[string]time.Duration{
		"queue:bare": 1, "queue:empty": 1, "queue:own": 3, "queue:errors": 1, "queue:out": 0, "queue:new": 1,
		"topic:news": 2, "topic:in": 2, "topic:far": 2,
	})
	same(t, []time.Duration{c.Broker.QueueDefaults.TTL, c.Broker.TopicDefaults.TTL}, []time.Duration{time.Second, 2 * time.Second})
}

func TestFlowControlGivenInPartIsOn(t *testing.T) {
	all := load(t, "queues: {part: {flow_control: {min: 7}}, none: {flow_control: }, off: {flow_control: {max: 0}}}").Broker.Destinations
	want := queues.Defaults().FlowControl
	same(t, all[queues.Queue("none")].FlowControl, want)
	same(t, all[queues.Queue("off")].FlowControl, want)
	want.Min, want.Max, want.Interval, want.Steps = 7, 500, time.Minute, 10
	same(t, all[queues.Queue("part")].FlowControl, want)
}

func TestAUserLetsListenersLeaveLoopback(t *testing.T) {
	c := files{"a.token": "\ufeffone\r\n", "ferry.yaml": `
listen: {http: ":7380", stomp: "0.0.0.0:61613"}
users:
  a: {token_file: a.token, send: [hq-*, "Topic:*"], receive: prices}
  b: {token: two, role: Admin}
`}.load(t, "ferry.yaml")
	same(t, c.Listen, Listen{HTTP: ":7380", STOMP: "0.0.0.0:61613"})
	same(t, []string{reveal(t, c.Users[0].Token), reveal(t, c.Users[1].Token)}, []string{"one", "two"})
	c.Users[0].Token, c.Users[1].Token = adapters.Secret{}, adapters.Secret{}
	same(t, c.Users, []access.User{{Name: "a", Send: []string{"hq-*", "topic:*"}, Receive: []string{"prices"}}, {Name: "b", Role: access.Admin}})
}

func TestOneSlipInADestinationOrUserIsOneMistake(t *testing.T) {
	const imported = "saf: {a: {target: 'amqp://b'}}\n"
	for text, want := range map[string]string{
		"queues: {a: {thresholds: {high: 0.8}}}":                      "1: queues.a.thresholds.high: 0.8 is not a percentage",
		"queues: {a: {thresholds: {high: 50%}}}":                      "1: queues.a.thresholds.low: must be below",
		"queues: {a: {override: {priority: 10}}}":                     "1: queues.a.override.priority: must be from 0 to 9",
		"queues: {a: {on_expiry: forward}}":                           `1: queues.a.on_expiry: "forward" is not a choice`,
		"queues: {a: {on_expiry: redirect}}":                          "1: queues.a.on_expiry: redirect needs an error_destination",
		"queues: {a: {on_full: block}}":                               `1: queues.a: unknown key "on_full"`,
		"queues: {a: {on_expiry: redirect, error_destination: oops}}": `1: queues.a.error_destination: "oops" is not the name of any endpoint`,
		"queues: {a: {error_destination: 'topic:t'}}":                 "1: queues.a.error_destination: must be a queue",
		"queues: {a: {error_destination: {queue: 'a*'}}}":             "1: queues.a.error_destination: queue",
		"queues: {ferry.a: }":                                         "1: queues.ferry.a: names that begin",
		"topics: [a]":                                                 "1: topics: expected a map",
		"defaults: {topics: {max_message_size: 0}}":                   "1: defaults.topics.max_message_size: must be",
		"defaults: {queues: {max_message_size: 0}}\nqueues: {a, b}":   "1: defaults.queues.max_message_size: must be",
		"saf:\n  a:\n":                                                 "2: saf.a: has no target",
		"saf: {a: {target: 'queue:a'}}":                                "1: saf.a.target: is the same as the source",
		"saf: {a: {target: 'amqp://b', retry: {base: 1h}}}":            "1: saf.a.retry.max: must be at least retry.base",
		"saf: {a: {target: 'amqp://b', retry: {multiplier: '1,5'}}}":   `1: saf.a.retry.multiplier: "1,5" is not a number`,
		"saf: {a: {target: 'amqp://b', window: {size: 0}}}":            "1: saf.a.window.size: must be from 1",
		imported + "queues: {a}":                                       "1: saf.a: a queue has this name too",
		imported + "bridges: {b: {source: queue:a, target: queue:c}}":  "2: bridges.b.source: is an imported destination",
		"queues: {a}\nbridges: {b: {source: a, target: queue:c}}":      `2: bridges.b.source: "a" is a queue`,
		"bridges: {b: {source: queue:ferry.a, target: queue:c}}":       "1: bridges.b.source: names that begin",
		"listen: {stomp: ':61613'}":                                    `1: listen.stomp: ":61613" is not on loopback`,
		"listen: {stomp: '127.0.0.1:7380'}":                            "1: listen.stomp: listen.http has the same",
		"listen: {tls: {cert: ferry.yaml}}":                            "1: listen.tls: needs both cert and key",
		"listen: {tls: {cert: ferry.yaml, key: ferry.yaml}}":           "1: listen.tls.cert: ferry.yaml holds no certificate",
		"listen: {http: ':7380'}\nusers: {a: {role: admin}}":           "2: users.a: has no token",
		"users: {a: {token: '${FERRY_TEST_UNSET:-}'}}":                 "1: users.a.token: has no token",
		"users: {a: {token: x, token_file: ferry.yaml}}":               "1: users.a.token_file: token is set too",
		"users:\n  a: {token: s3cret}\n  b: {token: s3cret}":           "3: users.b.token: user a has the same token",
		"users: {a: s3cret}":                                           "1: users.a: expected a map",
		"users:\n  a:\n    token: x\n    send: orders, prices\n":       `4: users.a.send: the value has a ">" or ","`,
		"users:\n  a:\n    token: x\n    receive: [ok, /queue/orders]": "4: users.a.receive: the value is in the form that STOMP uses",
	} {
		files{"ferry.yaml": text}.expect(t, "ferry.yaml:"+want)
	}
}
