package testpeer

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

// Process is a Program that has been started. Its methods may run on any goroutine,
// and do nothing once it has ended.
type Process struct {
	// cmd is the program, or the engine's client that is attached to its container.
	cmd                *exec.Cmd
	container          string
	stopWith, killWith syscall.Signal
	frozen             atomic.Bool
	ended              chan struct{}
}

// Ended is closed once the program has ended, and its container is gone.
func (p *Process) Ended() <-chan struct{} { return p.ended }

// HasEnded does not wait.
func (p *Process) HasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// State says how the program has ended.
func (p *Process) State() *os.ProcessState { return p.cmd.ProcessState }

// Pid is the number that the program has on the host.
func (p *Process) Pid() int {
	if p.container == "" {
		return p.cmd.Process.Pid
	}
	pid, _ := strconv.Atoi(p.tell("inspect", "--format={{.State.Pid}}"))
	return pid
}

// Signal does not wait for its effect.
func (p *Process) Signal(signal syscall.Signal) {
	if p.container == "" {
		_ = p.cmd.Process.Signal(signal)
		return
	}
	p.tell("kill", "--signal", strconv.Itoa(int(signal)))
}

// Stop asks the program to shut down cleanly, and does not wait.
func (p *Process) Stop() { p.Signal(p.stopWith) }

// Kill is kill -9. A nil Process is one that was never started.
func (p *Process) Kill() {
	if p != nil && !p.HasEnded() {
		p.Thaw()
		p.Signal(p.killWith)
		<-p.ended
	}
}

// Freeze pauses the program and its children. Their sockets stay open.
func (p *Process) Freeze() {
	if !p.frozen.Swap(true) {
		p.control("pause", "STOP")
	}
}

// Thaw undoes Freeze.
func (p *Process) Thaw() {
	if p.frozen.Swap(false) {
		p.control("unpause", "CONT")
	}
}

func (p *Process) control(verb, signal string) {
	if p.container != "" {
		p.tell(verb)
	} else if !p.HasEnded() {
		// One by one, since PostgreSQL's children leave its process group. It may have none.
		script := `kill -s $0 $1 && { kill -s $0 $(cat /proc/$1/task/*/children) || true; }`
		if err := exec.Command("sh", "-c", script, signal, strconv.Itoa(p.Pid())).Run(); err != nil && verb == "pause" {
			panic(fmt.Sprint("the pause did not strike: ", err))
		}
	}
}

// tell repeats a command that the engine refuses, as it does until the container runs.
// A fault that never struck must not pass for one that did no harm.
func (p *Process) tell(args ...string) string {
	for deadline := time.Now().Add(2 * time.Minute); !p.HasEnded(); time.Sleep(50 * time.Millisecond) {
		var complaint strings.Builder
		cmd := exec.Command(engine(), append(args, p.container)...)
		cmd.Stderr = &complaint
		output, err := cmd.Output()
		if err == nil {
			return strings.TrimSpace(string(output))
		}
		if time.Now().After(deadline) {
			panic(fmt.Sprintf("%s: %v\n%s", cmd, err, &complaint))
		}
	}
	return ""
}
