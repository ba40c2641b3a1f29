//go:build linux

package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/ferry/ferry/internal/testing/testpeer/pgpeer"
)

func TestClusterAcknowledgesNoSendThatAPromotionWouldUndo(t *testing.T) {
	t.Parallel()
	pair := pgpeer.Synchronous(t)
	c := newCrewOn(t, pair, "2s", "queues: {q: {}}")
	c.url += "&statement_timeout=300&synchronous_commit=local"
	members, load := c.start("a", "b"), newCrewLoad(c)
	must(t, members[0].app().send("q", "before"))

	pair.Standby.Kill()
	const path, body = "/queues/q/messages", `[{"body": "during"}]`
	for at := range 2 * len(members) { // the repeats meet a key that only the primary has
		if status, _ := load.post(at, path, "key", body); status == http.StatusOK {
			t.Fatalf("try %d was acknowledged without the standby", at+1)
		}
	}
	for _, m := range members { // one has tried to store the message, and the other to take the queue over
		await(t, "member "+m.name+" to name the standby", func() bool {
			err := m.app().send("q", "refused")
			expectRefusal(t, err)
			return hasAll(err.Error(), "503", "synchronous_standby_names")
		})
		_, err := m.get("/readyz")
		expectRefusal(t, err, "503", "database")
	}

	pair.Primary.Kill()
	pair.Standby.Start(t)
	pair.Promote(t)
	pair.Rebuild(t)
	load.insist(0, path, "key", body)
	c.awaitWhole()
	members[1].app().expect("q", "before", "during")
}

func TestClusterStopsAndSaysSoWhenAPromotedStandbyHadLagged(t *testing.T) {
	t.Parallel()
	pair := pgpeer.Asynchronous(t)
	c := newCrewOn(t, pair, "2s", "queues: {q: {placement: {preferred: a, migration: always}}}")
	members := c.start("a", "b")
	a, b := members[0], members[1]
	a.awaitHolder("q", "a")
	must(t, a.app().send("q", "kept"))
	pair.CatchUp(t)
	pair.Standby.Kill()
	must(t, a.app().send("q", "lost"))
	pair.Primary.Kill()
	pair.Standby.Start(t)
	pair.Promote(t)

	const lacks, remedy = "lacks commits", "restart every member"
	a.awaitLog(lacks, remedy)
	expectRefusal(t, a.app().send("q", "refused"), "503", lacks)
	b.awaitView("the loss", func(v clusterView) bool { return hasAll(v.Trouble+strings.Join(v.Warnings, " "), lacks, remedy) })

	for _, m := range members {
		m.stop()
	}
	for _, m := range members {
		m.launch()
	}
	c.awaitWhole()
	b.app().expect("q", "kept")
}
