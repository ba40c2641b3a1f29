// Package smalldisk gives a test a real file system that it can fill. It is for Linux.
package smalldisk

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

const variable = "FERRY_TEST_SMALL_DISK"

// Run gives test a folder on a tmpfs of so many bytes. The mount is private to a second run of the test's
// binary, so t must be a test of the top level.
func Run(t *testing.T, bytesOnDisk int64, test func(dir string)) {
	t.Helper()
	if dir := os.Getenv(variable); dir != "" {
		if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, fmt.Sprint("size=", bytesOnDisk)); err != nil {
			t.Skipf("this machine does not let a test mount a tmpfs: %v", err)
		}
		test(dir)
		return
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), variable+"="+t.TempDir())
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWUSER, Unshareflags: syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}, GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	switch output, err := cmd.CombinedOutput(); {
	case cmd.ProcessState == nil:
		t.Skipf("this machine does not give a test a namespace of its own: %v", err)
	case err != nil:
		t.Fatalf("%v\n%s", err, output)
	case bytes.Contains(output, []byte("--- SKIP")):
		t.Skipf("%s", output)
	case !bytes.Contains(output, []byte("--- PASS: "+t.Name())):
		t.Fatalf("the test did not run:\n%s", output)
	}
}

// Free is the room on the disk.
func Free(t *testing.T, dir string) int64 {
	t.Helper()
	var fs syscall.Statfs_t
	if err := syscall.Statfs(dir, &fs); err != nil {
		t.Error(err)
	}
	return int64(fs.Bavail * uint64(fs.Frsize))
}

// Fill takes all the room that is left, as another program might.
func Fill(t *testing.T, dir string) {
	t.Helper()
	file, err := os.OpenFile(filepath.Join(dir, "filler"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	for piece := make([]byte, 1<<20); err == nil; {
		_, err = file.Write(piece)
	}
	if free := Free(t, dir); free > 0 {
		t.Fatalf("%d bytes are left: %v", free, err)
	}
}
