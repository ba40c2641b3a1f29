package demo

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"
)

// site is a folder with a config, and the Ferry that runs on it.
type site struct {
	name, binary, dir, address string
	client                     http.Client
	// process is nil while it is down. ended closes when it has exited.
	process *os.Process
	ended   chan struct{}
}

func newSite(binary, parent, name, config string) (*site, error) {
	listener, err := listen()
	if err != nil {
		return nil, err
	}
	s := &site{name: name, binary: binary, dir: filepath.Join(parent, name), address: listener.Addr().String()}
	s.client.Transport = &http.Transport{}
	// The demo needs a few megabytes, and should run where little more is free.
	config = fmt.Sprintf("name: %s\nlisten: {http: %q}\ndisk: {min_free: 1MiB}\n%s", name, s.address, config)
	return s, errors.Join(listener.Close(), os.Mkdir(s.dir, 0o700), os.WriteFile(filepath.Join(s.dir, "ferry.yaml"), []byte(config), 0o600))
}

// start goes by the log, since whatever answered on the port might be another program.
func (s *site) start(ctx context.Context) error {
	log, err := os.Create(filepath.Join(s.dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(s.binary, "run")
	cmd.Dir, cmd.Stderr = s.dir, log
	if err := cmd.Start(); err != nil {
		return err
	}
	s.process, s.ended = cmd.Process, make(chan struct{})
	go func() {
		_ = cmd.Wait() // it is meant to be killed
		close(s.ended)
	}()
	for !bytes.Contains(s.log(), []byte("msg=started")) {
		select {
		case <-s.ended:
			return s.failure(errors.New("it did not start"))
		case <-ctx.Done():
			return s.failure(ctx.Err())
		case <-time.After(10 * time.Millisecond):
		}
	}
	return nil
}

func (s *site) running() bool { return s.process != nil }

// kill is kill -9.
func (s *site) kill() {
	if s.running() {
		_ = s.process.Kill() // Ctrl-C may have reached it first
		<-s.ended
		s.process = nil
		s.client.CloseIdleConnections()
	}
}

func (s *site) restart(ctx context.Context) error {
	s.kill()
	return s.start(ctx)
}

func (s *site) log() []byte {
	text, _ := os.ReadFile(filepath.Join(s.dir, "log")) // start has made it
	return text
}

// failure quotes the log, which is about to be removed.
func (s *site) failure(err error) error {
	lines := bytes.Split(bytes.TrimSpace(s.log()), []byte("\n"))
	return fmt.Errorf("the %s's Ferry: %w; its log ends:\n%s", s.name, err, bytes.Join(lines[max(0, len(lines)-5):], []byte("\n")))
}

// The demo uses the HTTP routes as any application would.

const receiveAtOnce = 1000

type order struct {
	Body string `json:"body"`
}

// send returns once n orders, numbered from first, are on the site's disk.
func (s *site) send(ctx context.Context, first, n int) error {
	orders := make([]order, n)
	for i := range orders {
		orders[i].Body = strconv.Itoa(first + i)
	}
	body, _ := json.Marshal(orders) // text always encodes
	_, err := call[struct{}](ctx, s, http.MethodPost, "/v1/queues/orders/messages", body)
	return err
}

func (s *site) receive(ctx context.Context) (bodies []string, err error) {
	answer, err := call[struct{ Messages []order }](ctx, s, http.MethodPost, fmt.Sprint("/v1/queues/orders/receive?ack=auto&wait=0s&max=", receiveAtOnce), nil)
	for _, m := range answer.Messages {
		bodies = append(bodies, m.Body)
	}
	return bodies, err
}

func (s *site) backlog(ctx context.Context) (int, error) {
	answer, err := call[struct{ Pending int }](ctx, s, http.MethodGet, "/v1/saf/orders", nil)
	return answer.Pending, err
}

func call[T any](ctx context.Context, s *site, method, path string, body []byte) (answer T, err error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+s.address+path, bytes.NewReader(body))
	if err != nil {
		return answer, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := s.client.Do(request)
	if err != nil {
		return answer, s.failure(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return answer, s.failure(err)
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		return answer, s.failure(fmt.Errorf("%s %s: %s: %s", method, path, response.Status, bytes.TrimSpace(text)))
	}
	return answer, json.Unmarshal(text, &answer)
}
