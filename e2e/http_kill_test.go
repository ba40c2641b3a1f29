//go:build linux

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// httpLoad is clients that know Ferry only by its HTTP routes.
type httpLoad struct {
	t      *testing.T
	url    string
	client http.Client
	// steps counts the transactions that were answered.
	steps atomic.Int64

	mu sync.Mutex // guards the fields below
	// sent and settled have the bodies whose send, or whose ack, was answered with 200.
	sent, settled map[string]bool
}

type httpAnswer struct {
	Messages []struct{ Body string }
	Receipt  string
}

// post gives the status 0 where no answer came.
func (l *httpLoad) post(path, key, body string) (status int, answer httpAnswer) {
	request, _ := http.NewRequestWithContext(l.t.Context(), http.MethodPost, l.url+path, strings.NewReader(body))
	if key != "" {
		request.Header.Set("Idempotency-Key", key)
	}
	response, err := l.client.Do(request)
	if err != nil {
		time.Sleep(5 * time.Millisecond)
		return 0, answer
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, answer
	}
	if json.Unmarshal(text, &answer) != nil || response.StatusCode != http.StatusOK && response.StatusCode != http.StatusNotFound {
		l.t.Errorf("%s: %s %s", path, response.Status, text)
	}
	return response.StatusCode, answer
}

// insist repeats a request under its key until it is answered.
func (l *httpLoad) insist(path, key, body string) (status int) {
	for status == 0 && l.t.Context().Err() == nil {
		status, _ = l.post(path, key, body)
	}
	return status
}

func (l *httpLoad) produce(ctx context.Context, producer int) {
	for n := 0; ctx.Err() == nil; n++ {
		body := fmt.Sprintf("%d-%d", producer, n)
		if l.insist("/queues/in/messages", body, fmt.Sprintf(`[{"body": %q}]`, body)) == http.StatusOK {
			l.mu.Lock()
			l.sent[body] = true
			l.mu.Unlock()
		}
	}
}

// relay moves a batch from "in" to "out" in one transaction, and says whether there was one.
func (l *httpLoad) relay() bool {
	_, got := l.post("/queues/in/receive?max=5&wait=20ms&receipt_timeout=1h", "", "")
	if len(got.Messages) == 0 {
		return false
	}
	messages, _ := json.Marshal(got.Messages)
	l.mu.Lock()
	for _, m := range got.Messages {
		if l.settled[m.Body] {
			l.t.Errorf("%s came back after its ack", m.Body)
		}
	}
	l.mu.Unlock()
	body := fmt.Sprintf(`{"acks": [%q], "sends": [{"destination": "queue:out", "messages": %s}]}`, got.Receipt, messages)
	if l.insist("/transactions", got.Receipt, body) == http.StatusOK {
		l.steps.Add(1)
		l.mu.Lock()
		defer l.mu.Unlock()
		for _, m := range got.Messages {
			l.settled[m.Body] = true
		}
	}
	return true
}

func TestKillUnderHTTPLoadLosesNoSendAndBringsBackNoAck(t *testing.T) {
	t.Parallel()
	f := newFerry(t, "queues: {in: {}, out: {}}")
	f.start()
	l := &httpLoad{t: t, url: "http://" + f.address + "/v1", sent: map[string]bool{}, settled: map[string]bool{}}
	l.client.Transport = &http.Transport{MaxIdleConnsPerHost: 8}
	defer l.client.CloseIdleConnections()
	ctx, enough := context.WithCancel(t.Context())
	defer enough()
	var clients sync.WaitGroup
	t.Cleanup(clients.Wait)
	for i := range 4 {
		clients.Go(func() { l.produce(ctx, i) })
		clients.Go(func() {
			for ctx.Err() == nil {
				l.relay()
			}
		})
	}
	for range sized(5, 50) {
		before := l.steps.Load()
		await(t, "transactions", func() bool { return l.steps.Load() > before+20 })
		f.kill()
		f.start()
	}
	enough()
	clients.Wait()
	await(t, "the rest", func() bool { return !l.relay() })

	arrived := map[string]int{}
	await(t, "all that arrived", func() bool {
		_, got := l.post("/queues/out/receive?max=1000&ack=auto", "", "")
		for _, m := range got.Messages {
			arrived[m.Body]++
		}
		return len(got.Messages) == 0
	})
	for body := range l.sent {
		if arrived[body] != 1 || !l.settled[body] {
			t.Errorf("%s arrived %d times; its ack was answered: %t", body, arrived[body], l.settled[body])
		}
	}
	if len(arrived) != len(l.sent) {
		t.Errorf("%d were sent, and %d arrived", len(l.sent), len(arrived))
	}
	t.Logf("%d messages", len(l.sent))
	f.stop()
}
