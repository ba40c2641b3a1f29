package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

// checked gives what ferry check prints of a config, as text and as JSON.
func checked(t *testing.T, config string) (text string, report checkReport) {
	t.Helper()
	t.Chdir(t.TempDir())
	if err := os.WriteFile(defaultFile, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	run := func(args ...string) string {
		var out strings.Builder
		if status := Main(args, nil, &out, &out); status != exitDone {
			t.Fatalf("status %d: %s", status, &out)
		}
		return out.String()
	}
	if err := json.Unmarshal([]byte(run("check", "--json")), &report); err != nil {
		t.Fatal(err)
	}
	return run("check"), report
}

func TestCheckSaysEachLimitOnce(t *testing.T) {
	config := "bridges:\n  odd: {source: 'amqp://h?queue=odd', target: 'kafka://h?topic=t'}\n"
	for i := range 40 {
		config += fmt.Sprintf("  like%d: {source: 'amqp://h?queue=q%[1]d', target: 'nats://h?subject=s%[1]d'}\n", i)
	}
	text, report := checked(t, config)
	t.Logf("%d words:\n%s", len(strings.Fields(text)), text)
	for _, b := range report.Bridges {
		if !strings.Contains(text, b.Name+": exactly-once\n  take       "+b.Guarantee.Take.End+": ") || len(b.Guarantee.Limits) == 0 {
			t.Errorf("%s is not shown, or has no limits in JSON", b.Name)
		}
		for _, words := range slices.Concat(b.Guarantee.Limits, []string{b.Guarantee.Take.Means, b.Guarantee.HandOver.Means}) {
			if n := strings.Count(text, words+"\n"); n != 1 {
				t.Errorf("%q comes %d times", words, n)
			}
		}
	}
	for _, want := range []string{"shared by all 41\n  limits ", "shared by 40 of them\n  names      like0, like1, "} {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing", want)
		}
	}
}

func TestCheckNamesAllThatAConfigDefines(t *testing.T) {
	config := `listen: {stomp: "127.0.0.1:6000"}
users: {ann: {token: hush}}
providers: {rabbit: "amqp://u:hush@h"}
endpoints: {out: {provider: rabbit, queue: q}}
topics: {news: }
queues:
`
	for i := range 32 {
		config += fmt.Sprintf("  orders%02d:\n", i)
	}
	text, report := checked(t, config)
	for _, want := range append([]string{
		"127.0.0.1:6000 for STOMP\n", "topics     news\n", "users      ann\n", "providers  rabbit\n", "endpoints  out\n",
		"\nferry.yaml has 32 queues, 1 topic, 1 user and no mistakes\n",
	}, report.Queues...) {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from\n%s", want, text)
		}
	}
	if len(report.Queues) != 32 || strings.Contains(text, "hush") {
		t.Errorf("got %v and\n%s", report.Queues, text)
	}
}
