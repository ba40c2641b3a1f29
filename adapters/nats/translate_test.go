package nats

import (
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"pgregory.net/rapid"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/testing/testpeer/natspeer"
)

var (
	anyText = rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"", " a ", "a\r\nNats-Rollup: all", "404", "\xff\x00"}))
	anyName = rapid.OneOf(rapid.String(), rapid.SampledFrom(append([]string{
		"a", "b", "A", "Status", "Nats-Msg-Id", "Nats-Rollup", "Nats-Expected-Last-Msg-Id", "Nats-Batch-Id", "nats-ttl", message.CarryHeader,
	}, fieldHeaders[:]...)))
	// A message.String is left out: it comes back untyped.
	anyValue = rapid.Custom(func(t *rapid.T) message.Value {
		text, n := anyText.Draw(t, "text"), rapid.Int32().Draw(t, "n")
		return rapid.SampledFrom([]message.Value{
			nil, message.Untyped(text), message.Bytes(text), message.Int32(n), message.Bool(n > 0),
			message.Decimal{Digits: n, Scale: 255}, message.List{message.String(text), nil},
		}).Draw(t, "value")
	})
)

func drawMessage(t *rapid.T, subject string) *message.Message {
	m := &message.Message{Subject: subject, DeliveryCount: 1, Transient: rapid.Bool().Draw(t, "transient")}
	for _, field := range headerFields(m) {
		*field = anyText.Draw(t, "field")
	}
	m.Body = rapid.SampledFrom([][]byte{nil, {}, []byte("body")}).Draw(t, "body")
	if rapid.Bool().Draw(t, "more") {
		m.Key, m.Timestamp, m.Priority = []byte("key"), time.Unix(1e9, 5).UTC(), new(uint8(9))
	}
	for _, name := range rapid.SliceOfN(anyName, 0, 5).Draw(t, "names") {
		m.Properties = append(m.Properties, message.Property{Name: name, Value: anyValue.Draw(t, "value")})
	}
	return m
}

func TestEveryFieldSurvivesATripThroughAStream(t *testing.T) {
	_, stream := newStream(t, jetstream.StreamConfig{AllowRollup: true})
	writer, reader := newBridge(t, stream.URL()), newBridge(t, stream.URL())
	target, _ := writer.openTarget()
	source, _ := reader.openSource()
	var number uint64
	rapid.Check(t, func(t *rapid.T) {
		sent := drawMessage(t, stream.Subject)
		if err := target.Screen(sent); err != nil {
			t.Fatal(err)
		}
		number++
		writer.deliver(target, []adapters.Item{{Mark: adapters.Mark{Run: 1, Number: number}, Message: sent}})
		got := reader.take(source, 1)[0]
		message.Stamp(sent, got.Timestamp)
		if diff := cmp.Diff(*sent, got); diff != "" {
			t.Fatal(diff)
		}
	})
	if got := stream.Count(t); got != int(number) {
		t.Errorf("a header acted on the stream: it holds %d of %d messages", got, number)
	}
}

func TestScreenAgreesWithTheRealSize(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := drawMessage(t, "a")
		out := encode(m, "a", false)
		size := headerSize(out.Header) + len(out.Data) + 1
		if (room{size, size}).admit(m, "a", false, 1) != nil || (room{size - 1, size}).admit(m, "a", false, 1) == nil {
			t.Fatalf("the message takes %d bytes", size)
		}
	})
}

func TestFieldsAndPropertiesBecomePlainHeaders(t *testing.T) {
	got := encode(&message.Message{
		ID: "1", CorrelationID: "2", ContentType: "text/plain", Type: "order", ReplyTo: "replies", Body: []byte("x"),
		Properties: message.Map{{Name: "region", Value: message.String("eu")}},
	}, "a", false).Header
	want := nats.Header{
		"ferry-id": {"1"}, "Correlation-Id": {"2"}, "Content-Type": {"text/plain"}, "Message-Type": {"order"}, "Reply-To": {"replies"}, "region": {"eu"},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	empty := encode(&message.Message{Body: []byte{}, Properties: message.Map{{Name: statusHeader, Value: message.Int32(404)}}}, "a", false)
	if _, sent := empty.Header[statusHeader]; sent {
		t.Error("an empty message has a Status header, and clients would never see it")
	}
}

func TestNATSToNATSChangesOnlyFerrysAndTheServersHeaders(t *testing.T) {
	users := func(header nats.Header) nats.Header {
		header = maps.Clone(header)
		maps.DeleteFunc(header, func(name string, _ []string) bool { return isCommand(name) || strings.HasPrefix(name, "ferry-") })
		return header
	}
	rapid.Check(t, func(t *rapid.T) {
		in := &nats.Msg{Subject: "a", Data: []byte("x"), Header: nats.Header{}, Reply: rapid.SampledFrom([]string{"", "inbox"}).Draw(t, "reply")}
		for _, name := range rapid.SliceOfN(anyName.Filter(isHeaderName), 0, 8).Draw(t, "names") {
			in.Header.Add(name, headerValue(anyText.Draw(t, "value")))
		}
		m := decode(in, in.Reply)
		out := encode(&m, m.Subject, true)
		if diff := cmp.Diff(users(in.Header), users(out.Header)); diff != "" || slices.ContainsFunc(slices.Collect(maps.Keys(out.Header)), isCommand) {
			t.Fatalf("%v became %v", in.Header, out.Header)
		}
		if in.Header.Get("Reply-To") == "" && out.Reply != in.Reply {
			t.Fatalf("the reply subject became %q", out.Reply)
		}
	})
}

func TestOnlyAPublishersMessageIDIsTheID(t *testing.T) {
	ferrys := newIDPrefix(adapters.Link{Name: "ferry.a.b"}).id(adapters.Mark{Run: 1, Number: 2}, 3)
	for want, header := range map[string]nats.Header{
		"order-1": {jetstream.MsgIDHeader: {"order-1"}},
		"order-2": {jetstream.MsgIDHeader: {"other"}, idHeader: {"order-2"}},
		"":        {jetstream.MsgIDHeader: {ferrys}},
	} {
		if m := decode(&nats.Msg{Header: header}, ""); m.ID != want || m.Properties != nil || !m.Timestamp.IsZero() {
			t.Errorf("%v became %+v", header, m)
		}
	}
}

func TestAPlainMessageHasTheStreamsTimeAndNeedsNoCarry(t *testing.T) {
	peer, from := newStream(t, jetstream.StreamConfig{})
	to := peer.NewStream(t, jetstream.StreamConfig{})
	sent := []*nats.Msg{{Data: []byte("x")}, {Header: nats.Header{"region": {"eu"}}}}
	from.PublishMsgs(t, len(sent), func(i int) *nats.Msg { return sent[i] })
	reader, writer := newBridge(t, from.URL()), newBridge(t, to.URL())
	source, _ := reader.openSource()
	target, _ := writer.openTarget()
	items := writer.items(1, len(sent))
	for i, m := range reader.take(source, len(sent)) {
		stored, err := from.Handle(t).GetMsg(soon(t), uint64(i+1))
		if must(t, err); !m.Timestamp.Equal(stored.Time) {
			t.Errorf("the timestamp is %s, want %s", m.Timestamp, stored.Time)
		}
		items[i].Message = &m
	}
	writer.deliver(target, items)
	for _, m := range to.Messages(t) {
		if m.Header.Get(message.CarryHeader) != "" {
			t.Errorf("it arrived with %v", m.Header)
		}
	}
}

func TestNoMessageThatTheServerAcceptsHoldsUpTheNext(t *testing.T) {
	onEachVersion(t, func(t *testing.T, peer *natspeer.Peer) {
		stream := peer.NewStream(t, jetstream.StreamConfig{})
		malformed := []string{"NATS/1.0\r\nno colon\r\n\r\n", "HTTP/1.1\r\na: b\r\n\r\n", "NATS/1.0\r\na: b"}
		odd := []string{
			"NATS/1.0\r\n\r\n", "NATS/1.0 503\r\n\r\n", "NATS/1.0 100 Idle Heartbeat\r\n\r\n", "NATS/1.0 409 Consumer Deleted\r\n\r\n",
			"NATS/1.0\r\na b: \xff\x00\r\n\r\n", "NATS/1.0\r\nferry-carry: ?\r\nferry-hops: ?\r\n\r\n", "NATS/1.0\r\nNats-Msg-Size: 5\r\n\r\n",
			"NATS/1.0\r\n" + strings.Repeat("a: b\r\n", 10000) + "\r\n",
		}
		client, err := net.Dial("tcp", peer.Addresses[0])
		must(t, err)
		defer client.Close()
		wire := []byte("CONNECT {\"headers\":true,\"verbose\":false}\r\n")
		for _, header := range slices.Concat(malformed, odd) {
			wire = fmt.Appendf(wire, "HPUB %s %d %[2]d\r\n%s\r\n", stream.Subject, len(header), header)
		}
		subjects := []string{"*", "\xff@é", strings.Repeat("x", 4000)}
		for _, subject := range subjects {
			wire = fmt.Appendf(wire, "PUB %s.%s 0\r\n\r\n", stream.Name, subject)
		}
		_, err = client.Write(fmt.Appendf(wire, "PUB %s 4\r\nlast\r\n", stream.Subject))
		must(t, err)
		eventually(t, "the stream has the last", func() bool {
			last, err := stream.Handle(t).GetLastMsgForSubject(soon(t), stream.Subject)
			return err == nil && string(last.Data) == "last"
		})

		b := newBridge(t, peer.URL("stream="+stream.Name))
		source, _ := b.openSource()
		got := b.take(source, stream.Count(t))
		for i, m := range got {
			flaw, _ := adapters.TakeFlaw(&m)
			raw, _ := m.Properties.Get(rawHeaders)
			if whole := i < len(malformed); whole != (flaw == adapters.Unreadable) || whole && !cmp.Equal(raw, message.Bytes(malformed[i])) {
				t.Errorf("message %d has the flaw %q and the raw headers %q", i+1, flaw, raw)
			}
		}
		wantBodies(t, []string{string(got[len(got)-1].Body)}, []string{"last"})
		// A recovery at a target reads them too.
		publish(t, stream, numbers(1, 2*parallelRequests)...)
		newBridge(t, stream.URL()).openTarget()
	})
}
