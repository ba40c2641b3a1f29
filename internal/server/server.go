// Package server answers Ferry's HTTP routes.
package server

import (
	"context"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/sync/semaphore"

	"github.com/ferry/ferry/bridge"
	"github.com/ferry/ferry/internal/access"
	"github.com/ferry/ferry/internal/api"
	"github.com/ferry/ferry/internal/cluster"
	"github.com/ferry/ferry/internal/console"
	"github.com/ferry/ferry/internal/control"
	"github.com/ferry/ferry/internal/deadletter"
	"github.com/ferry/ferry/internal/hub"
	"github.com/ferry/ferry/internal/metrics"
	"github.com/ferry/ferry/internal/roster"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/saf"
	"github.com/ferry/ferry/storage"
)

// Parts are what the routes reach.
type Parts struct {
	Store *storage.Store
	// Data is the store's folder, or else Cluster is set.
	Data    string
	Cluster *cluster.Member
	Engine  *bridge.Engine
	Broker  hub.Broker
	Agent   *saf.Agent
	Roster  *roster.Roster
	Office  *deadletter.Office
	// Reload applies the config file, unless dryRun is set, and says what differs.
	Reload func(dryRun bool) ([]api.Change, error)
	Users  *access.Users
	// Link answers other Ferries under /link/, with a login of its own.
	Link http.Handler
	// Expiries says when each certificate ends, by its key in the config. It may be nil.
	Expiries func() map[string]time.Time
	Log      *slog.Logger
}

// Server has the routes of one instance.
type Server struct {
	parts  Parts
	db     *store.DB
	limits limits
	// operator has the operations that discard, move or repeat messages.
	operator control.Service
	// life ends at Close.
	life context.Context
	end  context.CancelFunc

	metrics http.Handler
	// members leads to those of the cluster.
	members http.RoundTripper
	// turns is the line of large bodies, by their size.
	turns, backups *semaphore.Weighted

	memory   memory
	receives atomic.Int64
	receipts receipts
	passing  passingSubscriptions
}

// New gives the routes of an instance. Close it before the broker.
func New(parts Parts) *Server {
	s := &Server{parts: parts, db: (*store.DB)(parts.Store), backups: semaphore.NewWeighted(1)}
	s.operator = control.Service{DB: s.db, Broker: parts.Broker, Agent: parts.Agent, Roster: parts.Roster, Office: parts.Office, ReviveBridge: parts.Roster.Revive}
	s.setLimits(statedLimits)
	s.metrics = promhttp.HandlerFor(metrics.New(s.moment), promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
	s.receipts.open, s.receipts.held = map[string]*receipt{}, map[string]holding{}
	if parts.Cluster != nil {
		s.operator.ReviveBridge = parts.Cluster.ReviveBridge
		s.members, s.receipts.tag = parts.Cluster.Transport(), parts.Cluster.Tag()
	}
	s.passing.kept = map[subscriptionName]*kept{}
	s.life, s.end = context.WithCancel(context.Background())
	return s
}

// Close makes /readyz fail, ends the waits of requests, and releases every receipt.
func (s *Server) Close() {
	s.end()
	s.receipts.close()
	s.passing.close()
}

// Health has only the routes for probes and scrapes, with no login.
func (s *Server) Health() http.Handler {
	var routes []Route
	for _, r := range Routes() {
		if r.Public || r.Path == metricsPath {
			routes = append(routes, r.public())
		}
	}
	return s.mux(routes)
}

// Waiting answers for a member that has yet to join its cluster. Anyone may ask, so only
// the log has the reason.
func Waiting() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c := &call{Server: &Server{}, w: w, r: r, control: http.NewResponseController(w)}
		if r.URL.Path == "/healthz" {
			_ = c.reply(http.StatusOK, health{"alive"})
		} else {
			_ = c.reply(http.StatusServiceUnavailable, api.Failure{Error: "this member waits for its database, or for an earlier lease to end; its log says which"})
		}
	})
}

// API has every route.
func (s *Server) API() http.Handler {
	mux := s.mux(Routes())
	mux.Handle("GET /{$}", console.Handler())
	mux.Handle("GET /console/", console.Handler())
	mux.Handle("/link/", s.linkRoutes())
	return mux
}

// mux replaces the refusals of http.ServeMux, which are not JSON.
func (s *Server) mux(routes []Route) *http.ServeMux {
	mux, methods := http.NewServeMux(), map[string][]string{}
	for _, route := range routes {
		mux.Handle(route.pattern(), s.handler(route))
		methods[route.Path] = append(methods[route.Path], route.Method)
	}
	for path := range methods {
		wrongMethod := s.handler(Route{Public: true, answer: func(c *call) (any, error) {
			c.w.Header().Set("Allow", strings.Join(methods[path], ", "))
			return nil, refuse(http.StatusMethodNotAllowed, "this route takes only %s", strings.Join(methods[path], " or "))
		}})
		// One by one: a pattern for every method would conflict with a sibling's wildcard.
		for _, method := range []string{"GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE"} {
			if !slices.Contains(methods[path], method) {
				mux.Handle(method+" "+path, wrongMethod)
			}
		}
	}
	mux.Handle("/", s.handler(Route{Public: true, answer: func(c *call) (any, error) {
		return nil, refuse(http.StatusNotFound, "there is no route %.200q on this port", c.r.URL.Path)
	}}))
	return mux
}

type health struct {
	Status string `json:"status"`
}

func (*call) alive() (health, error) { return health{"alive"}, nil }

func (c *call) ready() (health, error) {
	if c.life.Err() != nil {
		return health{}, errStopping
	}
	if m := c.parts.Cluster; m != nil && m.Trouble() != nil {
		return health{}, refusal{http.StatusServiceUnavailable, "this member cannot use the database"}
	}
	return health{"ready"}, nil
}
