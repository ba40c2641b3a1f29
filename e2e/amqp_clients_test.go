//go:build linux

package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ferry/ferry/internal/testing/testnet"
	"github.com/ferry/ferry/internal/testing/testpeer"
)

func TestPythonAnswersNodeOverTLS(t *testing.T) {
	t.Parallel()
	modules := filepath.Join(testpeer.Dir(), "rhea-3.0.5", "node_modules")
	if _, err := os.Stat(modules); err != nil {
		testpeer.Missing(t, "rhea")
	}
	if exec.Command(debianPython, "-c", "import proton").Run() != nil {
		testpeer.Missing(t, "python3-qpid-proton")
	}
	f, port := newFerry(t), testnet.Ports(t)
	certs, _ := issue(t)
	f.install(certs.Cert, certs.Key)
	must(t, os.WriteFile(filepath.Join(f.dir, "ferry.yaml"), fmt.Appendf(nil, `queues: {requests: {}}
users: {ops: {token_file: secrets/ops.token, send: [requests], receive: [requests]}}
listen: {http: %q, amqp: %q, health: %q, tls: {cert: secrets/cert.pem, key: secrets/key.pem}}
`, testnet.Address(port+1), testnet.Address(port), f.address), 0o600))
	f.start()

	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	start := func(program, flag, script, where string) (wait func() string) {
		text, err := os.ReadFile(script) // read here, so that a change ends a cached result
		must(t, err)
		var output strings.Builder
		cmd := exec.CommandContext(ctx, program, flag, string(text), where, certs.CA, "ops", "token-of-ops")
		cmd.Env, cmd.Stdout, cmd.Stderr = []string{"NODE_PATH=" + modules, "PYTHONUTF8=1"}, &output, &output
		must(t, cmd.Start())
		return func() string {
			if err := cmd.Wait(); err != nil {
				t.Fatalf("%s: %v\n%s", script, err, &output)
			}
			return output.String()
		}
	}
	node := start("node", "-e", "testdata/amqp_client.js", strconv.Itoa(port))
	start(debianPython, "-c", "testdata/amqp_client.py", "amqps://"+testnet.Address(port))()
	if got := node(); got != "request-1 200000\n" {
		t.Errorf("Node got the reply %q", got)
	}
	f.stop()
}
