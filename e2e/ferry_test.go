//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/ferry/ferry/internal/testing/testnet"
	"github.com/ferry/ferry/internal/testing/testpeer"
	"github.com/ferry/ferry/internal/testing/testpeer/rabbitpeer"
)

// ferry is an instance: a folder with a config, and the process that runs on it.
type ferry struct {
	process            *testpeer.Process
	t                  *testing.T
	name, dir, address string
	env                []string
	// log has the output of all its runs.
	log        transcript
	lastStatus string
}

// newFerry prepares an instance with these lines of config, and does not start it.
func newFerry(t *testing.T, config ...string) *ferry {
	t.Helper()
	f := &ferry{t: t, name: rabbitpeer.Name("test"), dir: t.TempDir(), address: testnet.Address(testnet.Ports(t))}
	f.configure(config...)
	t.Cleanup(func() {
		if t.Failed() {
			lines := strings.Split(f.log.String(), "\n")
			t.Logf("Ferry's log ends:\n%s\nits last status: %s", strings.Join(lines[max(0, len(lines)-60):], "\n"), f.lastStatus)
		}
	})
	return f
}

// startFerry runs an instance with one bridge, which has these lines of config.
func startFerry(t *testing.T, source, target *end, settings ...string) *ferry {
	t.Helper()
	f := newFerry(t, "bridges:", bridge(theBridge, source, target, settings...))
	f.start()
	return f
}

// theBridge is the bridge that a test is about.
const theBridge = "orders"

// bridge gives an entry of "bridges:".
func bridge(name string, source, target *end, settings ...string) string {
	return strings.Join(append([]string{"  " + name + ":", "source: " + source.url(), "target: " + target.url()}, settings...), "\n    ")
}

func (f *ferry) configure(config ...string) {
	f.t.Helper()
	text := fmt.Sprintf(`name: %s
data: data
listen: {http: %q}
defaults: {bridges: {reconnect: {min: 50ms, increment: 50ms, max: 250ms}}}
%s
`, f.name, f.address, strings.Join(config, "\n"))
	must(f.t, os.WriteFile(filepath.Join(f.dir, "ferry.yaml"), []byte(text), 0o600))
}

func (f *ferry) data() string { return filepath.Join(f.dir, "data") }

// start returns once the instance is ready.
func (f *ferry) start() {
	f.t.Helper()
	f.process = f.spawn(&f.log, "run")
	await(f.t, "/readyz", func() bool {
		_, err := f.get("/readyz")
		return err == nil
	})
}

func (f *ferry) kill() { f.process.Kill() }

// stop sends SIGTERM, and expects a clean exit.
func (f *ferry) stop() {
	f.t.Helper()
	f.terminate()
	f.expectCleanExit()
}

func (f *ferry) terminate() { f.process.Stop() }

func (f *ferry) expectCleanExit() {
	f.t.Helper()
	awaitClosed(f.t, "Ferry to exit after SIGTERM", f.process.Ended())
	if !f.process.State().Success() {
		f.t.Fatalf("after SIGTERM: %s", f.process.State())
	}
}

// command runs ferry in the instance's folder, expects this exit status, and
// gives all its output.
func (f *ferry) command(status int, args ...string) string {
	f.t.Helper()
	var output transcript
	p := f.spawn(&output, args...)
	defer func() { _, _ = f.log.Write([]byte(output.String())) }()
	awaitClosed(f.t, "ferry "+args[0]+" to exit", p.Ended())
	if got := p.State().ExitCode(); got != status {
		f.t.Fatalf("ferry %s: exit status %d, want %d", args[0], got, status)
	}
	return output.String()
}

func (f *ferry) spawn(output *transcript, args ...string) *testpeer.Process {
	f.t.Helper()
	p, err := testpeer.Program{
		Image: testpeer.FerryImage, Path: binary, Args: args, Dir: f.dir,
		Env: append([]string{"FERRY_SERVER=http://" + f.address}, f.env...), Stdout: output, Stderr: output,
	}.Start()
	must(f.t, err)
	f.t.Cleanup(p.Kill)
	return p
}

// transcript is output that can be read while it grows.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *transcript) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *transcript) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}
