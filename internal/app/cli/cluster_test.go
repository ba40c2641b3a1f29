package cli

import (
	"encoding/json"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ferry/ferry/internal/cluster"
	"github.com/ferry/ferry/internal/cluster/assignment"
	"github.com/ferry/ferry/internal/control/api"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/listen/httpserver"
	"github.com/ferry/ferry/internal/testing/testnet"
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
	stop := httpserver.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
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
	shown := cluster.Status{
		Name: "sales", Member: "a", Lease: "10s", Trouble: "the database is away\nsince noon", Warnings: []string{"b differs in \x1b[2Jqueues.orders"},
		Members: []cluster.MemberStatus{
			{Name: "a", State: "up", Holds: 11, Silent: "1s", Version: "1.0", Address: "h1:7380"},
			{Name: "c", State: "lost", Silent: "5m0s", Version: "1.0", Address: "h3:7380"},
		},
		Work: []cluster.WorkStatus{{Kind: "bridge", Name: "orders", Member: "a", Preferred: "a", Migration: "always"}},
	}
	for i, member := range []string{"b", "a", "", "b", "a", ""} {
		work := cluster.WorkStatus{Kind: "queue", Name: assignment.PartName("orders", i), Member: member, Migration: "off"}
		if member == "" {
			work.Detail = "waits for c"
		}
		shown.Work = append(shown.Work, work)
	}
	for i := range 64 {
		shown.Work = append(shown.Work, cluster.WorkStatus{Kind: "topic", Name: assignment.PartName("wide", i), Member: assignment.PartName("m", i), Migration: "off"})
	}
	standInMember(t, map[string]any{"GET /v1/cluster": shown})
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
	var printed cluster.Status
	if err := json.Unmarshal([]byte(outputOf(t, exitDone, "cluster status --json")), &printed); err != nil || !cmp.Equal(printed, shown) {
		t.Errorf("%v: %s", err, cmp.Diff(shown, printed))
	}
}

func TestAClusterIsOperatedAndShowsInOtherCommands(t *testing.T) {
	held := api.Bridge{Status: engine.Status{Name: "orders", State: engine.Forwarding}, Member: "b"}
	standInMember(t, map[string]any{
		"POST /v1/cluster/migrate member=b&name=queue%3Aq~2": cluster.WorkStatus{Kind: "queue", Name: "q~2", Member: "b"},
		"DELETE /v1/cluster/members/c%2Eexample":             cluster.Status{Name: "sales", Members: make([]cluster.MemberStatus, 2)},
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
