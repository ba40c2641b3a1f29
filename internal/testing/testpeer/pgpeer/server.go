// Package pgpeer runs a real PostgreSQL for tests, and talks to it with a plain
// client. A test binary shares one server:
//
//	func TestMain(m *testing.M) {
//		defer pgpeer.Stop()
//		m.Run()
//	}
package pgpeer

import (
	"context"
	"fmt"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/ferry/ferry/internal/testing/testnet"
	"github.com/ferry/ferry/internal/testing/testpeer"
)

// The login of every server.
const (
	User     = "ferry"
	Password = "pg-s3cret"
)

// Server is a PostgreSQL on loopback.
type Server struct {
	// Address is its listener, as host:port.
	Address string
	// Certs are its own, for a client that asks for TLS.
	Certs testnet.Certs

	programs, dir string
	port          int
	release       func()
	process       *testpeer.Process
	databases     atomic.Int64
}

var shared struct {
	once   sync.Once
	server *Server
	err    error
}

// Shared gives the test binary's server, and starts it at the first call. It skips
// the test if PostgreSQL is not installed.
func Shared(t testing.TB) *Server {
	t.Helper()
	programs := installed(t)
	shared.once.Do(func() {
		shared.server = &Server{programs: programs, release: func() {}}
		shared.err = shared.server.create()
	})
	if shared.err != nil {
		t.Fatalf("starting PostgreSQL: %v", shared.err)
	}
	return shared.server
}

// Stop ends the shared server and removes its files, once all tests have finished.
func Stop() {
	if shared.server != nil {
		shared.server.remove()
	}
}

// URL makes an empty database on the shared server, and gives its URL.
func URL(t testing.TB) string {
	t.Helper()
	return Shared(t).URL(t)
}

// Private starts a server that lasts as long as the test, which may stop it.
func Private(t testing.TB) *Server {
	t.Helper()
	s := &Server{programs: installed(t), release: func() {}}
	t.Cleanup(s.remove)
	if err := s.create(); err != nil {
		t.Fatalf("starting PostgreSQL: %v", err)
	}
	return s
}

// URL makes an empty database, and gives its URL. That has the password, and a query
// to which more can be added with "&".
func (s *Server) URL(t testing.TB) string {
	t.Helper()
	name := fmt.Sprint("test", s.databases.Add(1))
	conn := Connect(t, s.Maintenance())
	defer conn.Close(context.Background())
	if _, err := conn.Exec(context.Background(), "CREATE DATABASE "+name); err != nil {
		t.Fatal(err)
	}
	return s.url(name)
}

// Maintenance gives the URL of the database "postgres", which every server has.
func (s *Server) Maintenance() string { return s.url("postgres") }

func (s *Server) url(database string) string {
	return fmt.Sprintf("postgres://%s:%s@%s/%s?sslmode=disable", User, Password, s.Address, database)
}

// Through gives a database's URL with another address, such as a proxy's, or with a list of them.
func Through(databaseURL, address string) string {
	u, err := url.Parse(databaseURL)
	if err != nil {
		panic(err)
	}
	u.Host = address
	return u.String()
}

// Connect gives a plain client, which is closed when the test ends.
func Connect(t testing.TB, databaseURL string) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(context.Background(), databaseURL)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

// Stop shuts the server down cleanly, without waiting for its clients.
func (s *Server) Stop() {
	s.process.Stop()
	<-s.process.Ended()
}

// Kill ends all the server's processes at once, so that it starts with crash recovery.
func (s *Server) Kill() { s.process.Kill() }

// Process is the server's first.
func (s *Server) Process() *testpeer.Process { return s.process }

// Start follows Stop or Kill, and returns once the server takes logins.
func (s *Server) Start(t testing.TB) {
	t.Helper()
	if err := s.start(); err != nil {
		t.Fatalf("starting PostgreSQL: %v", err)
	}
}
