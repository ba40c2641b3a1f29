package server

import (
	"reflect"
	"strings"

	"github.com/ferry/ferry/internal/access"
)

// Route is one method on one path.
type Route struct {
	Method, Path string
	// Public needs no login, and passes over parameters.
	Public bool
	// Role is the least that may use it. A Client also needs the destination on
	// its send or receive list.
	Role access.Role
	// Params come in the URL or, where there is no Body, as a JSON object.
	Params []string
	// Body is set where the route reads the request's body itself.
	Body bool

	// gives is the type of what answer returns.
	gives  reflect.Type
	answer func(*call) (any, error)
}

// Routes lists all that the API answers, but for /link/.
func Routes() []Route {
	const (
		client, viewer, admin = access.Client, access.Viewer, access.Admin

		receive = "max wait selector ack receipt_timeout"
		browse  = "limit after selector"
	)
	return []Route{
		{Method: "GET", Path: "/healthz", Public: true, answer: (*call).alive},
		{Method: "GET", Path: "/readyz", Public: true, answer: (*call).ready},

		route(client, "GET /v1/whoami", (*call).whoami, ""),
		route(client, "POST /v1/queues/{queue}/messages", (*call).send, "").withBody(),
		route(client, "POST /v1/topics/{topic}/messages", (*call).send, "").withBody(),
		route(client, "POST /v1/transactions", (*call).transact, "").withBody(),
		route(client, "POST /v1/queues/{queue}/receive", (*call).receive, receive),
		route(client, "POST /v1/topics/{topic}/receive", (*call).receive, receive+" subscription durable"),
		route(client, "POST /v1/topics/{topic}/leave", (*call).leave, "subscription"),
		route(client, "POST /v1/receipts/{receipt}/ack", (*call).acknowledge, ""),
		route(client, "POST /v1/receipts/{receipt}/release", (*call).release, ""),

		route(viewer, "GET /v1/status", (*call).status, ""),
		route(viewer, "GET /v1/queues", (*call).listQueues, ""),
		route(viewer, "GET /v1/queues/{queue}", (*call).showDestination, ""),
		route(viewer, "GET /v1/queues/{queue}/messages", (*call).browse, browse),
		route(viewer, "GET /v1/topics", (*call).listTopics, ""),
		route(viewer, "GET /v1/topics/{topic}", (*call).showDestination, ""),
		route(viewer, "GET /v1/topics/{topic}/messages", (*call).browse, browse+" subscription"),
		route(viewer, "GET /v1/subscriptions", (*call).listSubscriptions, ""),
		route(viewer, "GET /v1/topics/{topic}/subscriptions", (*call).listSubscriptions, ""),
		route(viewer, "GET /v1/topics/{topic}/subscriptions/{subscription}", (*call).showSubscription, ""),
		route(viewer, "GET /v1/saf", (*call).listImported, ""),
		route(viewer, "GET /v1/saf/{imported}", (*call).showImported, ""),
		route(viewer, "GET /v1/saf/{imported}/messages", (*call).browseImported, browse),
		route(viewer, "GET /v1/saf/{imported}/doubt", (*call).showDoubt, ""),
		route(viewer, "GET /v1/bridges", (*call).listBridges, ""),
		route(viewer, "GET /v1/bridges/{bridge}", (*call).showBridge, ""),
		route(viewer, "GET /v1/bridges/{bridge}/doubt", (*call).showDoubt, ""),
		route(viewer, "GET /v1/dead-letters", (*call).listDeadLetters, "limit after origin bridge"),

		route(admin, "POST /v1/queues/{queue}/purge", (*call).purge, "selector"),
		route(admin, "POST /v1/queues/{queue}/move", (*call).move, "to selector"),
		route(admin, "POST /v1/queues/{queue}/pause", (*call).pause, "incoming outgoing"),
		route(admin, "POST /v1/queues/{queue}/resume", (*call).resume, "incoming outgoing"),
		route(admin, "DELETE /v1/queues/{queue}", (*call).deleteDestination, "force"),
		route(admin, "POST /v1/topics/{topic}/purge", (*call).purge, "selector subscription"),
		route(admin, "POST /v1/topics/{topic}/move", (*call).move, "to selector subscription"),
		route(admin, "POST /v1/topics/{topic}/pause", (*call).pause, "incoming outgoing"),
		route(admin, "POST /v1/topics/{topic}/resume", (*call).resume, "incoming outgoing"),
		route(admin, "DELETE /v1/topics/{topic}", (*call).deleteDestination, "force"),
		route(admin, "DELETE /v1/topics/{topic}/subscriptions/{subscription}", (*call).unsubscribe, ""),
		route(admin, "POST /v1/saf/{imported}/pause", (*call).pauseImported, "incoming forwarding"),
		route(admin, "POST /v1/saf/{imported}/resume", (*call).resumeImported, "incoming forwarding"),
		route(admin, "POST /v1/saf/{imported}/move", (*call).moveImported, "to force"),
		route(admin, "POST /v1/saf/{imported}/resolve", (*call).resolve, "decision"),
		route(admin, "DELETE /v1/saf/{imported}", (*call).deleteImported, "force"),
		route(admin, "POST /v1/bridges/{bridge}/resolve", (*call).resolve, "decision"),
	}
}

func route[T any](role access.Role, pattern string, answer func(*call) (T, error), params string) Route {
	method, path, _ := strings.Cut(pattern, " ")
	return Route{
		Method: method, Path: path, Role: role, Params: strings.Fields(params),
		gives: reflect.TypeFor[T](), answer: func(c *call) (any, error) { return answer(c) },
	}
}

func (r Route) withBody() Route {
	r.Body = true
	return r
}
