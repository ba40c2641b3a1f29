package stomp

import (
	"strings"
	"testing"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/adaptertest"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/testing/testpeer/activemqpeer"
)

func TestQueueSourceKeepsTheContract(t *testing.T) {
	adaptertest.Source(t, harness(t, "queue", asSource))
}
func TestTopicSourceKeepsTheContract(t *testing.T) {
	adaptertest.Source(t, harness(t, "topic", asSource))
}
func TestQueueTargetKeepsTheContract(t *testing.T) {
	adaptertest.Target(t, harness(t, "queue", asTarget))
}
func TestTopicTargetKeepsTheContract(t *testing.T) {
	adaptertest.Target(t, harness(t, "topic", asTarget))
}

var hugeProperty = message.Message{Properties: message.Map{{Name: "note", Value: message.String(strings.Repeat("x", 20_000))}}}

func harness(t *testing.T, kind string, r role) adaptertest.Harness {
	t.Parallel()
	b := activemqpeer.Shared(t)
	return adaptertest.Harness{Adapter: New(Options{}), New: func(t *testing.T) adaptertest.Fixture {
		name := activemqpeer.Name(kind)
		f := adaptertest.Fixture{
			Endpoint: parse(t, b.URL(kind+"="+name)), Name: name, AlwaysExists: true,
			Bookkeeping: func(link adapters.Link) []string {
				return append(b.Kept(t, link.Name), b.Kept(t, link.Subscription)...)
			},
			Publish:   func(bodies []string) { b.Publish(t, "/"+kind+"/"+name, bodies...) },
			Read:      func() []string { return b.Bodies(t, name) },
			Untakable: []message.Message{hugeProperty},
		}
		if kind == "topic" && r == asTarget {
			f.Read = b.Subscribe(t, name)
		}
		return f
	}}
}
