//go:build linux

package e2e

import "testing"

func TestAnIdleBridgeShowsThatABrokerHasClosedItsConnection(t *testing.T) {
	core := kind{"core-nats", plainNATS}
	link := kind{"ferry", func(t *testing.T) *end {
		e, _ := ferryQueue(t)
		return e
	}}
	pairs := []pair{{classic, limits}, {limits, classic}, {kafka, activeMQ}, {activeMQ, kafka}, {artemis, activeMQ6}, {link, core}, {core, link}}
	eachPair(t, pairs, func(t *testing.T, source, target *end) {
		// No check is due for as long as the test waits.
		f := startFerry(t, source, target, "max_idle: 1h", "allow_degradation: true")
		for _, away := range []struct {
			end         *end
			state, side string
		}{{target, "blocked", "target"}, {source, "connecting", "source"}} {
			f.await("an empty source", func(s status) bool { return s.State == "forwarding" && !s.AtSourceUnknown })
			away.end.proxy.Down()
			f.await("the loss of the "+away.side, func(s status) bool {
				return s.State == away.state && s.WaitingFor == away.side && s.AtSourceUnknown == (away.end == source)
			})
			away.end.proxy.Up()
		}
		f.awaitState("forwarding")
		if target.take != nil { // plain NATS keeps nothing to look at
			source.publish(10)
			f.expectDelivered(source, target)
		}
	})
}
