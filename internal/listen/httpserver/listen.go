package httpserver

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/ferry/ferry/internal/listen/webio"
)

const (
	// A client that is slower than these loses its connection. A handler moves the
	// deadlines on for as long as a body or an answer makes progress.
	readTimeout = 10 * time.Second
	idleTimeout = 2 * time.Minute
	maxHeader   = 64 << 10
	// closeGrace lets an answer that is on its way finish.
	closeGrace = 100 * time.Millisecond
)

// Serve answers on listener until stop is called, which also closes it.
func Serve(listener net.Listener, handler http.Handler, log *slog.Logger) (stop func()) {
	server := &http.Server{
		Handler: handler, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		ReadTimeout: readTimeout, WriteTimeout: webio.Timeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeader,
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("no longer listening; restart Ferry", "address", listener.Addr().String(), "error", err)
		}
	}()
	return func() {
		ctx, cancel := context.WithTimeout(context.Background(), closeGrace)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			_ = server.Close() // Shutdown has closed the listener, which is all that can fail
		}
		<-done
	}
}
