//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/ferry/ferry/internal/testing/testpeer/natspeer"
	"github.com/ferry/ferry/internal/testing/testpeer/rabbitpeer"
)

// The words at its ends give a password away however the middle is escaped or cut.
const (
	head, tail = "h3adw0rd", "t41lw0rd"
	password   = head + `p#a: $x"@/%` + tail
)

// guardedEnds gives a queue and a stream whose URLs log in with ${PASSWORD}.
func guardedEnds(t *testing.T) (queue, stream *end) {
	user := rabbitpeer.Name("user")
	rabbitpeer.Shared(t, rabbitpeer.V3).AddUser(t, user, password, ".*", ".*", ".*")
	queue = classic.open(t)
	stream = streamOn(t, natspeer.Start(t, natspeer.Options{User: user, Password: password}), jetstream.StreamConfig{})
	queue.prefix, stream.prefix = "amqp://"+user+":${PASSWORD}@", "nats://"+user+":${PASSWORD}@"
	return queue, stream
}

// expectNoPassword asks the instance all that it can be asked, and reads its log.
func (f *ferry) expectNoPassword(checkStatus int) {
	f.t.Helper()
	f.command(0, "check")
	f.command(checkStatus, "check", "--connect")
	f.command(0, "status")
	f.command(0, "status", "--json")
	f.command(0, "bridge", "show", theBridge)
	expectNoPassword(f.t, f.mustGet("/v1/bridges")+f.mustGet("/v1/bridges/"+theBridge)+f.log.String())
}

func expectNoPassword(t *testing.T, text string) {
	t.Helper()
	for line := range strings.Lines(text) {
		if strings.Contains(line, head) || strings.Contains(line, tail) {
			t.Errorf("the password shows: %s", line)
		}
	}
}

func TestAwkwardPasswordWorksAndShowsNowhere(t *testing.T) {
	t.Parallel()
	queue, stream := guardedEnds(t)
	// With a buffer, Ferry calls the source even while the target fails.
	f := newFerry(t, "log: {level: debug}", "bridges:", bridge(theBridge, queue, stream, roomyBuffer))
	queue.publish(100)

	f.env = []string{"PASSWORD=" + password + "-wrong"}
	f.start()
	f.awaitState("blocked", "target", "login")
	f.awaitRetries(queue, 2)
	f.expectNoPassword(1)
	f.stop()

	f.env = []string{"PASSWORD=" + password}
	queue.proxy.Down()
	stream.proxy.Down()
	f.start()
	f.awaitState("blocked", "target")
	f.awaitRetries(queue, 2)
	f.expectNoPassword(1)

	queue.proxy.Up()
	stream.proxy.Up()
	f.awaitSettled(100)
	f.expectNoPassword(0)
	f.expectDelivered(queue, stream)
}

func TestMalformedURLShowsNoPassword(t *testing.T) {
	t.Parallel()
	good := limits.open(t)
	address := good.proxy.Addresses()
	for _, url := range []string{
		"amqp://user:" + password + "@" + address + "x?queue=orders",
		"amqp//user:" + password + "@" + address + "?queue=orders",
		"ampq://user:" + password + "@" + address + "?queue=orders",
		"amqp://user:" + password + address + "?queue=orders",
		"nats://user:" + password + "@[" + address + "?stream=S",
	} {
		f := newFerry(t, "bridges:", "  orders:", "    source: ${URL}", "    target: "+good.url())
		f.env = []string{"URL=" + url}
		f.command(2, "check")
		f.command(2, "run")
		f.command(2, "run", "--from", url, "--to", good.url())
		expectNoPassword(t, f.log.String())
	}
}

func TestBadLoginWaitsUntilThePasswordFileIsCorrected(t *testing.T) {
	t.Parallel()
	queue, stream := guardedEnds(t)
	for _, target := range []*end{queue, stream} {
		source := workQueue.open(t)
		source.publish(100)
		f := newFerry(t, "bridges:", "  orders:", "    source: "+source.url(),
			"    target:", "      url: "+strings.Replace(target.url(), ":${PASSWORD}", "", 1), "      password_file: secret")
		file := filepath.Join(f.dir, "secret")
		must(t, os.WriteFile(file, []byte("wrong\n"), 0o600))
		f.start()
		f.awaitState("blocked", "target", "login")
		f.awaitRetries(target, 2)
		must(t, os.WriteFile(file, []byte(password+"\n"), 0o600))
		f.expectDelivered(source, target)
	}
}
