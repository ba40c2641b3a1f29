package amqp10

import (
	"strings"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/testing/testpeer/activemqpeer"
	"github.com/ferry/ferry/internal/testing/testpeer/rabbitpeer"
	"github.com/ferry/ferry/qos"
)

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("want an error with %q, got: %v", words, err)
	}
}

func TestMistakesInAURLNameTheFix(t *testing.T) {
	for url, words := range map[string]string{
		"amqp10://h":                           "add queue=NAME",
		"amqp10://h?queue=a&topic=b":           "keep one",
		"amqp10://h/orders?queue=a":            "has no path",
		"amqp10://h?qeue=a":                    `did you mean "queue"`,
		"amqp10://h?queue=queue://orders":      `as "orders"`,
		"amqp10://h?queue=a%0Ab":               "one line",
		"amqp10://h?queue=a&detect_text=false": "means nothing for a source",
		"amqp10://:secret@h?queue=a":           "add the user",
	} {
		wantError(t, second(New(Options{}).DescribeSource(newLink(t, url))), words)
	}
}

func TestWhatKeepsFerryOutIsNamed(t *testing.T) {
	eachJMSBroker(t, func(t *testing.T, b *activemqpeer.Broker) {
		guest := adapters.Login{User: "guest", Password: adapters.SecretText("guest")}
		for words, change := range map[string]func(*adapters.Endpoint){
			"check the user and the password": func(e *adapters.Endpoint) { e.Login.Password = adapters.SecretText("wrong") },
			"a user and a password":           func(e *adapters.Endpoint) { e.Login = adapters.Login{} },
			"its rights on the broker":        func(e *adapters.Endpoint) { e.Login, e.Params["queue"] = guest, "open.orders" },
			"as a pattern":                    func(e *adapters.Endpoint) { e.Params["queue"] = "orders.*" },
			"check tls.ca":                    func(e *adapters.Endpoint) { e.Scheme = "amqp10s" },
		} {
			link := newLink(t, b.AMQPURL("queue=orders"))
			change(&link.Endpoint)
			wantError(t, second(tryTarget(t, link)), words)
		}
	})
}

func TestALoginWithRightsOnOneQueueWorksAtDuplicateOkay(t *testing.T) {
	eachJMSBroker(t, func(t *testing.T, b *activemqpeer.Broker) {
		var warning string
		link := newLink(t, "amqp10://guest:guest@"+b.AMQPAddress+"?queue="+activemqpeer.Name("open"))
		link.Warn = func(text string) { warning = text }
		to, err := New(Options{}).OpenTarget(soon(t), link)
		must(t, err)
		must(t, second(opened(t, to, qos.DuplicateOkay)))
		if must(t, send(t, to, text("a")).Err); !strings.Contains(warning, "max_hops") {
			t.Errorf("the warning is %q", warning)
		}
		must(t, New(Options{}).Forget(soon(t), link))
	})
}

func TestTLSAndWrongPorts(t *testing.T) {
	t.Parallel()
	b := activemqpeer.Shared6(t)
	link := newLink(t, b.AMQPURL("queue="+activemqpeer.Name("q")))
	for _, address := range []string{b.AMQPSAddress, b.OpenWireAddress} {
		link.Endpoint.Hosts = []string{address}
		wantError(t, second(tryTarget(t, link)), "no greeting of AMQP 1.0 came")
	}
	link.Endpoint.Scheme, link.Endpoint.Hosts, link.Endpoint.TLS.CA = "amqp10s", []string{b.AMQPSAddress}, b.Certs.CA
	must(t, send(t, openTarget(t, link), text("a")).Err)
}

func TestRabbitMQIsSteeredToItsOwnAdapter(t *testing.T) {
	t.Parallel()
	b := rabbitpeer.Shared(t, rabbitpeer.V4)
	caps := openSource(t, newLink(t, rabbitURL(b, b.Queue(t, rabbitpeer.Classic, nil)))).Caps()
	if caps.Best != qos.DuplicateOkay || caps.Selects || !strings.Contains(caps.Obstacle, "use amqp://") {
		t.Errorf("got %+v", caps)
	}
	wantError(t, second(trySource(t, newLink(t, "amqp10://guest:guest@"+b.Address+"?topic=news"))), "amqp://HOST?exchange=")
}

func TestARabbitMQStreamIsNoSource(t *testing.T) {
	t.Parallel()
	b := rabbitpeer.Shared(t, rabbitpeer.V4)
	wantError(t, second(trySource(t, newLink(t, rabbitURL(b, b.Queue(t, "stream", nil))))), "it is a stream")
}

func TestHeadersThatRabbitMQShowsAsAnnotationsPass(t *testing.T) {
	t.Parallel()
	b := rabbitpeer.Shared(t, rabbitpeer.V4)
	from, to := b.Queue(t, rabbitpeer.Quorum, nil), b.Queue(t, rabbitpeer.Classic, nil)
	b.Publish(t, "", from, amqp091.Publishing{Body: []byte("a"), Headers: amqp091.Table{"x-request-id": "7"}})
	target := openTarget(t, newLink(t, rabbitURL(b, to)))
	for range 300 { // more links than a session may have at once
		must(t, target.Check(soon(t)))
	}
	must(t, send(t, target, take(t, openSource(t, newLink(t, rabbitURL(b, from))), 1)...).Err)
	if got := b.Read(t, to, 1)[0].Headers; got["x-request-id"] != "7" {
		t.Errorf("the headers are %v", got)
	}
}
