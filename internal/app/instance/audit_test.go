package instance

import (
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/ferry/ferry/internal/testing/testnet"
	"github.com/ferry/ferry/internal/wire/stomp"
)

// startAudited logs only errors. audited wants the last audit line to end with these words.
func startAudited(t *testing.T, lines ...string) (r *rig, audited func(words string)) {
	t.Parallel()
	port := testnet.Ports(t)
	r = &rig{t: t, dir: t.TempDir(), address: testnet.Address(port), closed: testnet.Address(port + 1)}
	r.head = fmt.Sprintf("name: test\nlisten: {http: %q, stomp: %q}", r.address, testnet.Address(port+2))
	log, err := os.Create(filepath.Join(r.dir, "log"))
	r.must(err)
	r.handler = slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelError})
	r.configure(lines...)
	r.start()
	t.Cleanup(func() { r.must(r.Close()); r.must(log.Close()) })
	return r, func(words string) {
		t.Helper()
		text, err := os.ReadFile(log.Name())
		r.must(err)
		all := append([]string{""}, regexp.MustCompile(`msg=audit .*\n`).FindAllString(string(text), -1)...)
		r.contains(all[len(all)-1], words+"\n")
	}
}

// stomp sends one frame on a connection of its own, and gives the answer's command and message.
func (r *rig) stomp(frame string) string {
	conn, err := net.Dial("tcp", r.first.Listen.STOMP)
	r.must(err)
	defer conn.Close()
	r.must(conn.SetDeadline(time.Now().Add(2 * time.Minute)))
	_, err = fmt.Fprint(conn, "CONNECT\n\n\x00"+frame+"\nreceipt:r\n\n\x00DISCONNECT\nreceipt:end\n\n\x00")
	r.must(err)
	frames := stomp.NewReader(conn, stomp.Limits{Headers: 100, HeaderBytes: 1 << 16, Body: 1 << 16})
	for answer := ""; ; {
		f, err := frames.Read()
		r.must(err)
		switch f.Get("receipt-id") {
		case "r":
			answer = f.Command + " " + f.Get("message")
		case "end":
			return answer
		}
	}
}

func TestWhatAnOperatorDiscardsIsInTheBooksAndTheAuditLog(t *testing.T) {
	r, audited := startAudited(t, "auto_create: true")
	r.send("queues/q", "1", "2", "3")
	purge := r.dryRun(3, "", "POST /v1/queues/q/purge")
	audited("params.dry_run=true outcome=done status=200")
	r.want(200, "", purge)
	audited("on=/v1/queues/q/purge outcome=done status=200 messages=3")
	r.send("queues/q", "4", "5")
	r.want(200, "", "POST /v1/queues/q/move?to=other")
	audited("messages=2")
	r.want(200, `"dropped":3,"moved":2`, "GET /v1/queues/q")
	r.want(409, "", "DELETE /v1/queues/other")
	audited("outcome=refused status=409")
	r.want(200, "", "DELETE /v1/queues/other?force")
	audited("messages=2")

	r.buryFrom("queue:q", "", "a", "b", "c", "d")
	r.want(200, "", "POST /v1/dead-letters/purge?all")
	audited("messages=4")

	r.receive("topics/t", "subscription=s")
	r.want(200, "", `POST /v1/bridges {"name": "b", "definition": {"source": "topic:t", "target": "queue:q"}}`)
	r.want(200, "", "POST /v1/bridges/b/stop")
	r.send("topics/t", "1")
	r.want(200, "", "DELETE /v1/topics/t/subscriptions/s")
	audited("messages=1")
	r.want(409, "", "DELETE /v1/bridges/b")
	audited("outcome=refused status=409")
	r.want(200, "", "DELETE /v1/bridges/b?force")
	audited("messages=1 uncounted=false left_behind=0")
}

func TestWhatAClientDiscardsIsInTheAuditLog(t *testing.T) {
	r, audited := startAudited(t, reading("subscription: mine, started: false"))
	const named = "\ndestination:/topic/t\nshared:true\nack:client\nactivemq.subscriptionName:"
	for _, command := range []string{"SUBSCRIBE", "UNSUBSCRIBE"} {
		r.contains(r.stomp(command+named+"mine"), `ERROR subscription "mine" is that of bridge b`)
	}
	r.equal(r.stomp("SUBSCRIBE"+named+"s"), "RECEIPT ")
	r.send("topics/t", "1", "2")
	r.equal(r.stomp("SUBSCRIBE"+named+"s\nselector:true"), "RECEIPT ")
	audited(`action="change of selector" on=/topic/t subscription=s outcome=done messages=2`)
	r.send("topics/t", "3")
	r.equal(r.stomp("UNSUBSCRIBE"+named+"s"), "RECEIPT ")
	audited("on=/topic/t subscription=s outcome=done messages=1")

	far := startBeside(t, "queues: {out: {}}")
	far.want(200, "", `POST /v1/bridges {"name": "far", "definition": {"source": "ferry://`+r.address+`?topic=t", "target": "queue:out"}}`)
	far.await(`"state":"forwarding"`, "/v1/bridges/far")
	far.want(200, "", "POST /v1/bridges/far/stop")
	r.send("topics/t", "4", "5", "6")
	far.want(200, "", "DELETE /v1/bridges/far?force")
	audited("far outcome=done messages=3")
}
