package weblogic

import (
	"encoding/xml"
	"flag"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func init() {
	_ = flag.Set("rapid.seed", "1") // the command line may choose another
}

var (
	oddNames = []string{
		"a", "b", "a/b", "a.b", "a_b", "a b", "a:b", "a-b", "a-b-2", "m!q", "${HOME}", "$${x}", "#1", "- x", "<<", "null", "true", "1e3", "~", "url", "*", "s@a",
		"ferry.x", "saf.x", "my token x", "Käse", "注文", "x\ny: z", "x\u2028y", "\uFEFF\u202e", "👩\u200d🔧\u00a0", "\u0085", "'\"", "{a}", "...", "", strings.Repeat("é", 200),
	}
	oddNumbers = strings.Fields("-5 -1 0 1 7 100 1024 20000 2147483647 4000000000 9223372036854775806 9223372036854775807")
	oddURLs    = []string{
		"", "t3://localhost:7001", "t3s://a,b:1-3+9", "t3://u:SECRET@far:7001", "iiop://[::2]:1", "t3://u:p?SECRET@far", "ldap://u:SECRET@far", "SECRET",
		"tcp://mq:61616?jms.password=SECRET", "failover:(ssl://u:SECRET@a:1,nio://b:2)?jms.password=x@SECRET", "t3://far:99999",
	}
	factories = []string{"", "", "weblogic.jndi.WLInitialContextFactory", "org.apache.activemq.jndi.ActiveMQInitialContextFactory", "com.example.Other",
		"org.apache.activemq.artemis.jndi.ActiveMQInitialContextFactory"}
)

// generator writes XML in which any element may be missing, and any reference may dangle.
type generator struct {
	t *rapid.T
	// names are few, so that references often lead somewhere and names clash.
	names    []string
	unknowns int
}

func (g *generator) pick(from ...string) string { return rapid.SampledFrom(from).Draw(g.t, "") }

func escaped(s string) string {
	var b strings.Builder
	_ = xml.EscapeText(&b, []byte(s)) // a Builder takes all
	return b.String()
}

// leaves writes most of the named elements, each with one of values.
func (g *generator) leaves(names string, values ...string) (s string) {
	for name := range strings.FieldsSeq(names) {
		if rapid.IntRange(0, 5).Draw(g.t, "") < 5 {
			s += fmt.Sprintf("<%s>%s</%[1]s>\n", name, escaped(g.pick(values...)))
		}
	}
	return s
}

func (g *generator) refs(names string) string    { return g.leaves(names, g.names...) }
func (g *generator) numbers(names string) string { return g.leaves(names, oddNumbers...) }
func (g *generator) flags(names string) string   { return g.leaves(names, "true", "FALSE", "") }

func group(name string, body ...string) string {
	return fmt.Sprintf("<%s>%s</%[1]s>\n", name, strings.Join(body, ""))
}

// some writes up to three named elements of each kind.
func (g *generator) some(kinds string, inModule bool, body func() string) (s string) {
	for kind := range strings.FieldsSeq(kinds) {
		for range 3 - rapid.IntRange(0, 3).Draw(g.t, kind) {
			name, notes := escaped(g.pick(g.names...)), g.leaves("notes", g.pick(g.names...), "{AES}SECRET", "password: SECRET")
			if inModule {
				s += fmt.Sprintf("<%s name=\"%s\">%s%s</%[1]s>\n", kind, name, notes, body())
			} else {
				s += group(kind, group("name", name), notes, body())
			}
		}
	}
	return s
}

// unknown writes an element that the report must name.
func (g *generator) unknown() string {
	g.unknowns++
	return group(fmt.Sprint("unknown", g.unknowns), "SECRET")
}

func (g *generator) connection() string {
	return g.leaves("connection-url", oddURLs...) + g.leaves("initial-context-factory", factories...)
}

func (g *generator) settings() string {
	return g.refs("quota") + g.numbers("maximum-message-size") +
		group("thresholds", g.numbers("messages-high messages-low bytes-high bytes-low")) +
		group("delivery-params-overrides", g.numbers("time-to-live time-to-deliver priority redelivery-delay"), g.leaves("delivery-mode", "Persistent", "No-Delivery")) +
		group("delivery-failure-params", g.refs("error-destination"), g.numbers("redelivery-limit"), g.leaves("expiration-policy", "Redirect", "Log", "Burn"))
}

func (g *generator) module() string {
	imported := func() string {
		return g.refs("saf-error-handling") + g.numbers("time-to-live-default") + g.flags("use-saf-time-to-live-default")
	}
	return group("weblogic-jms",
		g.some("quota", true, func() string { return g.numbers("messages-maximum bytes-maximum") + g.flags("shared") }),
		g.some("template", true, g.settings),
		g.some("queue topic distributed-queue", true, func() string {
			return g.refs("jndi-name local-jndi-name template sub-deployment-name") + g.settings() + g.unknown()
		}),
		g.some("connection-factory", true, func() string {
			return group("default-delivery-params", g.numbers("send-timeout")) +
				group("flow-control-params", g.numbers("flow-minimum flow-maximum flow-interval flow-steps"))
		}),
		g.some("foreign-server", true, func() string {
			return g.connection() + group("jndi-property", g.leaves("key", "password", "userName", "other", "password=SECRET"), group("value", "SECRET")) +
				g.some("foreign-destination", true, func() string { return g.refs("local-jndi-name remote-jndi-name") }) +
				g.some("foreign-connection-factory", true, func() string { return g.refs("local-jndi-name username") + g.leaves("password-encrypted", "SECRET") })
		}),
		g.some("saf-remote-context", true, func() string {
			return group("saf-login-context", g.leaves("loginURL", oddURLs...), g.refs("username"), g.leaves("password-encrypted", "{3DES}SECRET"))
		}),
		g.some("saf-error-handling", true, func() string {
			return g.leaves("policy", "Redirect", "Always-Forward") + g.refs("saf-error-destination")
		}),
		g.some("saf-imported-destinations", true, func() string {
			return g.refs("jndi-prefix saf-remote-context sub-deployment-name") + imported() + g.some("saf-queue saf-topic", true, func() string {
				return g.refs("local-jndi-name remote-jndi-name") + imported() + g.leaves("persistent-qos non-persistent-qos", "Exactly-Once", "At-Most-Once") + g.unknown()
			})
		}))
}

// domain also counts its bridges.
func (g *generator) domain(selector string) (text string, bridges int) {
	end := func() string {
		return g.leaves("destination-jndi-name", g.pick(g.names...), g.pick(oddNames...), "dynamicTopics/t") + g.refs("user-name connection-factory-jndi-name") +
			g.leaves("user-password-encrypted", "SECRET") + g.leaves("destination-type", "Queue", "Topic")
	}
	text = group("domain", g.refs("name"), group("server", group("name", "admin")), g.unknown(),
		group("jms-system-resource", group("descriptor-file-name", "m.xml"), g.some("sub-deployment", false, func() string { return g.refs("target") })),
		g.some("jms-server saf-agent", false, func() string {
			return g.numbers(`messages-maximum bytes-maximum maximum-message-size window-size window-interval
				default-retry-delay-base default-retry-delay-maximum default-retry-delay-multiplier`) + g.unknown()
		}),
		g.some("jms-bridge-destination", false, func() string { return g.connection() + end() }),
		group("jms-bridge-destination", group("name", "from"), end()),
		group("jms-bridge-destination", group("name", "to"), g.leaves("connection-url", "t3://far:7001", ""), end()),
		g.some("messaging-bridge", false, func() string {
			bridges++
			return g.leaves("source-destination", "from", "from", g.pick(g.names...)) + g.leaves("target-destination", "to", "to", g.pick(g.names...)) +
				g.refs("target") + group("selector", escaped(selector)) + g.unknown() +
				g.leaves("quality-of-service", "Exactly-once", "Atmost-once") + g.flags("qos-degradation-allowed durability-enabled started async-enabled") +
				g.numbers("idle-time-maximum transaction-timeout reconnect-delay-minimum reconnect-delay-increase reconnect-delay-maximum batch-size batch-interval")
		}))
	return text, bridges
}

func TestAnyDomainPassesCheckWithNothingLostAndNoSecretShown(t *testing.T) {
	t.Chdir(t.TempDir())
	running := 0
	rapid.Check(t, func(rt *rapid.T) {
		g := &generator{t: rt, names: rapid.SliceOfN(rapid.SampledFrom(oddNames), 2, 4).Draw(rt, "names")}
		selector := "kind = '" + strings.ReplaceAll(g.pick(oddNames...), "'", "''") + "'"
		domain, bridges := g.domain(selector)
		write(rt, "m.xml", g.module())
		result := mustImport(rt, write(rt, "config.xml", domain))
		c, report := check(rt, t.Setenv, ".", result), reportOf(result)

		if strings.Contains(strings.ToUpper(result.YAML+report), "SECRET") {
			rt.Fatalf("a secret shows:\n%s%s", result.YAML, report)
		}
		for i := range g.unknowns {
			if !strings.Contains(report, fmt.Sprint(" unknown", i+1, ": ")) {
				rt.Fatalf("unknown%d is not in the report:\n%s", i+1, report)
			}
		}
		for _, f := range result.Report {
			if strings.HasPrefix(f.Name, "messaging-bridge") && strings.HasPrefix(f.Reason, "commented out") {
				bridges--
			}
		}
		if len(c.Bridges) != bridges {
			rt.Fatalf("%d bridges are left, not %d:\n%s", len(c.Bridges), bridges, result.YAML)
		}
		for _, b := range c.Bridges {
			if running++; b.Selector != selector {
				rt.Fatalf("the selector %q became %q", selector, b.Selector)
			}
		}
	})
	if t.Logf("%d bridges were carried over", running); running == 0 {
		t.Error("every generated bridge was commented out")
	}
}
