// Package linkserver lets the bridges of other Ferries use this one's broker.
package linkserver

import (
	"log/slog"
	"net/http"

	"github.com/ferry/ferry/broker"
	"github.com/ferry/ferry/internal/access"
)

// Handler serves the routes under /link/.
type Handler struct{}

// New gives the handler. Close it before the HTTP server is shut down, and before the broker.
func New(*broker.Broker, *access.Users, *slog.Logger) *Handler { return &Handler{} }

func (*Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) { http.NotFound(w, r) }

// Close ends every session.
func (*Handler) Close() {}
