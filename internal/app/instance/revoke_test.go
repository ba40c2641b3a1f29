package instance

import (
	"fmt"
	"net"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/cluster/assignment"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/queues/provider"
	"github.com/ferry/ferry/internal/testing/testnet"
	"github.com/ferry/ferry/internal/testing/testpeer/pgpeer"
	"github.com/ferry/ferry/internal/wire/stomp"
)

const (
	onlyAnn   = "users: {ann: {token: hush-ann, role: admin}}"
	annAndBob = "users: {ann: {token: hush-ann, role: admin}, bob: {token: hush-bob, send: [q], receive: [q]}}"
)

// as gives the same instance to a client with another token.
func (r *rig) as(token string) *rig {
	return &rig{Instance: r.Instance, t: r.t, address: r.address, closed: r.closed, token: token}
}

// refusedReload gives the error.
func (r *rig) refusedReload(lines ...string) string {
	r.t.Helper()
	r.configure(lines...)
	_, err := r.Reload(false)
	if err == nil {
		r.t.Fatal("the reload has succeeded")
	}
	return err.Error()
}

// connectBob has bob wait for a message of queue q on each listener. The function that it
// gives expects all of them to have been turned out.
func (r *rig) connectBob() (expectOut func()) {
	conn, err := net.Dial("tcp", r.first.Listen.STOMP)
	r.must(err)
	r.t.Cleanup(func() { _ = conn.Close() })
	r.must(conn.SetDeadline(time.Now().Add(2 * time.Minute)))
	_, err = fmt.Fprint(conn, "CONNECT\npasscode:hush-bob\n\n\x00SUBSCRIBE\ndestination:q\n\n\x00")
	r.must(err)
	frames := stomp.NewReader(conn, stomp.Limits{Headers: 100, HeaderBytes: 1 << 16, Body: 1 << 16})
	_, err = frames.Read()
	r.must(err)

	end, err := adapters.ParseEndpoint("ferry://" + r.address + "?queue=q")
	r.must(err)
	end.Login.Token = adapters.SecretText("hush-bob")
	source, err := Adapters(nil)["ferry"].OpenSource(r.t.Context(), adapters.Link{Endpoint: end, Name: "far", Timeout: time.Minute, Warn: func(string) {}})
	r.must(err)
	r.t.Cleanup(func() { _ = source.Close() })
	_, err = source.Recover(r.t.Context(), adapters.Checkpoint{})
	r.must(err)

	polled := make(chan struct{})
	go func() {
		defer close(polled)
		r.as("hush-bob").want(401, "login was refused", "POST /v1/queues/q/receive?wait=30s")
	}()
	r.await(`"consumers":3`, "/v1/queues/q")

	return func() {
		r.t.Helper()
		_, _ = fmt.Fprint(conn, "SEND\ndestination:q\nreceipt:r\n\n\x00") // it may be closed already
		if f, err := frames.Read(); err != nil || !strings.Contains(f.Get("message"), "login was refused") {
			r.t.Errorf("STOMP gave %v and %v", f, err)
		}
		if _, err := source.Receive(r.t.Context(), adapters.Limit{Messages: 1, Bytes: 1000}); err == nil {
			r.t.Error("the link still receives")
		}
		<-polled
		r.as("hush-bob").want(401, "", "GET /v1/whoami")
	}
}

func TestARemovedUserIsOutOfEveryListenerThoughTheFileHasAMistake(t *testing.T) {
	t.Parallel()
	port := testnet.Ports(t)
	r := &rig{t: t, dir: t.TempDir(), address: testnet.Address(port), closed: testnet.Address(port + 1), token: "hush-ann"}
	r.head = fmt.Sprintf("listen: {http: %q, stomp: %q}", r.address, testnet.Address(port+2))
	r.configure(annAndBob, "queues: {q: {}}")
	r.start()
	t.Cleanup(func() { r.must(r.Close()) })
	expectOut := r.connectBob()

	r.configure(onlyAnn, "queues: {q: {}, more: {}}", "memory: much")
	r.want(400, "memory", "POST /v1/reload?dry_run=true")
	r.as("hush-bob").want(200, "bob", "GET /v1/whoami")
	r.want(400, "gone all the same: bob", "POST /v1/reload")
	expectOut()
	r.want(404, "", "GET /v1/queues/more")
	r.equal(r.reload(onlyAnn, "queues: {q: {}, more: {}}"), "add queue:more; change users")
}

func TestAFailedReloadTakesRightsAwayAndGrantsNone(t *testing.T) {
	const queues = "queues: {a: {}, b: {}, c: {}}"
	r := start(t, queues, "users: {ann: {token: hush-ann, role: admin}, bob: {token: hush-bob, send: [a, b]}, cy: {token: hush-cy}}")
	const next = "users: {ann: {token: hush-new, send: [a]}, bob: {token: hush-bob, send: [b, c]}, cy: {token: hush-cy, role: admin}, dee: {token: hush-dee}}"
	if text := r.refusedReload(queues, next, "memory: much"); !strings.HasSuffix(text, ": ann, bob") {
		t.Errorf("the error is %q", text)
	}
	for token, statuses := range map[string][3]int{
		"hush-ann": {401, 401, 401}, "hush-new": {200, 403, 403}, "hush-bob": {403, 200, 403}, "hush-cy": {403, 403, 403}, "hush-dee": {401, 401, 401},
	} {
		for i, status := range statuses {
			r.as(token).want(status, "", fmt.Sprintf("POST /v1/queues/%c/messages [{}]", 'a'+i))
		}
	}
	r.refusedReload(queues, "users: {dee: {token: hush-dee}}", "memory: much")
	r.want(401, "", "GET /v1/status") // none is left, which must not open it to all
	r.reload(queues, next)
	r.as("hush-cy").want(200, "", "GET /v1/status")
}

func TestAMistakeThatMayHideAUserTurnsNoneOut(t *testing.T) {
	r := start(t, annAndBob)
	for _, lines := range []string{
		onlyAnn + "\nbob: {token: hush-bob}",
		onlyAnn + "\ninclude: missing.yaml",
		onlyAnn + "\nqueues: {",
		"users: {ann: {token: hush-ann, bob: {token: hush-bob}}}",
		"user: {bob: {token: hush-bob}}",
	} {
		r.refusedReload(lines)
		r.as("hush-bob").want(200, "bob", "GET /v1/whoami")
	}
}

func TestAReloadIsWholeThoughTheDiskRefusesItsRecords(t *testing.T) {
	r := start(t, annAndBob)
	r.token = "hush-ann"
	r.reload(onlyAnn, "disk: {min_free: 1000TiB}", "saf: {hq: {target: 'nats://$CLOSED?subject=s'}}", "queues: {more: {}}")
	r.as("hush-bob").want(401, "", "GET /v1/whoami")
	r.want(200, "", "GET /v1/queues/more")
	r.want(200, "", "GET /v1/saf/hq")
}

// startBehindProxy gives a cluster of one, with a function that takes its database away.
func startBehindProxy(t *testing.T, lines ...string) (r *rig, proxy *testnet.Proxy, outage func()) {
	t.Parallel()
	direct := pgpeer.URL(t)
	parsed, err := url.Parse(direct)
	if err != nil {
		t.Fatal(err)
	}
	proxy = testnet.NewProxy(t, parsed.Host)
	w := &crew{t: t, url: pgpeer.Through(direct, proxy.Address), lines: lines}
	r = w.prepare("a")
	r.head, r.token = strings.Replace(r.head, "lease: 30s", "lease: 5s", 1), "hush-ann"
	w.settle(w.run(r))
	return r, proxy, func() {
		for proxy.Down(); r.member.Trouble() == nil; {
			time.Sleep(10 * time.Millisecond)
		}
	}
}

func TestAReloadDuringAnOutageOnlyTurnsUsersOut(t *testing.T) {
	r, proxy, outage := startBehindProxy(t, annAndBob, "queues: {q: {}}")
	expectOut := r.connectBob()
	outage()
	text := r.refusedReload(onlyAnn, "queues: {q: {}, more: {}}", "log: {level: error}")
	if !strings.HasPrefix(text, "the config was not reloaded") || !strings.HasSuffix(text, "gone all the same: bob") {
		t.Errorf("the error is %q", text)
	}
	expectOut()
	r.equal(r.level.Level().String(), "INFO")
	proxy.Up()
	r.await("does not exist", "/v1/queues/more")
	r.equal(r.reload(onlyAnn, "queues: {q: {}, more: {}}"), "add queue:more; change users")
}

func TestAReloadThatAnOutageOvertakesIsCompleted(t *testing.T) {
	far := startBeside(t, "queues: {in: {}}")
	r, proxy, outage := startBehindProxy(t, annAndBob, "saf: {hq: {target: 'nats://$CLOSED?subject=s'}}")
	r.send("queues/hq", "1")
	// This is just after the reload's only write.
	r.roster.Edited = func() {
		for outage(); r.member.Holds(assignment.Of(queues.Queue("hq"))); {
			time.Sleep(10 * time.Millisecond)
		}
	}
	r.reload(onlyAnn, "queues: {more: {}}", "saf: {hq: {target: 'ferry://"+far.address+"?queue=in'}}")
	r.as("hush-bob").want(401, "", "GET /v1/whoami")
	proxy.Up()
	far.expect("in", "1")
	r.await(`"messages":0`, "/v1/queues/more")
}

// lateBroker stands in for a cluster's broker whose parts cannot be asked for a while.
type lateBroker struct{ provider.Broker }

func (lateBroker) Configure(queues.Options) error { return nil }

func TestWhatAReloadCannotStartYetStartsLater(t *testing.T) {
	r := start(t, "queues: {out: {}}")
	r.roster.Broker = lateBroker{r.broker}
	r.reload("queues: {out: {}}", "saf: {hq: {target: 'queue:out'}}")
	r.want(404, "", "GET /v1/saf/hq")
	r.must(r.broker.Configure(r.roster.Destinations()))
	r.send("queues/hq", "1")
	r.expect("out", "1")
}
