package instance

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ferry/ferry/internal/cluster"
	"github.com/ferry/ferry/internal/testing/testnet"
	"github.com/ferry/ferry/internal/testing/testpeer/pgpeer"
)

func TestMain(m *testing.M) {
	code := m.Run()
	pgpeer.Stop()
	os.Exit(code)
}

// crew is a cluster in this process. Its lease is long, so that only a test moves work.
type crew struct {
	t       *testing.T
	url     string
	lines   []string
	a, b, c *rig
}

func startCrew(t *testing.T, lines ...string) *crew {
	t.Parallel()
	w := &crew{t: t, url: pgpeer.URL(t), lines: lines}
	w.a, w.b, w.c = w.join("a"), w.join("b"), w.join("c")
	w.settle(w.a, w.b, w.c)
	return w
}

func (w *crew) join(name string) *rig { return w.run(w.prepare(name)) }

func (w *crew) prepare(name string) *rig {
	port := testnet.Ports(w.t)
	r := &rig{t: w.t, dir: w.t.TempDir(), address: testnet.Address(port), closed: testnet.Address(port + 1)}
	r.head = fmt.Sprintf("name: %s\nlisten: {http: %q, stomp: %q}\nstore: {url: %q}\ncluster: {name: test, lease: 30s}", name, r.address, testnet.Address(port+2), w.url)
	return r
}

func (w *crew) run(r *rig) *rig {
	r.configure(w.lines...)
	r.start()
	w.t.Cleanup(func() { r.must(r.Close()) })
	return r
}

// settle waits until these members are the ones that are up, agree, and have nothing to move.
func (w *crew) settle(members ...*rig) {
	w.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		first := members[0].member.Status()
		unsettled := slices.ContainsFunc(members, func(r *rig) bool {
			c := r.member.Status()
			up := slices.DeleteFunc(c.Members, func(m cluster.MemberStatus) bool { return m.State != "up" })
			return !r.member.Settled() || len(up) != len(members) || !slices.Equal(c.Work, first.Work)
		})
		if !unsettled {
			return
		}
		if time.Now().After(deadline) {
			w.t.Fatalf("the cluster has not settled: %+v", first)
		}
	}
}

// holders gives "NAME=MEMBER" for the work whose name begins so.
func (r *rig) holders(prefix string) string {
	var all []string
	for _, work := range r.member.Status().Work {
		if strings.HasPrefix(work.Name, prefix) {
			all = append(all, work.Name+"="+work.Member)
		}
	}
	return strings.Join(all, " ")
}

func (r *rig) migrate(name, member string) {
	r.t.Helper()
	r.want(200, `"member":"`+member+`"`, fmt.Sprintf(`POST /v1/cluster/migrate {"name": %q, "member": %q}`, name, member))
}

type received struct {
	Messages []struct {
		Body, Destination string
		Unit              string `json:"unit_of_order"`
	}
	Receipt string
}

func (r *rig) receive(from, query string) (got received) {
	r.t.Helper()
	r.must(json.Unmarshal([]byte(r.want(200, "", "POST /v1/"+from+"/receive?"+query)), &got))
	return got
}

// drain takes so many messages, and gives each unit's bodies in the order that they came.
func (r *rig) drain(from, query string, count int) map[string]string {
	r.t.Helper()
	units := map[string]string{}
	for count > 0 {
		got := r.receive(from, "ack=auto&max=100&wait=20s&"+query)
		if count -= len(got.Messages); len(got.Messages) == 0 || count < 0 {
			r.t.Fatalf("%s gave %d messages, with %d to come: %v", from, len(got.Messages), count, units)
		}
		for _, m := range got.Messages {
			units[m.Unit] += m.Body
		}
	}
	if more := r.receive(from, query); len(more.Messages) > 0 {
		r.t.Errorf("%s has more: %v", from, more)
	}
	return units
}

// round has one message with this body for each of 20 units, which span every part.
func round(body string) string {
	var all []string
	for unit := range 20 {
		all = append(all, fmt.Sprintf(`{"body": %q, "unit_of_order": "u%d"}`, body, unit))
	}
	return "[" + strings.Join(all, ",") + "]"
}

func (r *rig) expectRounds(from, query, bodies string) {
	r.t.Helper()
	for unit, got := range r.drain(from, query, 20*len(bodies)) {
		r.equal(unit+" "+got, unit+" "+bodies)
	}
}
