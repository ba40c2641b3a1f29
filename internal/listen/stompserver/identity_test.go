package stompserver

import (
	"strings"
	"testing"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/queues"
)

// relay puts messages in queue q as a bridge does.
func (f *fixture) relay(messages ...message.Message) {
	f.t.Helper()
	bridge, err := f.broker.NewRelay()
	must(f.t, err)
	must(f.t, bridge.Send(f.t.Context(), queues.Queue("q"), messages...))
}

func TestMessagesWithNoIDAreToldApartAndKeepTheirMessageIDs(t *testing.T) {
	f := start(t)
	f.relay(message.Message{Body: []byte("twin")}, message.Message{Body: []byte("twin")})
	c := f.connect()
	var ids [][2]string
	for _, how := range []string{" browser:true", "", ""} {
		c.do(subscribe+how, "")
		ids = append(ids, [2]string{c.receive("twin").Get("message-id"), c.receive("twin").Get("message-id")})
		if how != "" {
			c.receive("")
		}
		c.do("UNSUBSCRIBE id:s", "")
	}
	if ids[0][0] == ids[0][1] || ids[0] != ids[1] || ids[1] != ids[2] {
		t.Errorf("the message-ids are %q", ids)
	}
}

func TestTextFromAnotherBrokerIsDeliveredAsTextAndBytesAsBytes(t *testing.T) {
	for how, want := range map[string][3]string{"": {"", "2", "2"}, "detect-text:false": {"2", "2", "2"}} {
		f := start(t)
		f.relay(message.Message{Body: []byte("{}"), ContentType: "application/json"})
		c := f.connect()
		c.do(send+" content-length:2", "{}")
		c.do(send+" content-length:2 ferry-id:order-1", "{}")
		c.do(strings.TrimSpace(subscribe+" "+how), "")
		for i, length := range want {
			if got := c.receive("{}").Get("content-length"); got != length {
				t.Errorf("with %q, message %d has the content-length %q", how, i, got)
			}
		}
	}
}

func TestOldClientsAcknowledgeTheRightOneOfTwoWithOneID(t *testing.T) {
	for _, version := range []string{"1.0", "1.1"} {
		f := start(t)
		c := f.connect("accept-version:" + version)
		c.do(send+" ferry-id:same", "1")
		c.do(send+" ferry-id:same", "2")
		c.do(subscribe, "")
		c.receive("1")
		c.do("ACK subscription:s message-id:"+c.receive("2").Get("message-id"), "")
		f.expectStored("1")
	}
}
