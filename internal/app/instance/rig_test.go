package instance

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ferry/ferry/internal/config"
	"github.com/ferry/ferry/internal/testing/testnet"
)

// rig is an instance with a config file, driven through its API.
type rig struct {
	*Instance
	t *testing.T
	// Nothing listens at closed, which $CLOSED stands for in files and requests.
	dir, address, closed string
	// head, unless it is empty, begins the file. key is sent as the Idempotency-Key.
	head, token, key string
	level            slog.LevelVar
	// handler, unless it is nil, gets the log from the next start on.
	handler slog.Handler
}

func start(t *testing.T, lines ...string) *rig {
	t.Parallel()
	return startBeside(t, lines...)
}

// startBeside is start for a test's second instance.
func startBeside(t *testing.T, lines ...string) *rig {
	port := testnet.Ports(t)
	r := &rig{t: t, dir: t.TempDir(), address: testnet.Address(port), closed: testnet.Address(port + 1)}
	r.write("pw", "hush-file")
	r.configure(lines...)
	r.start()
	t.Cleanup(func() { r.must(r.Close()) })
	return r
}

// silent gives an address that takes connections and never answers.
func silent(t *testing.T) string {
	listener, err := net.Listen("tcp", testnet.Address(testnet.Ports(t)))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener.Addr().String()
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) write(name, text string) {
	r.must(os.WriteFile(filepath.Join(r.dir, name), []byte(strings.ReplaceAll(text, "$CLOSED", r.closed)), 0o600))
}

func (r *rig) configure(lines ...string) {
	head := cmp.Or(r.head, fmt.Sprintf("name: test\nlisten: {http: %q}", r.address))
	r.write("ferry.yaml", head+"\n"+strings.Join(lines, "\n")+"\n")
}

func (r *rig) start() {
	r.t.Helper()
	load := func() (config.Config, error) {
		return config.Load(filepath.Join(r.dir, "ferry.yaml"), config.Checks{Adapters: Adapters(nil)})
	}
	c, err := load()
	r.must(err)
	r.Instance, err = Start(r.t.Context(), c, Reloading{Load: load, Level: &r.level}, slog.New(cmp.Or(r.handler, slog.DiscardHandler)))
	r.must(err)
}

func (r *rig) restart() {
	r.t.Helper()
	r.must(r.Close())
	r.start()
}

// reload gives the changes as "action what; action what".
func (r *rig) reload(lines ...string) string {
	r.t.Helper()
	r.configure(lines...)
	changes, err := r.Reload(false)
	r.must(err)
	var all []string
	for _, change := range changes {
		all = append(all, string(change.Action)+" "+change.What)
	}
	return strings.Join(all, "; ")
}

// do takes "METHOD PATH BODY". Every secret in these tests begins "hush", and none may show.
func (r *rig) do(line string) (status int, text string) {
	r.t.Helper()
	words := append(strings.SplitN(strings.ReplaceAll(line, "$CLOSED", r.closed), " ", 3), "")
	request, err := http.NewRequestWithContext(r.t.Context(), words[0], "http://"+r.address+words[1], strings.NewReader(words[2]))
	r.must(err)
	request.Close = true
	request.Header.Set("Authorization", "Bearer "+r.token)
	request.Header.Set("Idempotency-Key", r.key)
	response, err := http.DefaultClient.Do(request)
	r.must(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	r.must(err)
	if text = strings.ReplaceAll(string(body), r.closed, "$CLOSED"); strings.Contains(text, "hush") {
		r.t.Errorf("%s shows a secret: %s", line, text)
	}
	return response.StatusCode, text
}

func (r *rig) want(status int, words, line string) string {
	r.t.Helper()
	got, text := r.do(line)
	if got != status || !strings.Contains(text, words) {
		r.t.Errorf("%.200s: want %d and %s, got %d and %.700s", line, status, words, got, text)
	}
	return text
}

func (r *rig) await(words, path string) {
	r.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		_, text := r.do("GET " + path)
		if strings.Contains(text, words) {
			return
		}
		if time.Now().After(deadline) {
			r.t.Fatalf("%s never had %s: %s", path, words, text)
		}
	}
}

func (r *rig) send(to string, bodies ...string) {
	r.t.Helper()
	r.want(200, "ids", "POST /v1/"+to+`/messages [{"body":"`+strings.Join(bodies, `"},{"body":"`)+`"}]`)
}

// expect waits for a queue to hold just these, and takes them.
func (r *rig) expect(queue string, bodies ...string) {
	r.t.Helper()
	r.await(fmt.Sprintf(`"messages":%d,`, len(bodies)), "/v1/queues/"+queue)
	var page struct{ Messages []struct{ Body string } }
	r.must(json.Unmarshal([]byte(r.want(200, "", "POST /v1/queues/"+queue+"/receive?ack=auto&max=100&wait=0s")), &page))
	var got []string
	for _, m := range page.Messages {
		got = append(got, m.Body)
	}
	r.equal(strings.Join(got, " "), strings.Join(bodies, " "))
}

func (r *rig) equal(got, want string) {
	r.t.Helper()
	if got != want {
		r.t.Errorf("got  %s\nwant %s", got, want)
	}
}
