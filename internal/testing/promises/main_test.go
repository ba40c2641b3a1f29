// Package promises_test holds a release to what earlier ones stored, said and named.
// docs/releases.md says how a fixture is made. None is ever changed.
package promises_test

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/ferry/ferry/internal/testing/testpeer/pgpeer"
)

var record = flag.Bool("record", false, "write the fixtures that are missing, and add new names to names.txt")

func TestMain(m *testing.M) {
	code := m.Run()
	pgpeer.Stop()
	os.Exit(code)
}

// lacks says whether this run is to record a fixture.
func lacks(path string) bool {
	_, err := os.Stat(path)
	return *record && err != nil
}

// eachFixture runs a test on every release's file of this name.
func eachFixture(t *testing.T, name string, test func(t *testing.T, path string)) {
	paths, _ := filepath.Glob(filepath.Join("testdata", "*", name))
	if len(paths) == 0 {
		t.Fatalf("there is no %s", name)
	}
	for _, path := range paths {
		t.Run(filepath.Base(filepath.Dir(path)), func(t *testing.T) { test(t, path) })
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return content
}

func write(t *testing.T, path string, content []byte) {
	t.Helper()
	must(t, os.WriteFile(path, content, 0o600))
}
