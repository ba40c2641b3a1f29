package fidelity_test

import (
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/ferry/ferry/broker"
	"github.com/ferry/ferry/internal/access"
	"github.com/ferry/ferry/internal/hub"
	"github.com/ferry/ferry/internal/linkserver"
	"github.com/ferry/ferry/internal/testnet"
	"github.com/ferry/ferry/storage"
)

// startFerry serves the link to a broker of its own, and gives the address.
func startFerry(t *testing.T) string {
	store, err := storage.Open(t.TempDir(), storage.Options{Name: "far"})
	check(t, err)
	b, err := broker.Open(store, broker.Options{AutoCreate: true})
	check(t, err)
	listener, err := net.Listen("tcp", testnet.Address(testnet.Ports(t)))
	check(t, err)
	handler := linkserver.New(hub.Of(b), "", access.NewUsers(nil, slog.Default()), slog.Default())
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
