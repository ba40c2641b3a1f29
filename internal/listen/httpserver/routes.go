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

	// summary is for the OpenAPI description.
	summary string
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
		route(client, "GET /healthz", "Succeeds while the process runs", (*call).alive, "").public(),
		route(client, "GET /readyz", "Succeeds while the store is open and Ferry is not stopping", (*call).ready, "").public(),
		route(viewer, "GET "+metricsPath, "Gives the metrics, for Prometheus", (*call).showMetrics, "").as("text/plain"),
		route(viewer, "GET /v1/openapi.json", "Gives this description", (*call).showOpenAPI, ""),
		route(admin, "GET /v1/backup", "Downloads a backup of the store", (*call).backUp, "").as(backupMedia),

		route(client, "GET /v1/whoami", "Says who the caller is", (*call).whoami, ""),
		route(client, "POST /v1/queues/{queue}/messages", "Sends to a queue or an imported destination, all or none", (*call).send, "").withBody([]json.RawMessage{}),
		route(client, "POST /v1/topics/{topic}/messages", "Sends to a topic, all or none", (*call).send, "").withBody([]json.RawMessage{}),
		route(client, "POST /v1/transactions", "Acknowledges and sends, all or none", (*call).transact, "").withBody(api.Transaction{}),
		route(client, "POST /v1/queues/{queue}/receive", "Receives from a queue", (*call).receive, receive),
		route(client, "POST /v1/topics/{topic}/receive", "Receives from a subscription, which the first receive creates", (*call).receive, receive+" subscription durable"),
		route(client, "POST /v1/topics/{topic}/leave", "Ends a subscription that is not durable", (*call).leave, "subscription"),
		route(client, "POST /v1/receipts/{receipt}/ack", "Removes a receipt's messages", (*call).acknowledge, ""),
		route(client, "POST /v1/receipts/{receipt}/release", "Gives a receipt's messages back", (*call).release, ""),

		route(viewer, "GET /v1/status", "Describes all that the instance has", (*call).status, ""),
		route(viewer, "GET /v1/find", "Says where the messages wait that a selector matches", (*call).find, "selector limit timeout"),
		route(viewer, "GET /v1/cluster", "Describes the cluster's members, and who holds what", (*call).showCluster, ""),
		route(viewer, "GET /v1/queues", "Lists the queues", (*call).listQueues, ""),
		route(viewer, "GET /v1/queues/{queue}", "Describes a queue", (*call).showQueue, ""),
		route(viewer, "GET /v1/queues/{queue}/messages", "Browses a queue", (*call).browse, browse),
		route(viewer, "GET /v1/topics", "Lists the topics", (*call).listTopics, ""),
		route(viewer, "GET /v1/topics/{topic}", "Describes a topic", (*call).showTopic, ""),
		route(viewer, "GET /v1/topics/{topic}/messages", "Browses a subscription", (*call).browse, browse+" subscription"),
		route(viewer, "GET /v1/subscriptions", "Lists all subscriptions", (*call).listSubscriptions, ""),
		route(viewer, "GET /v1/topics/{topic}/subscriptions", "Lists a topic's subscriptions", (*call).listSubscriptions, ""),
		route(viewer, "GET /v1/topics/{topic}/subscriptions/{subscription}", "Describes a subscription", (*call).showSubscription, ""),
		route(viewer, "GET /v1/saf", "Lists the imported destinations", (*call).listImported, ""),
		route(viewer, "GET /v1/saf/{imported}", "Describes an imported destination", (*call).showImported, ""),
		route(viewer, "GET /v1/saf/{imported}/messages", "Browses an imported destination", (*call).browseImported, browse),
		route(viewer, "GET /v1/saf/{imported}/doubt", "Says what an imported destination has in doubt", (*call).showDoubt, "limit after"),
		route(viewer, "GET /v1/bridges", "Lists the bridges", (*call).listBridges, ""),
		route(viewer, "GET /v1/bridges/{bridge}", "Describes a bridge", (*call).showBridge, ""),
		route(viewer, "GET /v1/bridges/{bridge}/doubt", "Says what a bridge has in doubt", (*call).showDoubt, "limit after"),
		route(viewer, "GET /v1/bridges/{bridge}/definition", "Gives a bridge's keys, with passwords and tokens masked", (*call).showDefinition, ""),
		route(viewer, "GET /v1/endpoints", "Lists the providers and endpoints that a definition can name", (*call).listEndpoints, ""),
		route(viewer, "GET /v1/dead-letters", "Gives a page of dead letters, oldest first", (*call).listDeadLetters, "limit after origin bridge reason id"),
		route(viewer, "GET /v1/dead-letters/{id}", "Gives one dead letter", (*call).showDeadLetter, ""),

		route(admin, "POST /v1/queues/{queue}/purge", "Discards a queue's messages", (*call).purge, "selector").guarded(),
		route(admin, "POST /v1/queues/{queue}/move", "Moves a queue's messages", (*call).move, "to selector").guarded(),
		route(admin, "POST /v1/queues/{queue}/pause", "Pauses a queue", then((*call).pause, (*call).showQueue), "incoming outgoing"),
		route(admin, "POST /v1/queues/{queue}/resume", "Resumes a queue", then((*call).resume, (*call).showQueue), "incoming outgoing"),
		route(admin, "DELETE /v1/queues/{queue}", "Deletes a queue that is not in the config", (*call).deleteDestination, "force").guarded(),
		route(admin, "POST /v1/topics/{topic}/purge", "Discards a subscription's messages", (*call).purge, "selector subscription").guarded(),
		route(admin, "POST /v1/topics/{topic}/move", "Moves a subscription's messages", (*call).move, "to selector subscription").guarded(),
		route(admin, "POST /v1/topics/{topic}/pause", "Pauses a topic", then((*call).pause, (*call).showTopic), "incoming outgoing"),
		route(admin, "POST /v1/topics/{topic}/resume", "Resumes a topic", then((*call).resume, (*call).showTopic), "incoming outgoing"),
		route(admin, "DELETE /v1/topics/{topic}", "Deletes a topic that is not in the config", (*call).deleteDestination, "force").guarded(),
		route(admin, "DELETE /v1/topics/{topic}/subscriptions/{subscription}", "Deletes a subscription with its messages", (*call).unsubscribe, "").guarded(),
		route(admin, "POST /v1/saf/{imported}/pause", "Pauses an imported destination", then((*call).pause, (*call).showImported), "incoming forwarding"),
		route(admin, "POST /v1/saf/{imported}/resume", "Resumes an imported destination", then((*call).resume, (*call).showImported), "incoming forwarding"),
		route(admin, "POST /v1/saf/{imported}/move", "Moves an imported destination's messages", (*call).moveImported, "to force").guarded(),
		route(admin, "POST /v1/saf/{imported}/resolve", "Settles an imported destination's doubt", then((*call).resolve, (*call).showImported), "decision").guarded(),
		route(admin, "POST /v1/saf/{imported}/retry", "Ends an imported destination's wait for its next try", then((*call).retry, (*call).showImported), ""),
		route(admin, "DELETE /v1/saf/{imported}", "Deletes an imported destination that is not in the config", (*call).delete, "force").guarded(),
		route(admin, "POST /v1/bridges/{bridge}/resolve", "Settles a bridge's doubt", then((*call).resolve, (*call).showBridge), "decision").guarded(),
		route(admin, "POST /v1/bridges/{bridge}/stop", "Stops a bridge, through restarts", (*call).stopBridge, ""),
		route(admin, "POST /v1/bridges/{bridge}/start", "Starts a bridge", (*call).startBridge, ""),
		route(admin, "POST /v1/bridges/{bridge}/retry", "Ends a bridge's wait for its next try", then((*call).retry, (*call).showBridge), ""),
		route(admin, "POST /v1/bridges/{bridge}/drain", "Has a bridge take no more, empty its journal and stop", (*call).drainBridge, ""),
		route(admin, "POST /v1/bridges/{bridge}/rewind", "Has a bridge read its log again from a time", (*call).rewind, "to").guarded(),
		route(admin, "POST /v1/bridges/{bridge}/clone", "Stores a stopped copy of a bridge", (*call).cloneBridge, "name").guarded(),
		route(admin, "POST /v1/bridges", "Stores a bridge", (*call).createBridge, "").withBody(api.Draft{}).guarded(),
		route(admin, "PUT /v1/bridges/{bridge}", "Replaces a stored bridge's definition", (*call).editBridge, "").withBody(api.Draft{}).guarded(),
		route(admin, "DELETE /v1/bridges/{bridge}", "Deletes a bridge with its subscription and bookkeeping", (*call).delete, "force").guarded(),
		route(admin, "POST /v1/bridge-checks", "Says which guarantee a definition would keep", (*call).checkBridge, "").withBody(api.Draft{}),
		route(admin, "POST /v1/dead-letters/replay", "Sends dead letters back, or to a queue", (*call).replayDeadLetters, letters+" to").guarded(),
		route(admin, "POST /v1/dead-letters/purge", "Deletes dead letters", (*call).purgeDeadLetters, letters).guarded(),
		route(admin, "POST /v1/cluster/migrate", "Moves a bridge, a destination or a part of one to a member", (*call).migrate, "name member"),
		route(admin, "DELETE /v1/cluster/members/{member}", "Forgets a member that is gone for good", then((*call).forgetMember, (*call).showCluster), ""),
		route(admin, "POST /v1/reload", "Applies the config file", (*call).reload, "dry_run"),
	}
}

func route[T any](role access.Role, pattern, summary string, answer func(*call) (T, error), params string) Route {
	method, path, _ := strings.Cut(pattern, " ")
	return Route{
		Method: method, Path: path, Role: role, Params: strings.Fields(params), summary: summary,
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
