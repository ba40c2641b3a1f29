// Package server answers Ferry's HTTP routes.
package server

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/ferry/ferry/bridge"
	"github.com/ferry/ferry/broker"
	"github.com/ferry/ferry/internal/access"
	"github.com/ferry/ferry/internal/api"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/saf"
	"github.com/ferry/ferry/storage"
)

// Parts are what the routes reach.
type Parts struct {
	Store  *storage.Store
	Engine *bridge.Engine
	Broker *broker.Broker
	Agent  *saf.Agent
	// Users may be nil for none.
	Users *access.Users
	// Link answers other Ferries under /link/, with a login of its own. It may be nil.
	Link http.Handler
	Log  *slog.Logger
}

// Server has the routes of one instance.
type Server struct {
	parts    Parts
	engine   *bridge.Engine
	db       *store.DB
	stopping atomic.Bool
}

// New gives the routes of an instance. Close it before the broker.
func New(parts Parts) *Server {
	return &Server{parts: parts, engine: parts.Engine, db: (*store.DB)(parts.Store)}
}

// Close ends the waits of requests, and releases every receipt.
func (s *Server) Close() { s.SetStopping() }

// SetStopping makes /readyz fail from now on.
func (s *Server) SetStopping() { s.stopping.Store(true) }

// Health has only the routes that anyone may see.
func (s *Server) Health() http.Handler { return s.healthRoutes() }

// API has every route.
func (s *Server) API() http.Handler {
	v1 := newMux()
	route(v1, http.MethodGet, "/v1/bridges", s.listBridges)
	route(v1, http.MethodGet, "/v1/bridges/{name}", s.showBridge)
	route(v1, http.MethodGet, "/v1/bridges/{name}/doubt", s.showDoubt)
	route(v1, http.MethodPost, "/v1/bridges/{name}/resolve", s.resolve)
	route(v1, http.MethodGet, "/v1/dead-letters", s.listDeadLetters)
	mux := s.healthRoutes()
	mux.Handle("/v1/", localOnly(v1))
	if s.parts.Link != nil {
		mux.Handle("/link/", s.parts.Link)
	}
	return mux
}

func (s *Server) healthRoutes() *http.ServeMux {
	type health struct {
		Status string `json:"status"`
	}
	mux := newMux()
	route(mux, http.MethodGet, "/healthz", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, health{"alive"})
	})
	route(mux, http.MethodGet, "/readyz", func(w http.ResponseWriter, _ *http.Request) {
		if s.stopping.Load() {
			fail(w, http.StatusServiceUnavailable, "Ferry is stopping")
			return
		}
		reply(w, http.StatusOK, health{"ready"})
	})
	return mux
}

// newMux and route replace the refusals of http.ServeMux, which are not JSON.
func newMux() *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		fail(w, http.StatusNotFound, "there is no route %.200q on this port", r.URL.Path)
	})
	return mux
}

func route(mux *http.ServeMux, method, path string, handler http.HandlerFunc) {
	mux.Handle(method+" "+path, handler)
	mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Allow", method)
		fail(w, http.StatusMethodNotAllowed, "this route takes only %s", method)
	})
}

// localOnly keeps web pages out, since the API has no login. A page could post
// from its own origin, or read by pointing its own host name at loopback.
func localOnly(next http.Handler) http.Handler {
	origins := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !isLoopback((&url.URL{Host: r.Host}).Hostname()):
			fail(w, http.StatusForbidden, "the API does not answer to the host name %.200q; use localhost or 127.0.0.1", r.Host)
		case origins.Check(r) != nil:
			fail(w, http.StatusForbidden, "the API does not take requests from a web page of another origin")
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(body) // a client that has gone cannot be told
}

func fail(w http.ResponseWriter, status int, format string, args ...any) {
	reply(w, status, api.Failure{Error: fmt.Sprintf(format, args...)})
}
