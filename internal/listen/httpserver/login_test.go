package httpserver

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/client/access"
	"github.com/ferry/ferry/internal/queues"
)

func withUsers(s *setup) {
	for _, u := range []access.User{
		{Name: "client", Send: []string{"*"}, Receive: []string{"*"}},
		{Name: "viewer", Role: access.Viewer, Send: []string{"*"}, Receive: []string{"*"}},
		{Name: "admin", Role: access.Admin},
		{Name: "shop", Send: []string{"a"}, Receive: []string{"b"}},
	} {
		u.Token = adapters.SecretText("secret-" + u.Name)
		s.users = append(s.users, u)
	}
}

func as(user string) string { return "Authorization: Bearer secret-" + user }

// roleFor says by rule, and not from the table, who may use a route.
func roleFor(route Route) access.Role {
	switch {
	case route.Path == "/v1/whoami":
		return access.Client
	case route.Path == "/v1/backup":
		return access.Admin
	case route.Method == "GET":
		return access.Viewer
	}
	for _, end := range []string{"/messages", "/transactions", "/receive", "/leave", "/ack", "/release"} {
		if strings.HasSuffix(route.Path, end) {
			return access.Client
		}
	}
	return access.Admin
}

// exampleOf gives a request for what the rig has.
func exampleOf(route Route) string {
	names := strings.NewReplacer("{queue}", "a", "{topic}", "t", "{subscription}", "s", "{imported}", "hq", "{bridge}", "orders", "{receipt}", "r")
	return names.Replace(route.pattern())
}

func TestEveryRouteAnswersOnlyItsRoles(t *testing.T) {
	r := start(t, withUsers)
	r.addStopped()
	for _, route := range Routes() {
		line := exampleOf(route)
		if route.Path == "/healthz" || route.Path == "/readyz" {
			r.want(200, "", line)
			continue
		}
		r.want(401, "has users", line)
		if a := r.want(401, "not that of a user", line, as("nobody")); a.header.Get("WWW-Authenticate") == "" {
			t.Errorf("%s: no challenge", line)
		}
		for role := access.Client; role <= access.Admin; role++ {
			a := r.do(line, as(role.String()))
			if (a.status == 403) != (role < roleFor(route)) || a.status == 401 || a.status >= 500 || strings.Contains(a.text, "no route") {
				t.Errorf("%s as %s: %d %s", line, role, a.status, a.text)
			}
		}
	}
}

func TestAClientReachesOnlyItsDestinationsKeysAndReceipts(t *testing.T) {
	r := start(t, withUsers)
	r.send("a", "1", as("shop"), "Idempotency-Key: k")
	r.send("a", "2", as("client"), "Idempotency-Key: k")
	r.want(403, "users.shop.send", "POST /v1/queues/b/messages "+batch("x"), as("shop"))
	r.want(403, "users.shop.send", `POST /v1/transactions {"sends":[{"queue":"a","messages":[{}]},{"queue":"b","messages":[{}]}]}`, as("shop"))
	r.want(403, "users.shop.receive", "POST /v1/queues/a/receive", as("shop"))
	r.want(403, "users.shop.receive", "POST /v1/topics/t/receive?subscription=s", as("shop"))
	receipt := r.receives("1", "queues/a/receive", as("client"))
	r.want(403, "another user's", "POST /v1/receipts/"+receipt+"/ack", as("shop"))
	r.want(403, "another user's", `POST /v1/transactions {"acks":["`+receipt+`"]}`, as("admin"))
	r.holds("a", "1 2")
	r.want(200, "", "POST /v1/receipts/"+receipt+"/ack", as("client"))
}

func TestWithUsersAnyHostNamePassesButNoOtherOrigin(t *testing.T) {
	r := start(t, withUsers)
	basic := func(login string) string {
		return "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(login))
	}
	r.want(200, "", "GET /v1/status", basic("viewer:secret-viewer"), "Host: ferry.example")
	r.want(401, "", "GET /v1/status", basic("admin:secret-viewer"))
	r.want(403, "another origin", "POST /v1/queues/a/purge", basic("admin:secret-admin"), "Sec-Fetch-Site: cross-site")
}

func TestTheLinkIsOutsideTheHostCheck(t *testing.T) {
	start(t).want(200, "the link", "POST /link/v1", "Host: ferry.example")
}

func TestAClientReachesOnlyItsOwnSubscriptions(t *testing.T) {
	r := start(t, withUsers)
	const receive = "topics/t/receive?ack=auto&subscription="
	bridge := must(r.broker.NewRelay())
	must(bridge.Consume(queues.Topic("t"), queues.ConsumerOptions{Subscription: "link.shop.prices", Durable: true})).Close()
	r.receives("", receive+"s", as("client"))
	r.want(200, "", "POST /v1/topics/t/messages "+batch("1 2"), as("client"))
	for _, name := range []string{"s", "client/s", "link.shop.prices"} {
		r.receives("", receive+name, as("viewer"))
	}
	r.receives("1", receive+"s", as("client"))
	r.receives("2", receive+"client/s", as("admin"))

	r.receives("", receive+"passing&durable=false", as("client"))
	r.want(200, "", "GET /v1/topics/t/subscriptions/client%2Fpassing", as("admin"))
	r.want(200, "", "POST /v1/topics/t/leave?subscription=passing", as("client"))
	r.want(404, "no subscription", "GET /v1/topics/t/subscriptions/client%2Fpassing", as("admin"))
}
