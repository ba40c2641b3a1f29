package cli

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ferry/ferry/internal/testing/testnet"
)

// terminal gives the two sides of a pseudo-terminal.
func terminal(t *testing.T) (user, program *os.File) {
	user, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = user.Close() })
	number, err := unix.IoctlGetInt(int(user.Fd()), unix.TIOCGPTN)
	if err == nil {
		err = unix.IoctlSetPointerInt(int(user.Fd()), unix.TIOCSPTLCK, 0)
	}
	if err == nil {
		program, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	}
	if err != nil {
		t.Fatal(err)
	}
	return user, program
}

func TestATerminalIsAskedBeforeMessagesAreDiscarded(t *testing.T) {
	for _, c := range []struct {
		typed, flag, requests, shows string
		exit                         int
	}{
		{"y\n", "--yes=false", "dry_run=true; expect=TOKEN; ", "this would discard 3 messages\r\nMind this.\r\ngo ahead? [y/N] purged 3 messages", 0},
		{"\n", "--yes=false", "dry_run=true; ", "nothing was done", 1},
		{"", "--yes", "; ", "purged 3 messages", 0},
		{"", "--json", "; ", `"count": 3`, 0},
	} {
		var requests strings.Builder
		listener, err := net.Listen("tcp", testnet.Address(testnet.Ports(t)))
		if err != nil {
			t.Fatal(err)
		}
		standIn := &httptest.Server{Listener: listener, Config: &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			requests.WriteString(r.URL.RawQuery + "; ")
			fmt.Fprint(w, `{"count": 3, "warnings": ["Mind this."], "expect": "TOKEN"}`)
		})}}
		standIn.Start()
		user, program := terminal(t)
		fmt.Fprint(user, c.typed)
		exit := Main([]string{"queue", "purge", "q", c.flag, "--server", standIn.URL}, program, program, program)
		standIn.Close()
		_ = program.Close()
		shown, _ := io.ReadAll(user) // it ends in an error once the other side has closed
		if exit != c.exit || requests.String() != c.requests || !strings.Contains(string(shown), c.shows) {
			t.Errorf("%+v: exit %d after %q, showing %q", c, exit, requests.String(), shown)
		}
	}
}
