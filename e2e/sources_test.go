//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/ferry/ferry/internal/testing/testpeer/kafkapeer"
	"github.com/ferry/ferry/internal/testing/testpeer/natspeer"
	"github.com/ferry/ferry/internal/testing/testpeer/pgpeer"
)

// matches gives the status of each of the bridge's matches, by what follows its name.
func (f *ferry) matches() map[string]status {
	var all struct {
		Bridges []struct {
			Name string
			status
		}
	}
	f.lastStatus = f.mustGet("/v1/bridges")
	must(f.t, json.Unmarshal([]byte(f.lastStatus), &all))
	matches := map[string]status{}
	for _, b := range all.Bridges {
		if name, is := strings.CutPrefix(b.Name, theBridge+"~"); is {
			matches[name] = b.status
		}
	}
	return matches
}

// awaitMatches waits for exactly so many, which are all in this state and have together forwarded at least so many.
func (f *ferry) awaitMatches(count int, state string, forwarded int) {
	f.t.Helper()
	await(f.t, fmt.Sprintf("%d matches that are %s, and have forwarded %d", count, state, forwarded), func() bool {
		matches, sum := f.matches(), 0
		for _, s := range matches {
			if sum += s.Forwarded; s.State != state {
				return false
			}
		}
		return len(matches) == count && sum >= forwarded
	})
}

func TestOneBridgeMirrorsManyKafkaTopicsThroughKills(t *testing.T) {
	t.Parallel()
	count, kills, perRound := 6, 3, 200
	var from, to *kafkapeer.Peer
	if os.Getenv("FERRY_TEST_FULL") == "" {
		from = kafkapeer.Best(t, kafkapeer.Options{})
		to = from
	} else {
		count, kills = 200, 5
		from, to = kafkapeer.Own(t, kafkapeer.Setup{}).Peer(t, kafkapeer.Options{}), kafkapeer.Own(t, kafkapeer.Setup{}).Peer(t, kafkapeer.Options{})
	}
	prefix, sent, total := kafkapeer.NewName(), map[*kafkapeer.Topic][]string{}, 0
	addTopic := func() { sent[from.NewTopicNamed(t, fmt.Sprint(prefix, ".shop.", len(sent)), 1)] = nil }
	for range count - 1 {
		addTopic()
	}
	from.NewTopicNamed(t, prefix+".other", 1)
	f := newFerry(t, fmt.Sprintf("bridges: {%s: {source: %q, target: %q, batch: {size: 20}}}", theBridge,
		from.URL("topic="+prefix+".shop.*"), to.URL("topic=eu.{source}&create=true")))
	for round := range kills {
		before := total
		for topic := range sent {
			first := len(sent[topic])
			for i := range perRound {
				sent[topic] = append(sent[topic], fmt.Sprint(topic.Name, " ", first+i))
			}
			topic.Publish(t, perRound, func(i int) []byte { return []byte(sent[topic][first+i]) })
			total += perRound
		}
		if f.start(); round == 1 {
			addTopic()
		}
		await(t, "a part of the round to be forwarded", func() bool {
			sum := 0
			for _, s := range f.matches() {
				sum += s.Forwarded
			}
			return sum > before+(total-before)/4
		})
		f.kill()
	}
	f.start()
	f.awaitMatches(count, "forwarding", total)
	t.Logf("%d topics, %d messages, %d kills; the last process has %d files open, and a peak of %d MiB", count, total, kills, f.openFiles(), f.peakMemory()>>20)
	for topic, want := range sent {
		if got := to.Topic(t, "eu."+topic.Name).Bodies(t); !slices.Equal(got, want) {
			t.Errorf("the copy of %s has %d messages of %d, or another order", topic.Name, len(got), len(want))
		}
	}
}

func TestAPatternFollowsTheStreamsAndPassesOverItsOwnCopies(t *testing.T) {
	t.Parallel()
	peer := natspeer.Start(t, natspeer.Options{})
	url, ctx := "nats://"+peer.Addresses[0], t.Context()
	add := func(name string) {
		_, err := peer.JetStream.CreateStream(ctx, jetstream.StreamConfig{Name: name, Subjects: []string{name}})
		must(t, err)
		_, err = peer.JetStream.Publish(ctx, name, []byte(name))
		must(t, err)
	}
	add("A")
	_, err := peer.JetStream.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: "settings"})
	must(t, err)
	f := newFerry(t, fmt.Sprintf("bridges: {%s: {source: '%s?stream=*', target: '%[2]s?stream=COPY_{source}&subject=copy.{source}&create=true'}}", theBridge, url))
	f.start()
	f.awaitMatches(1, "forwarding", 1)
	add("B")
	f.awaitMatches(2, "forwarding", 2)
	f.await("a warning of the copies", func(s status) bool {
		return len(s.Warnings) == 1 && strings.Contains(s.Warnings[0].Text, "COPY_A, COPY_B")
	})

	// A match that has been deleted is not read again, and the copy of one that has gone is no match.
	f.command(0, "bridge", "delete", theBridge+"~A")
	must(t, peer.JetStream.DeleteStream(ctx, "B"))
	f.awaitMatches(1, "stopped", 0)
	copied, err := peer.JetStream.Stream(ctx, "COPY_A")
	if must(t, err); copied.CachedInfo().State.Msgs != 1 {
		t.Errorf("the copy has %d messages", copied.CachedInfo().State.Msgs)
	}
}

func TestAListIsOperatedAsOneBridge(t *testing.T) {
	t.Parallel()
	first, second := classic.open(t), classic.open(t)
	bridge := func(queues string) string {
		url, _, _ := strings.Cut(first.url(), "?")
		return fmt.Sprintf("bridges: {%s: {source: {url: %q, queue: %s}, target: 'queue:in.{source}'}}", theBridge, url, queues)
	}
	f := newFerry(t, bridge("["+first.name+", "+second.name+"]"))
	f.start()
	first.publishBodies([]string{"1", "2"})
	f.awaitMatches(2, "forwarding", 2)
	f.command(0, "bridge", "stop", theBridge)
	f.command(0, "bridge", "start", theBridge+"~"+first.name)
	f.command(0, "bridge", "stop", theBridge)
	f.stop()
	f.start()
	f.awaitMatches(2, "stopped", 0)
	second.publishBodies([]string{"3"})
	f.command(0, "bridge", "start", theBridge)
	f.awaitMatches(2, "forwarding", 3)
	applicationAt(t, f.address).expect("in."+first.name, "1", "2")
	applicationAt(t, f.address).expect("in."+second.name, "3")

	f.configure(fmt.Sprintf("bridges: {%s: {source: 'queue:other', routes: {%s: {target: 'queue:wrong'}}}}", theBridge, first.name))
	f.command(0, "reload")
	f.awaitMatches(1, "failed", 0)
	f.configure(bridge(first.name))
	f.command(0, "reload")
	f.awaitState("failed", "cannot change between one source and a list")
	f.command(0, "bridge", "delete", theBridge, "--force")
	f.command(0, "bridge", "start", theBridge)
	f.awaitState("forwarding")
}

func TestMatchesMoveWithTheirBridgeInACluster(t *testing.T) {
	t.Parallel()
	peer, target := natspeer.Start(t, natspeer.Options{}), classic.open(t)
	publish := func(body string) {
		_, err := peer.JetStream.Publish(t.Context(), "shop", []byte(body))
		must(t, err)
	}
	c := newCrew(t, pgpeer.Shared(t), "2s", fmt.Sprintf("bridges: {%s: {source: 'nats://%s?stream=SHOP_*', target: %q}}", theBridge, peer.Addresses[0], target.url()))
	c.start("a", "b")
	holder := c.holder(theBridge)
	peer.NewStream(t, jetstream.StreamConfig{Name: "SHOP_1", Subjects: []string{"shop"}})
	publish("1")
	holder.awaitMatches(1, "forwarding", 1)
	holder.kill()
	publish("2")
	heir := c.besides(holder)
	heir.awaitHolder(theBridge, heir.name)
	heir.awaitMatches(1, "forwarding", 2)
	target.expect([]string{"1", "2"})
}

func TestADeleteThatIsRefusedForOneMatchLeavesThemAll(t *testing.T) {
	t.Parallel()
	peer := natspeer.Start(t, natspeer.Options{})
	f := newFerry(t, fmt.Sprintf("bridges: {%s: {source: 'nats://%s?stream=*', target: 'queue:out'}}", theBridge, peer.Addresses[0]))
	f.start()
	f.command(0, "send", "queue:out", "there before any match")
	for _, name := range []string{"A", "B"} {
		peer.NewStream(t, jetstream.StreamConfig{Name: name, Subjects: []string{name}, Retention: jetstream.InterestPolicy})
	}
	f.awaitMatches(2, "forwarding", 0)
	f.command(0, "bridge", "stop", theBridge+"~B")
	f.expectSaid(1, "not connected", "bridge", "delete", theBridge)
	_, err := peer.JetStream.Publish(t.Context(), "A", []byte("1"))
	must(t, err)
	f.awaitRoute("A", 1)
}
