package pgpeer

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/ferry/ferry/internal/testing/testnet"
	"github.com/ferry/ferry/internal/testing/testpeer"
)

const patience = 2 * time.Minute

// installed gives the folder of the server's programs. The official image has them on its PATH.
func installed(t testing.TB) string {
	t.Helper()
	if testpeer.RunsIn() == testpeer.Official {
		return ""
	}
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if len(found) == 0 {
		testpeer.Missing(t, "PostgreSQL")
	}
	return filepath.Dir(found[len(found)-1])
}

func (s *Server) program(name string, args ...string) testpeer.Program {
	return testpeer.Program{
		Image: "postgres:15", Path: filepath.Join(s.programs, name), Args: append([]string{"-D", "data"}, args...),
		Dir: s.dir, Env: []string{"LANG=C.UTF-8"}, NotRoot: true, StopWith: syscall.SIGINT, KillWith: syscall.SIGQUIT,
	}
}

// prepare gives the server a folder and a port.
func (s *Server) prepare() (err error) {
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
		if said, err := exec.Command("chown", "-R", testpeer.Nobody, s.dir).CombinedOutput(); err != nil {
			return fmt.Errorf("%w\n%s", err, said)
		}
	}
	return nil
}

func (s *Server) create() error {
	if err := s.prepare(); err != nil {
		return err
	}
	if _, err := s.program("initdb", "--no-sync", "--username", User, "--pwfile", "password", "--auth", "scram-sha-256").Run(); err != nil {
		return err
	}
	return s.start()
}

func (s *Server) start() error {
	output, err := os.Create(filepath.Join(s.dir, "output"))
	if err != nil {
		return err
	}
	defer output.Close()
	program := s.program("postgres", "-h", "127.0.0.1", "-p", strconv.Itoa(s.port), "-k", "",
		"--ssl=on", "--ssl_cert_file="+s.Certs.Cert, "--ssl_key_file="+s.Certs.Key)
	program.Stdout, program.Stderr = output, output
	if s.process, err = program.Start(); err != nil {
		return err
	}
	if err := s.await(); err != nil {
		said, _ := os.ReadFile(output.Name())
		return fmt.Errorf("%w\n%s", err, said)
	}
	return nil
}

func (s *Server) await() error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	for {
		conn, err := pgx.Connect(ctx, s.Maintenance())
		if err == nil {
			return conn.Close(ctx)
		}
		select {
		case <-ctx.Done():
			return err
		case <-s.process.Ended():
			return err
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func (s *Server) remove() {
	s.Kill()
	_ = os.RemoveAll(s.dir)
	s.release()
}
