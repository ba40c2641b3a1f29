//go:build linux

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ferry/ferry/internal/testing/testnet"
	"github.com/ferry/ferry/internal/testing/testpeer/activemqpeer"
)

// fromExample prepares an instance with a file of configs/, as it is. Its address is
// that of listen.health, if the file has one, and api that of listen.http.
func fromExample(t *testing.T, file string, env ...string) (f *ferry, api string) {
	t.Helper()
	f, port := newFerry(t), testnet.Ports(t)
	text, err := os.ReadFile(filepath.Join("..", "configs", file))
	must(t, errors.Join(err, os.WriteFile(filepath.Join(f.dir, "ferry.yaml"), text, 0o600)))
	if api = f.address; strings.Contains(string(text), "${HEALTH") {
		api = testnet.Address(port)
	}
	f.env = append([]string{"HTTP=" + api, "HEALTH=" + f.address, "STOMP=" + testnet.Address(port+1)}, env...)
	return f, api
}

// application uses an instance's HTTP routes.
type application struct {
	t          *testing.T
	client     *http.Client
	url, token string
}

func applicationAt(t *testing.T, address string) application {
	return application{t: t, client: &client, url: "http://" + address}
}

func (a application) post(path, body string) (string, error) {
	request, err := http.NewRequest(http.MethodPost, a.url+path, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header.Set("Content-Type", "application/json")
	if a.token != "" {
		request.Header.Set("Authorization", "Bearer "+a.token)
	}
	response, err := a.client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("POST %s: %s: %s", path, response.Status, answer)
	}
	return string(answer), err
}

func (a application) send(queue string, bodies ...string) error {
	_, err := a.post("/v1/queues/"+queue+"/messages", `[{"body": "`+strings.Join(bodies, `"}, {"body": "`)+`"}]`)
	return err
}

// expect takes these from a queue, which must then be empty.
func (a application) expect(queue string, want ...string) {
	a.t.Helper()
	var got []string
	await(a.t, "the messages of "+queue, func() bool {
		var answer struct{ Messages []struct{ Body string } }
		text, err := a.post("/v1/queues/"+queue+"/receive?ack=auto&max=1000&wait=0s", "")
		must(a.t, errors.Join(err, json.Unmarshal([]byte(text), &answer)))
		for _, m := range answer.Messages {
			got = append(got, m.Body)
		}
		return len(answer.Messages) == 0 && len(got) >= len(want)
	})
	if !slices.Equal(got, want) {
		a.t.Errorf("%s had %d messages, want %d: %.200q", queue, len(got), len(want), strings.Join(got, " "))
	}
}

// startFarSide runs a Ferry with the queue events, behind a link that is down.
func startFarSide(t *testing.T) (far application, link *testnet.Proxy, target string) {
	f := newFerry(t, "queues: {events}")
	f.start()
	link = testnet.NewProxy(t, f.address)
	link.Down()
	return applicationAt(t, f.address), link, "ferry://" + link.Address + "?queue=events"
}

func TestASidecarIsReadyThroughAnOutageAndForwardsAllThatItTookBeforeItExits(t *testing.T) {
	t.Parallel()
	far, link, target := startFarSide(t)
	f, api := fromExample(t, "sidecar.yaml", "TARGET="+target)
	f.start()
	await(t, "the outage to be noticed", func() bool { return strings.Contains(f.log.String(), "blocked") })
	f.mustGet("/healthz")
	f.mustGet("/readyz")

	// The application sends until it is refused.
	var taken []string
	for app := applicationAt(t, api); ; {
		bodies := []string{fmt.Sprint(len(taken)), fmt.Sprint(len(taken) + 1)}
		if err := app.send("events", bodies...); err != nil {
			if len(taken) < 100 || !strings.Contains(err.Error(), "503") {
				t.Fatal(err)
			}
			break
		}
		if taken = append(taken, bodies...); len(taken) == 100 {
			f.terminate()
		}
	}
	if _, err := f.get("/readyz"); err == nil {
		t.Error("a sidecar that is stopping is ready")
	}
	f.mustGet("/healthz")
	link.Up()
	f.expectCleanExit()
	far.expect("events", taken...)
	if strings.Contains(f.log.String(), "are left") {
		t.Error("the log says that messages are left")
	}
}

func TestADrainDoesNotSitOutARetryDelayAndSaysWhatItLeaves(t *testing.T) {
	t.Parallel()
	far, link, target := startFarSide(t)
	imported := "saf: {events: {target: '" + target + "', retry: {base: 1h, max: 1h}}}"
	f := newFerry(t, "shutdown: {drain: all, timeout: 2s}", imported)
	f.start()
	must(t, applicationAt(t, f.address).send("events", "a", "b", "c"))
	f.stop()
	if !hasAll(f.log.String(), `level=ERROR msg="messages are left`, "saf=events", "pending=3") {
		t.Error("the log does not say what is left")
	}

	f.configure()
	f.start()
	f.stop()
	if !strings.Contains(f.log.String(), "msg=orphaned saf=events") || strings.Contains(f.log.String(), "queue=events pending") {
		t.Error("the log does not name the orphan once")
	}

	f.configure("shutdown: {drain: all}", imported)
	calls := link.Accepted()
	f.start()
	f.terminate()
	await(t, "more tries than the delay allows", func() bool { return link.Accepted() > calls+2 })
	link.Up()
	f.expectCleanExit()
	far.expect("events", "a", "b", "c")
}

func TestAStopUnderLoadLeavesNothingThatWasAcknowledged(t *testing.T) {
	t.Parallel()
	far, link, target := startFarSide(t)
	link.Up()
	f, api := fromExample(t, "sidecar.yaml", "TARGET="+target)
	f.start()
	var senders sync.WaitGroup
	var taken atomic.Int64
	for range 8 {
		senders.Go(func() {
			for app := applicationAt(t, api); app.send("events", "m") == nil; {
				if taken.Add(1) == 100 {
					f.terminate()
				}
			}
		})
	}
	senders.Wait()
	f.expectCleanExit()
	far.expect("events", slices.Repeat([]string{"m"}, int(taken.Load()))...)
}

func TestTheExampleOfAForeignProviderWorksThroughAnOutage(t *testing.T) {
	t.Parallel()
	partner := activemqpeer.Shared(t)
	link := testnet.NewProxy(t, partner.Address)
	f, api := fromExample(t, "foreign-provider.yaml",
		"PARTNER=stomp://"+link.Address, "PARTNER_USER="+activemqpeer.User, "PARTNER_PASSWORD="+activemqpeer.Password)
	link.Down()
	f.start()
	app := applicationAt(t, api)
	must(t, app.send("invoices", "one", "two"))
	partner.PublishMany(t, "/queue/receipts.out", 1, func(int) activemqpeer.Message { return activemqpeer.Message{Body: "paid"} })
	f.kill()
	link.Up()
	f.start()
	app.expect("receipts", "paid")
	await(t, "the invoices", func() bool { return partner.Count(t, "invoices.in") >= 2 })
	f.stop()
	if got := partner.Bodies(t, "invoices.in"); !slices.Equal(got, []string{"one", "two"}) {
		t.Errorf("the partner got %q", got)
	}
}
