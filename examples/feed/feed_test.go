package main

import (
	"encoding/json"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/adaptertest"
	"github.com/ferry/ferry/adapters/message"
)

// service is a stand-in for the product, with one feed called orders.
type service struct {
	url string

	mu      sync.Mutex
	events  [][]byte
	removed bool
}

// listen keeps below the ports that outgoing connections use.
func listen(t *testing.T) net.Listener {
	for port := 10000; port < 12000; port++ {
		if listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port)); err == nil {
			return listener
		}
	}
	t.Fatal("no free port")
	return nil
}

func startService(t *testing.T) *service {
	listener := listen(t)
	s := &service{url: "feed://" + listener.Addr().String() + "/orders"}
	server := &http.Server{Handler: s}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return s
}

func (s *service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var posted [][]byte
	if r.Method == http.MethodPost && json.NewDecoder(r.Body).Decode(&posted) != nil {
		http.Error(w, "bad JSON", http.StatusBadRequest)
		return
	}
	after, _ := strconv.Atoi(r.URL.Query().Get("after"))
	most, _ := strconv.Atoi(r.URL.Query().Get("max"))
	s.mu.Lock()
	s.events = append(s.events, posted...)
	events, removed := s.events, s.removed
	s.mu.Unlock()
	if removed {
		http.NotFound(w, r)
		return
	}
	_ = json.NewEncoder(w).Encode(page{Events: events[min(after, len(events)):min(after+most, len(events))], Total: int64(len(events))})
}

func (s *service) publish(bodies []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, body := range bodies {
		s.events = append(s.events, []byte(body))
	}
}

func (s *service) read() (bodies []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, event := range s.events {
		bodies = append(bodies, string(event))
	}
	return bodies
}

func (s *service) remove() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.removed = true
}

func TestTheAdapterKeepsTheContract(t *testing.T) {
	harness := adaptertest.Harness{Adapter: feeds{}, New: func(t *testing.T) adaptertest.Fixture {
		s := startService(t)
		endpoint, err := adapters.ParseEndpoint(s.url)
		if err != nil {
			t.Fatal(err)
		}
		return adaptertest.Fixture{
			Endpoint: endpoint, Name: "orders", Publish: s.publish, Read: s.read, Remove: s.remove,
			Bookkeeping: func(adapters.Link) []string { return nil },
			Untakable:   []message.Message{{Body: make([]byte, maxEvent+1)}},
		}
	}}
	t.Run("source", func(t *testing.T) { adaptertest.Source(t, harness) })
	t.Run("target", func(t *testing.T) { adaptertest.Target(t, harness) })
}

func TestABridgeGoesOnWhereItStopped(t *testing.T) {
	from, to, data := startService(t), startService(t), t.TempDir()
	for _, bodies := range [][]string{{"a", "b"}, {"c"}} {
		from.publish(bodies)
		if err := run(t.Context(), data, from.url, to.url); err != nil {
			t.Fatal(err)
		}
	}
	if got := to.read(); !slices.Equal(got, []string{"a", "b", "c"}) {
		t.Errorf("the target has %v", got)
	}
}
