package cli

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/ferry/ferry/internal/testing/testnet"
	"github.com/ferry/ferry/internal/testing/testpeer/natspeer"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){
		"ferry": func() { os.Exit(Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr)) },
	})
}

// The scripts log in with a password that breaks careless quoting.
const password, escapedPassword = `p#a: $x"@/%`, "p%23a%3A%20%24x%22%40%2F%25"

// TestScripts gives each script a NATS server and ports of its own.
func TestScripts(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.txtar")
	if len(files) == 0 {
		t.Fatal("no scripts")
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txtar"), func(t *testing.T) {
			t.Parallel()
			w := world{t: t, peer: natspeer.Start(t, natspeer.Options{User: "ann", Password: password})}
			port := testnet.Ports(t)
			testscript.Run(t, testscript.Params{
				Files: []string{file},
				Setup: func(env *testscript.Env) error {
					env.Setenv("NATS_HOST", w.peer.Addresses[0])
					env.Setenv("NATS", "nats://ann:"+escapedPassword+"@"+w.peer.Addresses[0])
					env.Setenv("PASSWORD", password)
					env.Setenv("HTTP", testnet.Address(port))
					env.Setenv("HEALTH", testnet.Address(port+1))
					env.Setenv("CLOSED", testnet.Address(port+2))
					env.Setenv("FERRY_SERVER", "http://"+testnet.Address(port))
					env.Setenv("GORACE", "atexit_sleep_ms=0")
					return nil
				},
				Cmds: map[string]func(*testscript.TestScript, bool, []string){
					"stream": w.stream, "publish": w.publish, "holds": w.holds, "consumers": w.consumers, "header": w.header,
					"exits": exits, "until": until, "answers": answers, "signal": signalLast, "unquoted": unquoted, "appears": appears,
				},
			})
		})
	}
}

// world's commands reach NATS with a plain client.
type world struct {
	t    *testing.T
	peer *natspeer.Peer
}

// stream NAME [workqueue] creates a stream that captures NAME.>
func (w world) stream(_ *testscript.TestScript, _ bool, args []string) {
	config := jetstream.StreamConfig{Name: args[0]}
	if len(args) > 1 {
		config.Retention = jetstream.WorkQueuePolicy
	}
	w.peer.NewStream(w.t, config)
}

// publish STREAM BODY...
func (w world) publish(_ *testscript.TestScript, _ bool, args []string) {
	w.peer.Stream(args[0]).Publish(w.t, len(args)-1, func(i int) []byte { return []byte(args[i+1]) })
}

// holds STREAM BODY... waits until the stream has just these.
func (w world) holds(ts *testscript.TestScript, _ bool, args []string) {
	stream := w.peer.Stream(args[0])
	eventually(ts, func() (bool, any) { return stream.Count(w.t) == len(args)-1, stream.Count(w.t) })
	if got := stream.Bodies(w.t); !slices.Equal(got, args[1:]) {
		ts.Fatalf("the stream holds %q", got)
	}
}

// consumers STREAM N waits until the stream has so many.
func (w world) consumers(ts *testscript.TestScript, _ bool, args []string) {
	eventually(ts, func() (bool, any) {
		n := w.peer.Stream(args[0]).Info(w.t).State.Consumers
		return fmt.Sprint(n) == args[1], n
	})
}

// header STREAM NAME VALUE looks at the stream's first message.
func (w world) header(ts *testscript.TestScript, _ bool, args []string) {
	if got := w.peer.Stream(args[0]).Messages(w.t)[0].Header; got.Get(args[1]) != args[2] {
		ts.Fatalf("the headers are %q", got)
	}
}

// exits STATUS COMMAND...
func exits(ts *testscript.TestScript, _ bool, args []string) {
	status := 0
	if err := ts.Exec(args[1], args[2:]...); err != nil {
		exit, ok := errors.AsType[*exec.ExitError](err)
		if !ok {
			ts.Fatalf("%v", err)
		}
		status = exit.ExitCode()
	}
	if fmt.Sprint(status) != args[0] {
		ts.Fatalf("the exit status is %d", status)
	}
}

// until PATTERN COMMAND... repeats a command until its output matches.
func until(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[0])
	eventually(ts, func() (bool, any) {
		err := ts.Exec(args[1], args[2:]...)
		return err == nil && pattern.MatchString(ts.ReadFile("stdout")), err
	})
}

// answers STATUS ADDRESS/PATH waits for a GET to be answered so.
func answers(ts *testscript.TestScript, _ bool, args []string) {
	eventually(ts, func() (bool, any) {
		response, err := http.Get("http://" + args[1])
		if err != nil {
			return false, err
		}
		response.Body.Close()
		return fmt.Sprint(response.StatusCode) == args[0], response.Status
	})
}

// appears FILE waits for it.
func appears(ts *testscript.TestScript, _ bool, args []string) {
	eventually(ts, func() (bool, any) {
		_, err := os.Stat(ts.MkAbs(args[0]))
		return err == nil, err
	})
}

// signal NAME signals the command that was last put in the background.
func signalLast(ts *testscript.TestScript, _ bool, args []string) {
	all := ts.BackgroundCmds()
	ts.Check(all[len(all)-1].Process.Signal(map[string]os.Signal{"TERM": syscall.SIGTERM, "INT": os.Interrupt, "HUP": syscall.SIGHUP}[args[0]]))
}

// unquoted FILE TEXT writes a file, with the escapes of a Go string.
func unquoted(ts *testscript.TestScript, _ bool, args []string) {
	var text string
	_, err := fmt.Sscanf(`"`+strings.ReplaceAll(args[1], `"`, `\"`)+`"`, "%q", &text)
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(text), 0o600))
}

func eventually(ts *testscript.TestScript, try func() (ok bool, saw any)) {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(25 * time.Millisecond) {
		ok, saw := try()
		if ok {
			return
		}
		if time.Now().After(deadline) {
			ts.Fatalf("gave up waiting; last saw %v", saw)
		}
	}
}
