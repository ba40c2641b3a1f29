package cli

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/qos"
)

var updateDocs = flag.Bool("update-docs", false, "rewrite the table in docs/endpoints.md")

func TestTheDocsGiveEachGuaranteeInTheWordsOfCheck(t *testing.T) {
	table := "| endpoint | as | at best | means | limits |\n|---|---|---|---|---|\n"
	for _, url := range []string{
		"amqp://HOST?queue=Q", "amqp://HOST?exchange=X", "amqp://HOST?exchange=X&rejects_when_full=false",
		"nats://HOST?stream=S", "nats://HOST?subject=A&core=true", "kafka://HOST?topic=T", "stomp://HOST?queue=Q", "stomp://HOST?topic=T",
		"amqp10://HOST?queue=Q", "amqp10://HOST?topic=T", "ferry://HOST?queue=Q", "ferry://HOST?topic=T", "queue:Q", "topic:T",
	} {
		endpoint, err := adapters.ParseEndpoint(url)
		if err != nil {
			t.Fatal(err)
		}
		adapter := byScheme()[endpoint.Scheme]
		link := adapters.Link{Endpoint: endpoint, Name: "ferry.INSTANCE.BRIDGE", Subscription: "ferry.INSTANCE.BRIDGE", Durable: true}
		source, sourceErr := adapter.DescribeSource(link)
		target, targetErr := adapter.DescribeTarget(link)
		if sourceErr != nil || targetErr != nil {
			t.Fatal(url, sourceErr, targetErr)
		}
		if !strings.Contains(url, "rejects_when_full") {
			table += guaranteeRow(url, "source", source.Caps)
		}
		table += guaranteeRow(url, "target", target.Caps)
	}

	const page, before, after = "../../../docs/endpoints.md", "<!-- guarantees -->\n", "<!-- /guarantees -->\n"
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	head, rest, _ := strings.Cut(string(text), before)
	got, tail, _ := strings.Cut(rest, after)
	if *updateDocs {
		if err := os.WriteFile(page, []byte(head+before+table+after+tail), 0o600); err != nil {
			t.Fatal(err)
		}
	} else if diff := cmp.Diff(table, got); diff != "" {
		t.Errorf("run this test with -update-docs:\n%s", diff)
	}
}

func guaranteeRow(url, side string, caps qos.Caps) string {
	means, limits := caps.Means, slices.Concat(caps.OnceLimits, caps.Limits)
	if caps.Best != qos.ExactlyOnce {
		means, limits = caps.Obstacle, caps.Limits
	}
	for i := range limits {
		limits[i] = "• " + limits[i]
	}
	return fmt.Sprintf("| `%s` | %s | %s | %s | %s |\n", url, side, caps.Best, means, strings.Join(limits, "<br>"))
}
