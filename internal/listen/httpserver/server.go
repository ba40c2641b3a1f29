// Package httpserver answers Ferry's HTTP routes. It decodes each request for package client or
// package control, and encodes the answer.
package httpserver

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/sync/semaphore"

	"github.com/ferry/ferry/internal/client"
	"github.com/ferry/ferry/internal/control"
	"github.com/ferry/ferry/internal/control/api"
	"github.com/ferry/ferry/internal/listen/console"
	"github.com/ferry/ferry/internal/listen/metrics"
)

// Parts are what the routes reach.
type Parts struct {
	// Clients are for logins, sends and receives, and Operator for all else.
	Clients  client.Options
	Operator *control.Service
	// Link answers other Ferries under /link/, with a login of its own.
	Link http.Handler
	// Expiries says when each certificate ends, by its key in the config. It may be nil.
	Expiries func() map[string]time.Time
}

// Server has the routes of one instance.
type Server struct {
	parts    Parts
	clients  *client.Listener
	operator *control.Service
	limits   limits
	// life ends at Close.
	life context.Context
	end  context.CancelFunc

	metrics http.Handler
	// members leads to those of the cluster.
	members http.RoundTripper
	// backups go one at a time, since each takes as much of the disk as the store does.
	backups *semaphore.Weighted
	// searches go one at a time, which leaves queues and bridges one of SQLite's two readers.
	searches   *semaphore.Weighted
	receives   atomic.Int64
	receipts   receipts
	nonDurable nonDurableSubscriptions
}

// New gives the routes of an instance. Close it before the broker.
func New(parts Parts) *Server { return newServer(parts, statedLimits()) }

func newServer(parts Parts, l limits) *Server {
	s := &Server{parts: parts, clients: client.NewListener(parts.Clients, l.Limits), operator: parts.Operator, limits: l, backups: semaphore.NewWeighted(1)}
	s.searches = semaphore.NewWeighted(1)
	s.metrics = promhttp.HandlerFor(metrics.New(s.moment), promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
	s.receipts.open, s.receipts.held = map[string]*receipt{}, map[string]holding{}
	if m := s.operator.Cluster; m != nil {
		s.members, s.receipts.tag = m.Transport(), m.Tag()
	}
	s.nonDurable.kept = map[subscriptionName]*kept{}
	s.life, s.end = context.WithCancel(context.Background())
	return s
}

// Close makes /readyz fail, ends the waits of requests, and releases every receipt.
func (s *Server) Close() {
	s.end()
	s.receipts.close()
	s.nonDurable.close()
	s.clients.Close()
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
	if c.operator.Trouble() != nil {
		return health{}, refusal{http.StatusServiceUnavailable, "this member cannot use the database"}
	}
	return health{"ready"}, nil
}
