package promises_test

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/ferry/ferry/internal/app/instance"
	"github.com/ferry/ferry/internal/config"
	"github.com/ferry/ferry/internal/testing/testnet"
)

// ferry is an instance, which is used only through HTTP.
type ferry struct {
	t       *testing.T
	address string
	stop    func()
}

func inFolder(dir string) string { return fmt.Sprintf("data: %q", dir) }

// inDatabase also cuts each topic into parts.
func inDatabase(url string) string {
	return fmt.Sprintf("store: {url: %q}\ndefaults: {topics: {distribution: distributed, placement: {members: [first, second]}}}", url)
}

// load gives the config that lies beside a fixture, with this store.
func load(t *testing.T, fixture, store string) config.Config {
	t.Helper()
	path := filepath.Join(t.TempDir(), "ferry.yaml")
	write(t, path, fmt.Appendf(read(t, filepath.Join(filepath.Dir(fixture), "ferry.yaml")),
		"name: first\nlisten: {http: %q}\n%s\n", testnet.Address(testnet.Ports(t)), store))
	c, err := config.Load(path, config.Checks{Adapters: instance.Adapters(nil)})
	must(t, err)
	return c
}

func open(t *testing.T, c config.Config) (*instance.Instance, error) {
	return instance.Start(t.Context(), c, instance.Reloading{}, slog.New(slog.DiscardHandler))
}

func start(t *testing.T, fixture, store string) *ferry {
	t.Helper()
	c := load(t, fixture, store)
	in, err := open(t, c)
	must(t, err)
	f := &ferry{t: t, address: c.Listen.HTTP, stop: sync.OnceFunc(func() { must(t, in.Close()) })}
	t.Cleanup(f.stop)
	return f
}

// try takes "METHOD PATH BODY", and pairs of a header and its value.
func (f *ferry) try(line string, headers ...string) (status int, answer string) {
	f.t.Helper()
	words := append(strings.SplitN(line, " ", 3), "")
	request, err := http.NewRequestWithContext(f.t.Context(), words[0], "http://"+f.address+words[1], strings.NewReader(words[2]))
	must(f.t, err)
	request.Close = true
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	must(f.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(f.t, err)
	return response.StatusCode, string(body)
}

func (f *ferry) do(line string, headers ...string) string {
	f.t.Helper()
	status, answer := f.try(line, headers...)
	if status != http.StatusOK {
		f.t.Fatalf("%.100s: %d %s", line, status, answer)
	}
	return answer
}

// await asks until the answer has all that the JSON in want has.
func (f *ferry) await(path, want string) {
	f.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		_, answer := f.try("GET " + path)
		diff := missing(f.t, want, answer)
		if diff == "" {
			return
		}
		if time.Now().After(deadline) {
			f.t.Fatalf("%s (-want +got):\n%s", path, diff)
		}
	}
}

func (f *ferry) expect(line, want string) {
	f.t.Helper()
	if diff := missing(f.t, want, f.do(line)); diff != "" {
		f.t.Errorf("%s (-want +got):\n%s", line, diff)
	}
}

// missing compares JSON, and passes over fields that only got has, since a release may add some.
func missing(t *testing.T, want, got string) string {
	t.Helper()
	var wanted, found any
	must(t, json.Unmarshal([]byte(want), &wanted))
	must(t, json.Unmarshal([]byte(got), &found))
	dropOthers(wanted, found)
	return cmp.Diff(wanted, found)
}

func dropOthers(want, got any) {
	switch got := got.(type) {
	case map[string]any:
		fields, _ := want.(map[string]any)
		for name, value := range got {
			if wanted, has := fields[name]; has {
				dropOthers(wanted, value)
			} else {
				delete(got, name)
			}
		}
	case []any:
		items, _ := want.([]any)
		for i := range min(len(items), len(got)) {
			dropOthers(items[i], got[i])
		}
	}
}
