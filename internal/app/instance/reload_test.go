package instance

import (
	"log/slog"
	"testing"
)

func TestAReloadDisturbsOnlyWhatHasChanged(t *testing.T) {
	lines := func(provider, notes string) []string {
		return []string{
			"providers: {far: {url: 'nats://$CLOSED', user: ann, " + provider + "}}",
			"bridges: {near: {source: 'queue:a', target: 'queue:b', notes: " + notes + "}, far: {source: 'queue:c', target: {provider: far, subject: s}}}",
			"saf: {hq: {target: {provider: far, subject: s}, notes: " + notes + "}}",
		}
	}
	r := start(t, lines("password: hush-file", "old")...)
	near, far, hq := r.Engine.Bridge("near"), r.Engine.Bridge("far"), r.agent.Bridge("hq")
	r.equal(r.reload(lines("password: hush-file", "old")...), "")
	r.equal(r.reload(lines("password: hush-file", "new")...), "change the notes of bridge near; change the notes of imported destination hq")
	r.want(200, `"notes":"new"`, "GET /v1/bridges/near")
	r.want(200, `"notes":"new"`, "GET /v1/saf/hq")
	if r.Engine.Bridge("far") != far || r.agent.Bridge("hq") != hq {
		t.Error("a bridge was started afresh for no change")
	}
	const both = "change bridge far; change imported destination hq"
	r.equal(r.reload(lines("password_file: pw", "new")...), both) // the same secret, from another place
	r.write("pw", "hush-renewed")
	far = r.Engine.Bridge("far")
	r.want(200, "stopped", "POST /v1/bridges/far/clone?name=copy")
	if r.Engine.Bridge("far") != far {
		t.Error("an operation on one bridge disturbed another")
	}
	r.want(200, "", "DELETE /v1/bridges/copy?force")
	r.equal(r.reload(lines("password_file: pw", "new")...), both)
	if r.Engine.Bridge("near") != near || r.Engine.Bridge("far") == far || r.agent.Bridge("hq") == hq {
		t.Error("a new secret must restart its bridges, and no other")
	}
}

func TestAMistakeOrADryRunChangesNothing(t *testing.T) {
	r := start(t, "bridges: {a: {source: 'queue:in', target: 'queue:out'}}")
	r.configure("queues: {more: {}}", "bridges: {b: {source: 'queue:in', target: 'queue:out', max_idle: 60}}")
	r.want(400, `"line":4,"key":"bridges.b.max_idle"`, "POST /v1/reload")
	r.configure("queues: {more: {}}", "log: {level: debug}")
	r.want(200, `{"action":"remove","what":"bridge a"}`, "POST /v1/reload?dry_run=true")
	r.want(404, "", "GET /v1/queues/more")
	r.send("queues/in", "1")
	r.expect("out", "1")
	r.equal(r.level.Level().String(), slog.LevelInfo.String())
}

func TestSettingsTakeEffectOrAreReported(t *testing.T) {
	r := start(t, "queues: {q: {}}", "quota: {messages: 1}")
	r.send("queues/q", "1")
	r.want(429, "quota", `POST /v1/queues/q/messages [{}]`)
	lines := []string{"queues: {q: {max_message_size: 1KiB}}", "topics: {t: {}}", "users: {ann: {token: hush, role: admin}}", "log: {level: warn, format: json}", "memory: 1GiB"}
	const due = "restart-needed log.format; restart-needed memory"
	r.equal(r.reload(lines...), "change queue:q; add topic:t; change log.level; change quota; change users; "+due)
	r.want(401, "", "GET /v1/status")
	r.token = "hush"
	r.send("queues/q", "2")
	r.equal(r.level.Level().String(), slog.LevelWarn.String())
	r.equal(r.reload(lines...), due)
}

func TestAReloadCannotOpenAListenerToAll(t *testing.T) {
	r := start(t, "users: {ann: {token: hush, role: admin}}")
	r.first.Listen.HTTP, r.token = "0.0.0.0:7380", "hush" // only on paper
	r.configure()
	r.want(400, "keep a user", "POST /v1/reload")
	r.token = ""
	r.want(401, "", "GET /v1/status")
}
