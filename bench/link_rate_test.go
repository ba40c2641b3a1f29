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

	"github.com/ferry/ferry/internal/testnet"
)

// BenchmarkLink drains a backlog from one Ferry to another with default settings,
// through a proxy that adds nothing and then 100 ms a round trip.
func BenchmarkLink(b *testing.B) {
	program := build(b, "../cmd/ferry")
	for _, way := range []string{"pushed", "pulled"} {
		b.Run(way, func(b *testing.B) {
			var near, distant []float64
			for b.Loop() {
				for range *rounds {
					near = append(near, drainOverLink(b, program, way == "pushed", 0))
					distant = append(distant, drainOverLink(b, program, way == "pushed", 100*time.Millisecond))
				}
			}
			fmt.Printf("\n%s: %d messages of %d bytes; msg/s with no delay %.0f, with 100 ms %.0f\n", b.Name(), *messages, *size, near, distant)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(distant), "msg/s")
			b.ReportMetric(median(distant)/median(near), "delayed/undelayed")
		})
	}
}

// drainOverLink gives the rate from when the line comes up until all has arrived.
func drainOverLink(b *testing.B, program string, pushed bool, roundTrip time.Duration) float64 {
	port := testnet.Ports(b)
	line, near, far := testnet.Address(port), linked{b, testnet.Address(port + 1)}, linked{b, testnet.Address(port + 2)}
	from, to, config := near, far, "saf: {orders: {target: 'ferry://%s?queue=orders', retry: {base: 20ms, max: 20ms}}}"
	if !pushed {
		from, to = far, near
		config = "bridges: {orders: {source: 'ferry://%s?queue=orders', target: 'queue:orders', reconnect: {min: 20ms, max: 20ms}}}"
	}
	defer far.start(program, "queues: {orders: {}}")()
	defer near.start(program, fmt.Sprintf(config, line))()
	from.fill()

	began := time.Now()
	defer delayLine(b, line, far.address, roundTrip)() //nolint:errcheck // it only closes a listener
	var queue struct{ Messages int }
	for ; queue.Messages < *messages; to.call("GET", "", nil, &queue) {
		if time.Sleep(memoryPoll); time.Since(began) > longestRun {
			b.Fatalf("only %d messages arrived", queue.Messages)
		}
	}
	elapsed := time.Since(began)
	to.check()
	return float64(*messages) / elapsed.Seconds()
}

// linked is a Ferry with a queue called orders.
type linked struct {
	b       *testing.B
	address string
}

type linkedMessage struct {
	Body string `json:"body"`
}

func (f linked) start(program, config string) (stop func()) {
	dir := f.b.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "ferry.yaml"), fmt.Appendf(nil, "listen: {http: %q}\n%s\n", f.address, config), 0o600); err != nil {
		f.b.Fatal(err)
	}
	cmd := exec.Command(program, "run")
	cmd.Dir, cmd.Env, cmd.SysProcAttr = dir, []string{}, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	runtime.LockOSThread() // Linux sends that signal when the thread that forked ends
	if err := cmd.Start(); err != nil {
		f.b.Fatal(err)
	}
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(memoryPoll) {
		if response, err := http.Get("http://" + f.address + "/readyz"); err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK {
			break
		}
	}
	return func() {
		_, _, _ = cmd.Process.Kill(), cmd.Wait(), os.RemoveAll(dir)
		runtime.UnlockOSThread()
	}
}

// call needs JSON both ways, of whatever shape.
func (f linked) call(method, route string, content, answer any) {
	var body []byte
	if content != nil {
		body, _ = json.Marshal(content) // it is only text
	}
	request, err := http.NewRequest(method, "http://"+f.address+"/v1/queues/orders"+route, bytes.NewReader(body))
	if err != nil {
		f.b.Fatal(err)
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		f.b.Fatal(err)
	}
	defer response.Body.Close()
	if err := json.NewDecoder(response.Body).Decode(answer); err != nil || response.StatusCode/100 != 2 {
		f.b.Fatalf("%s %s: %s, %v", method, route, response.Status, err)
	}
}

func linkedTag(i int) string { return fmt.Sprintf("%0*d", numberSize, i) }

// fill sends bodies of random text, so that compression does not flatter the rate.
func (f linked) fill() {
	random, noise := rand.NewChaCha8([32]byte{}), make([]byte, *size)
	for sent := 0; sent < *messages; {
		var batch []linkedMessage
		for ; sent < *messages && len(batch)**size < 1<<20 && len(batch) < 1000; sent++ {
			_, _ = random.Read(noise) // it never fails
			batch = append(batch, linkedMessage{(linkedTag(sent) + base64.StdEncoding.EncodeToString(noise))[:*size]})
		}
		f.call("POST", "/messages", batch, &struct{}{})
	}
}

func (f linked) check() {
	for arrived := 0; ; {
		var page struct{ Messages []linkedMessage }
		if f.call("POST", "/receive?max=1000&wait=0s&ack=auto", nil, &page); len(page.Messages) == 0 {
			if arrived != *messages {
				f.b.Fatalf("%d of %d messages arrived", arrived, *messages)
			}
			return
		}
		for _, m := range page.Messages {
			if !strings.HasPrefix(m.Body, linkedTag(arrived)) || len(m.Body) != *size {
				f.b.Fatalf("message %d is out of place or altered", arrived)
			}
			arrived++
		}
	}
}
