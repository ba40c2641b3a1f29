//go:build linux

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ferry/ferry/internal/testing/testnet"
	"github.com/ferry/ferry/internal/testing/testpeer/pgpeer"
)

const queuesAtHome = "queues: {on-a: {placement: {preferred: a, migration: always}}, on-b: {placement: {preferred: b, migration: always}}, spread: {distribution: distributed}}"

func startQueuesAtHome(t *testing.T) (a, b *member) {
	t.Helper()
	members := newCrew(t, pgpeer.Shared(t), longLease, queuesAtHome).start("a", "b")
	for _, m := range members {
		m.awaitHolder("on-a", "a")
		m.awaitHolder("on-b", "b")
	}
	return members[0], members[1]
}

// expect reads the next frame.
func (c plainSTOMP) expect(t *testing.T, command, body string) map[string]string {
	t.Helper()
	gotCommand, headers, gotBody := c.next()
	if gotCommand != command || gotBody != body {
		t.Fatalf("got %s %v %q, want %s %q", gotCommand, headers, gotBody, command, body)
	}
	return headers
}

// do posts a frame, and waits for its receipt.
func (c plainSTOMP) do(t *testing.T, head, body string) {
	t.Helper()
	c.post(head+"\nreceipt:r", body)
	c.expect(t, "RECEIPT", "")
}

func TestClusterServesSTOMPClientsAtAnyMember(t *testing.T) {
	t.Parallel()
	a, b := startQueuesAtHome(t)

	t.Run("a transaction across members", func(t *testing.T) {
		c := dialPlainSTOMP(t, a.stomp)
		must(t, a.app().send("on-b", "in"))
		c.post("SUBSCRIBE\nid:s\ndestination:/queue/on-b\nack:client-individual", "")
		ack := c.expect(t, "MESSAGE", "in")["ack"]
		c.do(t, "BEGIN\ntransaction:dropped", "")
		c.do(t, "SEND\ndestination:/queue/on-a\ntransaction:dropped", "dropped")
		c.do(t, "ABORT\ntransaction:dropped", "")
		c.do(t, "BEGIN\ntransaction:kept", "")
		c.do(t, "ACK\nid:"+ack+"\ntransaction:kept", "")
		c.do(t, "SEND\ndestination:/queue/on-a\ntransaction:kept", "out")
		b.app().expect("on-a")
		c.do(t, "COMMIT\ntransaction:kept", "")
		c.do(t, "DISCONNECT", "")
		b.app().expect("on-a", "out")
		if left := b.plainQueue("on-b").count(); left != 0 {
			t.Errorf("%d messages are left after the ack", left)
		}
	})

	t.Run("a request and its reply", func(t *testing.T) {
		asker, answerer := dialPlainSTOMP(t, a.stomp), dialPlainSTOMP(t, b.stomp)
		asker.do(t, "SUBSCRIBE\nid:s\ndestination:/temp-queue/answers", "")
		asker.do(t, "SEND\ndestination:/queue/spread\nreply-to:/temp-queue/answers", "question")
		answerer.post("SUBSCRIBE\nid:s\ndestination:/queue/spread", "")
		answerer.do(t, "SEND\ndestination:"+answerer.expect(t, "MESSAGE", "question")["reply-to"], "answer")
		asker.expect(t, "MESSAGE", "answer")
	})

	t.Run("a subscription through migrations", func(t *testing.T) {
		c := dialPlainSTOMP(t, a.stomp)
		c.do(t, "SUBSCRIBE\nid:s\ndestination:/queue/on-b\nack:client-individual", "")
		for _, to := range []string{"b", "a", "b"} {
			b.command(0, "cluster", "migrate", "on-b", to)
			must(t, b.app().send("on-b", "at "+to))
			c.do(t, "ACK\nid:"+c.expect(t, "MESSAGE", "at "+to)["ack"], "")
		}
	})
}

func TestClusterWithTLSAndUsers(t *testing.T) {
	t.Parallel()
	certs, config := issue(t)
	c := newCrew(t, pgpeer.Shared(t), longLease, queuesAtHome,
		"users: {ops: {token_file: secrets/ops.token, role: admin}, shop-17: {token_file: secrets/shop-17.token, send: [on-b]}}",
		"bridges: {orders: {source: 'queue:on-b', target: 'queue:on-a', started: false, placement: {members: [b]}}}")
	var operators []application
	for _, name := range []string{"a", "b"} {
		m, api := c.add(name), testnet.Address(testnet.Ports(t))
		c.configure(m, fmt.Sprintf("http: %q, health: %q, tls: {cert: secrets/cert.pem, key: secrets/key.pem, client_ca: secrets/ca.pem}", api, m.address))
		m.install(certs.CA, certs.Cert, certs.Key)
		m.start()
		operators = append(operators, operatorAt(t, api, config))
	}
	shop, stranger := operators[0], operators[0]
	shop.token, stranger.token = "token-of-shop-17", "unknown"
	must(t, shop.send("on-b", "order"))
	expectRefusal(t, shop.send("on-a", "m"), "403")
	expectRefusal(t, stranger.send("on-b", "m"), "401")
	// Member a passes these on to b.
	_, err := shop.post("/v1/bridges/orders/start", "")
	expectRefusal(t, err, "403")
	_, err = operators[0].post("/v1/bridges/orders/start", "")
	must(t, err)
	operators[1].expect("on-a", "order")
	for _, m := range c.members {
		if m.stop(); strings.Contains(m.log.String(), "token-of-") {
			t.Errorf("a token is in the log of member %s", m.name)
		}
	}
}

func TestClusterCommandsShowAndMoveWork(t *testing.T) {
	t.Parallel()
	a, b := startQueuesAtHome(t)
	expect := func(status int, command string, words ...string) {
		t.Helper()
		if said := strings.Join(strings.Fields(a.command(status, strings.Fields(command)...)), " "); !hasAll(said, words...) {
			t.Errorf("ferry %s said %q, want %q", command, said, words)
		}
	}
	must(t, a.app().send("on-a", "m"))
	expect(0, "cluster status", "as member a sees it", "a up", "b up", b.address, "queue on-a a always a", "queue spread")
	expect(0, "cluster migrate on-a b", "queue on-a is now on b")
	expect(0, "cluster status", "queue on-a a always b")
	expect(0, "cluster status --json", `"member": "b"`)
	expect(1, "cluster migrate spread b", "name one of its parts", "spread~1")
	expect(1, "cluster migrate on-a z", `there is no member "z"`)
	expect(0, "status", "on-a")
	a.app().expect("on-a", "m")
}

func TestClusterPageOfTheConsoleMovesWorkAndShowsAStop(t *testing.T) {
	t.Parallel()
	members := newCrew(t, pgpeer.Shared(t), longLease, "queues: {invoices: {placement: {preferred: a, migration: always}}}").start("a", "b")
	a, b := members[0], members[1]
	a.awaitHolder("invoices", "a")
	page := openTab(t, "http://"+a.address)
	page.visit("Cluster", "Cluster")
	page.see("tr", "this one", a.address)
	page.see("tr", b.address)
	page.press("Migrate")
	page.confirm("Migrate", "invoices is now on b")
	b.awaitHolder("invoices", "b")
	b.stop()
	page.see("tr", b.address, "Forget")
}
