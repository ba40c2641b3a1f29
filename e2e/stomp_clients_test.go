//go:build linux

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/ferry/ferry/internal/testing/testnet"
	"github.com/ferry/ferry/internal/testing/testpeer"
	"github.com/ferry/ferry/internal/testing/testpeer/activemqpeer"
)

// debianPython is the one that sees Debian's packages.
const debianPython = "/usr/bin/python3"

// startSTOMP runs an instance that creates any destination, and gives its STOMP address.
func startSTOMP(t *testing.T, config string) (f *ferry, address string) {
	t.Helper()
	f, address = newFerry(t), testnet.Address(testnet.Ports(t))
	text := fmt.Sprintf("data: data\nlisten: {http: %q, stomp: %q}\nauto_create: true\n%s\n", f.address, address, config)
	must(t, os.WriteFile(filepath.Join(f.dir, "ferry.yaml"), []byte(text), 0o600))
	f.start()
	return f, address
}

func TestPythonSTOMPClientCannotTellFerryFromActiveMQ(t *testing.T) {
	t.Parallel()
	if exec.Command(debianPython, "-c", "import stomp").Run() != nil {
		testpeer.Missing(t, "python3-stomp")
	}
	runScript := func(t *testing.T, address, user, password string) {
		script, err := os.ReadFile("testdata/stomp_client.py") // read here, so that a change ends a cached result
		must(t, err)
		cmd := exec.CommandContext(t.Context(), debianPython, "-c", string(script))
		cmd.Env = []string{"STOMP_ADDRESS=" + address, "STOMP_USER=" + user, "STOMP_PASSWORD=" + password, "PYTHONUTF8=1"}
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
	}
	t.Run("ActiveMQ", func(t *testing.T) {
		t.Parallel()
		runScript(t, activemqpeer.Shared(t).Address, activemqpeer.User, activemqpeer.Password)
	})
	t.Run("Ferry", func(t *testing.T) {
		t.Parallel()
		token := filepath.Join(t.TempDir(), "token")
		const secret = "a-token-for-the-python-script"
		must(t, os.WriteFile(token, []byte(secret), 0o600))
		f, address := startSTOMP(t, fmt.Sprintf(`users: {shop: {token_file: %q, send: ["*"], receive: ["*"]}}`, token))
		runScript(t, address, "shop", secret)
		f.stop()
	})
}
