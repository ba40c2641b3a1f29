//go:build linux

package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func (f *ferry) expectSaid(status int, words string, args ...string) {
	f.t.Helper()
	if output := f.command(status, args...); !strings.Contains(output, words) {
		f.t.Errorf("ferry %v: want %q, got %q", args, words, output)
	}
}

func expectPrivate(t *testing.T, root string) {
	t.Helper()
	must(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		must(t, err)
		info, err := entry.Info()
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has the mode %v", path, info.Mode())
		}
		return err
	}))
}

func TestABackupOfARunningFerryIsRestored(t *testing.T) {
	t.Parallel()
	f := newFerry(t, "queues: {q: {}}")
	f.start()
	f.command(0, "send", "queue:q", "first")
	f.expectSaid(0, "saved running", "backup", "running")
	f.command(0, "backup", "beside", "-c", "ferry.yaml")
	f.command(0, "send", "queue:q", "second")
	f.expectSaid(1, "in use", "restore", "running", "--force")
	await(t, "the temporary copy to go", func() bool {
		left, err := os.ReadDir(filepath.Join(f.data(), "ferry.scratch"))
		return err == nil && len(left) == 0
	})
	expectPrivate(t, f.data())
	f.kill()
	f.command(0, "backup", "stopped", "--data", "data")
	f.expectSaid(1, "no store", "backup", "none", "--data", "nowhere")
	f.expectSaid(1, "not a backup", "restore", "ferry.yaml", "--force")
	f.expectSaid(1, "--force", "restore", "running")

	for backup, want := range map[string]string{"running": "first\n", "beside": "first\n", "stopped": "first\nsecond\n"} {
		expectPrivate(t, filepath.Join(f.dir, backup))
		f.expectSaid(0, "may come again", "restore", backup, "--force")
		f.start()
		if got := f.command(0, "receive", "queue:q", "--timeout", "300ms"); got != want {
			t.Errorf("%s: got %q, want %q", backup, got, want)
		}
		expectPrivate(t, f.data())
		f.kill()
	}
	f.command(0, "restore", "stopped", "--data", "new")
	expectPrivate(t, filepath.Join(f.dir, "new"))
	if log := f.log.String(); !strings.Contains(log, `action="GET /v1/backup" on=/v1/backup outcome=done`) {
		t.Error("the backup has no audit line")
	}
}
