//go:build linux

package e2e

import (
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"
)

func TestOneBridgeLeavesTheRestOfItsDataFolderAlone(t *testing.T) {
	t.Parallel()
	far, link, target := startFarSide(t)
	f := newFerry(t, "queues: {in, out, other}", "saf: {events: {target: '"+target+"', ttl: 1ms, on_expiry: forward}}")
	f.start()
	app := applicationAt(t, f.address)
	must(t, errors.Join(app.send("in", "a", "b"), app.send("other", "c"), app.send("events", "expired")))
	f.stop()
	f.command(0, "run", "--from", "queue:in", "--to", "queue:out", "--data", "data", "--until-empty")
	link.Up()
	f.start()
	app.expect("out", "a", "b")
	app.expect("in")
	app.expect("other", "c")
	far.expect("events", "expired")
}

func TestACopyBecomesAFerryOfItsOwn(t *testing.T) {
	for fate, fromCopy := range map[string][]string{"keep": {"held", "new"}, "discard": {"new"}} {
		t.Run(fate, func(t *testing.T) {
			t.Parallel()
			far, link, target := startFarSide(t)
			config := "saf: {events: {target: '" + target + "', retry: {base: 50ms}}}"
			original, twin := newFerry(t, config), newFerry(t, config)
			link.Up()
			original.start()
			app := applicationAt(t, original.address)
			must(t, app.send("events", "first"))
			far.expect("events", "first")
			await(t, "the first to be settled", func() bool {
				var s status
				return json.Unmarshal([]byte(original.mustGet("/v1/saf/events")), &s) == nil && s.Pending == 0
			})
			link.Silence()
			must(t, app.send("events", "held"))
			if output := original.command(1, "reset-identity", "--data", "data"); !strings.Contains(output, "in use") {
				t.Error(output)
			}
			far.expect("events")
			link.Down()
			original.stop()
			must(t, os.CopyFS(twin.data(), os.DirFS(original.data())))
			if output := original.command(2, "reset-identity"); !strings.Contains(output, "needs a name of its own") {
				t.Error(output)
			}
			if output := twin.command(2, "reset-identity"); !hasAll(output, "events: 1 message", "--pending keep", "--pending discard") {
				t.Error(output)
			}
			twin.command(0, "reset-identity", "--pending", fate)

			link.Up()
			original.start()
			far.expect("events", "held")
			twin.start()
			must(t, applicationAt(t, twin.address).send("events", "new"))
			far.expect("events", fromCopy...)
			must(t, app.send("events", "last"))
			far.expect("events", "last")
		})
	}
}
