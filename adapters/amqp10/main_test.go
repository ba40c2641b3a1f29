package amqp10

import (
	"context"
	"testing"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/testing/testpeer/activemqpeer"
	"github.com/ferry/ferry/internal/testing/testpeer/rabbitpeer"
	"github.com/ferry/ferry/qos"
)

func TestMain(m *testing.M) {
	defer activemqpeer.Stop()
	defer rabbitpeer.Stop()
	m.Run()
}

func eachJMSBroker(t *testing.T, test func(*testing.T, *activemqpeer.Broker)) {
	t.Parallel()
	for name, broker := range map[string]func(testing.TB) *activemqpeer.Broker{"Artemis": activemqpeer.SharedArtemis, "ActiveMQ": activemqpeer.Shared6} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, broker(t))
		})
	}
}

func rabbitURL(b *rabbitpeer.Broker, queue string) string {
	return "amqp10://guest:guest@" + b.Address + "?queue=" + queue
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func parse(t testing.TB, url string) adapters.Endpoint {
	t.Helper()
	e, err := adapters.ParseEndpoint(url)
	must(t, err)
	return e
}

// patience ends a test that hangs.
const patience = time.Minute

func soon(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func newLink(t testing.TB, url string) adapters.Link {
	name := activemqpeer.Name("ferry.test")
	return adapters.Link{Endpoint: parse(t, url), Name: name, Subscription: name, Durable: true, Timeout: patience, Warn: func(text string) { t.Log(text) }}
}

// opened closes an end when the test is over, and recovers it at the best level that it has.
func opened[E interface {
	Recover(context.Context, adapters.Checkpoint) (adapters.Proof, error)
	Close() error
}](t testing.TB, e E, best qos.Level) (E, error) {
	t.Cleanup(func() { _ = e.Close() })
	_, err := e.Recover(soon(t), adapters.Checkpoint{Level: best})
	return e, err
}

func trySource(t testing.TB, link adapters.Link) (adapters.Source, error) {
	s, err := New(Options{}).OpenSource(soon(t), link)
	if err != nil {
		return nil, err
	}
	return opened(t, s, s.Caps().Best)
}

func tryTarget(t testing.TB, link adapters.Link) (adapters.Target, error) {
	s, err := New(Options{}).OpenTarget(soon(t), link)
	if err != nil {
		return nil, err
	}
	return opened(t, s, s.Caps().Best)
}

func openSource(t testing.TB, link adapters.Link) adapters.Source {
	t.Helper()
	s, err := trySource(t, link)
	must(t, err)
	return s
}

func openTarget(t testing.TB, link adapters.Link) adapters.Target {
	t.Helper()
	s, err := tryTarget(t, link)
	must(t, err)
	return s
}

var ample = adapters.Limit{Messages: 1000, Bytes: 1 << 20, Ahead: 2}

// take receives and acknowledges until it has n messages.
func take(t testing.TB, s adapters.Source, n int) (messages []message.Message) {
	t.Helper()
	for ctx := soon(t); len(messages) < n; {
		d, err := s.Receive(ctx, ample)
		must(t, err)
		must(t, ctx.Err())
		messages = append(messages, d.Messages...)
		must(t, d.Ack(ctx, adapters.Mark{Run: 7, Number: uint64(len(messages))}))
	}
	return messages
}

func itemsOf(messages ...message.Message) (items []adapters.Item) {
	for i := range messages {
		items = append(items, adapters.Item{Mark: adapters.Mark{Run: 7, Number: uint64(i + 1)}, Message: &messages[i]})
	}
	return items
}

func send(t testing.TB, to adapters.Target, messages ...message.Message) adapters.Report {
	return to.Send(soon(t), itemsOf(messages...))()
}

func bodiesOf(messages []message.Message) (bodies []string) {
	for _, m := range messages {
		bodies = append(bodies, string(m.Body))
	}
	return bodies
}
