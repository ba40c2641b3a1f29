//go:build linux

package e2e

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	_ "github.com/ferry/ferry/internal/app/cli" // so that a change to Ferry ends a cached result
	"github.com/ferry/ferry/internal/testing/testpeer"
	"github.com/ferry/ferry/internal/testing/testpeer/activemqpeer"
	"github.com/ferry/ferry/internal/testing/testpeer/kafkapeer"
	"github.com/ferry/ferry/internal/testing/testpeer/pgpeer"
	"github.com/ferry/ferry/internal/testing/testpeer/rabbitpeer"
)

// patience bounds every wait. It is long because machines that test are busy.
const patience = time.Minute

// binary is the path of the ferry under test, which is this one in its image.
var binary = "/usr/bin/ferry"

func TestMain(m *testing.M) { os.Exit(buildAndRun(m)) }

func buildAndRun(m *testing.M) int {
	if testpeer.RunsIn() == testpeer.Processes {
		dir, err := os.MkdirTemp("", "ferry-e2e-")
		if err != nil {
			fmt.Println(err)
			return 1
		}
		defer os.RemoveAll(dir)
		binary = filepath.Join(dir, "ferry")
		build := exec.Command("go", "build", "-buildvcs=false", "-o", binary, "../cmd/ferry")
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		if output, err := build.CombinedOutput(); err != nil {
			fmt.Printf("building ferry: %v\n%s", err, output)
			return 1
		}
	}
	// These tests mostly wait. The command line is parsed later, and wins.
	_ = flag.Set("test.parallel", "4")
	defer rabbitpeer.Stop()
	defer pgpeer.Stop()
	defer kafkapeer.Stop()
	defer activemqpeer.Stop()
	return m.Run()
}

// sized chooses by FERRY_TEST_FULL.
func sized(quick, full int) int {
	if os.Getenv("FERRY_TEST_FULL") != "" {
		return full
	}
	return quick
}

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %s for %s", patience, what)
		}
	}
}

func awaitClosed(t *testing.T, what string, done <-chan struct{}) {
	t.Helper()
	select {
	case <-done:
	case <-time.After(patience):
		t.Fatalf("waited %s for %s", patience, what)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
