//go:build linux

package bench

import (
	"bytes"
	"flag"
	"fmt"
	"regexp"
	"slices"
	"testing"
	"time"
)

var only regexp.Regexp

func init() {
	flag.TextVar(&only, "only", regexp.MustCompile(""), "a `pattern` for the names of the contenders in BenchmarkRates and BenchmarkKills")
}

// race is contenders on one kind of route. The first is the yardstick.
type race struct {
	name     string
	from, to kind
	// scale multiplies -messages, so that a fast run lasts long enough to time.
	scale      int
	contenders []contender
}

// chosen skips a benchmark that -only leaves with no contender.
func (r race) chosen(b *testing.B) []contender {
	chosen := slices.DeleteFunc(slices.Clone(r.contenders), func(c contender) bool { return !only.MatchString(c.name) })
	if len(chosen) == 0 {
		fmt.Printf("%s: -only matches none of its contenders, such as %q\n", r.name, r.contenders[0].name)
		b.SkipNow()
	}
	return chosen
}

var (
	rabbitToRabbit = race{"RabbitMQ to RabbitMQ", rabbitMQ, rabbitMQ, 1, []contender{bareRelay, duplicateOkay, exactlyOnce, shovel}}
	rabbitToStream = race{"RabbitMQ to JetStream", rabbitMQ, jetStream, 1, []contender{bareRelay, duplicateOkay, exactlyOnce}}
	streamToRabbit = race{"JetStream to RabbitMQ", jetStream, rabbitMQ, 1, []contender{bareRelay, duplicateOkay, exactlyOnce}}
	streamToStream = race{"JetStream to JetStream", jetStream, jetStream, 3, []contender{bareRelay, duplicateOkay, exactlyOnce, jetStreamSource}}
	pairs          = []race{rabbitToRabbit, rabbitToStream, streamToRabbit, streamToStream}
)

// BenchmarkRates runs each race with the flags' size and number of bridges.
func BenchmarkRates(b *testing.B) {
	const far = 100 * time.Millisecond
	l, races := newLab(b), slices.Clone(pairs)
	if *bridges == 1 {
		races = append(races,
			race{"Without a file", rabbitMQ, jetStream, 2, []contender{bareRelay, ferryFlags}},
			race{"Ferry to Ferry", ferryQueue, ferryQueue, 2, []contender{link("pushed", 0), link("pulled", 0), link("pushed", far), link("pulled", far)}},
			race{"Kafka to Kafka", kafka, kafka, 4, []contender{bareRelay, exactlyOnce}},
			race{"ActiveMQ to ActiveMQ", activeMQ, activeMQ, 1, []contender{bareRelay, exactlyOnce}})
	}
	for _, r := range races {
		part(b, r.name, func(b *testing.B) {
			for _, level := range []string{"duplicate-okay", "exactly-once"} {
				if *against != "" && slices.ContainsFunc(r.contenders, func(c contender) bool { return c.name == ferryAt(level).name }) {
					r.contenders = append(slices.Clip(r.contenders), otherBuild(level))
				}
			}
			r.contenders = r.chosen(b)
			l.run(b, r, *bridges)
		})
	}
}

// part is a sub-benchmark that prints its own figures.
func part(b *testing.B, name string, work func(*testing.B)) {
	b.Run(name, func(b *testing.B) {
		for b.Loop() {
			work(b)
		}
		b.ReportMetric(0, "ns/op")
	})
}

// result has messages a second, µs of CPU a message in the contender's processes and in
// the brokers', and the most MiB of any one of the contender's.
type result struct{ rate, cpu, brokers, peak float64 }

// run has the contenders take turns, and prints and gives their medians by name.
func (l *lab) run(b *testing.B, r race, bridges int) map[string]result {
	runs, count := map[string][]result{}, max(1, r.scale**messages/bridges)
	for range *rounds {
		for _, c := range r.contenders {
			runs[c.name] = append(runs[c.name], l.newJob(b, slices.Repeat([]race{r}, bridges), count).move(c, nil))
		}
	}
	fmt.Printf("\n%s: %d × %d messages of %d bytes\n", r.name, bridges, count, *size)
	fmt.Printf("%-24s%12s%7s%12s%12s%10s  %s\n", "", "MEDIAN MSG/S", "OF 1ST", "CPU µs/MSG", "IN BROKERS", "PEAK MiB", "EACH ROUND'S MSG/S")
	medians := map[string]result{}
	for _, c := range r.contenders {
		rates := column(runs[c.name], func(r result) float64 { return r.rate })
		m := result{
			rate: median(rates), cpu: median(column(runs[c.name], func(r result) float64 { return r.cpu })),
			brokers: median(column(runs[c.name], func(r result) float64 { return r.brokers })),
			peak:    slices.Max(column(runs[c.name], func(r result) float64 { return r.peak })),
		}
		medians[c.name] = m
		fmt.Printf("%-24s%12.0f%7.2f%12s%12s%10s  %.0f\n", c.name, m.rate, m.rate/medians[r.contenders[0].name].rate, known(m.cpu), known(m.brokers), known(m.peak), rates)
	}
	return medians
}

// known shows a dash for what has no process of its own to measure.
func known(figure float64) string {
	if figure == 0 {
		return "-"
	}
	return fmt.Sprintf("%.1f", figure)
}

// newJob has a route for each race, with a full source and an empty target.
func (l *lab) newJob(b *testing.B, races []race, count int) job {
	j := job{lab: l, b: b, count: count}
	for _, r := range races {
		from := r.from(l, b)
		from.fill(count)
		j.routes = append(j.routes, route{from, r.to(l, b)})
	}
	return j
}

func (j job) remove() {
	for _, r := range j.routes {
		r.from.remove()
		r.to.remove()
	}
}

// move times a contender from the first arrival to the last, and checks its work.
// afterwards, unless it is nil, sees it before it stops.
func (j job) move(c contender, afterwards func(mover)) (r result) {
	// lastAcks is the time that a contender gets to tell the source.
	const lastAcks = 200 * time.Millisecond
	defer j.remove()
	began, before, total := time.Now(), j.brokersCPU(), j.count*len(j.routes)
	m, early := c.start(j), 0
	// Many routes begin one by one, so theirs is timed from the start.
	if len(j.routes) == 1 {
		await(j.b, "the first message", func() bool { early = j.routes[0].to.count(); return early > 0 })
		began, before = time.Now(), j.brokersCPU()
	}
	if early >= total {
		j.b.Fatalf("%s was done before the clock started; raise -messages", c.name)
	}
	for _, r := range j.routes {
		j.awaitLast(r.to)
	}
	r.rate = float64(total-early) / time.Since(began).Seconds()
	r.brokers = float64((j.brokersCPU() - before).Microseconds()) / float64(total-early)
	time.Sleep(lastAcks)
	for _, p := range m.processes {
		r.cpu, r.peak = r.cpu+float64(p.cpu().Microseconds())/float64(total), max(r.peak, p.peak())
	}
	if afterwards != nil {
		afterwards(m)
	}
	m.stop()
	for _, r := range j.routes {
		if checkExact(j.b, c.name, r.to.read, j.count); !r.from.isLog && r.from.count() > 0 {
			j.b.Fatalf("%s left messages at the source", c.name)
		}
	}
	return r
}

// awaitLast looks seldom until the end is near, since each look costs the broker time.
func (j job) awaitLast(to end) {
	const longestPause = 200 * time.Millisecond
	began, first := time.Now(), to.count()
	await(j.b, "the last message", func() bool {
		now := to.count()
		if first < now && now < j.count {
			time.Sleep(min(longestPause, time.Since(began)*time.Duration(j.count-now)/time.Duration(now-first)/4))
		}
		return now >= j.count
	})
}

func (j job) brokersCPU() (total time.Duration) {
	counted := map[int]bool{0: true}
	for _, r := range j.routes {
		for _, pid := range []int{r.from.pid, r.to.pid} {
			if !counted[pid] {
				counted[pid], total = true, total+cpuOf(pid)
			}
		}
	}
	return total
}

// checkExact wants each message once and in order.
func checkExact(b *testing.B, who string, read func(func([]byte)), count int) {
	arrived := 0
	read(func(got []byte) {
		if !bytes.Equal(got, body(arrived)) {
			b.Fatalf("%s: message %d is altered, or stands in the place of %d", who, numberOf(got), arrived)
		}
		arrived++
	})
	if arrived != count {
		b.Fatalf("%s: %d of %d messages arrived", who, arrived, count)
	}
}
