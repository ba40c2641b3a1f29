//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"
)

// status is spelt out here, so that a renamed field fails these tests.
type status struct {
	State        string     `json:"state"`
	Detail       string     `json:"detail"`
	QoS          string     `json:"qos"`
	WaitingFor   string     `json:"waiting_for"`
	LastError    string     `json:"last_error"`
	NextRetry    *time.Time `json:"next_retry"`
	AtSource     int        `json:"source_backlog"`
	Received     int        `json:"received"`
	Forwarded    int        `json:"forwarded"`
	Filtered     int        `json:"filtered"`
	Looped       int        `json:"looped"`
	Expired      int        `json:"expired"`
	DeadLettered int        `json:"dead_lettered"`
	Unconfirmed  int        `json:"unconfirmed"`
	Pending      int        `json:"pending"`
	Warnings     []struct {
		Text string `json:"text"`
	} `json:"warnings"`
	AtSourceUnknown bool `json:"source_backlog_unknown"`
}

func (s status) isSettled() bool { return s.Pending == 0 && s.State == "forwarding" }

var client = http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}

func (f *ferry) get(path string) (string, error) {
	f.t.Helper()
	if f.process.HasEnded() {
		f.t.Fatalf("Ferry has ended: %s", f.process.State())
	}
	response, err := client.Get("http://" + f.address + path)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("GET %s: %s: %s", path, response.Status, body)
	}
	return string(body), err
}

func (f *ferry) mustGet(path string) string {
	f.t.Helper()
	body, err := f.get(path)
	must(f.t, err)
	return body
}

// status also checks, at every look, that the books balance.
func (f *ferry) status() (s status) {
	f.t.Helper()
	f.lastStatus = f.mustGet("/v1/bridges/" + theBridge)
	must(f.t, json.Unmarshal([]byte(f.lastStatus), &s))
	if s.Received != s.Forwarded+s.Filtered+s.Looped+s.Expired+s.DeadLettered+s.Unconfirmed+s.Pending || s.Pending < 0 {
		f.t.Fatal("the books do not balance")
	}
	return s
}

func (f *ferry) await(what string, holds func(status) bool) (s status) {
	f.t.Helper()
	await(f.t, what, func() bool {
		f.t.Helper()
		s = f.status()
		return holds(s)
	})
	return s
}

// awaitState waits for a state whose detail has all these words.
func (f *ferry) awaitState(state string, words ...string) status {
	f.t.Helper()
	return f.await(fmt.Sprintf("the state %s %q", state, words), func(s status) bool {
		return s.State == state && hasAll(s.Detail, words...)
	})
}

// awaitSettled waits until this many messages are taken, and none is pending.
func (f *ferry) awaitSettled(received int) status {
	f.t.Helper()
	return f.await(fmt.Sprint(received, " messages to be settled"), func(s status) bool {
		return s.Received >= received && s.isSettled()
	})
}

// awaitRetries waits until Ferry has called an end n more times.
func (f *ferry) awaitRetries(e *end, n int) {
	f.t.Helper()
	want := e.proxy.Accepted() + n
	await(f.t, fmt.Sprint(n, " more calls to ", e.name), func() bool { return e.proxy.Accepted() >= want })
}

// expectDelivered waits for all that the source was given, and stops the instance.
// All must have arrived once and in order, and the books must say so.
func (f *ferry) expectDelivered(source, target *end) {
	f.t.Helper()
	want := source.published
	defer func() {
		// This tells messages that are stuck at the source from those that are gone.
		if f.t.Failed() && source.destructive {
			f.t.Logf("of %d messages, the source still holds %d", len(want), source.count())
		}
	}()
	if s := f.awaitSettled(len(want)); s.Received != len(want) || s.Forwarded != len(want) {
		f.t.Errorf("%d messages were sent, but the books say %d received and %d forwarded", len(want), s.Received, s.Forwarded)
	}
	if letters := f.deadLetters(); len(letters) > 0 {
		f.t.Errorf("%d dead letters; the first is %s: %s", len(letters), letters[0].Reason, letters[0].Detail)
	}
	f.stop()
	target.expect(want)
	source.expectNothingLeft()
}

type deadLetter struct {
	ID      string `json:"id"`
	Reason  string `json:"reason"`
	Detail  string `json:"detail"`
	Origin  string `json:"origin"`
	Message struct {
		Body string `json:"body"`
	} `json:"message"`
}

// deadLetters gives the first page.
func (f *ferry) deadLetters() []deadLetter {
	f.t.Helper()
	return f.deadLettersAfter("")
}

func (f *ferry) deadLettersAfter(id string) []deadLetter {
	f.t.Helper()
	var page struct {
		Letters []deadLetter `json:"dead_letters"`
	}
	must(f.t, json.Unmarshal([]byte(f.mustGet("/v1/dead-letters?after="+id)), &page))
	return page.Letters
}

func hasAll(text string, words ...string) bool {
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}
