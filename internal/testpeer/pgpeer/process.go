package pgpeer

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/ferry/ferry/internal/testnet"
	"github.com/ferry/ferry/internal/testpeer"
)

// account runs the server in place of root, which PostgreSQL refuses.
const account = "postgres"

type process struct {
	cmd   *exec.Cmd
	ended chan struct{}
}

// installed gives the folder of the server's programs.
func installed(t testing.TB) string {
	t.Helper()
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if _, err := exec.LookPath("setpriv"); err != nil || len(found) == 0 {
		testpeer.Missing(t, "PostgreSQL")
	}
	return filepath.Dir(found[len(found)-1])
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	options := []string{"--pdeathsig", "QUIT"}
	if os.Getuid() == 0 {
		options = append(options, "--reuid", account, "--regid", account, "--clear-groups")
	}
	cmd := exec.Command("setpriv", append(append(options, filepath.Join(s.programs, program), "-D", "data"), args...)...)
	cmd.Dir, cmd.Env = s.dir, []string{"PATH=" + os.Getenv("PATH"), "LANG=C.UTF-8"}
	return cmd
}

func (s *Server) create() (err error) {
	if s.dir, err = os.MkdirTemp("", "ferry-postgres-"); err != nil {
		return err
	}
	port, release, err := testnet.ReservePorts()
	if err != nil {
		return err
	}
	s.port, s.release, s.Address = port, release, testnet.Address(port)
	if err := os.WriteFile(filepath.Join(s.dir, "password"), []byte(Password), 0o600); err != nil {
		return err
	}
	if s.Certs, err = testnet.WriteCerts(s.dir); err != nil {
		return err
	}
	if os.Getuid() == 0 {
		if said, err := exec.Command("chown", "-R", account+":", s.dir).CombinedOutput(); err != nil {
			return fmt.Errorf("%w\n%s", err, said)
		}
	}
	if said, err := s.command("initdb", "--no-sync", "--username", User, "--pwfile", "password", "--auth", "scram-sha-256").CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, said)
	}
	return s.start()
}

func (s *Server) start() error {
	output, err := os.Create(filepath.Join(s.dir, "output"))
	if err != nil {
		return err
	}
	defer output.Close()
	cmd := s.command("postgres", "-h", "127.0.0.1", "-p", strconv.Itoa(s.port), "-k", "",
		"--ssl=on", "--ssl_cert_file="+s.Certs.Cert, "--ssl_key_file="+s.Certs.Key)
	p := &process{cmd: cmd, ended: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = output, output
	started := make(chan error)
	go func() {
		defer close(p.ended)
		// Linux sends the parent-death signal when the thread that forked ends.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		started <- p.cmd.Start()
		_ = p.cmd.Wait()
	}()
	if err := <-started; err != nil {
		return err
	}
	s.process = p
	if err := s.await(); err != nil {
		said, _ := os.ReadFile(output.Name())
		return fmt.Errorf("%w\n%s", err, said)
	}
	return nil
}

func (s *Server) await() error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	for {
		conn, err := pgx.Connect(ctx, s.url("postgres"))
		if err == nil {
			return conn.Close(ctx)
		}
		select {
		case <-ctx.Done():
			return err
		case <-s.process.ended:
			return err
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func (s *Server) end(signal os.Signal) {
	if s.process != nil {
		_ = s.process.cmd.Process.Signal(signal)
		<-s.process.ended
	}
}

func (s *Server) remove() {
	s.Kill()
	_ = os.RemoveAll(s.dir)
	s.release()
}
