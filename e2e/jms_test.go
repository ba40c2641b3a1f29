//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ferry/ferry/internal/testing/testnet"
	"github.com/ferry/ferry/internal/testing/testpeer/activemqpeer"
	"github.com/ferry/ferry/internal/testing/testpeer/jmspeer"
	"github.com/ferry/ferry/internal/testing/testpeer/pgpeer"
)

// startAMQP runs an instance, and gives the URL of its AMQP listener.
func startAMQP(t *testing.T, config string) (f *ferry, url string) {
	t.Helper()
	f, address := newFerry(t), testnet.Address(testnet.Ports(t))
	text := fmt.Sprintf("data: data\nlisten: {http: %q, amqp: %q}\n%s\n", f.address, address, config)
	must(t, os.WriteFile(filepath.Join(f.dir, "ferry.yaml"), []byte(text), 0o600))
	f.start()
	return f, "amqp://" + address
}

func passJUnit(t *testing.T, java jmspeer.Java, tests int, args ...string) {
	t.Helper()
	output, err := java.Program(args...).Run()
	if err != nil || !strings.Contains(output, fmt.Sprintf("OK (%d tests)", tests)) {
		t.Fatalf("%v\n%s", err, output)
	}
}

func TestJMSApplicationsCannotTellFerryFromArtemis(t *testing.T) {
	t.Parallel()
	java := jmspeer.Compile(t)
	const joramTests, ownTests = 196, 14
	pass := func(t *testing.T, url string) {
		passJUnit(t, java, joramTests+ownTests, slices.Concat([]string{"-Durl=" + url, jmspeer.JUnit, "Behaviours"}, jmspeer.JORAM())...)
	}
	t.Run("Artemis", func(t *testing.T) { pass(t, "amqp://"+activemqpeer.OpenArtemis(t).Address) })
	t.Run("Ferry", func(t *testing.T) {
		f, url := startAMQP(t, "auto_create: true")
		pass(t, url)
		f.stop()
	})
	t.Run("a cluster", func(t *testing.T) {
		c, address := newCrew(t, pgpeer.Shared(t), "10s", "auto_create: true"), testnet.Address(testnet.Ports(t))
		a := c.add("a")
		c.configure(a, fmt.Sprintf("http: %q, amqp: %q", a.address, address))
		a.launch()
		c.start("b")
		passJUnit(t, java, ownTests, "-Durl=amqp://"+address, jmspeer.JUnit, "Behaviours")
	})
	t.Run("refusals", func(t *testing.T) {
		const secret = "a-token-for-the-java-application"
		token := filepath.Join(t.TempDir(), "token")
		must(t, os.WriteFile(token, []byte(secret), 0o600))
		f, url := startAMQP(t, fmt.Sprintf(`queues: {small: {quota: {messages: 1}, send_timeout: 10ms}, other: {}, secret: {}}
topics: {news: {}}
users: {app: {token_file: %q, send: [small, other, missing, news], receive: [small, other, missing, news]}}`, token))
		passJUnit(t, java, 6, "-Durl="+url, "-Dtoken="+secret, jmspeer.JUnit, "Refusals")
		if f.stop(); strings.Contains(f.log.String(), secret) {
			t.Error("the log shows the token")
		}
	})
}

func TestJMSTransactionsGoThroughKillsWithNothingLostOrRepeated(t *testing.T) {
	t.Parallel()
	f, url := startAMQP(t, "queues: {in: {}, out: {}}")
	moveThrough(t, url, f.address, 20, func(int) {
		f.kill()
		f.start()
	})
}

func TestJMSFailsOverBetweenAClustersMembers(t *testing.T) {
	t.Parallel()
	c, port := newCrew(t, pgpeer.Shared(t), "2s", "queues: {in: {}, out: {}}"), testnet.Ports(t)
	for i, name := range []string{"a", "b"} {
		m := c.add(name)
		c.configure(m, fmt.Sprintf("http: %q, amqp: %q", m.address, testnet.Address(port+i)))
		m.launch()
	}
	c.awaitWhole()
	url := fmt.Sprintf("failover:(amqp://%s,amqp://%s)?failover.maxReconnectDelay=200", testnet.Address(port), testnet.Address(port+1))
	moveThrough(t, url, c.members[0].address, 4, func(round int) {
		m := c.members[round%2]
		m.kill()
		m.launch()
		c.awaitWhole()
	})
}

// moveThrough has a Java program move messages in transactions, and strikes while it does.
func moveThrough(t *testing.T, url, httpAddress string, faults int, strike func(round int)) {
	const each = 300
	var commits transcript
	input, keepOpen, err := os.Pipe()
	must(t, err)
	defer keepOpen.Close()
	defer input.Close()
	mover := jmspeer.Compile(t).Program("-Durl="+url, "Mover")
	mover.Stdin, mover.Stdout = input, &commits
	process, err := mover.Start()
	must(t, err)
	defer process.Kill()

	var sent []string
	for round := range faults {
		for range each {
			sent = append(sent, strconv.Itoa(len(sent)))
		}
		before := strings.Count(commits.String(), "\n")
		must(t, applicationAt(t, httpAddress).send("in", sent[round*each:]...))
		await(t, "a commit", func() bool { return strings.Count(commits.String(), "\n") > before })
		strike(round)
	}
	applicationAt(t, httpAddress).expect("out", sent...)
	if strings.Contains(commits.String(), "again") {
		t.Errorf("a message came again after its commit:\n%s", strings.ReplaceAll(commits.String(), "committed\n", ""))
	}
}
