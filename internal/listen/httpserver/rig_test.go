package httpserver

import (
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/nats"
	"github.com/ferry/ferry/internal/base/budget"
	"github.com/ferry/ferry/internal/client"
	"github.com/ferry/ferry/internal/client/access"
	"github.com/ferry/ferry/internal/config"
	"github.com/ferry/ferry/internal/control"
	"github.com/ferry/ferry/internal/control/api"
	"github.com/ferry/ferry/internal/control/roster"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/engine/localend"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/queues/provider"
	"github.com/ferry/ferry/internal/saf"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/deadletter"
	"github.com/ferry/ferry/internal/store/sqlite"
	"github.com/ferry/ferry/internal/testing/testnet"
)

// rig is an instance with the queues a, b and small, the topic t, and the imported
// destination hq, which forwards to b.
type rig struct {
	t            *testing.T
	address, url string
	db           *store.DB
	engine       *engine.Engine
	broker       *queues.Broker
	routes       *Server
	client       *api.Client
}

type setup struct {
	users      []access.User
	store      sqlite.Options
	limits     limits
	budget     *budget.Budget
	autoCreate bool
	log        slog.Handler
	// wrap, if set, changes the adapter of queues.
	wrap func(adapters.Adapter) adapters.Adapter
	// serve is Serve, unless a test needs other time-outs.
	serve func(net.Listener, http.Handler, *slog.Logger) func()
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func start(t *testing.T, changes ...func(*setup)) *rig {
	t.Parallel()
	with := setup{store: sqlite.Options{Name: "test"}, limits: statedLimits(), serve: Serve, log: slog.DiscardHandler}
	for _, change := range changes {
		change(&with)
	}
	small, hq := queues.Defaults(), saf.Defaults()
	small.Quota.Messages, small.SendTimeout, small.MaxMessageSize = 2, 0, 1000
	hq.Name, hq.Target = "hq", must(adapters.ParseEndpoint("queue:b"))
	data := t.TempDir()
	log, s := slog.New(with.log), must(sqlite.OpenDB(data, with.store))
	c := config.Default()
	c.Imported, c.Broker = []saf.Config{hq}, queues.Options{Logger: log, AutoCreate: with.autoCreate, Destinations: map[queues.Destination]queues.Settings{
		queues.Queue("a"): queues.Defaults(), queues.Queue("b"): queues.Defaults(), queues.Queue("small"): small,
		queues.Topic("t"): queues.Defaults(), queues.Queue("hq"): hq.Queue,
	}}
	b := must(queues.Open(s, c.Broker))
	byScheme := map[string]adapters.Adapter{"nats": nats.New(nats.Options{}), "queue": localend.New(provider.Of(b))}
	if with.wrap != nil {
		byScheme["queue"] = with.wrap(byScheme["queue"])
	}
	bridges := must(engine.NewEngine(s, engine.Options{Adapters: byScheme, Logger: log}))
	agent := must(saf.NewAgent(s, provider.Of(b), bridges))
	running := must(roster.Open(s, c, byScheme, log))
	if err := running.Start(roster.Parts{Broker: provider.Of(b), Engine: bridges, Agent: agent}); err != nil {
		t.Fatal(err)
	}
	link := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `"the link"`)
	})
	r := &rig{t: t, address: testnet.Address(testnet.Ports(t)), db: s, engine: bridges, broker: b}
	r.routes = newServer(Parts{
		Clients: client.Options{Broker: provider.Of(b), Users: access.NewUsers(with.users, log), Budget: with.budget, Readers: running.Readers, Log: log},
		Operator: &control.Service{
			DB: s, Data: data, Engine: bridges, Broker: provider.Of(b), Agent: agent, Roster: running, Remover: must(deadletter.OpenRemover(r.db)),
			Reload: func(dryRun bool) ([]api.Change, error) { return running.Load(c, dryRun, func() {}) },
		},
		Link: link,
	}, with.limits)
	r.url = "http://" + r.address
	r.client = must(api.NewClient(r.url))
	stop := with.serve(must(net.Listen("tcp", r.address)), r.routes.API(), log)
	t.Cleanup(func() {
		r.routes.Close()
		stop()
		running.Close()
		bridges.Stop(t.Context(), engine.DrainInFlight)
		b.Close()
		s.Close()
	})
	return r
}

// answer has the fields of several of the API's answers.
type answer struct {
	status   int
	text     string
	header   http.Header
	IDs      []string
	Receipt  string
	Next     *string
	Messages []struct{ ID, Body string }
}

func (a answer) bodies() string {
	var all []string
	for _, m := range a.Messages {
		all = append(all, m.Body)
	}
	return strings.Join(all, " ")
}

// do sends "METHOD PATH [BODY]" with headers like "Name: value".
func (r *rig) do(line string, headers ...string) answer {
	r.t.Helper()
	parts := append(strings.SplitN(line, " ", 3), "")
	request := must(http.NewRequestWithContext(r.t.Context(), parts[0], r.url+parts[1], strings.NewReader(parts[2])))
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		if request.Header.Set(name, value); name == "Host" {
			request.Host = value
		}
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		r.t.Errorf("%.80s: %v", line, err)
		return answer{}
	}
	defer response.Body.Close()
	body := must(io.ReadAll(response.Body))
	a := answer{status: response.StatusCode, text: string(body), header: response.Header}
	if a.status == http.StatusOK && (parts[1] == metricsPath || parts[1] == "/v1/backup") {
		return a
	}
	r.holdToDescription(request, a)
	_ = json.Unmarshal(body, &a) // some answers have other fields of these names
	if !json.Valid(body) || a.header.Get("Content-Type") != "application/json" || strings.Contains(a.text, "secret") ||
		(a.status != http.StatusOK) != strings.HasPrefix(a.text, `{"error":"`) {
		r.t.Errorf("%.80s: not an answer of the API: %d %.300s", line, a.status, body)
	}
	return a
}

func (r *rig) want(status int, words, line string, headers ...string) answer {
	r.t.Helper()
	a := r.do(line, headers...)
	if a.status != status || !strings.Contains(a.text, words) {
		r.t.Errorf("%.120s %q: want %d and %q, got %d and %.300s", line, headers, status, words, a.status, a.text)
	}
	return a
}

// batch makes a message of each word.
func batch(words string) string {
	return `[{"body":"` + strings.Join(strings.Fields(words), `"},{"body":"`) + `"}]`
}

func (r *rig) send(queue, words string, headers ...string) answer {
	r.t.Helper()
	return r.want(200, "", "POST /v1/queues/"+queue+"/messages "+batch(words), headers...)
}

// receives expects these bodies from a path under /v1, and gives the receipt.
func (r *rig) receives(words, path string, headers ...string) string {
	r.t.Helper()
	a := r.want(200, "", "POST /v1/"+path, headers...)
	if a.bodies() != words {
		r.t.Errorf("%s: got %q, want %q", path, a.bodies(), words)
	}
	return a.Receipt
}

// holds asks the broker itself.
func (r *rig) holds(queue, words string) {
	r.t.Helper()
	var got []string
	for m, err := range r.broker.Browse(r.t.Context(), queues.Selection{From: queues.Queue(queue)}, 0) {
		got = append(got, string(must(m, err).Body))
	}
	if !slices.Equal(got, strings.Fields(words)) {
		r.t.Errorf("%s holds %.200q, want %q", queue, got, words)
	}
}

func (r *rig) awaitConsumers(queue string, n int) {
	r.t.Helper()
	r.await("the consumers", func() bool { return must(r.broker.Status(queues.Queue(queue))).Backlogs[0].Consumers == n })
}

func (r *rig) await(what string, ready func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(time.Minute); !ready(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("gave up waiting for %s: %+v", what, r.engine.Statuses())
		}
	}
}
