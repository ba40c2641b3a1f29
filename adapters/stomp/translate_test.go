package stomp

import (
	"bytes"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/testing/testpeer/activemqpeer"
	"github.com/ferry/ferry/internal/testing/testpeer/messagegen"
	"github.com/ferry/ferry/internal/wire/stomp"
	"github.com/ferry/ferry/qos"
)

// differences overlooks the delivery count, and that plain text comes back untyped.
func differences(want, got message.Message) string {
	for _, m := range []*message.Message{&want, &got} {
		m.DeliveryCount, m.Properties = 0, slices.Clone(m.Properties)
		for i, p := range m.Properties {
			if text, ok := p.Value.(message.String); ok {
				m.Properties[i].Value = message.Untyped(text)
			}
		}
	}
	return messagegen.Diff(want, got)
}

func TestAnyMessageSurvivesATripThroughTheBroker(t *testing.T) {
	r, queue := newRig(t), activemqpeer.Name("q")
	link := r.link("queue=" + queue)
	target, s := r.target(link, qos.DuplicateOkay), r.source(link)
	rapid.Check(t, func(t *rapid.T) {
		m := messagegen.Message().Draw(t, "message")
		if !m.Expires.IsZero() {
			m.Expires = m.Expires.AddDate(300, 0, 0)
		}
		m.Hops = rapid.StringMatching(`[a-z0-9.]{0,20}`).Draw(t, "hops")
		r.send(target, m)
		if diff := differences(m, r.take(s, ample, 1)[0]); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestMessageFromActiveMQArrivesAsItLeft(t *testing.T) {
	r, from, to, twin := newRig(t), activemqpeer.Name("q"), activemqpeer.Name("q"), activemqpeer.Name("q")
	full := map[string]string{
		"correlation-id": "a:b\\c\r\n", "reply-to": "/queue/replies", "type": "order", "content-type": "text/plain", "priority": "0",
		"expires": "4102444800000", "timestamp": "1700000000123", "zone": " größe ", "amount": "", "Region": "eu",
	}
	sent := []activemqpeer.Message{
		{Headers: full, Body: "größe", Text: true}, {Headers: full, Body: "\x00\xff"}, {Headers: full}, {Headers: full, Text: true},
		{Headers: map[string]string{"timestamp": "1"}, Body: "text"},
	}
	for _, queue := range []string{from, twin} {
		r.PublishMany(t, "/queue/"+queue, len(sent), func(i int) activemqpeer.Message { return sent[i] })
	}
	taken := r.take(r.source(r.link("queue="+from)), ample, len(sent))
	r.send(r.target(r.link("queue="+to), qos.ExactlyOnce), taken...)
	want, got := r.ReadAll(t, twin), r.ReadAll(t, to)
	for i := range got {
		want[i].Headers[stomp.IDHeader] = taken[i].ID
		for _, headers := range []map[string]string{want[i].Headers, got[i].Headers} {
			maps.DeleteFunc(headers, func(name, _ string) bool { return name == "message-id" || name == "ack" || name == "destination" })
		}
	}
	if diff := cmp.Diff(want, got); diff != "" || r.warned() != "" {
		t.Error(diff, r.warned())
	}
}

func TestFieldsAndPropertiesArePlainHeaders(t *testing.T) {
	r, queue := newRig(t), activemqpeer.Name("q")
	r.send(r.target(r.link("queue="+queue), qos.ExactlyOnce), message.Message{
		ID: "order-1", Hops: "a.b", Priority: new(uint8(200)), Transient: true, ReplyTo: "_INBOX.1", Expires: time.Unix(4102444800, 1),
		Properties: message.Map{{Name: "count", Value: message.Int32(3)}, {Name: "count", Value: message.Int32(4)}},
	})
	got := r.ReadAll(t, queue)[0]
	for name, want := range map[string]string{
		stomp.IDHeader: "order-1", message.HopsHeader: "a.b", "priority": "9", "persistent": "", "reply-to": "_INBOX.1", "expires": "4102444800001", "count": "3",
	} {
		if got.Headers[name] != want {
			t.Errorf("%s is %q, want %q", name, got.Headers[name], want)
		}
	}
}

func TestJavaTextConvertsBothWays(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := []byte(rapid.String().Draw(t, "text") + "😀")
		if back, ok := fromJavaText(toJavaText(text)); !ok || !bytes.Equal(back, text) {
			t.Fatalf("it came back as %q", back)
		}
		junk := rapid.SliceOf(rapid.SampledFrom([]byte{0xed, 0xa0, 0xb8, 0x80, 0xc0, 0xf0, 0x9f, 'a'})).Draw(t, "junk")
		if text, ok := fromJavaText(junk); ok && !bytes.Equal(toJavaText(text), junk) {
			t.Fatalf("junk was altered to %q", text)
		}
	})
}

func TestOnlyAPlainMapIsHandedToTheBrokerToConvert(t *testing.T) {
	for body, want := range map[string]bool{
		"<map/>": true, "<map><entry><string>a</string><int>1</int></entry></map>": true,
		`{"a": 1}`: false, "<map><entry>": false, "<map></map><map></map>": false, "<map><java.io.File/></map>": false,
		`<map><entry class="java.io.File"/></map>`: false, "<map><!DOCTYPE x></map>": false,
	} {
		f := toFrame(&message.Message{Body: []byte(body), BodyKind: message.MapBody}, place{queue: "q", maps: true}, time.Now())
		if got := f.Get(transformation) != ""; got != want || fromFrame(f).BodyKind != message.MapBody {
			t.Errorf("%s: converted is %v, and it is read back as kind %d", body, got, fromFrame(f).BodyKind)
		}
	}
}
