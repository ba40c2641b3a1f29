//go:build linux

package e2e

import (
	"os"
	"slices"
	"testing"
)

func TestSecondFerryOnTheSameDataIsRefused(t *testing.T) {
	t.Parallel()
	source, target := workQueue.open(t), limits.open(t)
	f := startFerry(t, source, target)
	if said := f.command(1, "run"); !hasAll(said, "data", "in use by another Ferry") {
		t.Error("the second does not say why")
	}
	source.publish(100)
	f.expectDelivered(source, target)
}

var pairsThatTellTwinsApart = []pair{{classic, classic}, {classic, limits}, {limits, classic}}

func TestTwinOnACopyOfTheDataNeverForwards(t *testing.T) {
	eachPair(t, pairsThatTellTwinsApart, func(t *testing.T, source, target *end) {
		twinNeverForwards(t, source, target, func(first, twin *ferry) { must(t, os.CopyFS(twin.data(), os.DirFS(first.data()))) })
	})
}

func TestTwinOnAnEmptyStoreNeverForwards(t *testing.T) {
	eachPair(t, pairsThatTellTwinsApart, func(t *testing.T, source, target *end) {
		twinNeverForwards(t, source, target, func(_, _ *ferry) {})
	})
}

func twinNeverForwards(t *testing.T, source, target *end, prepare func(first, twin *ferry)) {
	first, twin := startFerry(t, source, target), newFerry(t)
	source.publish(100)
	first.awaitSettled(100)
	first.stop()
	twin.name = first.name
	twin.configure("bridges:", bridge(theBridge, source, target))
	prepare(first, twin)
	first.start()
	source.publish(100)
	first.awaitSettled(200)

	twin.start()
	before := twin.await("the twin to stand back", func(s status) bool {
		return slices.Contains([]string{"standby", "in-doubt", "failed"}, s.State) && hasAll(s.Detail, "another")
	})
	source.publish(100)
	first.awaitSettled(300)

	// The first's absence is no turn for a store that has missed its messages.
	first.stop()
	source.publish(100)
	if after := twin.awaitState("in-doubt", "another Ferry"); after.Received != before.Received || after.Forwarded != before.Forwarded {
		t.Error("the twin moved messages")
	}
	first.start()
	first.expectDelivered(source, target)
}

func TestCheckSaysWhereTwinsCannotBeToldApart(t *testing.T) {
	t.Parallel()
	f := newFerry(t, "bridges:", bridge(theBridge, workQueue.open(t), workQueue.open(t)))
	if said := f.command(0, "check", "--connect"); !hasAll(said, "cannot tell two Ferries") {
		t.Error("ferry check does not name the limit")
	}
}
