package fidelity_test

import (
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/ferry/ferry/internal/client"
	"github.com/ferry/ferry/internal/client/access"
	"github.com/ferry/ferry/internal/listen/linkserver"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/queues/provider"
	"github.com/ferry/ferry/internal/store/sqlite"
	"github.com/ferry/ferry/internal/testing/testnet"
)

// startFerry serves the link to a broker of its own, and gives the address.
func startFerry(t *testing.T) string {
	store, err := sqlite.OpenDB(t.TempDir(), sqlite.Options{Name: "far"})
	check(t, err)
	b, err := queues.Open(store, queues.Options{AutoCreate: true})
	check(t, err)
	listener, err := net.Listen("tcp", testnet.Address(testnet.Ports(t)))
	check(t, err)
	handler := linkserver.New(client.Options{Broker: provider.Of(b), Users: access.NewUsers(nil, slog.Default()), Log: slog.Default()}, "")
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler}}
	server.Start()
	t.Cleanup(func() {
		handler.Close()
		server.Close()
		check(t, b.Close())
		check(t, store.Close())
	})
	return listener.Addr().String()
}
