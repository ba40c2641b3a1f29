// Package stompserver lets STOMP clients use Ferry's broker as they would ActiveMQ.
package stompserver

import (
	"log/slog"
	"net"

	"github.com/ferry/ferry/broker"
	"github.com/ferry/ferry/internal/access"
)

// Serve takes over the listener until stop. It does not accept connections yet.
func Serve(listener net.Listener, _ *broker.Broker, _ *access.Users, _ *slog.Logger) (stop func()) {
	return func() { _ = listener.Close() }
}
