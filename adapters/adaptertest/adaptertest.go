// Package adaptertest proves that an adapter keeps the contract of package
// adapters, against a real broker.
//
// The harness makes endpoints and reaches them with a plain client. The suite
// supplies the faults: it puts a link that it can break between the adapter and
// the broker, and drives the adapter as the engine does. What an end declares in
// its Caps decides which tests run, and a claim whose hook is missing fails.
//
// Tests run side by side, each with an endpoint of its own. An endpoint's hooks
// are called from its test's goroutine, and fail that test if they cannot work.
package adaptertest

import (
	"testing"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
)

// Harness is an adapter and one kind of endpoint, such as a quorum queue.
type Harness struct {
	Adapter adapters.Adapter
	// New makes an empty endpoint that works at once and lasts until t ends.
	New func(t *testing.T) Fixture
}

// Fixture is one endpoint on a broker, with hooks that bypass the adapter.
type Fixture struct {
	// Endpoint has one host, with its port.
	Endpoint adapters.Endpoint
	// Name is the queue, topic or stream, as errors must name it.
	Name string

	// Remove deletes the endpoint. It is needed unless AlwaysExists is set.
	Remove func()
	// AlwaysExists is set where any name is an endpoint, as a NATS subject is.
	AlwaysExists bool
	// Bookkeeping names the subscriptions and markers that the link has on the
	// broker. An end that declares ExactlyOnce needs it.
	Bookkeeping func(adapters.Link) []string
	// MayDoubt is set where a broken link or a crash may leave messages in doubt.
	MayDoubt bool

	// Publish sends bodies in order, and returns once the broker has them. A
	// source needs it.
	Publish func(bodies []string)

	// Read gives every body that has arrived, in order. It is called once, so it
	// may consume them. A target needs it.
	Read func() []string
	// Untakable are messages that the endpoint can never take, whether Screen or
	// the broker refuses them. A target needs at least one.
	Untakable []message.Message
}

// Source tests the harness's endpoints as sources.
func Source(t *testing.T, h Harness) {
	t.Helper()
	var caps adapters.SourceCaps
	s := suite{t: t, harness: h, role: sourceRole}
	s.probe(func(r *rig, e end) {
		caps = e.(adapters.Source).Caps()
		r.needHooks(caps.Caps)
		r.need(r.Publish != nil, "a source needs Publish")
	})
	s.addSourceFaults(caps)
	s.addEndTests(caps.Caps)
	s.addSourceTests(caps)
	s.run()
}

// Target tests the harness's endpoints as targets.
func Target(t *testing.T, h Harness) {
	t.Helper()
	var caps adapters.TargetCaps
	s := suite{t: t, harness: h, role: targetRole}
	s.probe(func(r *rig, e end) {
		caps = e.(adapters.Target).Caps()
		r.needHooks(caps.Caps)
		r.need(r.Read != nil, "a target needs Read")
		r.need(len(r.Untakable) > 0, "a target needs Untakable")
	})
	s.addTargetFaults(caps)
	s.addEndTests(caps.Caps)
	s.addTargetTests(caps)
	s.run()
}
