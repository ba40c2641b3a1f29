//go:build linux

package bench

import (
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

func build(b *testing.B, pkg string) string {
	program := filepath.Join(b.TempDir(), filepath.Base(pkg))
	cmd := exec.Command("go", "build", "-buildvcs=false", "-o", program, pkg)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		b.Fatalf("building %s: %v\n%s", pkg, err, output)
	}
	return program
}

// process is a program that runs in a folder of its own, with an empty environment,
// until it is killed. It can then be started again.
type process struct {
	b       *testing.B
	dir     string
	command []string
	cmd     *exec.Cmd
	ended   chan struct{}
}

func newProcess(b *testing.B, command ...string) *process {
	p := &process{b: b, dir: b.TempDir(), command: command}
	b.Cleanup(p.remove)
	return p
}

func (p *process) start() {
	cmd, started, ended := exec.Command(p.command[0], p.command[1:]...), make(chan error), make(chan struct{})
	cmd.Dir, cmd.Env, cmd.Stderr = p.dir, []string{}, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	go func() {
		defer close(ended)
		runtime.LockOSThread() // Linux sends that signal when the thread that forked ends
		defer runtime.UnlockOSThread()
		started <- cmd.Start()
		_ = cmd.Wait()
	}()
	if err := <-started; err != nil {
		p.b.Fatal(err)
	}
	p.cmd, p.ended = cmd, ended
}

func (p *process) kill() {
	if p.cmd != nil {
		_ = p.cmd.Process.Kill()
		<-p.ended
	}
}

func (p *process) remove() {
	p.kill()
	_ = os.RemoveAll(p.dir)
}

// cpu is what it has used since its latest start.
func (p *process) cpu() time.Duration { return cpuOf(p.cmd.Process.Pid) }

func cpuOf(pid int) time.Duration {
	const tick, userField = 10 * time.Millisecond, 11
	_, fields, _ := strings.Cut(readProc(pid, "stat"), ") ")
	var user, system int64
	_, _ = fmt.Sscan(strings.SplitN(fields, " ", userField+1)[userField], &user, &system)
	return time.Duration(user+system) * tick
}

// peak is the most that it has had resident since its latest start, in MiB.
func (p *process) peak() float64 { return p.memory("VmHWM") }

func (p *process) memory(field string) float64 { return memoryOf(p.cmd.Process.Pid, field) }

func memoryOf(pid int, field string) float64 {
	_, line, _ := strings.Cut(readProc(pid, "status"), field+":")
	var kibibytes float64
	_, _ = fmt.Sscan(line, &kibibytes)
	return kibibytes / 1024
}

func readProc(pid int, file string) string {
	return string(must(os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))))
}
