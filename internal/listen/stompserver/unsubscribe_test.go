package stompserver

import (
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/queues/provider"
)

const billing = " activemq.subscriptionName:billing"

// billingOnTwoTopics has 2 messages in the subscription to a, whose id is a, and 3 in that to b.
func billingOnTwoTopics(t *testing.T, changes ...func(*setup)) (*fixture, *peer) {
	f := start(t, changes...)
	c := f.connect("client-id:c")
	for topic, count := range map[string]int{"a": 2, "b": 3} {
		c.do("SUBSCRIBE ack:client id:"+topic+" destination:/topic/"+topic+billing, "")
		for range count {
			c.do("SEND destination:/topic/"+topic, topic)
		}
	}
	return f, c
}

// expectBilling takes -1 for a subscription that is gone.
func (f *fixture) expectBilling(onA, onB int64) {
	f.t.Helper()
	for topic, want := range map[string]int64{"a": onA, "b": onB} {
		got := int64(-1)
		status, _ := f.broker.Status(queues.Topic(topic))
		if backlog := backlogOf(status, "c:billing"); backlog != nil {
			got = backlog.Messages
		}
		if got != want {
			f.t.Errorf("the subscription to %s holds %d, want %d", topic, got, want)
		}
	}
}

func TestUnsubscribeDeletesOnlyTheSubscriptionThatItNames(t *testing.T) {
	for _, names := range []string{"id:a", "destination:/topic/a", "id:a destination:/topic/a", "id:none destination:/topic/a"} {
		t.Run(names, func(t *testing.T) {
			f, c := billingOnTwoTopics(t)
			c.do("UNSUBSCRIBE "+names+billing, "")
			f.expectBilling(-1, 3)
			c.refused("UNSUBSCRIBE destination:/topic/a"+billing, "", "No durable subscription exists")
			c.do("UNSUBSCRIBE id:b", "") // it was still open
			f.expectBilling(-1, 3)
		})
	}
}

func TestAnAmbiguousUnsubscribeIsRefusedWithTheFix(t *testing.T) {
	f, c := billingOnTwoTopics(t)
	c.refused("UNSUBSCRIBE id:none"+billing, "", "none was deleted; add the destination header, such as /topic/a or /topic/b")
	c.refused("UNSUBSCRIBE id:b destination:/topic/a"+billing, "", "of one SUBSCRIBE")
	c.refused("UNSUBSCRIBE id:a destination:a"+billing, "", "/topic/NAME")
	c.do("UNSUBSCRIBE id:a", "")
	c.do("UNSUBSCRIBE id:b", "")
	c.refused("UNSUBSCRIBE id:a"+billing, "", "add the destination header")
	f.expectBilling(2, 3)
	c.do("UNSUBSCRIBE id:a destination:/topic/a"+billing, "")
	c.do("UNSUBSCRIBE id:none"+billing, "")
	f.expectBilling(-1, -1)
}

// partlyAway stands in for a cluster in which the member with topic a is away.
type partlyAway struct{ provider.Broker }

func (b partlyAway) Census() (known, unavailable []queues.Status) {
	all, _ := b.Broker.Census()
	return all[1:], all[:1]
}

func TestAnUnsubscribeThatMayMeanAnUnavailableTopicIsRefused(t *testing.T) {
	f, c := billingOnTwoTopics(t, func(s *setup) { s.hub = func(b provider.Broker) provider.Broker { return partlyAway{b} } })
	c.refused("UNSUBSCRIBE id:none"+billing, "", "/topic/a is unavailable")
	f.expectBilling(2, 3)
}

type sharedText struct {
	sync.Mutex
	strings.Builder
}

func (s *sharedText) Write(p []byte) (int, error) {
	s.Lock()
	defer s.Unlock()
	return s.Builder.Write(p)
}

func TestAnUnsubscribeIsAuditedWithWhatItDiscards(t *testing.T) {
	var log sharedText
	f := start(t, func(s *setup) { s.log = slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelError}) })
	c := f.connect("client-id:c")
	c.do("SUBSCRIBE id:s ack:client destination:/topic/a"+billing, "")
	for range 3 {
		c.do("SEND destination:/topic/a", "m")
	}
	c.post("ACK id:"+c.receive("m").Get("ack"), "")
	c.do("UNSUBSCRIBE id:s"+billing, "")
	log.Lock()
	defer log.Unlock()
	if want := `action="STOMP UNSUBSCRIBE" on=/topic/a subscription=c:billing outcome=done messages=2`; !strings.Contains(log.String(), want) {
		t.Errorf("the log has %q, want %q in it", log.String(), want)
	}
}

func backlogOf(s queues.Status, subscription string) *queues.Backlog {
	if i := slices.IndexFunc(s.Backlogs, func(b queues.Backlog) bool { return b.Subscription == subscription }); i >= 0 {
		return &s.Backlogs[i]
	}
	return nil
}
