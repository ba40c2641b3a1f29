//go:build linux

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// crewLoad is HTTP clients that turn to another member when one fails them.
type crewLoad struct {
	*crew
	client http.Client

	mu sync.Mutex // guards the fields below
	// sent has, by queue, the bodies whose send was answered. moved has those whose
	// transaction was, in no order.
	sent  map[string][]string
	moved []string
	// answers counts by status, with 0 for none.
	answers map[int]int
}

// unitMessage has a body that is its unit, a slash, and a number that rises.
type unitMessage struct {
	Body string `json:"body"`
	Unit string `json:"unit_of_order,omitempty"`
}

func newCrewLoad(c *crew) *crewLoad {
	l := &crewLoad{crew: c, sent: map[string][]string{}, answers: map[int]int{}}
	// Shorter than the lease, so that a second try meets a first that is still under way.
	l.client = http.Client{Timeout: 1500 * time.Millisecond, Transport: &http.Transport{MaxIdleConnsPerHost: 8}}
	c.t.Cleanup(l.client.CloseIdleConnections)
	return l
}

func (l *crewLoad) with(do func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	do()
}

// post gives the status 0 where no answer came.
func (l *crewLoad) post(at int, path, key, body string) (status int, answer httpAnswer) {
	url := "http://" + l.members[at%len(l.members)].address + "/v1" + path
	request, _ := http.NewRequestWithContext(l.t.Context(), http.MethodPost, url, strings.NewReader(body))
	if key != "" {
		request.Header.Set("Idempotency-Key", key)
	}
	if response, err := l.client.Do(request); err == nil {
		defer response.Body.Close()
		if text, err := io.ReadAll(response.Body); err == nil {
			status = response.StatusCode
			settled := path == "/transactions" && (status == http.StatusNotFound || status == http.StatusConflict)
			if json.Unmarshal(text, &answer) != nil || status != http.StatusOK && !unsettled(status) && !settled {
				l.t.Errorf("%s: %s %s", path, response.Status, text)
			}
		}
	}
	if l.with(func() { l.answers[status]++ }); status != http.StatusOK {
		time.Sleep(50 * time.Millisecond)
	}
	return status, answer
}

// unsettled is true of an answer after which a request is to be tried again.
func unsettled(status int) bool {
	return status == 0 || status == http.StatusTooManyRequests || status >= http.StatusInternalServerError
}

// insist repeats a request under its key, at one member after another, and says whether it was stored.
func (l *crewLoad) insist(at int, path, key, body string) bool {
	for ; l.t.Context().Err() == nil; at++ {
		if status, _ := l.post(at, path, key, body); !unsettled(status) {
			return status == http.StatusOK
		}
	}
	return false
}

// produce sends arrays that span its own units of order, and so several parts.
func (l *crewLoad) produce(ctx context.Context, queue, producer string, random *rand.Rand) {
	for n := 0; ctx.Err() == nil; time.Sleep(25 * time.Millisecond) {
		var batch []unitMessage
		for range 1 + random.IntN(12) {
			unit := fmt.Sprint(producer, "-", random.IntN(8))
			batch, n = append(batch, unitMessage{fmt.Sprintf("%s/%07d", unit, n), unit}), n+1
		}
		body, _ := json.Marshal(batch)
		if l.insist(random.IntN(len(l.members)), "/queues/"+queue+"/messages", batch[0].Body, string(body)) {
			l.with(func() {
				for _, m := range batch {
					l.sent[queue] = append(l.sent[queue], m.Body)
				}
			})
		}
	}
}

// consume receives at one member, and moves each batch to another queue in a transaction.
func (l *crewLoad) consume(ctx context.Context, at int, from, to string, random *rand.Rand) {
	for ctx.Err() == nil {
		_, got := l.post(at, "/queues/"+from+"/receive?max=50&wait=500ms&receipt_timeout=3s", "", "")
		if len(got.Messages) == 0 {
			continue
		}
		messages, _ := json.Marshal(got.Messages)
		body := fmt.Sprintf(`{"acks": [%q], "sends": [{"queue": %q, "messages": %s}]}`, got.Receipt, to, messages)
		if l.insist(random.IntN(len(l.members)), "/transactions", got.Receipt, body) {
			l.with(func() {
				for _, m := range got.Messages {
					l.moved = append(l.moved, m.Body)
				}
			})
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// expectUnits wants all that was sent, once, and each unit in order.
func expectUnits(t *testing.T, what string, sent, arrived []string) (all harm) {
	t.Helper()
	byUnit := func(bodies []string) map[string][]string {
		units := map[string][]string{}
		for _, body := range bodies {
			unit, _, _ := strings.Cut(body, "/")
			units[unit] = append(units[unit], body)
		}
		return units
	}
	want, got := byUnit(sent), byUnit(arrived)
	for _, unit := range slices.Sorted(maps.Keys(want)) {
		if !slices.Equal(want[unit], got[unit]) {
			h := harm{tally: compare(want[unit], got[unit])}
			all.add(h)
			t.Errorf("%s, unit %s: %+v", what, unit, h.tally)
		}
	}
	if len(arrived) != len(sent) {
		t.Errorf("%s: %d were sent, and %d arrived", what, len(sent), len(arrived))
	}
	return all
}
