//go:build linux

package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/ferry/ferry/internal/testing/testnet"
)

// running is a Ferry with a config file, which is reached by plain HTTP. The queue that
// its methods use is called orders.
type running struct {
	*process
	// stomp and amqp are where it listens for those. amqp is empty unless a benchmark sets it.
	address, stomp, amqp string
}

func runFerry(b *testing.B, program, config string) *running {
	port := testnet.Ports(b)
	f := &running{process: newProcess(b, program, "run"), address: testnet.Address(port), stomp: testnet.Address(port + 1)}
	f.restart(config)
	return f
}

// restart kills it, and says how long it took to be ready with this config.
func (f *running) restart(config string) time.Duration {
	f.kill()
	listen := fmt.Sprintf("http: %q, stomp: %q", f.address, f.stomp)
	if f.amqp != "" { // the program of -against may not know the key
		listen += fmt.Sprintf(", amqp: %q", f.amqp)
	}
	text := fmt.Appendf(nil, "listen: {%s}\nlog: {level: warn}\n%s\n", listen, config)
	if err := os.WriteFile(filepath.Join(f.dir, "ferry.yaml"), text, 0o600); err != nil {
		f.b.Fatal(err)
	}
	began := time.Now()
	f.start()
	await(f.b, "Ferry to start", func() bool { return f.download("/readyz") == nil })
	return time.Since(began)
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

func (f *running) ask(method, path string, content, answer any) error {
	status, err := f.try(method, path, content, answer)
	if err == nil && status != http.StatusOK {
		err = fmt.Errorf("%s %s: status %d", method, path, status)
	}
	return err
}

func (f *running) call(method, path string, content, answer any) {
	if err := f.ask(method, path, content, answer); err != nil {
		f.b.Fatal(err)
	}
}

const ordersConfig, ordersPath = "queues: {orders: {}}\n", "/v1/queues/orders"

func (f *running) backlog() int {
	var queue struct{ Messages int }
	f.call("GET", ordersPath, nil, &queue)
	return queue.Messages
}

type textMessage struct {
	Body string `json:"body"`
}

type received struct {
	Messages []textMessage
	Receipt  string
}

func (f *running) fill(count int) {
	for sent := 0; sent < count; {
		var batch []textMessage
		for ; sent < count && len(batch)**size < mebibyte && len(batch) < 1000; sent++ {
			batch = append(batch, textMessage{string(body(sent))})
		}
		f.call("POST", ordersPath+"/messages", batch, &struct{}{})
	}
}

func (f *running) drain(visit func(body []byte)) {
	for {
		var page received
		if f.call("POST", ordersPath+"/receive?max=1000&ack=auto", nil, &page); len(page.Messages) == 0 {
			return
		}
		for _, m := range page.Messages {
			visit([]byte(m.Body))
		}
	}
}

func (f *running) download(path string) error {
	response, err := http.Get("http://" + f.address + path)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("answered %s", response.Status)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}
