//go:build linux

package bench

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/ferry/ferry/internal/testing/testnet"
	"github.com/ferry/ferry/internal/testing/testpeer/activemqpeer"
	"github.com/ferry/ferry/internal/testing/testpeer/jmspeer"
)

// BenchmarkJMS sends persistent messages from one Java program through Ferry and Artemis, turn
// about. Each producer awaits its send, and one consumer drains.
func BenchmarkJMS(b *testing.B) {
	// The tests' Java does without the optimising compiler. This wins over that.
	b.Setenv("_JAVA_OPTIONS", "-XX:TieredStopAtLevel=4")
	ferry, artemis := runFerry(b, build(b, "../cmd/ferry"), "auto_create: true"), activemqpeer.OpenArtemis(b)
	ferry.amqp = testnet.Address(testnet.Ports(b))
	ferry.restart("auto_create: true")
	servers := []struct {
		name, address string
		pid           int
	}{{"ferry", ferry.amqp, ferry.cmd.Process.Pid}, {"artemis", artemis.Address, artemis.Process().Pid()}}

	program := jmspeer.Compile(b).Program("-XX:TieredStopAtLevel=4", "Load")
	input, orders, _ := os.Pipe()
	results, output, _ := os.Pipe()
	program.Stdin, program.Stdout, program.Stderr = input, output, os.Stderr
	defer must(program.Start()).Kill()
	_ = output.Close()
	load := func(address string, producers int, d time.Duration) (messages, seconds float64) {
		must(fmt.Fprintf(orders, "amqp://%s %d %d %d\n", address, producers, *size, d.Milliseconds()))
		must(fmt.Fscanln(results, &messages, &seconds))
		return messages, seconds
	}
	for _, server := range servers {
		load(server.address, 32, 25*time.Second) // to warm up
	}
	for _, producers := range []int{1, 32} {
		b.Run(fmt.Sprint("producers=", producers), func(b *testing.B) {
			rates, costs := map[string][]float64{}, map[string][]float64{}
			for b.Loop() {
				for range *rounds {
					for _, server := range servers {
						before := cpuOf(server.pid)
						messages, seconds := load(server.address, producers, *sendTime)
						rates[server.name] = append(rates[server.name], messages/seconds)
						costs[server.name] = append(costs[server.name], float64((cpuOf(server.pid)-before).Microseconds())/messages)
					}
				}
			}
			b.ReportMetric(0, "ns/op")
			for _, server := range servers {
				b.ReportMetric(median(rates[server.name]), server.name+"-msg/s")
				b.ReportMetric(median(costs[server.name]), server.name+"-cpu-µs/msg")
				b.ReportMetric(memoryOf(server.pid, "VmHWM"), server.name+"-MiB")
			}
			b.ReportMetric(median(rates["ferry"])/median(rates["artemis"]), "ferry/artemis")
		})
	}
}
