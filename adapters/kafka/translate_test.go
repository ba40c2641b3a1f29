package kafka

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"
	"pgregory.net/rapid"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/testing/testpeer/kafkapeer"
	"github.com/ferry/ferry/internal/testing/testpeer/messagegen"
)

var headerNames = rapid.OneOf(rapid.SampledFrom(fieldHeaders[:]), rapid.SampledFrom([]string{"a", "b"}), messagegen.Text())

var records = rapid.Custom(func(t *rapid.T) *record {
	return &record{
		key: messagegen.Bytes().Draw(t, "key"), value: messagegen.Bytes().Draw(t, "value"),
		timestamp: rapid.Int64Range(0, 1<<45).Draw(t, "timestamp"),
		headers: rapid.SliceOfN(rapid.Custom(func(t *rapid.T) header {
			return header{headerNames.Draw(t, "name"), rapid.OneOf(messagegen.Bytes(), rapid.Just([]byte("text"))).Draw(t, "value")}
		}), 0, 8).Draw(t, "headers"),
	}
})

func diffRecords(want, got []*record) string {
	return cmp.Diff(want, got, cmp.AllowUnexported(record{}, header{}))
}

func TestAnyMessageSurvivesATripThroughKafka(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := messagegen.Message().Draw(t, "message")
		m.DeliveryCount, m.Hops = 0, rapid.SampledFrom([]string{"", "a1.b2"}).Draw(t, "hops")
		for _, name := range rapid.SliceOfN(rapid.SampledFrom(append(fieldHeaders[:], message.CarryHeader, message.HopsHeader, timestampHeader)), 0, 2).Draw(t, "clashes") {
			m.Properties = append(m.Properties, message.Property{Name: name, Value: message.Untyped("clash")})
		}
		rec := encode(&m, "", time.Now(), rapid.SampledFrom([]int64{0, math.MaxInt64}).Draw(t, "maxAge"))
		if _, size := fitting([]*record{rec}, 0); size > mostBytes(&m) {
			t.Fatalf("it takes %d bytes, and Screen counts on %d at most", size, mostBytes(&m))
		}
		got := decode(rec)
		for _, either := range []*message.Message{&m, &got} {
			either.Properties = slices.Clone(either.Properties)
			for i, p := range either.Properties {
				if text, typed := p.Value.(message.String); typed { // every broker writes the two alike
					either.Properties[i].Value = message.Untyped(text)
				}
			}
		}
		if diff := messagegen.Diff(m, got); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestAnyRecordArrivesAsItLeft(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rec := records.Draw(t, "record")
		m := decode(rec)
		if diff := diffRecords([]*record{rec}, []*record{encode(&m, "", time.Now(), math.MaxInt64)}); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestAPlainClientSeesTheSameRecordOnBothSides(t *testing.T) {
	peer := best(t)
	from, to := peer.NewTopic(t, 1, "retention.ms=-1"), peer.NewTopic(t, 1, "retention.ms=-1")
	sent := []*kgo.Record{
		{},
		{Key: []byte{}, Value: []byte{}, Timestamp: time.UnixMilli(1_600_000_000_123)},
		{Key: []byte{0xff, 0}, Value: []byte("v"), Headers: []kgo.RecordHeader{
			{Key: "z", Value: []byte("1")}, {Key: "Content-Type", Value: []byte("text/plain")}, {Key: "z", Value: []byte{0xfe}},
			{Key: "null"}, {Key: "empty", Value: []byte{}},
		}},
	}
	from.PublishRecords(t, len(sent), func(i int) *kgo.Record { return sent[i] })
	k, s := newTaker(t, from.URL()), newSender(t, to.URL())
	k.connect()
	s.connect()
	taken := k.take(len(sent))
	equal(t, "content type", "text/plain", taken[2].ContentType)
	equal(t, "properties", message.Map{
		{Name: "z", Value: message.Untyped("1")}, {Name: "z", Value: message.Bytes{0xfe}}, {Name: "null"}, {Name: "empty", Value: message.Untyped("")},
	}, taken[2].Properties)
	s.send(taken...)
	visible := func(topic *kafkapeer.Topic) (all []*record) {
		for _, r := range topic.Records(t) {
			rec := &record{key: r.Key, value: r.Value, timestamp: r.Timestamp.UnixMilli()}
			for _, h := range r.Headers {
				rec.headers = append(rec.headers, header{h.Key, h.Value})
			}
			all = append(all, rec)
		}
		return all
	}
	equal(t, "differences", "", diffRecords(visible(from), visible(to)))
}

func TestFieldsAndPropertiesBecomePlainHeaders(t *testing.T) {
	rec := encode(&message.Message{
		ID: "1", CorrelationID: "2", ContentType: "3", Type: "4", ReplyTo: "5", Hops: "6",
		Properties: message.Map{{Name: "count", Value: message.Int32(7)}},
	}, "", time.Now(), math.MaxInt64)
	var shown []string
	for _, h := range rec.headers {
		shown = append(shown, h.name+"="+string(h.value))
	}
	mentions(t, strings.Join(shown, " "), "ferry-id=1 Correlation-Id=2 Content-Type=3 Message-Type=4 Reply-To=5 count=7 ferry-hops=6 ferry-carry=")
}

func TestKeyFromNamesAFieldOrAProperty(t *testing.T) {
	m := message.Message{
		Key: []byte("own"), ID: "i", Subject: "s", Type: "t", ContentType: "c", CorrelationID: "co", ReplyTo: "r", UnitOfOrder: "u",
		Properties: message.Map{{Name: "customer", Value: message.Int64(42)}, {Name: "id", Value: message.Bytes{0xff}}, {Name: "null"}},
	}
	for from, want := range map[string]string{
		"": "own", "id": "i", "subject": "s", "type": "t", "content_type": "c", "correlation_id": "co", "reply_to": "r", "unit_of_order": "u",
		"customer": "42", "properties.id": "\xff", "null": "own", "missing": "own",
	} {
		equal(t, "key_from="+from, want, string(decode(encode(&m, from, time.Now(), math.MaxInt64)).Key))
	}
}
