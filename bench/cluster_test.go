//go:build linux

package bench

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferry/ferry/internal/testnet"
	"github.com/ferry/ferry/internal/testpeer/natspeer"
	"github.com/ferry/ferry/internal/testpeer/pgpeer"
	"github.com/ferry/ferry/internal/testpeer/rabbitpeer"
)

var (
	clusterMessages = flag.Int("cluster-messages", 100_000, "how many messages a bridge moves in a round of BenchmarkClusterBridge")
	clusterWindow   = flag.Duration("cluster-window", 5*time.Second, "how long a round watches a steady load on the database")
)

const (
	clusterRounds   = 3
	clusterBodySize = 1024
	clusterPatience = 3 * time.Minute
)

// BenchmarkClusterBridge runs one exactly-once bridge on each store, turn about. A rate
// counts from the first arrival to the last.
func BenchmarkClusterBridge(b *testing.B) {
	r := clusterStart(b)
	var onSQLite, onPostgres []float64
	var loads []clusterLoad
	for b.Loop() {
		for range clusterRounds {
			rate, _ := r.moveBacklog("data: data")
			onSQLite = append(onSQLite, rate)
			rate, load := r.moveBacklog(r.newStore("10s"))
			onPostgres, loads = append(onPostgres, rate), append(loads, load)
		}
	}
	fmt.Printf("\nmsg/s in each round: SQLite %.0f, PostgreSQL %.0f\n", onSQLite, onPostgres)
	b.ReportMetric(clusterMedian(onSQLite), "sqlite-msg/s")
	b.ReportMetric(clusterMedian(onPostgres), "postgres-msg/s")
	b.ReportMetric(clusterMedian(onPostgres)/clusterMedian(onSQLite), "postgres/sqlite")
	clusterReport(b, loads, 1)
}

func (r *clusterRig) moveBacklog(store string) (rate float64, load clusterLoad) {
	b, count := r.b, *clusterMessages
	queue, stream, bridge := r.newBridge("orders")
	defer r.rabbit.DeleteQueue(b, queue)
	defer stream.Delete(b)
	r.rabbit.PublishMany(b, "", queue, count, clusterMessage)

	before := r.usage()
	m := r.launch("a", store, "bridges:", bridge)
	r.await("the backlog to arrive", 50*time.Millisecond, func() bool { return stream.Count(b) >= count })
	m.end(syscall.SIGTERM)  // PostgreSQL counts a connection's last transactions when it closes
	time.Sleep(time.Second) // and its CPU time shows only once its process has been reaped
	state := stream.Info(b).State
	elapsed := state.LastTime.Sub(state.FirstTime)
	load = r.usage().since(before, elapsed)
	r.expect(stream, count)
	return float64(count) / elapsed.Seconds(), load
}

// BenchmarkClusterFailover times from a signal to a bridge's holder until a message that
// was published after it arrives. The lease is 2 s.
func BenchmarkClusterFailover(b *testing.B) {
	b.Run("kill", func(b *testing.B) { clusterFailOver(b, syscall.SIGKILL, 10) })
	b.Run("freeze", func(b *testing.B) { clusterFailOver(b, syscall.SIGSTOP, clusterRounds) })
}

func clusterFailOver(b *testing.B, signal syscall.Signal, times int) {
	r := clusterStart(b)
	queue, stream, bridge := r.newBridge("orders")
	members, published := r.launchThree(r.newStore("2s"), "bridges:", bridge), 0
	passOne := func() {
		r.rabbit.Publish(b, "", queue, clusterMessage(published))
		published++
		r.await("a message to arrive", 5*time.Millisecond, func() bool { return stream.Count(b) >= published })
	}
	var seconds []float64
	for b.Loop() {
		for range times {
			for until := time.Now().Add(time.Second + rand.N(time.Second)); time.Now().Before(until); { // at any phase of the lease
				passOne()
			}
			holder := r.awaitWhole(members).Work[0].Member
			m := members[slices.IndexFunc(members, func(m *clusterMember) bool { return m.name == holder })]
			began := time.Now()
			r.must(m.cmd.Process.Signal(signal))
			passOne()
			seconds = append(seconds, time.Since(began).Seconds())
			m.end(syscall.SIGKILL)
			r.run(m)
			r.awaitWhole(members)
		}
	}
	r.expect(stream, published)
	fmt.Printf("\nseconds in each round: %.2f\n", seconds)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(clusterMedian(seconds), "median-s")
	b.ReportMetric(slices.Max(seconds), "worst-s")
}

// BenchmarkClusterIdle has three members with the default lease, and bridges with nothing to move.
func BenchmarkClusterIdle(b *testing.B) {
	for _, count := range []int{1, 100} {
		b.Run(fmt.Sprint("bridges=", count), func(b *testing.B) {
			r := clusterStart(b)
			config := []string{r.newStore("10s"), "bridges:"}
			for i := range count {
				_, _, bridge := r.newBridge(fmt.Sprint("b", i))
				config = append(config, bridge)
			}
			members := r.launchThree(config...)
			r.await("every bridge to forward", 200*time.Millisecond, func() bool {
				var all struct {
					Bridges []struct {
						State string `json:"member_state"`
					}
				}
				forwarding, err := 0, members[0].call(http.MethodGet, "/bridges", "", &all)
				for _, bridge := range all.Bridges {
					if bridge.State == "forwarding" {
						forwarding++
					}
				}
				return err == nil && forwarding == count
			})
			time.Sleep(11 * time.Second) // PostgreSQL counts an idle connection's transactions up to 10 s late
			clusterReport(b, r.watch(func() {}), len(members))
		})
	}
}

// BenchmarkClusterQueue has two producers and two consumers of a distributed queue at each of
// three members, over HTTP, with 100 messages a request. The rate is that of the acks.
func BenchmarkClusterQueue(b *testing.B) {
	b.Run("no-units", func(b *testing.B) { clusterQueue(b, func(int) string { return "" }) })
	b.Run("units", func(b *testing.B) { clusterQueue(b, strconv.Itoa) }) // each send spans all parts
}

func clusterQueue(b *testing.B, unitOf func(int) string) {
	const batch, ahead = 100, 10_000
	r := clusterStart(b)
	members := r.launchThree(r.newStore("10s"), "queues: {q: {distribution: distributed}}")
	var messages []string
	for i := range batch {
		messages = append(messages, fmt.Sprintf(`{"body": %q, "unit_of_order": %q}`, clusterMessage(i).Body, unitOf(i)))
	}
	body := "[" + strings.Join(messages, ",") + "]"
	var sent, acked atomic.Int64
	produce := func(m *clusterMember) error {
		if sent.Load()-acked.Load() > ahead {
			time.Sleep(5 * time.Millisecond)
			return nil
		}
		sent.Add(batch)
		return m.call(http.MethodPost, "/queues/q/messages", body, new(struct{}))
	}
	consume := func(m *clusterMember) error {
		var got struct{ Receipt string }
		var done struct{ Count int64 }
		err := m.call(http.MethodPost, fmt.Sprint("/queues/q/receive?wait=100ms&max=", batch), "", &got)
		if err == nil && got.Receipt != "" {
			err = m.call(http.MethodPost, "/receipts/"+got.Receipt+"/ack", "", &done)
		}
		acked.Add(done.Count)
		return err
	}
	ctx, stop := context.WithCancel(b.Context())
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stop()
	for _, m := range members {
		for _, step := range []func(*clusterMember) error{produce, produce, consume, consume} {
			clients.Go(func() {
				for ctx.Err() == nil {
					if err := step(m); err != nil {
						b.Error(err)
						return
					}
				}
			})
		}
	}
	time.Sleep(2 * time.Second)
	var rates []float64
	last, at := acked.Load(), time.Now()
	loads := r.watch(func() {
		now := acked.Load()
		rates, last, at = append(rates, float64(now-last)/time.Since(at).Seconds()), now, time.Now()
	})
	b.ReportMetric(clusterMedian(rates), "msg/s")
	clusterReport(b, loads, len(members))
}

// clusterRig is the binary, and the servers that it uses.
type clusterRig struct {
	b        *testing.B
	binary   string
	rabbit   *rabbitpeer.Broker
	nats     *natspeer.Peer
	database *pgpeer.Server
	observer *pgx.Conn
}

func clusterStart(b *testing.B) *clusterRig {
	r := &clusterRig{
		b: b, binary: filepath.Join(b.TempDir(), "ferry"),
		rabbit: rabbitpeer.Shared(b, rabbitpeer.V3), nats: natspeer.Start(b, natspeer.Options{}), database: pgpeer.Private(b),
	}
	r.observer = pgpeer.Connect(b, r.database.URL(b))
	cmd := exec.Command("go", "build", "-buildvcs=false", "-o", r.binary, "../cmd/ferry")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		b.Fatalf("building ferry: %v\n%s", err, output)
	}
	return r
}

func (r *clusterRig) must(err error) {
	r.b.Helper()
	if err != nil {
		r.b.Fatal(err)
	}
}

func (r *clusterRig) await(what string, pause time.Duration, holds func() bool) {
	r.b.Helper()
	for deadline := time.Now().Add(clusterPatience); !holds(); time.Sleep(pause) {
		if time.Now().After(deadline) {
			r.b.Fatalf("waited %s for %s", clusterPatience, what)
		}
	}
}

// newStore gives the config of a new cluster.
func (r *clusterRig) newStore(lease string) string {
	return fmt.Sprintf("store: {url: %q}\ncluster: {name: %s, lease: %s}", r.database.URL(r.b), rabbitpeer.Name("bench"), lease)
}

func (r *clusterRig) newBridge(name string) (queue string, stream *natspeer.Stream, config string) {
	queue, stream = r.rabbit.Queue(r.b, rabbitpeer.Classic, nil), r.nats.NewStream(r.b, jetstream.StreamConfig{})
	return queue, stream, fmt.Sprintf("  %s: {source: %q, target: %q, qos: exactly-once}", name, r.rabbit.URL("queue="+queue), stream.URL())
}

// clusterFiller does not compress.
var clusterFiller = func() (text string) {
	for len(text) < clusterBodySize {
		text += strconv.FormatUint(rand.Uint64(), 36)
	}
	return text
}()

func clusterMessage(i int) amqp.Publishing {
	return amqp.Publishing{Body: fmt.Appendf(nil, "%09d%s", i, clusterFiller)[:clusterBodySize], DeliveryMode: amqp.Persistent}
}

// expect wants the first count messages, once and in order.
func (r *clusterRig) expect(stream *natspeer.Stream, count int) {
	arrived := 0
	stream.Each(r.b, func(m *nats.Msg) {
		if !slices.Equal(m.Data, clusterMessage(arrived).Body) {
			r.b.Fatalf("message %d is out of place or altered", arrived)
		}
		arrived++
	})
	if arrived != count {
		r.b.Fatalf("%d of %d messages arrived", arrived, count)
	}
}

type clusterMember struct {
	name, dir, address string
	cmd                *exec.Cmd
	ended              chan struct{}
}

func (r *clusterRig) launch(name string, config ...string) *clusterMember {
	m := &clusterMember{name: name, dir: r.b.TempDir(), address: testnet.Address(testnet.Ports(r.b))}
	text := fmt.Appendf(nil, "name: %s\nlisten: {http: %q}\nlog: {level: error}\n%s\n", name, m.address, strings.Join(config, "\n"))
	r.must(os.WriteFile(filepath.Join(m.dir, "ferry.yaml"), text, 0o600))
	r.run(m)
	r.b.Cleanup(func() { m.end(syscall.SIGKILL) })
	return m
}

func (r *clusterRig) launchThree(config ...string) []*clusterMember {
	members := []*clusterMember{r.launch("a", config...), r.launch("b", config...), r.launch("c", config...)}
	r.awaitWhole(members)
	return members
}

func (r *clusterRig) run(m *clusterMember) {
	cmd, started, ended := exec.Command(r.binary, "run"), make(chan error), make(chan struct{})
	cmd.Dir, cmd.Env, cmd.Stderr, cmd.SysProcAttr = m.dir, []string{}, os.Stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	go func() {
		defer close(ended)
		// Linux sends the parent-death signal when the thread that forked ends.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		started <- cmd.Start()
		_ = cmd.Wait()
	}()
	r.must(<-started)
	m.cmd, m.ended = cmd, ended
}

func (m *clusterMember) end(signal syscall.Signal) {
	_ = m.cmd.Process.Signal(signal)
	<-m.ended
}

var clusterClient = http.Client{Timeout: clusterPatience, Transport: &http.Transport{MaxIdleConnsPerHost: 8}}

func (m *clusterMember) call(method, path, body string, answer any) error {
	request, _ := http.NewRequest(method, "http://"+m.address+"/v1"+path, strings.NewReader(body))
	response, err := clusterClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s: %.300s", path, response.Status, text)
	}
	return json.Unmarshal(text, answer)
}

type clusterView struct {
	Warnings []string
	Members  []struct{ State string }
	Work     []struct{ Member string }
}

// awaitWhole waits until each member sees all of them up, and all work held.
func (r *clusterRig) awaitWhole(members []*clusterMember) (v clusterView) {
	for _, m := range members {
		r.await("a whole cluster", 50*time.Millisecond, func() bool {
			v = clusterView{}
			return m.call(http.MethodGet, "/cluster", "", &v) == nil && len(v.Warnings) == 0 && len(v.Work) > 0 && len(v.Members) == len(members) &&
				!slices.ContainsFunc(v.Members, func(m struct{ State string }) bool { return m.State != "up" })
		})
	}
	return v
}

// clusterLoad is what the database has done: in all, or in a second.
type clusterLoad struct{ transactions, walBytes, cpuSeconds float64 }

func (l clusterLoad) since(before clusterLoad, elapsed time.Duration) clusterLoad {
	s := elapsed.Seconds()
	return clusterLoad{(l.transactions - before.transactions) / s, (l.walBytes - before.walBytes) / s, (l.cpuSeconds - before.cpuSeconds) / s}
}

func (r *clusterRig) usage() (l clusterLoad) {
	var pids []int
	r.must(r.observer.QueryRow(r.b.Context(), `SELECT
		(SELECT sum(xact_commit + xact_rollback) FROM pg_stat_database WHERE datname <> current_database())::float8,
		(pg_current_wal_insert_lsn() - '0/0')::float8, ARRAY(SELECT pid FROM pg_stat_activity)`).Scan(&l.transactions, &l.walBytes, &pids))
	// The parent has the time of the processes that have ended.
	parent, _ := clusterProcess(int(r.observer.PgConn().PID()))
	for _, pid := range append(pids, parent) {
		_, seconds := clusterProcess(pid)
		l.cpuSeconds += seconds
	}
	return l
}

// clusterProcess gives zeros for a process that has ended. The CPU time has that of its ended children.
func clusterProcess(pid int) (parent int, cpuSeconds float64) {
	const ticksPerSecond = 100
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0, 0
	}
	_, rest, _ := strings.Cut(string(text), ") ")
	fields := strings.Fields(rest)
	for _, field := range fields[11:15] {
		ticks, _ := strconv.ParseFloat(field, 64)
		cpuSeconds += ticks / ticksPerSecond
	}
	parent, _ = strconv.Atoi(fields[1])
	return parent, cpuSeconds
}

// watch measures a steady load in rounds.
func (r *clusterRig) watch(afterRound func()) (loads []clusterLoad) {
	for r.b.Loop() {
		for range clusterRounds {
			before, began := r.usage(), time.Now()
			time.Sleep(*clusterWindow)
			loads = append(loads, r.usage().since(before, time.Since(began)))
			afterRound()
		}
	}
	return loads
}

// clusterReport gives one member's share of the database's load.
func clusterReport(b *testing.B, loads []clusterLoad, members int) {
	var transactions, wal, cpu []float64
	for _, l := range loads {
		transactions, wal, cpu = append(transactions, l.transactions), append(wal, l.walBytes), append(cpu, 100*l.cpuSeconds)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(clusterMedian(transactions)/float64(members), "xact/s/member")
	b.ReportMetric(clusterMedian(wal)/float64(members), "WAL-B/s/member")
	b.ReportMetric(clusterMedian(cpu)/float64(members), "%core/member")
}

func clusterMedian(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}
