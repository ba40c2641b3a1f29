//go:build linux

package bench

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"
)

const (
	// longestRun ends a program that has stalled.
	longestRun = 10 * time.Minute
	// memoryPoll is how much of a run's end the peak memory can miss.
	memoryPoll = 20 * time.Millisecond
)

// run is what one run of a program cost.
type run struct {
	elapsed, cpu time.Duration
	peakMemory   int64
}

func build(b *testing.B, pkg string) string {
	program := filepath.Join(b.TempDir(), filepath.Base(pkg))
	cmd := exec.Command("go", "build", "-buildvcs=false", "-o", program, pkg)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		b.Fatalf("building %s: %v\n%s", pkg, err, output)
	}
	return program
}

// measure runs a program in a new folder, with an empty environment.
func measure(b *testing.B, program string, args ...string) (r run) {
	ctx, cancel := context.WithTimeout(b.Context(), longestRun)
	defer cancel()
	var output bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = b.TempDir(), []string{}, &output, &output
	// Linux sends this signal when the thread that forked ends.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	began := time.Now()
	if err := cmd.Start(); err != nil {
		b.Fatal(err)
	}
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case <-time.After(memoryPoll):
			r.peakMemory = max(r.peakMemory, peakMemory(cmd.Process.Pid))
		case err := <-ended:
			if err != nil {
				b.Fatalf("%s: %v\n%s", filepath.Base(program), err, &output)
			}
			r.elapsed, r.cpu = time.Since(began), cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()
			return r
		}
	}
}

// peakMemory is zero for a process that has ended. The maxrss of its rusage would
// start from this process's own.
func peakMemory(pid int) int64 { return memory(pid, "VmHWM") }

func memory(pid int, field string) int64 {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, line, _ := strings.Cut(string(text), field+":")
	var kibibytes int64
	_, _ = fmt.Sscan(line, &kibibytes)
	return kibibytes << 10
}
