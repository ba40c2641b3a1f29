//go:build linux

package e2e

import (
	"path/filepath"
	"testing"

	"github.com/ferry/ferry/internal/testing/testpeer/pgpeer"
)

// The instance dies with messages that only the target's proof can account for.
func TestAnInstanceMovesIntoAClusterWithItsMessagesAndProofs(t *testing.T) {
	eachPair(t, bothWays, func(t *testing.T, source, target *end) {
		config := []string{"queues: {q: {distribution: distributed}}", "bridges:", bridge(theBridge, source, target)}
		single := newFerry(t, append([]string{"queues: {q: {}}"}, config[1:]...)...)
		single.start()
		single.awaitState("forwarding")
		single.command(0, "send", "queue:q", "kept")
		target.holdAnswers()
		source.publish(2000)
		await(t, "messages to arrive unanswered", func() bool { return target.count() > 0 })
		single.kill()
		target.proxy.Release()
		single.command(0, "backup", "moving", "-c", "ferry.yaml")

		c := newCrew(t, pgpeer.Shared(t), "10s", config...)
		a := c.add("a")
		a.command(0, "restore", filepath.Join(single.dir, "moving"), "-c", "ferry.yaml")
		a.launch()
		a.awaitReady()
		source.publish(500)
		a.awaitSettled(len(source.published))
		target.expect(source.published)
		if got := a.command(0, "receive", "queue:q", "--count", "1"); got != "kept\n" {
			t.Errorf("the queue had %q", got)
		}
		a.expectSaid(0, "saved", "backup", "cluster")
	})
}
