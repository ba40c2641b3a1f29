//go:build linux

package bench

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/ferry/ferry/internal/testing/testpeer/pgpeer"
	"github.com/ferry/ferry/internal/testing/testpeer/rabbitpeer"
)

// cluster is Ferries on a PostgreSQL of their own.
type cluster struct {
	*lab
	b        *testing.B
	database *pgpeer.Server
	observer *pgx.Conn
	members  map[string]*running
}

func newCluster(b *testing.B) *cluster {
	c := &cluster{lab: newLab(b), b: b, database: pgpeer.Private(b), members: map[string]*running{}}
	c.observer = pgpeer.Connect(b, c.database.URL(b))
	return c
}

// newStore gives the config of a new cluster.
func (c *cluster) newStore(lease string) string {
	return fmt.Sprintf("store: {url: %q}\ncluster: {name: %s, lease: %s}\n", c.database.URL(c.b), rabbitpeer.Name("bench"), lease)
}

func (c *cluster) launch(config string) {
	for _, name := range []string{"a", "b", "c"} {
		c.members[name] = runFerry(c.b, c.ferry, "name: "+name+"\n"+config)
	}
	c.awaitWhole()
}

type memberView struct{ State string }

type clusterView struct {
	Warnings []string
	Members  []memberView
	Work     []struct{ Member string }
}

// awaitWhole waits until each member sees all of them up, and all work held.
func (c *cluster) awaitWhole() (v clusterView) {
	for _, m := range c.members {
		await(c.b, "a whole cluster", func() bool {
			v = clusterView{}
			return m.ask("GET", "/v1/cluster", nil, &v) == nil && len(v.Warnings) == 0 && len(v.Work) > 0 &&
				slices.Equal(v.Members, slices.Repeat([]memberView{{"up"}}, len(c.members)))
		})
	}
	return v
}

// load is what the database has done: in all, or in a second.
type load struct{ transactions, walBytes, cpuSeconds float64 }

func (l load) since(before load, seconds float64) load {
	return load{(l.transactions - before.transactions) / seconds, (l.walBytes - before.walBytes) / seconds, (l.cpuSeconds - before.cpuSeconds) / seconds}
}

func (c *cluster) usage() (l load) {
	var pids []int
	err := c.observer.QueryRow(c.b.Context(), `SELECT
		(SELECT sum(xact_commit + xact_rollback) FROM pg_stat_database WHERE datname <> current_database())::float8,
		(pg_current_wal_insert_lsn() - '0/0')::float8, ARRAY(SELECT pid FROM pg_stat_activity)`).Scan(&l.transactions, &l.walBytes, &pids)
	if err != nil {
		c.b.Fatal(err)
	}
	// The parent has the time of the processes that have ended.
	parent, _ := family(int(c.observer.PgConn().PID()))
	for _, pid := range append(pids, parent) {
		_, seconds := family(pid)
		l.cpuSeconds += seconds
	}
	return l
}

// family gives zeros for a process that has ended. The CPU time has that of its ended children.
func family(pid int) (parent int, cpuSeconds float64) {
	const ticksPerSecond = 100
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0, 0
	}
	_, rest, _ := strings.Cut(string(text), ") ")
	fields := strings.Fields(rest)
	for _, field := range fields[11:15] {
		cpuSeconds += float64(must(strconv.Atoi(field))) / ticksPerSecond
	}
	return must(strconv.Atoi(fields[1])), cpuSeconds
}

// watch measures a steady load, in rounds of five seconds.
func (c *cluster) watch(afterRound func()) (loads []load) {
	for c.b.Loop() {
		for range *rounds {
			before, began := c.usage(), time.Now()
			time.Sleep(5 * time.Second)
			loads = append(loads, c.usage().since(before, time.Since(began).Seconds()))
			afterRound()
		}
	}
	return loads
}

// reportLoad gives one member's share of the database's load.
func reportLoad(b *testing.B, loads []load, members int) {
	share := func(of func(load) float64) float64 { return median(column(loads, of)) / float64(members) }
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(share(func(l load) float64 { return l.transactions }), "xact/s/member")
	b.ReportMetric(share(func(l load) float64 { return l.walBytes }), "WAL-B/s/member")
	b.ReportMetric(share(func(l load) float64 { return 100 * l.cpuSeconds }), "%core/member")
}
