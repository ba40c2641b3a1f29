package cli

import (
	"encoding/json"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ferry/ferry/bridge"
	"github.com/ferry/ferry/internal/api"
	"github.com/ferry/ferry/internal/post"
	"github.com/ferry/ferry/internal/server"
	"github.com/ferry/ferry/internal/testnet"
)

// standInMember has commands talk to a server with an answer, of any type, for each
// request, which is written as its method, path and query.
func standInMember(t *testing.T, answers map[string]any) {
	t.Helper()
	address := testnet.Address(testnet.Ports(t))
	listener, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	stop := server.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer, known := answers[strings.TrimSpace(r.Method+" "+r.URL.EscapedPath()+" "+r.URL.RawQuery)]
		if !known {
			w.WriteHeader(http.StatusNotFound)
			answer = api.Failure{Error: "this Ferry is no member of a cluster"}
		}
		_ = json.NewEncoder(w).Encode(answer)
	}), slog.New(slog.DiscardHandler))
	t.Cleanup(func() { stop() })
	t.Setenv("FERRY_SERVER", "http://"+address)
}

func outputOf(t *testing.T, status int, line string) string {
	t.Helper()
	var output strings.Builder
	if got := Main(strings.Fields(line), nil, &output, &output); got != status {
		t.Errorf("%s: exit status %d: %s", line, got, &output)
	}
	return output.String()
}

func TestClusterStatusPutsTroubleFirstAndGathersParts(t *testing.T) {
	cluster := api.Cluster{
		Name: "sales", Member: "a", Lease: "10s", Trouble: "the database is away\nsince noon", Warnings: []string{"b differs in \x1b[2Jqueues.orders"},
		Members: []api.Member{
			{Name: "a", State: "up", Holds: 11, Silent: "1s", Version: "1.0", Address: "h1:7380"},
			{Name: "c", State: "lost", Silent: "5m0s", Version: "1.0", Address: "h3:7380"},
		},
		Work: []api.Work{{Kind: "bridge", Name: "orders", Member: "a", Preferred: "a", Migration: "always"}},
	}
	for i, member := range []string{"b", "a", "", "b", "a", ""} {
		work := api.Work{Kind: "queue", Name: post.PartName("orders", i), Member: member, Migration: "off"}
		if member == "" {
			work.Detail = "waits for c"
		}
		cluster.Work = append(cluster.Work, work)
	}
	for i := range 64 {
		cluster.Work = append(cluster.Work, api.Work{Kind: "topic", Name: post.PartName("wide", i), Member: post.PartName("m", i), Migration: "off"})
	}
	standInMember(t, map[string]any{"GET /v1/cluster": cluster})
	const want = `trouble: the database is away; since noon
warning: b differs in \x1b[2Jqueues.orders

cluster sales, with a lease of 10s, as member a last saw it

MEMBER  STATE  HOLDS  SILENT  VERSION  ADDRESS
c       lost       0  5m0s    1.0      h3:7380
a       up        11  1s      1.0      h1:7380

KIND    NAME    PREFERRED  MIGRATION  HELD BY
queue   orders  -          off        none (2 5): waits for c
bridge  orders  a          always     a
queue   orders  -          off        a (1 4), b (0 3)
topic   wide    -          off        64 members (64 parts; --json lists them)

Parts go by their numbers: 1 is NAME~1, and so on.
`
	if diff := cmp.Diff(want, outputOf(t, exitDone, "cluster status")); diff != "" {
		t.Error(diff)
	}
	var printed api.Cluster
	if err := json.Unmarshal([]byte(outputOf(t, exitDone, "cluster status --json")), &printed); err != nil || !cmp.Equal(printed, cluster) {
		t.Errorf("%v: %s", err, cmp.Diff(cluster, printed))
	}
}

func TestAClusterIsOperatedAndShowsInOtherCommands(t *testing.T) {
	held := api.Bridge{Status: bridge.Status{Name: "orders", State: bridge.Forwarding}, Member: "b"}
	standInMember(t, map[string]any{
		"POST /v1/cluster/migrate member=b&name=queue%3Aq~2": api.Work{Kind: "queue", Name: "q~2", Member: "b"},
		"DELETE /v1/cluster/members/c%2Eexample":             api.Cluster{Name: "sales", Members: make([]api.Member, 2)},
		"GET /v1/bridges/orders":                             held,
		"GET /v1/status":                                     api.Status{Trouble: "away", Warnings: []string{"differs"}, Bridges: api.Bridges{Bridges: []api.Bridge{held}}},
	})
	for _, c := range []struct {
		line   string
		status int
		words  string
	}{
		{"cluster migrate queue:q~2 b", exitDone, "queue q~2 is now on b\n"},
		{"cluster migrate q", exitUsage, "MEMBER is missing"},
		{"cluster forget c.example", exitDone, "forgot c.example; cluster sales has 2 members\n"},
		{"cluster status", exitFailed, "ferry: this Ferry is no member of a cluster\n"},
		{"bridge show orders", exitDone, "\n  member     b\n"},
		{"status", exitDone, "trouble: away\nwarning: differs\n\nBRIDGE  STATE       MEMBER  QOS"},
		{"status", exitDone, "\norders  forwarding  b       exactly-once"},
	} {
		if got := outputOf(t, c.status, c.line); !strings.Contains(got, c.words) {
			t.Errorf("%s: %s", c.line, got)
		}
	}
}
