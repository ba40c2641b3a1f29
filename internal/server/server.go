// Package server answers Ferry's HTTP routes.
package server

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/ferry/ferry/bridge"
	"github.com/ferry/ferry/broker"
	"github.com/ferry/ferry/internal/access"
	"github.com/ferry/ferry/internal/console"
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
	db       *store.DB
	limits   limits
	stopping atomic.Bool
	// life ends at Close.
	life context.Context
	end  context.CancelFunc

	memory   memory
	receives atomic.Int64
	receipts receipts
	passing  passingSubscriptions
}

// New gives the routes of an instance. Close it before the broker.
func New(parts Parts) *Server {
	parts.Log = cmp.Or(parts.Log, slog.Default())
	parts.Users = cmp.Or(parts.Users, access.NewUsers(nil, parts.Log))
	s := &Server{parts: parts, db: (*store.DB)(parts.Store), limits: statedLimits}
	s.receipts.open, s.receipts.held = map[string]*receipt{}, map[string]holding{}
	s.passing.kept = map[subscriptionName]*kept{}
	s.life, s.end = context.WithCancel(context.Background())
	return s
}

// SetStopping makes /readyz fail from now on.
func (s *Server) SetStopping() { s.stopping.Store(true) }

// Close ends the waits of requests, and releases every receipt.
func (s *Server) Close() {
	s.SetStopping()
	s.end()
	s.receipts.close()
	s.passing.close()
}

// Health has only the routes that anyone may see.
func (s *Server) Health() http.Handler {
	return s.mux(slices.DeleteFunc(Routes(), func(r Route) bool { return !r.Public }))
}

// API has every route.
func (s *Server) API() http.Handler {
	mux := s.mux(Routes())
	mux.Handle("GET /{$}", console.Handler())
	mux.Handle("GET /console/", console.Handler())
	if s.parts.Link != nil {
		mux.Handle("/link/", s.parts.Link)
	}
	return mux
}

// mux replaces the refusals of http.ServeMux, which are not JSON.
func (s *Server) mux(routes []Route) *http.ServeMux {
	mux, methods := http.NewServeMux(), map[string][]string{}
	for _, route := range routes {
		mux.Handle(route.Method+" "+route.Path, s.handler(route))
		methods[route.Path] = append(methods[route.Path], route.Method)
	}
	for path := range methods {
		mux.Handle(path, s.handler(Route{Public: true, answer: func(c *call) (any, error) {
			c.w.Header().Set("Allow", strings.Join(methods[path], ", "))
			return nil, refuse(http.StatusMethodNotAllowed, "this route takes only %s", strings.Join(methods[path], " or "))
		}}))
	}
	mux.Handle("/", s.handler(Route{Public: true, answer: func(c *call) (any, error) {
		return nil, refuse(http.StatusNotFound, "there is no route %.200q on this port", c.r.URL.Path)
	}}))
	return mux
}

type health struct {
	Status string `json:"status"`
}

func (*call) alive() (any, error) { return health{"alive"}, nil }

func (c *call) ready() (any, error) {
	if c.stopping.Load() {
		return nil, errStopping
	}
	return health{"ready"}, nil
}
