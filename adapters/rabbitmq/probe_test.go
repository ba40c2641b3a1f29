package rabbitmq

import (
	"errors"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/testing/testpeer/rabbitpeer"
)

// asReader gives the link a user with only the documented rights on its source queue.
func (r *rig) asReader() {
	user := rabbitpeer.Name("reader")
	r.AddUser(r.T, user, "secret", `^ferry\.`, `^(ferry\.|amq\.default$)`, ".*")
	r.link.Endpoint.Login = parse(r, "amqp://"+user+":secret@"+r.Address).Login
}

func wantUnfit(t testing.TB, err error, words ...string) {
	t.Helper()
	if wantError(t, err, words...); !errors.As(err, new(adapters.UnfitError)) {
		t.Errorf("it is not refused as unfit: %v", err)
	}
}

func TestTheReadRightShowsAQueuesTypeAndAStreamIsRefused(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		r.use("queue=none")
		r.asReader()
		for _, kind := range []string{classicQueue, quorumQueue, "stream"} {
			for _, padding := range []int{0, 200} {
				queue := rabbitpeer.Name(kind) + strings.Repeat("x", padding)
				r.DeclareQueue(r.T, queue, kind, nil)
				r.Publish(r.T, "", queue, numbered(0))
				r.link.Endpoint.Params["queue"] = queue
				s, err := r.adapter.OpenSource(r.ctx, r.link)
				if kind == "stream" {
					wantUnfit(r, err, queue, "is a stream")
					continue
				}
				r.must(err)
				if r.must(s.Close()); padding == 0 {
					r.want(s.(*source).queueType, kind)
				}
				if r.Read(r.T, queue, 1)[0].Redelivered {
					r.Errorf("opening a %s queue took a message", kind)
				}
			}
		}
	})
}

// No release that refuses a passive declare is among the test peers, so this has only its words.
func TestARefusedPassiveDeclareNamesTheRightToGive(t *testing.T) {
	refused := &amqp.Error{Server: true, Code: amqp.AccessRefused, Reason: "ACCESS_REFUSED - configure access to queue 'q' in vhost '/' refused for user 'ferry'"}
	wantUnfit(t, explainRights(reasonOf(refused)), "queue 'q'", "write right on a target", "4.2.6 and 4.3.0")
}
