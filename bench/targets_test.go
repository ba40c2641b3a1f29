//go:build linux

package bench

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"
)

var idleTime = flag.Duration("idle", 15*time.Second, "how long BenchmarkTargets watches an idle instance")

// verdicts is the table of targets, in Markdown.
type verdicts string

func (v *verdicts) add(met bool, what, target, figure string) {
	*v += verdicts(fmt.Sprintf("| %s | %s | %s | %s |\n", what, target, figure, map[bool]string{true: "met", false: "**missed**"}[met]))
}

func (v *verdicts) atLeast(what string, ratio, least float64, of string) {
	v.add(ratio >= least, what, fmt.Sprintf("%g of %s", least, of), fmt.Sprintf("%.2f", ratio))
}

func (v *verdicts) atMost(what string, figure, most float64, unit string) {
	v.add(figure <= most, what, fmt.Sprintf("%.3g%s at most", most, unit), fmt.Sprintf("%.3g%s", figure, unit))
}

// BenchmarkTargets measures each of the targets in docs/speed.md, and prints their table.
func BenchmarkTargets(b *testing.B) {
	l, table := newLab(b), new(verdicts("| what | target | measured | |\n|---|---|---|---|\n"))
	part(b, "rates", func(b *testing.B) { l.rateTargets(b, table) })
	part(b, "latency", func(b *testing.B) {
		for _, r := range pairs {
			relay, ferry, oneSync := l.latencies(b, r)
			table.atMost("p99 at exactly-once, "+r.name, ferry.p99, 3*relay.p99+2*oneSync.p50, " ms")
		}
	})
	part(b, "hundred", func(b *testing.B) { l.hundredTargets(b, table) })
	part(b, "backlog", func(b *testing.B) { l.backlogTargets(b, table) })
	fmt.Printf("\n%s\n", *table)
}

func (l *lab) rateTargets(b *testing.B, table *verdicts) {
	var chart []group
	var peak, ceiling float64
	run := func(r race) map[string]result {
		results, g := l.run(b, r, 1), group{title: r.name}
		for _, c := range r.contenders {
			g.bars = append(g.bars, bar{c.name, results[c.name].rate})
		}
		chart = append(chart, g)
		return results
	}
	for _, r := range pairs {
		results := run(r)
		relay, okay, once := results[bareRelay.name], results[duplicateOkay.name], results[exactlyOnce.name]
		table.atLeast("duplicate-okay, "+r.name, okay.rate/relay.rate, 0.95, "the relay")
		if peer, ran := results[shovel.name]; ran {
			table.atLeast("duplicate-okay, "+r.name, okay.rate/peer.rate, 0.9, "Shovel")
		}
		table.atLeast("exactly-once, "+r.name, once.rate/relay.rate, 0.7, "the relay")
		if peak = max(peak, okay.peak, once.peak); r.name == streamToStream.name {
			ceiling = relay.rate
		}
	}
	pushed := link("pushed", 0)
	linked := run(race{"Ferry to Ferry", ferryQueue, ferryQueue, 2, []contender{pushed}})[pushed.name]
	table.atLeast("exactly-once, Ferry to Ferry", linked.rate/ceiling, 0.5, "the JetStream relay")
	table.atMost("memory, one busy bridge", max(peak, linked.peak), 64, " MiB")
	writePlot(b, barChart(fmt.Sprintf("Messages of %d bytes a second", *size), chart))
}

// hundredTargets has 25 bridges of each pair move their backlogs, and then lie idle.
func (l *lab) hundredTargets(b *testing.B, table *verdicts) {
	const calmDown = 3 * time.Second
	var idle time.Duration
	busy := l.newJob(b, slices.Repeat(pairs, 25), max(1, *messages/5)).move(exactlyOnce, func(m mover) {
		time.Sleep(calmDown)
		before := m.processes[0].cpu()
		time.Sleep(*idleTime)
		idle = m.processes[0].cpu() - before
	})
	fmt.Printf("\n100 bridges: %.0f msg/s, %.1f µs of CPU a message\n", busy.rate, busy.cpu)
	table.atMost("memory, 100 busy bridges", busy.peak, 256, " MiB")
	table.atMost("CPU, 100 idle bridges", 100*idle.Seconds()/idleTime.Seconds(), 1, "% of a core")
}

// backlogTargets moves a long backlog between two short ones.
func (l *lab) backlogTargets(b *testing.B, table *verdicts) {
	move := func(count int) result {
		r := l.newJob(b, []race{streamToStream}, count).move(exactlyOnce, nil)
		fmt.Printf("a backlog of %d: %.0f msg/s, %.1f µs of CPU a message, %.1f MiB\n", count, r.rate, r.cpu, r.peak)
		return r
	}
	short := 2 * *messages
	before, long, after := move(short), move(10*short), move(short)
	table.atLeast("ten times the backlog, rate", 2*long.rate/(before.rate+after.rate), 0.9, "the short one's")
	table.atMost("ten times the backlog, memory", long.peak/max(before.peak, after.peak), 1.1, " times")
}
