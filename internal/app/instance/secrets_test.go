package instance

import (
	"strings"
	"testing"

	"github.com/ferry/ferry/internal/store"
)

func TestNoVariableOfALoginReachesTheStore(t *testing.T) {
	r := start(t, "providers: {far: {url: 'nats://$CLOSED', user: ann, password: '${UNSET:-hush}'}}", "bridges:",
		"  own: {source: 'queue:a', target: 'nats://ann:${UNSET:-hush}@$CLOSED?subject=s'}",
		"  token: {source: 'queue:b', target: 'nats://${UNSET:-hush}@$CLOSED?subject=s'}",
		"  named: {source: 'queue:c', target: {provider: far, subject: s}}")
	r.want(400, "provider", "POST /v1/bridges/own/clone?name=x")
	r.want(200, "cloned by", "POST /v1/bridges/named/clone?name=x")
	var all string
	r.must(r.Store.Scan(store.Prefix("roster/"), func(_ string, value []byte) bool {
		all += string(value)
		return true
	}))
	if strings.Contains(all, "hush") || !strings.Contains(all, `"token"`) {
		t.Errorf("the records are %q", all)
	}
}

func TestAnOpenReceiveEndsWithItsUsersRight(t *testing.T) {
	const users = "queues: {q: {}}\nusers: {root: {token: hush-root, role: admin}"
	for ann, status := range map[string]int{"}": 401, ", ann: {token: hush-ann, receive: [other]}}": 403} {
		t.Run("", func(t *testing.T) {
			r := start(t, users+", ann: {token: hush-ann, receive: [q]}}")
			r.token = "hush-root"
			client, done := &rig{t: t, address: r.address, closed: r.closed, token: "hush-ann"}, make(chan struct{})
			go func() {
				defer close(done)
				client.want(status, "", "POST /v1/queues/q/receive?ack=auto&wait=20s")
			}()
			r.await(`"consumers":1`, "/v1/queues/q")
			r.reload(users + ann)
			r.send("queues/q", "1")
			<-done
			r.expect("q", "1")
		})
	}
}
