//go:build linux

package e2e

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func TestOrphanDrainsWithAProvidersLoginAndItsOwnSelector(t *testing.T) {
	t.Parallel()
	const token = "a-token-that-is-never-stored"
	far := newFerry(t, "queues: {orders: {}}", "users: {near: {token: "+token+", role: admin}}")
	provider := fmt.Sprintf("providers: {far: {url: 'ferry://%s', token: %s}}", far.address, token)
	f := newFerry(t, provider, "bridges:",
		`  orders: {source: 'queue:in', target: {provider: far, queue: orders}, buffer: {bytes: 1MiB}, selector: "region = 'eu'", unmatched: dead-letter}`)
	f.start()
	source := f.plainQueue("in")
	source.publishWith(source.next(30, small), map[string]string{"region": "eu"})
	source.send([]string{"unwanted"}, map[string]string{"region": "us"})
	f.await("a backlog", func(s status) bool { return s.Received == 31 })
	f.kill()

	files, _ := filepath.Glob(filepath.Join(f.data(), "*"))
	for _, file := range files {
		if content, _ := os.ReadFile(file); bytes.Contains(content, []byte(token)) {
			t.Errorf("%s has the token", file)
		}
	}
	f.configure(provider)
	f.start()
	far.start()
	f.awaitState("orphaned")
	f.command(1, "bridge", "delete", theBridge)
	f.command(0, "bridge", "drain", theBridge)
	await(t, "the orphan to go", func() bool { return !hasAll(f.mustGet("/v1/bridges"), theBridge) })
	if letters := f.deadLetters(); len(letters) != 1 || letters[0].Message.Body != "unwanted" {
		t.Errorf("the dead letters are %+v", letters)
	}
	if out := f.command(0, "bridge", "delete", theBridge); hasAll(out, "left behind") {
		t.Error(out)
	}
	far.stop()
	far.configure("queues: {orders: {}}")
	far.start()
	far.plainQueue("orders").expect(source.published)
}

var subscribers = []pair{{interest, limits}, {subscription, limits}, {activeMQTopic, limits}}

func TestDeleteNeedsForceForASubscriptionThatItCannotCount(t *testing.T) {
	eachPair(t, subscribers, func(t *testing.T, source, target *end) {
		f := startFerry(t, source, target)
		f.awaitState("forwarding")
		f.command(0, "bridge", "stop", theBridge)
		if said := f.command(0, "bridge", "delete", theBridge, "--force"); !hasAll(said, "not counted") {
			t.Errorf("a forced delete says: %s", said)
		}
		f.command(0, "bridge", "delete", theBridge)

		f.command(0, "bridge", "start", theBridge)
		f.awaitState("forwarding")
		f.command(0, "bridge", "stop", theBridge)
		source.publish(20)
		if said := f.command(1, "bridge", "delete", theBridge); !hasAll(said, "cannot count", "--force") {
			t.Errorf("the refusal is: %s", said)
		}
		f.command(0, "bridge", "start", theBridge)
		f.awaitSettled(20)
		f.await("an empty source", func(s status) bool { return s.AtSource == 0 && !s.AtSourceUnknown })
		f.command(0, "bridge", "delete", theBridge)
		target.expect(source.published)
	})
}

func TestDeleteCountsTheSubscriptionOfABridgeThatCanTakeNothing(t *testing.T) {
	eachPair(t, subscribers, func(t *testing.T, source, target *end) {
		f := startFerry(t, source, target)
		f.awaitState("forwarding")
		f.stop()
		source.publish(20)
		f.configure("disk: {min_free: 1000TiB}", "bridges:", bridge(theBridge, source, target))
		f.start()
		f.awaitState("blocked")
		await(t, "a refusal for the backlog", func() bool { return hasAll(f.command(1, "bridge", "delete", theBridge), "still has messages") })
		// ActiveMQ tells only that some wait.
		if s := f.status(); s.AtSource != 20 && !s.AtSourceUnknown {
			t.Errorf("%d of 20 messages are at the source", s.AtSource)
		}
	})
}

func TestStopsAndDrainsUnderLoadLoseAndRepeatNothing(t *testing.T) {
	t.Parallel()
	source, _ := ferryQueue(t)
	target, _ := ferryQueue(t)
	f := newFerry(t)
	f.start()
	f.command(0, "bridge", "create", theBridge, "--from", source.url(), "--to", target.url())
	for _, verb := range []string{"stop", "drain", "stop", "drain"} {
		source.publish(1000)
		f.command(0, "bridge", verb, theBridge)
		f.kill()
		f.start()
		f.awaitState("stopped", "by an operator")
		f.command(0, "bridge", "start", theBridge)
	}
	f.expectDelivered(source, target)
}
