package instance

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/testing/testnet"
	"github.com/ferry/ferry/internal/testing/testpeer/pgpeer"
)

// startPair has member b, which founds the cluster, reach member a through a proxy.
func startPair(t *testing.T, lines ...string) (*crew, *testnet.Proxy) {
	t.Parallel()
	w := &crew{t: t, url: pgpeer.URL(t), lines: lines}
	w.b, w.a = w.join("b"), w.prepare("a")
	proxy := testnet.NewProxy(t, w.a.address)
	w.a.head = strings.Replace(w.a.head, "lease:", fmt.Sprintf("advertise: %q, lease:", proxy.Address), 1)
	w.run(w.a)
	w.settle(w.a, w.b)
	return w, proxy
}

func (w *crew) sql(statement string) {
	_, err := pgpeer.Connect(w.t, w.url).Exec(w.t.Context(), statement)
	w.a.must(err)
}

func (r *rig) bury(queue string) {
	r.t.Helper()
	r.want(200, "count", "POST /v1/receipts/"+r.receive("queues/"+queue, "max=100").Receipt+"/release")
	r.receive("queues/"+queue, "")
}

func TestABatchWhoseAnswerIsLostIsNotAcknowledgedLazily(t *testing.T) {
	w, proxy := startPair(t, "queues: {q: {placement: {members: [a]}}}")
	session, err := w.b.broker.NewSession(queues.SessionOptions{Mode: queues.DupsOK})
	w.b.must(err)
	defer session.Close()
	consumer, err := session.Consume(queues.Queue("q"), queues.ConsumerOptions{})
	w.b.must(err)
	w.a.send("queues/q", "1")
	proxy.HoldAnswers()
	received := make(chan []queues.Delivery)
	go func() {
		batch, _ := consumer.ReceiveWithin(t.Context(), queues.Limit{Wait: 20 * time.Second}, nil)
		received <- batch
	}()
	w.a.await(`"in_flight":1`, "/v1/queues/q")
	proxy.Cut()
	if batch := <-received; len(batch) != 1 {
		t.Fatalf("got %d messages", len(batch))
	}
	consumer.Close()
	w.a.expect("q")
}

func TestAReplayWhoseAnswerIsLostRepeatsNothing(t *testing.T) {
	w, proxy := startPair(t, "queues: {in: {redelivery: {limit: 0}}, out: {placement: {members: [a]}}}")
	w.b.send("queues/in", "1", "2")
	w.b.bury("in")
	// The first commit of the replay is slow, and tells of itself.
	w.sql(`CREATE SEQUENCE tries;
		CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			IF NEW.key = 'dead-removed'::bytea THEN PERFORM pg_sleep(1) WHERE nextval('tries') = 1; END IF; RETURN NEW; END $$;
		CREATE TRIGGER dawdle BEFORE INSERT ON ferry_entries FOR EACH ROW EXECUTE FUNCTION dawdle()`)
	done := make(chan struct{})
	go func() {
		defer close(done)
		w.b.want(200, "replayed", "POST /v1/dead-letters/replay?all=true&to=queue:out")
	}()
	w.sql(`DO $$ BEGIN FOR i IN 1 .. 3000 LOOP EXIT WHEN (SELECT is_called FROM tries); PERFORM pg_sleep(0.01); END LOOP; END $$`)
	proxy.Cut()
	<-done
	w.a.equal(w.a.drain("queues/out", "", 2)[""], "12")
}

func TestAMemberThatLosesEveryAssignmentAtOnceTakesThemUpAgain(t *testing.T) {
	w := startCrew(t, "queues: {in: {}, out: {}}", "bridges: {x: {source: 'queue:in', target: 'queue:out'}}")
	for _, body := range "12345" {
		w.a.key = string(body)
		for status := 0; status != 200; time.Sleep(10 * time.Millisecond) {
			status, _ = w.a.do("POST /v1/queues/in/messages " + round(string(body)))
		}
		w.sql(`UPDATE ferry_posts SET epoch = epoch + 1; UPDATE ferry_leases SET epoch = epoch + 1 WHERE post IS NOT NULL`)
	}
	w.b.await(`"forwarded":100`, "/v1/bridges/x")
	w.b.await(`"messages":100,`, "/v1/queues/out")
}

func TestASubscriptionThatIsNotDurableGoesOnAfterItsTopicHasMoved(t *testing.T) {
	w := startCrew(t, "topics: {t: {placement: {preferred: a}}}")
	const query = "subscription=s&durable=false"
	w.c.receive("topics/t", query)
	w.c.migrate("t", "b")
	w.c.receive("topics/t", query)
	w.c.send("topics/t", "1")
	w.c.equal(w.c.drain("topics/t", query, 1)[""], "1")
}

func TestAMoveStopsAtWhatItsTargetRefusesAndSaysWhatWaits(t *testing.T) {
	w := startCrew(t, "queues: {in: {error_destination: 'queue:small', redelivery: {limit: 0}}, small: {max_message_size: 1KiB, quota: {messages: 1}, send_timeout: 10ms}}")
	w.c.send("queues/in", strings.Repeat("x", 5000))
	w.c.want(413, "max_message_size", "POST /v1/queues/in/move?to=queue:small")
	w.c.want(200, `"count":1`, "POST /v1/queues/in/purge")
	w.c.send("queues/small", "1")
	w.c.send("queues/in", "2")
	w.c.want(429, "at its quota", "POST /v1/queues/in/move?to=queue:small")
	w.c.bury("in")
	w.a.await("messages that have left queue:in wait to enter queue:small: it has no room", "/v1/status")
	w.b.equal(w.b.drain("queues/small", "", 2)[""], "12")
	w.a.await(`"warnings":[]`, "/v1/cluster")
}

func TestReplayedLettersJoinTheirUnitsOfOrder(t *testing.T) {
	w := startCrew(t, "queues: {in: {redelivery: {limit: 0}}, d: {distribution: distributed}}")
	w.a.want(200, "ids", "POST /v1/queues/in/messages "+round("1"))
	w.a.bury("in")
	w.a.want(200, `"replayed":20`, "POST /v1/dead-letters/replay?all=true&to=queue:d")
	w.a.want(200, "ids", "POST /v1/queues/d/messages "+round("2"))
	w.b.expectRounds("queues/d", "", "12")
	w.b.want(400, "send to queue:d", `POST /v1/queues/d~1/messages [{}]`)
}

func TestARepeatIsNotRefusedForTheRoomThatItsFirstTryTook(t *testing.T) {
	w := startCrew(t, "queues: {a: {quota: {messages: 1}, send_timeout: 0s}, z: {}}")
	const request = `POST /v1/transactions {"sends": [{"queue": "z", "messages": [{}]}, {"queue": "a", "messages": [{}]}]}`
	w.a.key = "k"
	w.a.want(200, "ids", request)
	w.a.want(200, `"repeated":true`, request)
}

func TestAMemberThatCannotBeReachedIsReported(t *testing.T) {
	t.Parallel()
	w := &crew{t: t, url: pgpeer.URL(t)}
	w.a, w.b = w.prepare("a"), w.prepare("b")
	w.a.head = strings.Replace(w.a.head, "lease: 30s", "lease: 2s", 1)
	w.b.head = strings.Replace(w.b.head, "lease: 30s", fmt.Sprintf("lease: 2s, advertise: %q", w.b.closed), 1)
	w.run(w.a)
	w.run(w.b).await("from member a: member b cannot be reached at $CLOSED", "/v1/cluster")
}
