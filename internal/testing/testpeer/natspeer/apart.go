package natspeer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ferry/ferry/internal/testing/testnet"
	"github.com/ferry/ferry/internal/testing/testpeer"
)

// After the clients' ports come as many for routes, and then for monitors.
func (p *Peer) routeAddress(i int) string { return testnet.Address(p.port + len(p.servers) + i) }
func (p *Peer) monitorPort(i int) int     { return p.port + 2*len(p.servers) + i }

// binary is the server of go.mod. An image has its own.
var binary = sync.OnceValues(func() (string, error) {
	if testpeer.RunsIn() != testpeer.Processes {
		return "nats-server", nil
	}
	path, err := exec.Command("go", "tool", "-n", "nats-server").Output()
	return strings.TrimSpace(string(path)), err
})

// Older lists the earlier versions of the server that "make peers" installs.
var Older = []string{"2.10", "2.11", "2.12"}

func olderBinary(version string) string {
	return filepath.Join(testpeer.Dir(), "nats-"+version, "nats-server")
}

func needOlder(t testing.TB, version string) {
	t.Helper()
	if _, err := exec.LookPath(olderBinary(version)); err != nil || runtime.GOOS != "linux" {
		testpeer.Missing(t, "NATS "+version)
	}
}

func (p *Peer) program() (string, error) {
	if p.options.Version != "" {
		return olderBinary(p.options.Version), nil
	}
	return binary()
}

// Process is that of the first server, with Options.Apart. Resume follows its end.
func (p *Peer) Process() *testpeer.Process { return p.processes[0] }

// Follower gives, in a cluster with Options.Apart, a server that leads neither the stream
// nor JetStream, and the address of the stream's leader.
func (s *Stream) Follower(t testing.TB) (follower *testpeer.Process, leaderAddress string) {
	t.Helper()
	var report server.JSInfo
	retry(t, "JetStream to name its leader", func(ctx context.Context) error {
		if err := s.peer.monitor(ctx, 0, "/jsz", &report); err != nil || report.Meta != nil && report.Meta.Leader != "" {
			return err
		}
		return errors.New("it has none")
	})
	leader := s.Info(t).Cluster.Leader
	for i, process := range s.peer.processes {
		if name := ServerName(i); name == leader {
			leaderAddress = s.peer.Addresses[i]
		} else if name != report.Meta.Leader {
			follower = process
		}
	}
	return follower, leaderAddress
}

func (p *Peer) startApart(t testing.TB) {
	t.Helper()
	p.launch(t)
	for i := range p.processes {
		retry(t, "the NATS server at "+p.Addresses[i], func(ctx context.Context) error { return p.healthy(ctx, i) })
	}
}

func (p *Peer) launch(t testing.TB) {
	t.Helper()
	path, err := p.program()
	must(t, err)
	config := filepath.Join(p.dir, "nats.conf")
	must(t, os.WriteFile(config, fmt.Appendf(nil, "authorization {timeout: %.0f}\n", patience.Seconds()), 0o600))
	for i, running := range p.processes {
		if running == nil || running.HasEnded() {
			p.processes[i], err = testpeer.Program{
				Image: "nats:2.15-alpine", Path: path, Args: append(p.args(i), "--config", config), Dir: p.dir,
				OnHost: p.options.Version != "",
			}.Start()
			must(t, err)
		}
	}
}

// formWhole starts a new cluster afresh until JetStream has all its servers. One of 2.10
// now and then elects a leader among two, which never takes in the third.
func (p *Peer) formWhole(t testing.TB) {
	t.Helper()
	const joining = 10 * time.Second
	p.launch(t)
	started := time.Now()
	retry(t, "JetStream to have every server", func(ctx context.Context) error {
		healthy, members := 0, 0
		for i := range p.processes {
			var report server.JSInfo
			if p.healthy(ctx, i) == nil && p.monitor(ctx, i, "/jsz", &report) == nil && report.Meta != nil {
				healthy, members = healthy+1, max(members, 1+len(report.Meta.Replicas))
			}
		}
		if min(healthy, members) == len(p.processes) {
			return nil
		}
		if time.Since(started) > joining {
			p.Stop()
			for i := range p.processes {
				must(t, os.RemoveAll(filepath.Join(p.dir, ServerName(i))))
			}
			p.launch(t)
			started = time.Now()
		}
		return errors.New("no leader knows them all")
	})
}

func (p *Peer) args(i int) []string {
	args := []string{
		"--name", ServerName(i), "--addr", "127.0.0.1", "--port", strconv.Itoa(p.port + i), "--http_port", strconv.Itoa(p.monitorPort(i)),
		"--jetstream", "--store_dir", ServerName(i), "--user", p.options.User, "--pass", p.options.Password,
	}
	if !p.options.Cluster {
		return args
	}
	var routes []string
	for other := range p.servers {
		routes = append(routes, "nats://"+p.routeAddress(other))
	}
	return append(args, "--cluster_name", "test", "--cluster", routes[i], "--routes", strings.Join(routes, ","))
}

func (p *Peer) healthy(ctx context.Context, i int) error {
	return p.monitor(ctx, i, "/healthz", new(server.HealthStatus))
}

// monitor reads a page of a server's monitoring port into report.
func (p *Peer) monitor(ctx context.Context, i int, page string, report any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+testnet.Address(p.monitorPort(i))+page, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", ServerName(i), response.Status)
	}
	return json.NewDecoder(response.Body).Decode(report)
}

// knownApart sends, through each server, a message that the stream answers with a refusal.
func (s *Stream) knownApart(ctx context.Context) error {
	for _, address := range s.peer.Addresses {
		conn, err := nats.Connect(address, nats.UserInfo(s.peer.options.User, s.peer.options.Password))
		if err != nil {
			return err
		}
		_, err = conn.RequestMsgWithContext(ctx, &nats.Msg{Subject: s.Subject, Header: nats.Header{jetstream.ExpectedStreamHeader: {"another"}}})
		if conn.Close(); err != nil {
			return err
		}
	}
	return nil
}
