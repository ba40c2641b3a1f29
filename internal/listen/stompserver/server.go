// Package stompserver lets STOMP clients use Ferry's broker as they would ActiveMQ. It translates
// between frames and package client.
//
// One goroutine reads a connection and acts on its frames in order. A second
// answers them, in the same order, as their work reaches the disk. Each
// subscription has one more, which delivers.
package stompserver

import (
	"context"
	"net"

	"github.com/ferry/ferry/internal/client"
	"github.com/ferry/ferry/internal/listen/socket"
)

type server struct {
	clients *client.Listener
	sockets *socket.Server
	limits  limits
}

// Serve serves the listener until stop, which closes it, answers what has been
// taken on, and returns once every connection has ended. Stop before the broker.
func Serve(listener net.Listener, options client.Options) (stop func()) {
	return serve(listener, options, defaultLimits)
}

func serve(listener net.Listener, options client.Options, l limits) (stop func()) {
	s := &server{clients: client.NewListener(options, l.Limits), sockets: socket.NewServer("STOMP", l.socket, options.Log), limits: l}
	hangUp := s.sockets.Serve(listener, func(ctx context.Context, conn *socket.Conn, refusal error) {
		if c := s.newConnection(conn); refusal != nil {
			c.turnAway(nil, refusal)
		} else {
			c.run(ctx)
		}
	})
	return func() {
		hangUp()
		s.clients.Close()
	}
}
