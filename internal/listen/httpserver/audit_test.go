package httpserver

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ferry/ferry/internal/client/access"
)

func TestEveryOperationAndAttemptLeavesOneAuditLine(t *testing.T) {
	log := must(os.Create(filepath.Join(t.TempDir(), "log")))
	t.Cleanup(func() { log.Close() })
	r := start(t, withUsers, func(s *setup) { s.log = slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelError + 1}) })
	r.addStopped()
	read := 0
	logs := func(words, line string, headers ...string) {
		t.Helper()
		r.do(line, headers...)
		added := string(must(os.ReadFile(log.Name()))[read:])
		read += len(added)
		if strings.Count(added, "\n") != min(len(words), 1) || strings.ContainsAny(added, "\x1b\u009b") || strings.Contains(added, "hunter2") {
			t.Errorf("%s logged %q", line, added)
		}
		for word := range strings.SplitSeq(words, "|") {
			if !strings.Contains(added, word) {
				t.Errorf("%s logged %q, which lacks %q", line, added, word)
			}
		}
	}
	r.send("a", "1 2", as("client"))
	logs("", "GET /v1/status", as("admin"))
	logs(`msg=audit user=admin from=127.0.0.1:|on=/v1/queues/a/move params.to=b outcome=done status=200 messages=2`, "POST /v1/queues/a/move?to=b", as("admin"))
	logs(`params.selector="x\n\x1b\u009b" outcome=refused status=4`, "POST /v1/queues/a%0Ab/purge?selector=x%0A%1B%C2%9B", as("admin"))
	logs(`params.to=amqp://*** outcome=refused`, "POST /v1/queues/a/move?to=amqp://u:hunter2@h", as("admin"))
	for _, route := range Routes() {
		if action := `action="` + route.pattern() + `"|`; roleFor(route) == access.Admin {
			logs(action+`user="" |outcome=refused status=401`, exampleOf(route), "Authorization: Bearer hunter2")
			logs(action+"user=viewer |outcome=refused status=403", exampleOf(route), as("viewer"))
			logs(action+"user=admin ", exampleOf(route), as("admin"))
		}
	}
}
