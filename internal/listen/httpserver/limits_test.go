package httpserver

import (
	"bufio"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ferry/ferry/internal/base/budget"
)

// begin sends the headers of a send to queue a, and leaves the body to the test.
func (r *rig) begin(length int) net.Conn { return r.announce("POST /v1/queues/a/messages", length) }

func (r *rig) announce(line string, length int) net.Conn {
	conn := must(net.Dial("tcp", r.address))
	r.t.Cleanup(func() { conn.Close() })
	fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n", line, length)
	return conn
}

func (r *rig) hears(status int, words string, conn net.Conn) {
	r.t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		r.t.Fatal(err)
	}
	defer response.Body.Close()
	if body := must(io.ReadAll(response.Body)); response.StatusCode != status || !strings.Contains(string(body), words) {
		r.t.Errorf("want %d and %q, got %d and %s", status, words, response.StatusCode, body)
	}
}

func (r *rig) awaitMemory(holds func(lent int64) bool) {
	r.await("the memory", func() bool { return holds(r.routes.clients.Budget.Lent()) })
}

func TestABodyThatAnnouncesTooMuchIsRefusedUnread(t *testing.T) {
	r := start(t)
	r.hears(413, "32 MiB", r.begin(maxBody+1))
}

func TestARequestTakesSoManyMessagesAndNoMore(t *testing.T) {
	r := start(t)
	r.want(413, "at most 10000", "POST /v1/topics/t/messages "+batch(strings.Repeat("x ", maxBatch+1)))
	r.want(200, "", "POST /v1/topics/t/messages "+batch(strings.Repeat("x ", maxBatch)))
}

func TestAStalledOrCutBodyStoresNothing(t *testing.T) {
	r := start(t, func(s *setup) { s.limits.stall = 200 * time.Millisecond })
	stalled, cut := r.begin(100), r.begin(100)
	fmt.Fprint(stalled, batch("x"))
	fmt.Fprint(cut, batch("x"))
	cut.Close()
	r.hears(408, "stalled", stalled)
	r.holds("a", "")
}

func TestLargeRequestsShareTheMemoryAndShutNoSmallOneOut(t *testing.T) {
	r := start(t, func(s *setup) {
		s.budget, s.limits.stall, s.limits.MemoryWait, s.limits.Memory = budget.New(20<<20), time.Minute, 50*time.Millisecond, 3<<20
	})
	large := batch(strings.Repeat("x", 2<<20))
	r.begin(maxBody) // which sends nothing, and so holds nothing
	// The pool has room for one, and a second is the overdraft.
	var slow []net.Conn
	for i := range int64(2) {
		slow = append(slow, r.begin(len(large)))
		fmt.Fprint(slow[i], large[:len(large)-1])
		r.awaitMemory(func(lent int64) bool { return lent >= (i+1)*3*int64(len(large)) })
	}
	r.want(503, "try again", "POST /v1/queues/b/messages "+large)
	r.send("b", "small")
	r.receives("small", "queues/b/receive?max=9")
	fmt.Fprint(slow[0], "]")
	r.hears(200, "ids", slow[0])
	slow[1].Close()
	r.awaitMemory(func(lent int64) bool { return lent == 0 })
	r.want(413, "once it is read", `POST /v1/queues/b/messages [`+strings.Repeat(`{"properties":{"p":[`+strings.Repeat("0,", 90_000)+`0]}},`, 3)+`{}]`)
}

func TestLargeRequestsWaitTheirTurn(t *testing.T) {
	r := start(t, func(s *setup) { s.budget = budget.New(16 << 20) })
	body := batch(strings.Repeat("x", 1<<20))
	var senders sync.WaitGroup
	for i := range 20 {
		senders.Go(func() {
			var content io.Reader = strings.NewReader(body)
			if i%10 == 0 {
				content = io.MultiReader(content) // of no announced length
			}
			response, err := http.Post(r.url+"/v1/queues/a/messages", "", content)
			if err != nil {
				t.Error(err)
				return
			}
			defer response.Body.Close()
			if response.StatusCode != http.StatusOK {
				t.Errorf("%s", must(io.ReadAll(response.Body)))
			}
		})
	}
	senders.Wait()
	r.want(200, `"messages":20,`, "GET /v1/queues/a")
}

func TestOneUsersOpenReceiptsStopNoOther(t *testing.T) {
	r := start(t, withUsers, func(s *setup) { s.limits.holding = holding{receipts: 2, messages: 3} })
	r.send("a", "1 2 3 4 5 6", as("client"))
	first := r.receives("1", "queues/a/receive", as("client"))
	r.receives("2", "queues/a/receive", as("client"))
	r.want(429, "ack or release", "POST /v1/queues/a/receive", as("client"))
	r.receives("3 4 5", "queues/a/receive?max=9", as("admin"))
	r.want(429, "ack or release", "POST /v1/queues/a/receive", as("admin"))
	r.want(200, "", "POST /v1/receipts/"+first+"/ack", as("client"))
	r.receives("6", "queues/a/receive", as("client"))
}

func TestWaitingReceivesAreBounded(t *testing.T) {
	r := start(t, func(s *setup) { s.limits.receives = 1 })
	var waiting sync.WaitGroup
	waiting.Go(func() { r.receives("1", "queues/a/receive?wait=1m") })
	r.awaitConsumers("a", 1)
	r.want(503, "receives are in progress", "POST /v1/queues/a/receive")
	r.send("a", "1")
	waiting.Wait()
}

func TestALongWaitAndASlowBodyOutlastTheServersTimeouts(t *testing.T) {
	const timeout = 200 * time.Millisecond
	r := start(t, func(s *setup) {
		s.serve = func(l net.Listener, h http.Handler, _ *slog.Logger) func() {
			server := &http.Server{Handler: h, ReadHeaderTimeout: time.Minute, IdleTimeout: time.Minute, ReadTimeout: timeout, WriteTimeout: timeout}
			go func() { _ = server.Serve(l) }()
			return func() { server.Close() }
		}
	})
	var waiting sync.WaitGroup
	for _, body := range []string{"", " {}"} {
		waiting.Go(func() { r.receives("x", "queues/a/receive?wait=1m"+body) })
	}
	r.awaitConsumers("a", 2)
	body := batch("x x")
	conn := r.begin(len(body))
	time.Sleep(3 * timeout)
	fmt.Fprint(conn, body)
	r.hears(200, "ids", conn)
	waiting.Wait()
}

func TestAnswersThatNobodyReadsShutNoSmallRequestOut(t *testing.T) {
	r := start(t, func(s *setup) {
		s.budget, s.limits.MemoryWait = budget.New(24<<20), 50*time.Millisecond
		s.serve = func(l net.Listener, h http.Handler, log *slog.Logger) func() { return Serve(narrow{l}, h, log) }
	})
	large := strings.Repeat("x", 5<<19)
	r.send("a", large)
	r.send("a", large)
	r.send("a", large)
	var deaf []net.Conn
	for i := range int64(2) {
		deaf = append(deaf, r.announce("POST /v1/queues/a/receive?ack=auto", 0))
		r.awaitMemory(func(used int64) bool { return used > (i+1)*3*int64(len(large)) })
	}
	r.send("b", "small")
	r.want(200, "small", "GET /v1/queues/b/messages")
	r.want(200, "", "POST /v1/receipts/"+r.receives("small", `queues/b/receive {"max":9}`)+"/ack")
	r.want(503, "try again", "POST /v1/queues/a/receive?ack=auto")
	r.want(503, "try again", "GET /v1/queues/a/messages")
	for _, conn := range deaf {
		conn.Close()
	}
	r.awaitMemory(func(used int64) bool { return used == 0 })
	if a := r.want(200, "", "POST /v1/queues/a/receive"); a.bodies() != large || strings.Contains(a.text, `"redelivered":true`) {
		t.Error("a refused receive took the message")
	}
}

// narrow keeps the kernel from holding an answer that is not read.
type narrow struct{ net.Listener }

func (l narrow) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if tcp, ok := conn.(*net.TCPConn); ok {
		err = tcp.SetWriteBuffer(64 << 10)
	}
	return conn, err
}
