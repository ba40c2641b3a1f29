//go:build linux

package e2e

import (
	"bytes"
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/testing/testnet"
	"github.com/ferry/ferry/internal/wire/link"
)

var otherFerry = kind{"ferry", func(t *testing.T) *end {
	e, _ := ferryQueue(t)
	return e
}}

// ferryQueue is a queue on a Ferry of its own.
func ferryQueue(t *testing.T) (*end, *ferry) {
	far := newFerry(t, "queues: {orders: {}}")
	far.start()
	e := far.plainQueue("orders")
	e.prefix, e.query, e.wire = "ferry://", "queue=orders", new(wire)
	front := &linkFront{wire: e.wire}
	e.proxy, e.holdAnswers = proxies{testnet.NewProxy(t, front.serve(t, far.address))}, front.holdAnswers
	return e, far
}

// plainQueue reaches a queue with plain HTTP.
func (f *ferry) plainQueue(name string) *end {
	type body struct {
		Body       string            `json:"body"`
		Properties map[string]string `json:"properties,omitempty"`
	}
	path := "/v1/queues/" + name
	post := func(route string, content []byte) []byte {
		response, err := client.Post("http://"+f.address+path+route, "application/json", bytes.NewReader(content))
		must(f.t, err)
		defer response.Body.Close()
		answer, err := io.ReadAll(response.Body)
		if err != nil || response.StatusCode/100 != 2 {
			f.t.Fatalf("POST %s: %s: %s %v", route, response.Status, answer, err)
		}
		return answer
	}
	return &end{
		t: f.t, name: name, destructive: true,
		send: func(bodies []string, headers map[string]string) {
			var messages []body
			for _, text := range bodies {
				messages = append(messages, body{text, headers})
			}
			content, err := json.Marshal(messages)
			must(f.t, err)
			post("/messages", content)
		},
		count: func() int {
			var queue struct{ Messages int }
			must(f.t, json.Unmarshal([]byte(f.mustGet(path)), &queue))
			return queue.Messages
		},
		take: func() (bodies []string) {
			for {
				var page struct{ Messages []body }
				must(f.t, json.Unmarshal(post("/receive?max=1000&wait=0s&ack=auto", nil), &page))
				if len(page.Messages) == 0 {
					return bodies
				}
				for _, m := range page.Messages {
					bodies = append(bodies, m.Body)
				}
			}
		},
	}
}

// linkFront is a reverse proxy that springs a wire's traps. The wire itself could
// not, since the link compresses.
type linkFront struct {
	wire *wire

	mu sync.Mutex // guards the fields below
	// arming has the next session that stores anything become the unanswered one.
	arming     bool
	unanswered string
}

func (l *linkFront) serve(t *testing.T, upstream string) string {
	transport, quiet := &http.Transport{MaxIdleConnsPerHost: link.Window}, slog.NewLogLogger(slog.DiscardHandler, 0)
	forward := &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "http", Host: upstream}) },
		Transport: transport, FlushInterval: -1, ErrorLog: quiet,
		ModifyResponse: func(r *http.Response) (err error) {
			if l.withholds(r.Request.URL.Path) {
				<-r.Request.Context().Done()
			}
			r.Body, err = l.watch(r.Body)
			return err
		},
	}
	server := &http.Server{ErrorLog: quiet, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The session is chosen before it stores, or a cut ahead of its answer would leave the choice to the next.
		l.withholds(r.URL.Path)
		var err error
		if r.Body, err = l.watch(r.Body); err == nil {
			forward.ServeHTTP(w, r)
		}
	})}
	listener, err := net.Listen("tcp", testnet.Address(testnet.Ports(t)))
	must(t, err)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() {
		_ = server.Close()
		transport.CloseIdleConnections()
	})
	return listener.Addr().String()
}

func (l *linkFront) holdAnswers() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.arming = true
}

func (l *linkFront) withholds(path string) bool {
	session, call, _ := strings.Cut(strings.TrimPrefix(path, link.Root), "/")
	if !strings.HasPrefix(call, link.Send) && !strings.HasPrefix(call, link.Ack) {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.arming {
		l.arming, l.unanswered = false, session
	}
	return session == l.unanswered
}

// watch has the trap spring halfway through the frame with its message.
func (l *linkFront) watch(body io.ReadCloser) (io.ReadCloser, error) {
	defer body.Close()
	frame, err := io.ReadAll(body)
	// Only the items matter, and a request's head reads as an answer's.
	_, items, _ := link.Unpack[link.Answer](frame, time.Now())
	p := l.wire.armed.Load()
	if p == nil || !slices.ContainsFunc(items, func(item adapters.Item) bool { return bytes.HasPrefix(item.Message.Body, p.tag) }) {
		return io.NopCloser(bytes.NewReader(frame)), err
	}
	half := len(frame) / 2
	return io.NopCloser(io.MultiReader(bytes.NewReader(frame[:half]), springer{l.wire, p}, bytes.NewReader(frame[half:]))), err
}

// springer is an empty reader that springs a trap.
type springer struct {
	wire *wire
	trap *trap
}

func (s springer) Read([]byte) (int, error) {
	if s.wire.armed.CompareAndSwap(s.trap, nil) {
		s.trap.strike()
		close(s.trap.sprung)
		<-s.trap.held.Done()
	}
	return 0, io.EOF
}
