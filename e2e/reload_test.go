//go:build linux

package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ferry/ferry/internal/testing/testnet"
)

func TestReloadCorrectsTheTargetOfABlockedBridge(t *testing.T) {
	t.Parallel()
	target, _ := ferryQueue(t)
	wrong := "ferry://" + testnet.Address(testnet.Ports(t)) + "?queue=orders"
	bridges := func(name, url string) string {
		return fmt.Sprintf("bridges: {%s: {source: 'queue:in', target: %q, buffer: {bytes: 1MiB}, reconnect: {min: 1h, max: 1h}}}", name, url)
	}
	f := newFerry(t, bridges(theBridge, wrong))
	f.start()
	source := f.plainQueue("in")
	source.publish(200)
	f.await("a backlog", func(s status) bool { return s.State == "blocked" && s.Pending == 200 })

	f.configure(bridges(theBridge, target.url()), "memroy: 1GiB")
	if out := f.command(2, "reload"); !hasAll(out, "ferry.yaml:6", `did you mean "memory"`) {
		t.Errorf("a bad file gave %s", out)
	}
	f.process.Signal(syscall.SIGHUP)
	await(t, "SIGHUP to be refused", func() bool { return strings.Contains(f.log.String(), "the reload was refused") })
	if s := f.status(); s.State != "blocked" || s.Pending != 200 {
		t.Errorf("a bad file has changed the bridge: %+v", s)
	}

	f.configure(bridges("renamed", wrong))
	f.command(0, "reload")
	f.stop()
	f.start()
	if out := f.command(0, "status"); !hasAll(out, "orphaned", "200", "renamed") {
		t.Errorf("the status is %s", out)
	}

	f.configure(bridges(theBridge, wrong))
	f.command(0, "reload")
	f.awaitState("blocked")
	f.configure(bridges(theBridge, target.url()))
	f.process.Signal(syscall.SIGHUP)
	f.awaitSettled(200)
	target.expect(source.published)
}

func TestReloadsUnderLoadLoseAndRepeatNothing(t *testing.T) {
	t.Parallel()
	source, _ := ferryQueue(t)
	target, _ := ferryQueue(t)
	f := startFerry(t, source, target)
	for size := range 10 {
		source.publish(300)
		f.configure("bridges:", bridge(theBridge, source, target, fmt.Sprintf("batch: {size: %d}", 20+size)))
		f.command(0, "reload")
	}
	f.expectDelivered(source, target)
}

func TestReloadWaitsForSilentTargetsAllAtOnce(t *testing.T) {
	t.Parallel()
	const count = 12
	far := newFerry(t, "queues: {orders: {}}")
	far.start()
	silent := testnet.NewProxy(t, far.address)
	configured := func(hops int) (lines []string) {
		for i := range count {
			lines = append(lines, fmt.Sprintf("  b%d: {source: 'topic:in', target: 'ferry://%s?queue=orders', max_hops: %d}", i, proxies{silent}.Addresses(), hops))
		}
		return append([]string{"bridges:"}, lines...)
	}
	f := newFerry(t, configured(8)...)
	f.start()
	all := func(words string) func() bool {
		return func() bool { return strings.Count(f.mustGet("/v1/bridges"), words) == count }
	}
	await(t, "the bridges to connect", all(`"state":"forwarding"`))
	silent.HoldAnswers()
	f.command(0, "send", "topic:in", "unanswered")
	await(t, "the batches to be on their way", func() bool { return far.plainQueue("orders").count() == count })
	f.configure(configured(9)...)
	// One after another, the waits of 5 s each would take twice this limit.
	began := time.Now()
	if f.command(0, "reload"); time.Since(began) > count*5*time.Second/2 {
		t.Errorf("the reload took %s", time.Since(began))
	}
}
