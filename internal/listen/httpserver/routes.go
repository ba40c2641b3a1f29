package httpserver

import (
	"encoding/json"
	"reflect"
	"strings"

	"github.com/ferry/ferry/internal/client/access"
	"github.com/ferry/ferry/internal/control/api"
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

	// takes and gives are the types of the body and the answer.
	takes, gives reflect.Type
	// media is the type of a download.
	media  string
	answer func(*call) (any, error)
}

const metricsPath = "/metrics"

// Routes lists all that the API answers, but for /link/.
func Routes() []Route {
	const (
		client, viewer, admin = access.Client, access.Viewer, access.Admin

		receive = "max wait selector ack receipt_timeout"
		browse  = "limit after selector"
		letters = "id origin bridge reason all"
	)
	return []Route{
		route(client, "GET /healthz", (*call).alive, "").public(),
		route(client, "GET /readyz", (*call).ready, "").public(),
		route(viewer, "GET "+metricsPath, (*call).showMetrics, "").as("text/plain"),
		route(viewer, "GET /v1/openapi.json", (*call).showOpenAPI, ""),
		route(admin, "GET /v1/backup", (*call).backUp, "").as(backupMedia),

		route(client, "GET /v1/whoami", (*call).whoami, ""),
		route(client, "POST /v1/queues/{queue}/messages", (*call).send, "").withBody([]json.RawMessage{}),
		route(client, "POST /v1/topics/{topic}/messages", (*call).send, "").withBody([]json.RawMessage{}),
		route(client, "POST /v1/transactions", (*call).transact, "").withBody(api.Transaction{}),
		route(client, "POST /v1/queues/{queue}/receive", (*call).receive, receive),
		route(client, "POST /v1/topics/{topic}/receive", (*call).receive, receive+" subscription durable"),
		route(client, "POST /v1/topics/{topic}/leave", (*call).leave, "subscription"),
		route(client, "POST /v1/receipts/{receipt}/ack", (*call).acknowledge, ""),
		route(client, "POST /v1/receipts/{receipt}/release", (*call).release, ""),

		route(viewer, "GET /v1/status", (*call).status, ""),
		route(viewer, "GET /v1/cluster", (*call).showCluster, ""),
		route(viewer, "GET /v1/queues", (*call).listQueues, ""),
		route(viewer, "GET /v1/queues/{queue}", (*call).showQueue, ""),
		route(viewer, "GET /v1/queues/{queue}/messages", (*call).browse, browse),
		route(viewer, "GET /v1/topics", (*call).listTopics, ""),
		route(viewer, "GET /v1/topics/{topic}", (*call).showTopic, ""),
		route(viewer, "GET /v1/topics/{topic}/messages", (*call).browse, browse+" subscription"),
		route(viewer, "GET /v1/subscriptions", (*call).listSubscriptions, ""),
		route(viewer, "GET /v1/topics/{topic}/subscriptions", (*call).listSubscriptions, ""),
		route(viewer, "GET /v1/topics/{topic}/subscriptions/{subscription}", (*call).showSubscription, ""),
		route(viewer, "GET /v1/saf", (*call).listImported, ""),
		route(viewer, "GET /v1/saf/{imported}", (*call).showImported, ""),
		route(viewer, "GET /v1/saf/{imported}/messages", (*call).browseImported, browse),
		route(viewer, "GET /v1/saf/{imported}/doubt", (*call).showDoubt, "limit after"),
		route(viewer, "GET /v1/bridges", (*call).listBridges, ""),
		route(viewer, "GET /v1/bridges/{bridge}", (*call).showBridge, ""),
		route(viewer, "GET /v1/bridges/{bridge}/doubt", (*call).showDoubt, "limit after"),
		route(viewer, "GET /v1/bridges/{bridge}/definition", (*call).showDefinition, ""),
		route(viewer, "GET /v1/endpoints", (*call).listEndpoints, ""),
		route(viewer, "GET /v1/dead-letters", (*call).listDeadLetters, "limit after origin bridge reason id"),
		route(viewer, "GET /v1/dead-letters/{id}", (*call).showDeadLetter, ""),

		route(admin, "POST /v1/queues/{queue}/purge", (*call).purge, "selector").guarded(),
		route(admin, "POST /v1/queues/{queue}/move", (*call).move, "to selector").guarded(),
		route(admin, "POST /v1/queues/{queue}/pause", then((*call).pause, (*call).showQueue), "incoming outgoing"),
		route(admin, "POST /v1/queues/{queue}/resume", then((*call).resume, (*call).showQueue), "incoming outgoing"),
		route(admin, "DELETE /v1/queues/{queue}", (*call).deleteDestination, "force").guarded(),
		route(admin, "POST /v1/topics/{topic}/purge", (*call).purge, "selector subscription").guarded(),
		route(admin, "POST /v1/topics/{topic}/move", (*call).move, "to selector subscription").guarded(),
		route(admin, "POST /v1/topics/{topic}/pause", then((*call).pause, (*call).showTopic), "incoming outgoing"),
		route(admin, "POST /v1/topics/{topic}/resume", then((*call).resume, (*call).showTopic), "incoming outgoing"),
		route(admin, "DELETE /v1/topics/{topic}", (*call).deleteDestination, "force").guarded(),
		route(admin, "DELETE /v1/topics/{topic}/subscriptions/{subscription}", (*call).unsubscribe, "").guarded(),
		route(admin, "POST /v1/saf/{imported}/pause", then((*call).pause, (*call).showImported), "incoming forwarding"),
		route(admin, "POST /v1/saf/{imported}/resume", then((*call).resume, (*call).showImported), "incoming forwarding"),
		route(admin, "POST /v1/saf/{imported}/move", (*call).moveImported, "to force").guarded(),
		route(admin, "POST /v1/saf/{imported}/resolve", then((*call).resolve, (*call).showImported), "decision").guarded(),
		route(admin, "POST /v1/saf/{imported}/retry", then((*call).retry, (*call).showImported), ""),
		route(admin, "DELETE /v1/saf/{imported}", (*call).delete, "force").guarded(),
		route(admin, "POST /v1/bridges/{bridge}/resolve", then((*call).resolve, (*call).showBridge), "decision").guarded(),
		route(admin, "POST /v1/bridges/{bridge}/stop", (*call).stopBridge, ""),
		route(admin, "POST /v1/bridges/{bridge}/start", (*call).startBridge, ""),
		route(admin, "POST /v1/bridges/{bridge}/retry", then((*call).retry, (*call).showBridge), ""),
		route(admin, "POST /v1/bridges/{bridge}/drain", (*call).drainBridge, ""),
		route(admin, "POST /v1/bridges/{bridge}/clone", (*call).cloneBridge, "name").guarded(),
		route(admin, "POST /v1/bridges", (*call).createBridge, "").withBody(api.Draft{}).guarded(),
		route(admin, "PUT /v1/bridges/{bridge}", (*call).editBridge, "").withBody(api.Draft{}).guarded(),
		route(admin, "DELETE /v1/bridges/{bridge}", (*call).delete, "force").guarded(),
		route(admin, "POST /v1/bridge-checks", (*call).checkBridge, "").withBody(api.Draft{}),
		route(admin, "POST /v1/dead-letters/replay", (*call).replayDeadLetters, letters+" to").guarded(),
		route(admin, "POST /v1/dead-letters/purge", (*call).purgeDeadLetters, letters).guarded(),
		route(admin, "POST /v1/cluster/migrate", (*call).migrate, "name member"),
		route(admin, "DELETE /v1/cluster/members/{member}", then((*call).forgetMember, (*call).showCluster), ""),
		route(admin, "POST /v1/reload", (*call).reload, "dry_run"),
	}
}

func route[T any](role access.Role, pattern string, answer func(*call) (T, error), params string) Route {
	method, path, _ := strings.Cut(pattern, " ")
	return Route{
		Method: method, Path: path, Role: role, Params: strings.Fields(params),
		gives: reflect.TypeFor[T](), answer: func(c *call) (any, error) { return answer(c) },
	}
}

// then answers with what show gives once act is done.
func then[T any](act func(*call) error, show func(*call) (T, error)) func(*call) (T, error) {
	return func(c *call) (none T, _ error) {
		if err := act(c); err != nil {
			return none, err
		}
		return show(c)
	}
}

func (r Route) pattern() string { return r.Method + " " + r.Path }

// withBody takes a value of the body's type.
func (r Route) withBody(like any) Route {
	r.Body, r.takes = true, reflect.TypeOf(like)
	return r
}

func (r Route) public() Route {
	r.Public = true
	return r
}

func (r Route) as(media string) Route {
	r.media = media
	return r
}
