package promises_test

import (
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ferry/ferry/adapters"
	ferryadapter "github.com/ferry/ferry/adapters/ferry"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/listen/httpserver"
	"github.com/ferry/ferry/internal/testing/testnet"
	"github.com/ferry/ferry/internal/wire/link"
	"github.com/ferry/ferry/qos"
)

// exchange is one recorded call, with its frames.
type exchange struct {
	Path            string
	Request, Answer []byte
}

// The headers of version 1, which both sides must go on taking.
var linkHeaders = []string{"Ferry-Link", "1", "Content-Type", "application/vnd.ferry.link"}

// converse sends two messages exactly once, asks for the proof as after a crash, and takes the first back.
func converse(t *testing.T, handler http.HandlerFunc) {
	address := testnet.Address(testnet.Ports(t))
	listener, err := net.Listen("tcp", address)
	must(t, err)
	defer httpserver.Serve(listener, handler, slog.New(slog.DiscardHandler))()
	endpoint, err := adapters.ParseEndpoint("ferry://" + address + "?queue=work")
	must(t, err)
	adapter := ferryadapter.New(ferryadapter.Options{})
	end := adapters.Link{Endpoint: endpoint, Name: "ferry.old.orders", Durable: true, Timeout: time.Minute, Warn: func(text string) { t.Error(text) }}
	items := []adapters.Item{
		{Mark: adapters.Mark{Run: 7, Number: 1}, Message: &message.Message{ID: "1", Body: []byte("first")}},
		{Mark: adapters.Mark{Run: 7, Number: 2}, Message: &message.Message{ID: "2", Body: []byte("second"), CorrelationID: "c"}},
	}
	checkpoint := adapters.Checkpoint{Level: qos.ExactlyOnce, Journal: "j"}

	target, err := adapter.OpenTarget(t.Context(), end)
	must(t, err)
	_, err = target.Recover(t.Context(), checkpoint)
	must(t, err)
	if report := target.Send(t.Context(), items)(); report.Err != nil || report.Results[1].Outcome != adapters.Accepted {
		t.Fatalf("the send: %+v", report)
	}
	must(t, target.Close())

	target, err = adapter.OpenTarget(t.Context(), end)
	must(t, err)
	proof, err := target.Recover(t.Context(), adapters.Checkpoint{Level: qos.ExactlyOnce, Journal: "j", Unanswered: items})
	if err != nil || !slices.Equal(proof.Outcomes, []adapters.Outcome{adapters.Accepted, adapters.Accepted}) {
		t.Fatalf("the proof: %+v, %v", proof, err)
	}
	must(t, target.Close())

	source, err := adapter.OpenSource(t.Context(), end)
	must(t, err)
	defer source.Close()
	_, err = source.Recover(t.Context(), checkpoint)
	must(t, err)
	delivery, err := source.Receive(t.Context(), adapters.Limit{Messages: 1, Bytes: 1 << 20})
	if err != nil || len(delivery.Messages) != 1 || string(delivery.Messages[0].Body) != "first" {
		t.Fatalf("the delivery: %+v, %v", delivery, err)
	}
	must(t, delivery.Ack(t.Context(), adapters.Mark{Run: 8, Number: 1}))
}

// aside is for calls whose number and timing are the caller's choice.
func aside(r *http.Request) bool {
	return path.Base(r.URL.Path) == "hold" || strings.Contains(r.URL.Path, "/receive/") && path.Base(r.URL.Path) != "1"
}

func answer(w http.ResponseWriter, frame []byte) {
	for i := 0; i < len(linkHeaders); i += 2 {
		w.Header().Set(linkHeaders[i], linkHeaders[i+1])
	}
	_, _ = w.Write(frame)
}

func recordLink(t *testing.T, fixture string) {
	f := start(t, fixture, inFolder(t.TempDir()))
	var mu sync.Mutex
	var all []exchange
	converse(t, func(w http.ResponseWriter, r *http.Request) {
		request, _ := io.ReadAll(r.Body)
		if aside(r) {
			<-r.Context().Done()
			return
		}
		mu.Lock()
		defer mu.Unlock()
		frame := []byte(f.do("POST "+r.URL.Path+" "+string(request), linkHeaders...))
		all = append(all, exchange{r.URL.Path, request, frame})
		answer(w, frame)
	})
	text, err := json.MarshalIndent(all, "", " ")
	must(t, err)
	write(t, fixture, append(text, '\n'))
}

func eachConversation(t *testing.T, test func(t *testing.T, fixture string, all []exchange)) {
	if lacks(current("link.json")) {
		recordLink(t, current("link.json"))
	}
	eachFixture(t, "link.json", func(t *testing.T, fixture string) {
		var all []exchange
		must(t, json.Unmarshal(read(t, fixture), &all))
		test(t, fixture, all)
	})
}

func TestEveryReleasesLinkCallsAreAnswered(t *testing.T) {
	eachConversation(t, func(t *testing.T, fixture string, all []exchange) {
		f := start(t, fixture, inFolder(t.TempDir()))
		var sessions []string // each as it was then, and as it is now
		for _, e := range all {
			frame := f.do("POST "+strings.NewReplacer(sessions...).Replace(e.Path)+" "+string(e.Request), linkHeaders...)
			then, thenItems, err := link.Unpack[link.Answer](e.Answer, time.Now())
			must(t, err)
			now, nowItems, err := link.Unpack[link.Answer]([]byte(frame), time.Now())
			must(t, err)
			if then.Session != "" {
				sessions = append(sessions, then.Session, now.Session)
			}
			if now.Outcomes != then.Outcomes || !slices.Equal(now.Marks, then.Marks) || len(nowItems) != len(thenItems) {
				t.Errorf("%s was answered %+v, and now %+v", e.Path, then, now)
			}
		}
		f.expectMessages("queues/work", `{"id": "2", "body": "second", "correlation_id": "c"}`)
	})
}

func TestEveryReleasesLinkAnswersAreUnderstood(t *testing.T) {
	eachConversation(t, func(t *testing.T, _ string, all []exchange) {
		var mu sync.Mutex
		converse(t, func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			if aside(r) {
				<-r.Context().Done()
				return
			}
			mu.Lock()
			defer mu.Unlock()
			i := slices.IndexFunc(all, func(e exchange) bool { return e.Path == r.URL.Path })
			if i < 0 {
				t.Errorf("that release was never asked %s", r.URL.Path)
				return
			}
			answer(w, all[i].Answer)
			all = slices.Delete(all, i, i+1)
		})
	})
}
