// Package testpeer holds what the packages below it share. Each of those starts
// a real broker for tests, as a process or in a container, and talks to it with a
// plain client.
package testpeer

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
)

// Dir is where "make peers" installs what the system's packages do not have.
func Dir() string {
	if dir := os.Getenv("FERRY_PEERS"); dir != "" {
		return dir
	}
	return filepath.Join(os.Getenv("HOME"), ".cache", "ferry-peers")
}

// Need is Missing unless this is Linux, and these programs are installed or come with an official image.
func Need(t testing.TB, peer string, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); runtime.GOOS != "linux" || err != nil && RunsIn() != Official {
			Missing(t, peer)
		}
	}
}

// Missing skips a test whose peer is not installed, and adds it to the list that
// "make test" prints. With FERRY_REQUIRE_PEERS set, it fails the test instead.
func Missing(t testing.TB, peer string) {
	t.Helper()
	if os.Getenv("FERRY_REQUIRE_PEERS") != "" {
		t.Fatalf("%s is not installed; run: make peers", peer)
	}
	if path := os.Getenv("FERRY_SKIPPED_LIST"); path != "" {
		list, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
		if err != nil {
			t.Fatal(err)
		}
		defer list.Close()
		if _, err := fmt.Fprintf(list, "%s needs %s\n", t.Name(), peer); err != nil {
			t.Fatal(err)
		}
	}
	t.Skipf("%s is not installed; run: make peers", peer)
}
