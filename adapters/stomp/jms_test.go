package stomp

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/testing/testpeer/activemqpeer"
	"github.com/ferry/ferry/internal/wire/stomp"
	"github.com/ferry/ferry/qos"
)

func TestJavaClientsExchangeTextBytesAndMaps(t *testing.T) {
	r, from, to := newRig(t), activemqpeer.Name("q"), activemqpeer.Name("q")
	letters := []activemqpeer.JMS{
		{Kind: "text", Text: "größe 😀 \x00 <map/>"},
		{Kind: "bytes", Bytes: []byte{0, 1, 0xff}},
		{Kind: "bytes"},
		{Kind: "map", Map: map[string]string{
			"name": "String:<größe> &", "count": "Integer:3", "big": "Long:5000000000", "ratio": "Double:0.5", "vip": "Boolean:true",
		}},
	}
	for i := range letters {
		l := &letters[i]
		l.Priority, l.TTL, l.CorrelationID, l.ReplyTo, l.Type = 7, 3_600_000, "c:1", "queue://replies", "order"
		l.Properties = map[string]string{"region": "String:eu", "count": "Integer:3"}
	}
	sent := r.SendJMS(t, from, letters...)
	taken := r.take(r.source(r.link("maps=true&queue="+from)), ample, len(sent))
	for i, kind := range []message.BodyKind{message.TextBody, message.BytesBody, message.BytesBody, message.MapBody} {
		want := message.Message{
			ID: sent[i].ID, Timestamp: time.UnixMilli(sent[i].Timestamp), Expires: time.UnixMilli(sent[i].Expiration), Priority: new(uint8(7)),
			CorrelationID: "c:1", ReplyTo: "/queue/replies", Type: "order", BodyKind: kind, Body: taken[i].Body, Native: taken[i].Native,
			Properties: message.Map{{Name: "count", Value: message.Untyped("3")}, {Name: "region", Value: message.Untyped("eu")}},
		}
		if diff := differences(want, taken[i]); diff != "" {
			t.Error(diff)
		}
	}
	r.wantBodies(bodiesOf(taken[:3]), []string{letters[0].Text, "\x00\x01\xff", ""})

	r.send(r.target(r.link("maps=true&queue="+to), qos.ExactlyOnce), taken...)
	for i, got := range r.ReceiveJMS(t, to, "", len(sent)) {
		want := sent[i]
		want.Properties = map[string]string{"region": "String:eu", "count": "String:3", stomp.IDHeader: "String:" + want.ID}
		if want.Kind == "map" {
			want.Properties[transformation] = "String:" + mapAsXML
		}
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.IgnoreFields(got, "ID", "TTL", "DeliveryCount")); diff != "" {
			t.Error(diff)
		}
	}
}

func TestBodiesThatSTOMPCannotCarryGoWholeToTheDeadLetterQueue(t *testing.T) {
	r, tag := newRig(t), activemqpeer.Name("tag")
	plain, converting, topic, forwarding := activemqpeer.Name("q"), activemqpeer.Name("q"), activemqpeer.Name("t"), activemqpeer.Name("q")
	letters := []activemqpeer.JMS{
		{Kind: "stream", Text: "s"}, {Kind: "text", Text: "before"}, {Kind: "object", Text: "o"},
		{Kind: "map", Map: map[string]string{"a": "Integer:1"}}, {Kind: "text", Text: "after"}, {Kind: "stream", Text: "last"},
	}
	for i := range letters {
		letters[i].CorrelationID = tag
	}
	for _, c := range []struct {
		query, destination string
		forwarded          int
	}{{"queue=" + plain, plain + "," + forwarding, 2}, {"maps=true&queue=" + converting, converting, 3}, {"topic=" + topic, "topic://" + topic, 2}} {
		s := r.source(r.link(c.query))
		r.SendJMS(t, c.destination, letters...)
		taken := r.take(s, ample, c.forwarded)
		for rest := r.drain(s); ; rest = r.drain(s) {
			if r.ack(rest); r.backlog(s) == 0 {
				break
			}
			r.ack(r.receive(s, ample))
		}
		r.wantBodies(slices.Delete(bodiesOf(taken), 1, c.forwarded-1), []string{"before", "after"})
	}
	var got []string
	for _, l := range r.ReceiveJMS(t, deadLetterQueue, "JMSCorrelationID = '"+tag+"'", 11) {
		got = append(got, l.Kind+" "+l.Text+l.Map["a"])
	}
	all := []string{"stream s", "object o", "map Integer:1", "stream last"}
	r.wantBodies(got, slices.Concat(all, all[:2], all[3:], all))
	if !strings.Contains(r.warned(), "dead-letter queue") || !strings.Contains(r.warned(), topic) {
		t.Errorf("the warnings are: %s", r.warned())
	}
	r.wantBodies(bodiesOf(r.take(r.source(r.link("empty_bodies=forward&queue="+forwarding)), ample, 6)), []string{"", "before", "", "", "after", ""})
}
