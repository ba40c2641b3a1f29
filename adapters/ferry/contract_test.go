package ferry

import (
	"strings"
	"testing"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/adaptertest"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/queues"
)

func TestContract(t *testing.T) {
	t.Parallel()
	for name, h := range map[string]adaptertest.Harness{
		"queue": harness(orders, false), "topic": harness(prices, false), "queue behind a proxy": harness(orders, true),
	} {
		t.Run(name+" as source", func(t *testing.T) { t.Parallel(); adaptertest.Source(t, h) })
		t.Run(name+" as target", func(t *testing.T) { t.Parallel(); adaptertest.Target(t, h) })
	}
}

func harness(d queues.Destination, proxied bool) adaptertest.Harness {
	const largest = 300 << 10
	return adaptertest.Harness{Adapter: New(Options{}), New: func(t *testing.T) adaptertest.Fixture {
		f := newFar(t, withSettings(func(s *queues.Settings) { s.MaxMessageSize = largest }))
		reader := queues.Selection{From: d}
		if d.Topic {
			reader.Subscription = "reader"
			s := f.session(queues.SessionOptions{})
			_, err := s.Consume(d, queues.ConsumerOptions{Subscription: reader.Subscription, Durable: true})
			must(t, err)
			s.Close()
		}
		base := f.address
		if proxied {
			base = reverseProxy(t, f, 1<<20)
		}
		return adaptertest.Fixture{
			Endpoint: endpoint(t, "ferry://"+base+"?"+strings.Replace(d.String(), ":", "=", 1)), Name: d.Name,
			Publish:     func(bodies []string) { f.publish(d, bodies...) },
			Read:        func() []string { return f.bodies(reader) },
			Untakable:   []message.Message{{Body: make([]byte, largest+1)}},
			Bookkeeping: func(l adapters.Link) []string { return f.bookkeeping(d, l) },
			Remove: func() {
				delete(f.destinations, d)
				f.moveTo(t.TempDir())
			},
		}
	}}
}

func (f *far) bookkeeping(d queues.Destination, l adapters.Link) (names []string) {
	for _, role := range []string{"source", "target"} {
		s, name := f.session(queues.SessionOptions{}), "link.."+l.Name+" "+role+" "+d.String()
		if note, err := s.Claim(name); note != nil || err != nil {
			names = append(names, name)
		}
		s.Close()
	}
	status, err := f.broker.Status(d)
	must(f.t, err)
	for _, backlog := range status.Backlogs {
		if strings.HasSuffix(backlog.Subscription, l.Subscription) {
			names = append(names, backlog.Subscription)
		}
	}
	return names
}
