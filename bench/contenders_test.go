//go:build linux

package bench

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/ferry/ferry/internal/testing/testnet"
	"github.com/ferry/ferry/internal/testing/testpeer/rabbitpeer"
)

type route struct{ from, to end }

// job is what a contender is given: routes, each with count messages to move.
type job struct {
	*lab
	b      *testing.B
	routes []route
	count  int
}

// contender is a way to move messages.
type contender struct {
	name  string
	start func(job) mover
}

// mover is a contender at work.
type mover struct {
	// processes are its own. One that lives in a broker has none.
	processes []*process
	// crash breaks it off and has it go on.
	crash, stop func()
}

func moverOf(processes ...*process) mover {
	first := processes[0]
	return mover{processes: processes, stop: first.remove, crash: func() { first.kill(); first.start() }}
}

var (
	duplicateOkay = ferryAt("duplicate-okay")
	exactlyOnce   = ferryAt("exactly-once")
)

func ferryAt(level string) contender {
	return contender{"Ferry, " + level, func(j job) mover {
		return moverOf(runFerry(j.b, j.ferry, j.bridges(level)).process)
	}}
}

// otherBuild is ferryAt for the binary that -against names.
func otherBuild(level string) contender {
	return contender{"other, " + level, func(j job) mover {
		return moverOf(runFerry(j.b, *against, j.bridges(level)).process)
	}}
}

// bridges is the config of a bridge for each route.
func (j job) bridges(level string) string {
	config := "bridges:\n"
	for i, r := range j.routes {
		config += fmt.Sprintf("  b%d: {source: %q, target: %q, qos: %s}\n", i, r.from.url, r.to.url, level)
	}
	return config
}

// ferryFlags is the form with no file, which has a smaller budget of memory.
var ferryFlags = contender{"ferry run --from --to", func(j job) mover {
	p := newProcess(j.b, j.ferry, "run", "--from", j.routes[0].from.url, "--to", j.routes[0].to.url)
	p.start()
	return moverOf(p)
}}

// window is how many messages the relay and Shovel keep on their way. NATS drops a client
// for which 64 MiB are waiting.
func window() int { return max(2, min(4000, 16*mebibyte / *size)) }

var bareRelay = contender{"bare relay", func(j job) mover {
	p := newProcess(j.b, j.relay, "--count", strconv.Itoa(j.count), "--window", strconv.Itoa(window()))
	for _, r := range j.routes {
		p.command = append(p.command, r.from.url, r.to.url)
	}
	p.start()
	return moverOf(p)
}}

// shovel connects inside the broker, which is its fastest way. A crash kills its Erlang process.
var shovel = contender{"Shovel, on-confirm", func(j job) mover {
	broker := rabbitpeer.Shared(j.b, rabbitpeer.V3)
	// One call for all routes, since a call takes about a second.
	forEach := func(call func(route) string) {
		program := ""
		for _, r := range j.routes {
			program += call(r) + ", "
		}
		broker.Ctl(j.b, "eval", program+"ok.")
	}
	forEach(func(r route) string {
		return fmt.Sprintf(`ok = rabbit_runtime_parameters:set(<<"/">>, <<"shovel">>, <<%q>>, [
			{<<"src-uri">>, <<"amqp://">>}, {<<"src-queue">>, <<%[1]q>>}, {<<"dest-uri">>, <<"amqp://">>}, {<<"dest-queue">>, <<%q>>},
			{<<"ack-mode">>, <<"on-confirm">>}, {<<"src-prefetch-count">>, %d}, {<<"reconnect-delay">>, 1}], <<"guest">>)`,
			r.from.name, r.to.name, window())
	})
	return mover{
		crash: func() {
			broker.Ctl(j.b, "eval", `[_|_] = [exit(P, kill) || P <- processes(), {rabbit_shovel_worker, init, _} <- [proc_lib:initial_call(P)]].`)
		},
		stop: func() {
			forEach(func(r route) string {
				return fmt.Sprintf(`rabbit_runtime_parameters:clear(<<"/">>, <<"shovel">>, <<%q>>, <<"guest">>)`, r.from.name)
			})
		},
	}
}}

// jetStreamSource has the target stream fetch for itself. A crash is an orderly restart
// of the server, which runs in this process.
var jetStreamSource = contender{"JetStream source", func(j job) mover {
	for _, r := range j.routes {
		config := j.nats.Stream(r.to.name).Info(j.b).Config
		config.Sources = []*jetstream.StreamSource{{Name: r.from.name}}
		must(j.nats.JetStream.UpdateStream(j.b.Context(), config))
	}
	return mover{crash: func() { j.nats.Restart(j.b) }, stop: func() {}}
}}

// link joins two Ferries' queues by a bridge in the one that pushes or pulls. With a
// round trip, a proxy stands between them.
func link(way string, roundTrip time.Duration) contender {
	return contender{fmt.Sprintf("Ferry, %s, %d ms", way, roundTrip.Milliseconds()), func(j job) mover {
		near, far, ends := j.routes[0].from.host, j.routes[0].to.host, "source: 'queue:orders', target: 'ferry://%s?queue=orders'"
		if way == "pulled" {
			near, far, ends = far, near, "target: 'queue:orders', source: 'ferry://%s?queue=orders'"
		}
		address := far.address
		if roundTrip > 0 {
			address = testnet.Address(testnet.Ports(j.b))
			delayLine(j.b, address, far.address, roundTrip)
		}
		// Both start afresh, so that what the filling cost does not count.
		far.restart(ordersConfig)
		near.restart(ordersConfig + "bridges: {link: {" + fmt.Sprintf(ends, address) + "}}")
		return mover{processes: []*process{near.process, far.process}, stop: func() {}}
	}}
}
