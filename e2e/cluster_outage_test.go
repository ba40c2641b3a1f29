//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ferry/ferry/internal/testing/testpeer/pgpeer"
)

// longLease outlasts every wait of a test, so no work moves because it has run out.
const longLease = "5m"

// expectRefusal wants an error with all these words, and without the database's password.
func expectRefusal(t *testing.T, err error, words ...string) {
	t.Helper()
	if err == nil || !hasAll(err.Error(), words...) || strings.Contains(err.Error(), pgpeer.Password) {
		t.Fatalf("got %v, want a refusal with %q", err, words)
	}
}

func TestClusterWithoutItsDatabaseAcknowledgesNothingAndGoesOnLater(t *testing.T) {
	t.Parallel()
	source, target := classic.open(t), limits.open(t)
	c := newCrew(t, pgpeer.Private(t), "2s", "queues: {q: {}}", "bridges:", bridge(theBridge, source, target, "qos: exactly-once"))
	members := c.start("a", "b")
	source.publish(100)
	must(t, members[0].app().send("q", "before"))
	await(t, "the first messages", func() bool { return target.count() == 100 })

	c.database.Stop()
	source.publish(100)
	for _, m := range members {
		m.awaitView("trouble", func(v clusterView) bool { return hasAll(v.Trouble, "cannot be reached") })
		expectRefusal(t, m.app().send("q", "refused"), "503", "cannot use the database", m.link.Address)
		_, err := m.get("/readyz")
		expectRefusal(t, err, "503", "database")
		m.mustGet("/healthz")
		m.awaitLog("acknowledges nothing until the database is back")
		m.awaitState("blocked", "database")
		// These go in the log, which is searched for the password.
		m.command(0, "check")
		for _, path := range []string{"/v1/status", "/v1/cluster", "/v1/bridges", "/metrics"} {
			text, err := m.get(path)
			fmt.Fprintln(&m.log, text, err)
		}
	}
	await(t, "RabbitMQ to have all the later messages ready", func() bool { return source.count() == 100 })
	if arrived := target.count(); arrived != 100 {
		t.Errorf("%d messages moved without the database", arrived-100)
	}

	c.database.Start(t)
	c.awaitWhole()
	must(t, members[1].app().send("q", "after"))
	members[0].app().expect("q", "before", "after")
	await(t, "the later messages", func() bool { return target.count() >= 200 })
	for _, m := range members {
		m.awaitLog("the database is back")
		m.stop()
	}
	target.expect(source.published)
	source.expectNothingLeft()
}

func TestClusterMemberWaitsForItsDatabase(t *testing.T) {
	t.Parallel()
	c := newCrew(t, pgpeer.Shared(t), "2s", "queues: {q: {}}")
	patient, recalled := c.add("a"), c.add("b")
	for _, m := range c.members {
		m.link.Down()
		m.launch()
		m.awaitLog("waiting to join the cluster", "cannot be reached", m.link.Address)
	}
	await(t, "/healthz", func() bool {
		_, err := patient.get("/healthz")
		return err == nil
	})
	if _, err := patient.get("/readyz"); err == nil {
		t.Error("it is ready without its database")
	}
	recalled.stop()
	patient.link.Up()
	patient.awaitReady()
	must(t, patient.app().send("q", "m"))
	patient.app().expect("q", "m")
}

func TestClusterMemberHandsOverAtSIGTERM(t *testing.T) {
	t.Parallel()
	source, target := classic.open(t), limits.open(t)
	c := newCrew(t, pgpeer.Shared(t), longLease, "queues: {q: {distribution: distributed}}", "bridges:", bridge(theBridge, source, target, "qos: exactly-once"))
	members := c.start("a", "b")
	leaving, staying := members[0], members[1]
	leaving.command(0, "cluster", "migrate", theBridge, leaving.name)
	source.publish(2000)
	for range 6 {
		must(t, leaving.app().send("q", "m"))
	}
	await(t, "the first messages", func() bool { return target.count() > 0 })
	leaving.stop()
	source.publish(100)
	staying.awaitView("a clean stop", func(v clusterView) bool { return v.state(leaving.name) == "stopped" && len(v.Warnings) == 0 })
	staying.app().expect("q", "m", "m", "m", "m", "m", "m")
	await(t, "the rest", func() bool { return target.count() >= len(source.published) })
	staying.stop()
	target.expect(source.published)
	source.expectNothingLeft()
}

func TestClusterRefusesASecondProcessWithALiveMembersName(t *testing.T) {
	t.Parallel()
	c := newCrew(t, pgpeer.Shared(t), "2s", "queues: {q: {}}")
	first := c.start("a")[0]
	if said := c.add("a").command(1, "run"); !hasAll(said, "a member called a is running already", "a name of its own") {
		t.Errorf("it said %s", said)
	}
	must(t, first.app().send("q", "m"))
	first.app().expect("q", "m")
}

func TestClusterMemberThatThawsCannotAck(t *testing.T) {
	t.Parallel()
	c := newCrew(t, pgpeer.Shared(t), "2s", "queues: {q: {placement: {preferred: a}}}")
	members := c.start("a", "b")
	a, b := members[0], members[1]
	must(t, a.app().send("q", "m"))
	a.command(0, "cluster", "migrate", "q", "a")
	receive := func(m *member) string {
		text, err := m.app().post("/v1/queues/q/receive?wait=20s&receipt_timeout=1h", "")
		must(t, err)
		var got httpAnswer
		if must(t, json.Unmarshal([]byte(text), &got)); len(got.Messages) != 1 {
			t.Fatalf("member %s gave %s", m.name, text)
		}
		return "/v1/receipts/" + got.Receipt
	}
	stale := receive(a)

	a.freeze()
	b.awaitHolder("q", "b")
	fresh := receive(b)
	// The ack waits in the socket, so it comes before the member can have learnt anything.
	time.AfterFunc(200*time.Millisecond, a.thaw)
	_, err := a.app().post(stale+"/ack", "")
	if err == nil || !hasAll(err.Error(), "409") && !hasAll(err.Error(), "503") {
		t.Fatalf("the stale ack got %v", err)
	}
	_, err = b.app().post(fresh+"/release", "")
	must(t, err)
	c.awaitWhole()
	a.app().expect("q", "m")
}
