//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ferry/ferry/internal/testing/testnet"
	"github.com/ferry/ferry/internal/testing/testpeer/pgpeer"
	"github.com/ferry/ferry/internal/testing/testpeer/rabbitpeer"
)

// crew is a cluster of Ferry processes.
type crew struct {
	t *testing.T
	// name is new, since proofs on a shared broker go by it.
	name, url, lease string
	database         *pgpeer.Server
	config           []string
	members          []*member
	// direct has members use url as it is, and not their links.
	direct bool
}

// member reaches the database through a link of its own.
type member struct {
	*ferry
	link  *testnet.Proxy
	stomp string
}

// newCrew has no members yet. When the test ends, none may have shown the database's password.
func newCrew(t *testing.T, database *pgpeer.Server, lease string, config ...string) *crew {
	t.Helper()
	return &crew{t: t, name: rabbitpeer.Name("crew"), url: database.URL(t), lease: lease, database: database, config: config}
}

// newCrewOn is newCrew with a URL that names both servers of a pair.
func newCrewOn(t *testing.T, pair *pgpeer.Pair, lease string, config ...string) *crew {
	t.Helper()
	c := newCrew(t, pair.Primary, lease, config...)
	c.url, c.direct = pgpeer.Through(c.url, pair.Hosts()), true
	return c
}

// add prepares a member, and does not start it.
func (c *crew) add(name string) *member {
	c.t.Helper()
	m := &member{ferry: newFerry(c.t), link: testnet.NewProxy(c.t, c.database.Address), stomp: testnet.Address(testnet.Ports(c.t))}
	m.name, c.members = name, append(c.members, m)
	c.configure(m, fmt.Sprintf("http: %q, stomp: %q", m.address, m.stomp))
	c.t.Cleanup(func() {
		if strings.Contains(m.log.String(), pgpeer.Password) {
			c.t.Errorf("member %s has shown the database's password", name)
		}
	})
	return m
}

func (c *crew) configure(m *member, listen string) {
	c.t.Helper()
	url := c.url
	if !c.direct {
		url = pgpeer.Through(url, m.link.Address)
	}
	must(c.t, os.WriteFile(filepath.Join(m.dir, "ferry.yaml"), fmt.Appendf(nil, `name: %s
store: {url: %q}
cluster: {name: %s, lease: %s}
listen: {%s}
defaults: {bridges: {reconnect: {min: 50ms, increment: 50ms, max: 250ms}}}
%s
`, m.name, url, c.name, c.lease, listen, strings.Join(c.config, "\n")), 0o600))
}

// start runs members with these names side by side, and waits until all work is held.
func (c *crew) start(names ...string) []*member {
	c.t.Helper()
	for _, name := range names {
		c.add(name).launch()
	}
	c.awaitWhole()
	return c.members
}

// awaitWhole waits until each member is ready, and sees all the others and no unheld work.
func (c *crew) awaitWhole() {
	c.t.Helper()
	for _, m := range c.members {
		m.awaitReady()
		m.awaitView("a whole cluster", func(v clusterView) bool {
			return v.Trouble == "" && len(v.Warnings) == 0 && !slices.ContainsFunc(c.members, func(other *member) bool { return v.state(other.name) != "up" })
		})
	}
}

// holder waits until a member holds the work.
func (c *crew) holder(work string) *member {
	c.t.Helper()
	name := c.members[0].awaitView("a holder of "+work, func(v clusterView) bool { return v.holder(work) != "" }).holder(work)
	return c.members[slices.IndexFunc(c.members, func(m *member) bool { return m.name == name })]
}

// besides gives another member.
func (c *crew) besides(m *member) *member {
	return c.members[(slices.Index(c.members, m)+1)%len(c.members)]
}

// launch does not wait for the member to join.
func (m *member) launch() { m.process = m.spawn(&m.log, "run") }

func (m *member) freeze() { m.process.Freeze() }
func (m *member) thaw()   { m.process.Thaw() }

func (m *member) app() application { return applicationAt(m.t, m.address) }

func (m *member) awaitReady() {
	m.t.Helper()
	await(m.t, "member "+m.name+" to be ready", func() bool {
		_, err := m.get("/readyz")
		return err == nil
	})
}

func (m *member) awaitLog(words ...string) {
	m.t.Helper()
	await(m.t, fmt.Sprintf("member %s to log %q", m.name, words), func() bool { return hasAll(m.log.String(), words...) })
}

// clusterView is spelt out here, so that a renamed field fails these tests.
type clusterView struct {
	Trouble  string
	Warnings []string
	Members  []struct{ Name, State string }
	Work     []struct{ Name, Member string }
}

func (v clusterView) state(member string) string {
	for _, m := range v.Members {
		if m.Name == member {
			return m.State
		}
	}
	return ""
}

func (v clusterView) holder(work string) string {
	for _, w := range v.Work {
		if w.Name == work {
			return w.Member
		}
	}
	return ""
}

func (m *member) awaitView(what string, holds func(clusterView) bool) (v clusterView) {
	m.t.Helper()
	await(m.t, "member "+m.name+" to see "+what, func() bool {
		v, m.lastStatus = clusterView{}, m.mustGet("/v1/cluster")
		must(m.t, json.Unmarshal([]byte(m.lastStatus), &v))
		return holds(v)
	})
	return v
}

func (m *member) awaitHolder(work, holder string) {
	m.t.Helper()
	m.awaitView(work+" at "+holder, func(v clusterView) bool { return v.holder(work) == holder })
}
