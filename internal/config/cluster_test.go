package config

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ferry/ferry/internal/cluster/assignment"
)

const inCluster = "store: {url: 'postgres://ferry@db/ferry'}\n"

// loadWhole keeps what load leaves out.
func loadWhole(t *testing.T, f files) (Config, error) {
	t.Helper()
	f.write(t)
	return Load("ferry.yaml", validate)
}

func member(t *testing.T, text string) Config {
	t.Helper()
	c, err := loadWhole(t, files{"ferry.yaml": text, "token": "from-a-file"})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestAStoreMakesAMember(t *testing.T) {
	if c := load(t, "store:\ncluster:\n"); c.Cluster != nil || c.Data == "" {
		t.Errorf("empty sections gave %v and the folder %q", c.Cluster, c.Data)
	}
	host, _ := os.Hostname()
	c := member(t, inCluster)
	same(t, *c.Cluster, Cluster{URL: "postgres://ferry@db/ferry", Lease: 10 * time.Second})
	same(t, []string{c.Name, c.Data}, []string{host, ""})

	c = member(t, "name: a\nstore: {url: 'PostgreSQL://d1,d2:5433/f', password_file: token}\ncluster: {name: sales, lease: 2s, advertise: 'a.example.com:7380'}")
	same(t, []string{c.Name, c.Cluster.URL, c.Cluster.Name, c.Cluster.Lease.String(), c.Cluster.Advertise, reveal(t, c.Cluster.Password)},
		[]string{"a", "postgresql://d1,d2:5433/f", "sales", "2s", "a.example.com:7380", "from-a-file"})
}

func TestTheDatabasesPasswordShowsNowhere(t *testing.T) {
	t.Setenv("PW", "hunter2@/?#% hunter2")
	for _, url := range []string{"ferry:hunter2@db:5432/f", "ferry:${PW}@db:5432/f", "db:5432/f?password=${PW}", "ferry:hun#hunter2@db:5432/f?sslpassword=hunter2"} {
		c := member(t, "store: {url: 'postgres://"+url+"'}")
		same(t, c.Cluster.String(), "postgres://db:5432/f")
		asJSON, _ := json.Marshal(c.Cluster)
		if shown := fmt.Sprintf("%v %+v %#v %s", c, *c.Cluster, c.Cluster, asJSON); strings.Contains(shown, "hunter2") {
			t.Error(shown)
		}
	}
	for _, url := range []string{
		"postgres://u:hunter2@db:port/f", "postgres://u:12/hunter2@db/f", "postgres://u:a@hunter2@db/f", "postgres://u:a?hunter2@db/f", "postgres://u:hunter2%zz@db/f",
		"postgres://u:hunter2@db/f?sslmode=hunter2", "postgres://u:hunter2@db/f?sslmode=verify-ca&sslrootcert=hunter2", "mysql://u:hunter2@db/f", "host=db password=hunter2",
	} {
		_, err := loadWhole(t, files{"ferry.yaml": "store: {url: '" + url + "'}\ncluster: {lease: 2s}"})
		if got := fmt.Sprint(err); !strings.HasPrefix(got, "ferry.yaml:1: store.url: ") || strings.Contains(got, "hunter2") || strings.Contains(got, "\n") {
			t.Errorf("%s: %s", url, got)
		}
	}
}

func TestEachClusterMistakeIsReportedOnce(t *testing.T) {
	const ends = "source: 'queue:a', target: 'queue:b'"
	var many []string
	for i := range maxMembers + 1 {
		many = append(many, fmt.Sprint("m", i))
	}
	for text, want := range map[string]string{
		"cluster: {name: x}":                                        "1: cluster: is only for a cluster",
		"queues: {q: {distribution: singleton}}":                    "1: queues.q.distribution: is only for a cluster",
		"bridges: {b: {" + ends + ", placement: {preferred: a}}}":   "1: bridges.b.placement: is only for a cluster",
		"defaults: {topics: {placement: {}}}\ntopics: {t: , u: }":   "1: defaults.topics.placement: is only for a cluster",
		"store: {password: x}":                                      "1: store: has no url",
		"store: postgres://db/f\ncluster: {name: x}":                "1: store: expected a map",
		"store: {url: 'sqlite:///x'}":                               "1: store.url: is not a URL of PostgreSQL",
		inCluster + "data: here":                                    "2: data: does nothing with store.url",
		inCluster + "disk: {min_free: 0}":                           "2: disk.min_free: does nothing with store.url",
		inCluster + "cluster: {lease: 999ms}":                       `2: cluster.lease: "999ms" is too short`,
		inCluster + "cluster: {lease: 301s}":                        `2: cluster.lease: "301s" is too long`,
		inCluster + "cluster: {advertise: '0.0.0.0:7380'}":          "2: cluster.advertise: \"0.0.0.0:7380\" is not an address that another",
		inCluster + "cluster: {advertise: 'host:0'}":                "2: cluster.advertise: the value is not an address that another",
		inCluster + "queues: {q~1: }":                               "2: queues.q~1: in a cluster, a name that ends in",
		inCluster + "queues: {q: {error_destination: 'queue:e~2'}}": "2: queues.q.error_destination: in a cluster, a name that ends in",
		inCluster + "bridges: {b: {source: 'queue:a', target: 'topic:" + strings.Repeat("t", 241) + "'}}": "2: bridges.b.target: in a cluster, a destination's name is up to 230",
		inCluster + "bridges: {b: {" + ends + ", distribution: distributed}}":                             "2: bridges.b.distribution: a bridge keeps one order",
		inCluster + "queues: {q: {placement: {members: [a, b], preferred: c}}}":                           "2: queues.q.placement.preferred: is not among placement.members",
		inCluster + "queues: {q: {placement: {members: [a,\n  a]}}}":                                      `3: queues.q.placement.members: "a" is listed twice`,
		inCluster + "queues: {q: {placement: {members: 'a, b', preferred: a}}}":                           "2: queues.q.placement.members: the value cannot be a member's name",
		inCluster + "queues: {q: {placement: {members: [" + strings.Join(many, ",") + "]}}}":              "2: queues.q.placement.members: has more than 64",
		inCluster + "queues: {q: {placement: {migration: on}}}":                                           `2: queues.q.placement.migration: "on" is not a choice`,
		inCluster + "saf: {s: {target: 'queue:a', distribution: distributed, placement: {preferred: a}}}": "2: saf.s.placement.preferred: a distributed destination",
	} {
		_, err := loadWhole(t, files{"ferry.yaml": text})
		if got := fmt.Sprint(err); !strings.HasPrefix(got, "ferry.yaml:"+want) || strings.Contains(got, "\n") {
			t.Errorf("%s\ngot  %s\nwant %s", text, got, want)
		}
	}
	load(t, "queues: {q~1: }")
	load(t, inCluster+"queues: {q~01: , q~0: , q~x: }")
}

func TestPlacementComesFromTheKeysOrTheDefaults(t *testing.T) {
	c := member(t, inCluster+`
defaults:
  queues: {distribution: distributed, placement: {members: [b, a]}}
  topics: {placement: {migration: false}}
  bridges: {placement: {migration: Always, preferred: c}}
queues:
  one: {distribution: singleton, placement: {members: [], preferred: c, migration: off}}
saf:
  out: {target: 'queue:named', distribution: distributed}
bridges:
  b: {source: 'queue:one', target: 'topic:named', placement: {members: [d, 7], preferred: ""}}
`)
	spread, ofB := assignment.Placement{Members: []string{"a", "b"}, Distributed: true}, assignment.Placement{Members: []string{"7", "d"}, Migration: assignment.Always}
	scope := c.Scope(validate.Adapters)
	for name, want := range map[assignment.Name]assignment.Placement{
		"queue:one": {Preferred: "c", Migration: assignment.Off}, "queue:named": spread, "queue:other": spread, "topic:one": {Migration: assignment.Off},
		assignment.OfBridge("saf.out"): {Distributed: true}, "queue:out~3": {Distributed: true}, "bridge:b": ofB, assignment.Coordinator: {},
	} {
		same(t, c.Placement(name), want)
		same(t, scope.Placement(name), want)
	}

	var clone Definition
	text, _ := json.Marshal(c.Written("b"))
	if err := json.Unmarshal(text, &clone); err != nil {
		t.Fatal(err)
	}
	if _, err := scope.Read("stored", clone); err != nil {
		t.Fatal(err)
	}
	same(t, scope.Placement("bridge:stored"), ofB)
	same(t, c.Placement("bridge:stored"), assignment.Placement{})
	if _, err := Default().Scope(validate.Adapters).Read("stored", clone); !strings.HasPrefix(fmt.Sprint(err), "placement: is only for a cluster") {
		t.Errorf("with no cluster: %v", err)
	}
}

const agreed = inCluster + `
users: {u: {token: one, send: [x, y]}, v: {token: two}}
queues: {q: {ttl: 1h, placement: {members: [a, b]}}}
topics: {t: {ttl: 2h}}
saf: {s: {target: 'amqp://me:pw@far?queue=s', window: {size: 5}}}
bridges: {b: {source: 'amqp://me:pw@h1,h2?queue=in', target: 'queue:q', max_hops: 3}}
`

func TestDigestsIgnoreSpellingSecretsAndWhatIsAMembersOwn(t *testing.T) {
	other, err := loadWhole(t, files{"token": "three", "more.yaml": "topics: {t: {ttl: 120m}}", "ferry.yaml": `
name: other
listen: {http: '127.0.0.1:1'}
log: {level: debug}
memory: 1GiB
workers: 2
shutdown: {timeout: 1s}
include: more.yaml
providers: {p: {url: 'amqp://h2,h1', user: you, password_file: token, tls: {ca: token}}}
defaults: {bridges: {max_hops: 3}, queues: {send_timeout: 1s}}
bridges: {b: {target: {queue: q}, source: {provider: p, queue: in}, notes: hello, distribution: singleton}}
saf: {s: {window: {size: 5}, target: 'amqp://far?queue=s'}}
queues: {q: {placement: {members: [b, a], migration: on-failure}, ttl: 60m}}
users: {v: {token_file: token}, u: {token: four, send: [y, x], role: client}}
cluster: {lease: 10s, advertise: 'other:1'}
store: {url: 'postgres://other:pw@replica/ferry'}
`})
	if err != nil {
		t.Fatal(err)
	}
	want := member(t, agreed).Digests()
	same(t, other.Digests(), want)
	same(t, slices.Sorted(maps.Keys(want)), strings.Fields("auto_create bridges.b cluster.lease defaults.queues defaults.topics queues.q quota saf.s topics.t users"))
}

func TestADigestChangesWithItsOwnKeysAlone(t *testing.T) {
	before := member(t, agreed).Digests()
	for _, change := range [][3]string{
		{"users", "[x, y]", "[x]"},
		{"users", "two", "two, role: admin"},
		{"queues.q", "[a, b]", "[a, c]"},
		{"queues.q", "1h", "1h, distribution: distributed"},
		{"topics.t", "2h", "3h"},
		{"saf.s", "far", "near"},
		{"saf.s", "window", "ttl: 1s, window"},
		{"bridges.b", "queue=in", "queue=other"},
		{"bridges.b", "max_hops", "placement: {migration: off}, max_hops"},
		{"quota", "users", "quota: {bytes: 1GiB}\nusers"},
		{"auto_create", "users", "auto_create: true\nusers"},
		{"cluster.lease", "users", "cluster: {lease: 2s}\nusers"},
		{"defaults.queues", "users", "defaults: {queues: {placement: {members: c}}}\nusers"},
		{"defaults.topics", "users", "defaults: {topics: {ttl: 1s}}\nusers"},
	} {
		after := member(t, strings.Replace(agreed, change[1], change[2], 1)).Digests()
		maps.DeleteFunc(after, func(name, digest string) bool { return before[name] == digest })
		if len(after) != 1 || after[change[0]] == "" {
			t.Errorf("%q changed %v", change, after)
		}
	}
}
