package weblogic

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/ferry/ferry/internal/app/instance"
	"github.com/ferry/ferry/internal/config"
	"github.com/ferry/ferry/internal/queues"
)

var update = flag.Bool("update", false, "rewrite the expected results in testdata")

// tester is a test, or one run of a property.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

func write(t tester, path, content string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatalf("%v", err)
	}
	return path
}

func mustImport(t tester, path string) Result {
	t.Helper()
	result, err := Import(path, instance.Adapters(nil), true)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return result
}

func reportOf(result Result) string {
	var b strings.Builder
	for _, f := range result.Report {
		fmt.Fprintln(&b, filepath.ToSlash(f.String()))
	}
	for _, v := range result.Variables {
		fmt.Fprintln(&b, v.Name+":", v.Meaning)
	}
	return b.String()
}

// check is what ferry check does, with just the listed variables set.
func check(t tester, setenv func(name, value string), dir string, result Result) config.Config {
	t.Helper()
	for _, v := range result.Variables {
		setenv(v.Name, "set")
	}
	c, err := config.Load(write(t, filepath.Join(dir, "ferry.yaml"), result.YAML), config.Checks{Adapters: instance.Adapters(nil), Levels: true})
	if err != nil {
		t.Fatalf("%v\n%s", err, result.YAML)
	}
	return c
}

func TestExamplesGiveTheResultsOnRecordAndPassCheck(t *testing.T) {
	for _, name := range []string{"harbour", "mill"} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(filepath.Join("testdata", name))
			result := mustImport(t, "config.xml")
			check(t, t.Setenv, t.TempDir(), result)
			for file, got := range map[string]string{"want.yaml": result.YAML, "want.txt": reportOf(result), "want.properties": result.JNDI} {
				if *update {
					write(t, file, got)
				}
				want, _ := os.ReadFile(file)
				if diff := cmp.Diff(string(want), got); diff != "" {
					t.Errorf("%s differs; if that is meant, run this test with -update:\n%s", file, diff)
				}
				if strings.Contains(got, "SECRET") || strings.Contains(got, "{AES") {
					t.Errorf("%s has a password", file)
				}
			}
		})
	}
}

func TestASecureRemoteWithNoLoginIsSaidToNeedAToken(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "far-jms.xml"), `<weblogic-jms><foreign-server name="Far">
		<connection-url>t3s://far.example:7002</connection-url></foreign-server></weblogic-jms>`)
	result := mustImport(t, write(t, filepath.Join(dir, "config.xml"), `<domain><name>d</name><jms-system-resource><name>far</name>
		<descriptor-file-name>far-jms.xml</descriptor-file-name></jms-system-resource></domain>`))
	if report := reportOf(result); !strings.Contains(report, "add a token or token_file") {
		t.Errorf("the report is:\n%s", report)
	}
}

func TestAPasswordInAURLIsNeverTakenForAHost(t *testing.T) {
	for url, want := range map[string]string{
		"t3://a,b:7001-7002+7005,c:7001":                 "a,b,c",
		"t3://a:7001, t3://b:7001/":                      "a,b",
		"t3://u:p@s/s,w@a:1":                             "a",
		"tcp://a:1?jms.password=p@ss":                    "a",
		"failover://(tcp://u:p)w@a:1?x=1,ssl://b:2)?y=2": "a,b",
		"t3://u:p?w@a:1":                                 "",
		"t3://u:p@ss?x=w@a:1":                            "",
		"t3://u:password":                                "",
		"tcp://a:1;password=w":                           "",
		"a:7001":                                         "",
	} {
		got := ""
		if u, ok := parseURL(url); ok {
			got = strings.Join(u.hosts(), ",")
		}
		if got != want {
			t.Errorf("%s has the hosts %q, not %q", url, got, want)
		}
	}
}

func TestADeployedModuleKeepsItsNamesAndItsFactorysDefaults(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "old.xml", `<weblogic-jms><queue name="Old"><jndi-name>jms/orders</jndi-name></queue>
		<connection-factory name="F"><jndi-name>jms/F</jndi-name></connection-factory></weblogic-jms>`)
	write(t, "new.xml", `<weblogic-jms><topic name="Käse"><jndi-name>jms/Käse 1</jndi-name></topic>
		<queue name="New"><jndi-name>jms/orders</jndi-name><delivery-params-overrides><redelivery-delay>7000</redelivery-delay></delivery-params-overrides></queue>
		<connection-factory name="F"><jndi-name>jms/F</jndi-name><client-params><client-id>a&amp;b</client-id><messages-maximum>10</messages-maximum></client-params>
			<default-delivery-params><default-time-to-deliver>2000</default-time-to-deliver><default-redelivery-delay>3000</default-redelivery-delay></default-delivery-params>
		</connection-factory></weblogic-jms>`)
	result := mustImport(t, write(t, "config.xml", `<domain><name>d</name>
		<jms-system-resource><name>old</name><descriptor-file-name>old.xml</descriptor-file-name></jms-system-resource>
		<jms-system-resource><name>new</name><target>s</target><descriptor-file-name>new.xml</descriptor-file-name></jms-system-resource></domain>`))
	orders := check(t, t.Setenv, ".", result).Broker.Destinations[queues.Queue("jms.orders")]
	if orders.Override.Delay == nil || *orders.Override.Delay != 2*time.Second || orders.Redelivery.Delay != 7*time.Second {
		t.Errorf("the result is:\n%s", result.YAML)
	}
	for _, line := range []string{
		"queue.jms/orders=jms.orders", "queue.jms.orders=jms.orders", `topic.jms/K\u00e4se\ 1=jms.K\u00e4se 1`,
		"connectionfactory.jms/F=amqp://127.0.0.1:5672?jms.clientID=a%26b&jms.prefetchPolicy.all=10",
	} {
		if !strings.Contains(result.JNDI, "\n"+line+"\n") {
			t.Errorf("%s is not in:\n%s", line, result.JNDI)
		}
	}
}

func TestABridgeToArtemisSpeaksAMQP(t *testing.T) {
	t.Chdir(t.TempDir())
	end := func(name, url string) string {
		return `<jms-bridge-destination><name>` + name + `</name><connection-url>` + url + `</connection-url>
			<initial-context-factory>org.apache.activemq.artemis.jndi.ActiveMQInitialContextFactory</initial-context-factory>
			<destination-jndi-name>dynamicQueues/orders</destination-jndi-name></jms-bridge-destination>`
	}
	result := mustImport(t, write(t, "config.xml", `<domain><name>d</name>`+
		end("near", "tcp://a:61616")+end("far", "(tcp://b:61617,tcp://c:61617)?ha=true;sslEnabled=true;password=hush-hush")+
		`<messaging-bridge><name>b</name><target>s</target><source-destination>near</source-destination><target-destination>far</target-destination></messaging-bridge></domain>`))
	if b := check(t, t.Setenv, ".", result).Bridges[0]; b.Source.String() != "amqp10://a:61616?queue=orders" ||
		b.Target.String() != "amqp10s://b:61617,c:61617?queue=orders" || strings.Contains(fmt.Sprint(result), "hush") {
		t.Errorf("the result is:\n%s", result.YAML)
	}
}
