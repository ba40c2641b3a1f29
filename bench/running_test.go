//go:build linux

package bench

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"
)

// running is a Ferry with a queue called orders, which is reached by plain HTTP.
type running struct {
	b                     *testing.B
	program, dir, address string
	cmd                   *exec.Cmd
	// peak is the most memory that any of its runs has had, once that has ended.
	peak int64
}

func runFerry(b *testing.B, program, address, config string) *running {
	f := &running{b: b, program: program, dir: b.TempDir(), address: address}
	if err := os.WriteFile(filepath.Join(f.dir, "ferry.yaml"), fmt.Appendf(nil, "listen: {http: %q}\n%s\n", address, config), 0o600); err != nil {
		b.Fatal(err)
	}
	f.start()
	return f
}

// start says how long it took to be ready.
func (f *running) start() time.Duration {
	f.cmd = exec.Command(f.program, "run")
	f.cmd.Dir, f.cmd.Env, f.cmd.SysProcAttr = f.dir, []string{}, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	runtime.LockOSThread() // Linux sends that signal when the thread that forked ends
	began := time.Now()
	if err := f.cmd.Start(); err != nil {
		f.b.Fatal(err)
	}
	for ; time.Since(began) < time.Minute; time.Sleep(time.Millisecond) {
		if response, err := http.Get("http://" + f.address + "/readyz"); err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK {
			return time.Since(began)
		}
	}
	f.b.Fatal("Ferry did not start")
	return 0
}

func (f *running) kill() {
	f.peak = max(f.peak, peakMemory(f.cmd.Process.Pid))
	_, _ = f.cmd.Process.Kill(), f.cmd.Wait()
	runtime.UnlockOSThread()
}

func (f *running) remove() {
	f.kill()
	_ = os.RemoveAll(f.dir)
}

func (f *running) diskBytes() (total int64) {
	entries, _ := os.ReadDir(filepath.Join(f.dir, "ferry-data"))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			total += info.Size()
		}
	}
	return total
}

// try needs JSON both ways, of whatever shape.
func (f *running) try(method, path string, content, answer any) (status int, err error) {
	var body []byte
	if content != nil {
		body, _ = json.Marshal(content) // it is only text
	}
	request, err := http.NewRequest(method, "http://"+f.address+path, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	return response.StatusCode, json.NewDecoder(response.Body).Decode(answer)
}

func (f *running) call(method, path string, content, answer any) {
	if status, err := f.try(method, path, content, answer); err != nil || status != http.StatusOK {
		f.b.Fatalf("%s %s: status %d, %v", method, path, status, err)
	}
}

const ordersPath = "/v1/queues/orders"

func (f *running) backlog() int {
	var queue struct{ Messages int }
	f.call("GET", ordersPath, nil, &queue)
	return queue.Messages
}

// awaitBacklog waits until orders holds so many messages.
func (f *running) awaitBacklog(count int) {
	for began := time.Now(); f.backlog() < count; time.Sleep(memoryPoll) {
		if time.Since(began) > longestRun {
			f.b.Fatalf("only %d messages arrived", f.backlog())
		}
	}
}

type textMessage struct {
	Body string `json:"body"`
}

type received struct {
	Messages []textMessage
	Receipt  string
}

func tag(i int) string { return fmt.Sprintf("%0*d", numberSize, i) }

// fill sends bodies of random text, so that compression does not flatter a rate.
func (f *running) fill(count int) {
	random, noise := rand.NewChaCha8([32]byte{}), make([]byte, *size)
	for sent := 0; sent < count; {
		var batch []textMessage
		for ; sent < count && len(batch)**size < 1<<20 && len(batch) < 1000; sent++ {
			_, _ = random.Read(noise) // it never fails
			batch = append(batch, textMessage{(tag(sent) + base64.StdEncoding.EncodeToString(noise))[:*size]})
		}
		f.call("POST", ordersPath+"/messages", batch, &struct{}{})
	}
}

// drain checks that what fill sent is there once and in order.
func (f *running) drain(count int) {
	for arrived := 0; ; {
		var page received
		if f.call("POST", ordersPath+"/receive?max=1000&ack=auto", nil, &page); len(page.Messages) == 0 {
			if arrived != count {
				f.b.Fatalf("%d of %d messages arrived", arrived, count)
			}
			return
		}
		for _, m := range page.Messages {
			if !strings.HasPrefix(m.Body, tag(arrived)) || len(m.Body) != *size {
				f.b.Fatalf("message %d is out of place or altered", arrived)
			}
			arrived++
		}
	}
}
