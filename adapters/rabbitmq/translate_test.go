package rabbitmq

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	amqp "github.com/rabbitmq/amqp091-go"
	"pgregory.net/rapid"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/testing/testpeer/messagegen"
	"github.com/ferry/ferry/internal/testing/testpeer/rabbitpeer"
)

// roundTripper sends messages through a queue, and says how each has changed.
func (r *rig) roundTripper(kind string) func(message.Message) string {
	queue := r.useQueue(kind, nil)
	target := r.target()
	r.checkpoint = adapters.Checkpoint{}
	source := r.source()
	return func(m message.Message) string {
		r.must(target.Screen(&m))
		r.mustSend(target, r.item(&m))
		got := r.take(source, 1)[0]
		m.Subject, m.DeliveryCount = queue, 1
		// Typed and untyped text are written alike.
		for _, properties := range []*message.Map{&m.Properties, &got.Properties} {
			typed := message.Map{}
			for _, p := range *properties {
				if text, ok := p.Value.(message.Untyped); ok {
					p.Value = message.String(text)
				}
				typed = append(typed, p)
			}
			*properties = typed
		}
		// Not messagegen.Diff, whose time doubles with each level of a list.
		if bytes.Equal(succeed(m.AppendBinary(nil)), succeed(got.AppendBinary(nil))) {
			return ""
		}
		return fmt.Sprintf("sent %+v\ngot  %+v", m, got)
	}
}

func TestAnyMessageComesBackFromABroker(t *testing.T) {
	onEachQueueType(t, func(r *rig, kind string) {
		changes := r.roundTripper(kind)
		rapid.Check(r.T, func(t *rapid.T) {
			m := messagegen.Message().Draw(t, "message")
			m.Hops = messagegen.Text().Draw(t, "hops")
			m.Expires = time.Time{} // it travels as a time to live
			if diff := changes(m); diff != "" {
				t.Fatal(diff)
			}
		})
	})
}

func TestWhatWouldCloseTheChannelOrConnectionIsCarried(t *testing.T) {
	long := strings.Repeat("x", maxShort+1)
	property := func(name string, v message.Value) message.Message {
		return message.Message{Properties: message.Map{{Name: name, Value: v}}}
	}
	nested := func(depth int) (v message.Value) {
		for range depth {
			v = message.List{v}
		}
		return v
	}
	onEachBroker(t, func(r *rig) {
		changes := r.roundTripper(rabbitpeer.Classic)
		for name, m := range map[string]message.Message{
			"long fields":     {ID: long, Type: long, ContentType: long, CorrelationID: long, ReplyTo: long},
			"longest field":   {CorrelationID: long[1:]},
			"direct reply-to": {ReplyTo: directReplyTo},
			"another user":    {Native: message.Map{{Name: nativeUserID, Value: message.String("someone")}}},
			"long name":       property(long, message.Bool(true)),
			"CC as text":      property("CC", message.String("q")),
			"NaN":             property("n", message.Float64(math.NaN())),
			"infinity":        property("n", message.Float32(math.Inf(1))),
			"deepest":         property("n", nested(maxNesting)),
			"too deep":        property("n", nested(maxNesting+1)),
			"longest list":    property("n", make(message.List, maxElements)),
			"too long a list": property("n", make(message.List, maxElements+1)),
			"Ferry's own":     property(markHeader, message.String("1.1")),
			"a count":         property(deliveryCountHeader, message.Int64(9)),
		} {
			if diff := changes(m); diff != "" {
				r.Errorf("%s: %.500s", name, diff)
			}
		}
	})
}

func TestMessageArrivesAtAnotherRabbitMQAsItLeft(t *testing.T) {
	onEachQueueType(t, func(r *rig, kind string) {
		sent := []amqp.Publishing{{}, {DeliveryMode: amqp.Transient, Body: []byte("b")}, {
			MessageId: "id", Type: "type", ContentType: "text/plain", ContentEncoding: "gzip", CorrelationId: "c", ReplyTo: "r",
			Priority: 3, DeliveryMode: amqp.Persistent, Expiration: "600000", Timestamp: time.Unix(1_700_000_000, 0), AppId: "app",
			Body: []byte{0, 255}, Headers: amqp.Table{
				"bool": true, "int8": int8(-1), "uint8": uint8(1), "int16": int16(-2), "uint16": uint16(2), "int32": int32(-3),
				"uint32": uint32(3), "int64": int64(1 << 40), "float32": float32(0.5), "float64": 0.25, "null": nil, "text": "é",
				"bytes": []byte{1}, "time": time.Unix(5, 0), "decimal": amqp.Decimal{Scale: 2, Value: 314},
				"list": []any{"a", amqp.Table{"b": int32(1)}},
			},
		}}
		for _, header := range []any{"gzip", "br", "", int32(1)} {
			for _, field := range []string{"gzip", ""} {
				sent = append(sent, amqp.Publishing{ContentEncoding: field, Headers: amqp.Table{encodingProperty: header}})
			}
		}
		// The same messages, as a consumer gets them with no Ferry between.
		direct := r.Queue(r.T, kind, nil)
		r.Publish(r.T, "", direct, sent...)
		r.Publish(r.T, "", r.useQueue(kind, nil), sent...)
		messages := r.take(r.source(), len(sent))
		if left := time.Until(messages[2].Expires); left > 10*time.Minute || left < 10*time.Minute-patience {
			r.Errorf("it expires in %v", left)
		}

		queue := r.useQueue(kind, nil)
		r.checkpoint = adapters.Checkpoint{}
		target := r.target()
		for i := range messages {
			messages[i].Hops = "a.b"
			r.mustSend(target, r.item(&messages[i]))
		}
		got := r.Read(r.T, queue, len(sent))
		for _, d := range got {
			delete(d.Headers, markHeader)
			delete(d.Headers, message.HopsHeader)
		}
		ignored := cmpopts.IgnoreFields(amqp.Delivery{}, "Acknowledger", "RoutingKey")
		if diff := cmp.Diff(r.Read(r.T, direct, len(sent)), got, ignored, cmpopts.EquateEmpty()); diff != "" {
			r.Error(diff)
		}
	})
}

func TestForeignMessageIsPersistentAndItsCommandsDoNotAct(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		bystander, queue := r.Queue(r.T, rabbitpeer.Classic, nil), r.useQueue(rabbitpeer.Classic, nil)
		route := message.List{message.String(bystander)}
		r.mustSend(r.target(), r.item(&message.Message{
			Expires: time.Now().Add(time.Hour),
			Hops:    "a.b",
			Native:  message.Map{{Name: nativeUserID, Value: message.String("guest")}},
			Properties: message.Map{
				{Name: "CC", Value: route}, {Name: "BCC", Value: route},
				{Name: "region", Value: message.Untyped("eu")}, {Name: "region", Value: message.Untyped("us")},
			},
		}))
		d := r.Read(r.T, queue, 1)[0]
		ms, _ := strconv.Atoi(d.Expiration)
		ttl := time.Duration(ms) * time.Millisecond
		if d.DeliveryMode != amqp.Persistent || d.UserId != "" || ttl > time.Hour || ttl < time.Hour-patience ||
			d.Headers["region"] != "eu" || d.Headers[message.HopsHeader] != "a.b" || d.Headers["CC"] != nil || d.Headers["BCC"] != nil {
			r.Errorf("%+v", d)
		}
		r.wantCount(r.bodiesIn(bystander), 0)
	})
}

func TestContentEncodingIsAPlainProperty(t *testing.T) {
	gzip := message.Property{Name: "Content-Encoding", Value: message.String("gzip")}
	m := fromDelivery(&amqp.Delivery{ContentEncoding: "gzip", DeliveryMode: amqp.Persistent}, time.Now())
	if !cmp.Equal(m.Properties, message.Map{gzip}) || len(m.Native) > 0 {
		t.Errorf("from RabbitMQ came %+v", m)
	}
	for origin, m := range map[string]message.Message{
		"RabbitMQ":           m,
		"a broker with text": {Properties: message.Map{{Name: gzip.Name, Value: message.Untyped("gzip")}}},
		"an earlier release": {Native: message.Map{{Name: "amqp.content-encoding", Value: gzip.Value}}},
	} {
		if p := toPublishing(&m, "q", time.Now()); p.ContentEncoding != "gzip" || p.Headers[gzip.Name] != nil {
			t.Errorf("a message from %s goes as %+v", origin, p)
		}
	}
}

func TestExpirationNeverEndsBeforeTheMessageExpires(t *testing.T) {
	now := time.Unix(1_700_000_000, 0)
	for _, c := range []struct {
		left           time.Duration
		original, want string
	}{
		{1500 * time.Microsecond, "", "2"},
		{-time.Second, "", "0"},
		{2 * maxTTL, "", "315360000000"},
		{time.Second, "60000", "60000"},
		{time.Hour, "60000", "3600000"},
		{time.Second, "soon", "1000"},
	} {
		m := message.Message{Expires: now.Add(c.left), Native: message.Map{{Name: nativeExpiration, Value: message.String(c.original)}}}
		if got := expiration(&m, now); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestASourceBrokersTimeIsNotSentAsTheSenders(t *testing.T) {
	m := message.Message{Body: []byte("x")}
	message.Stamp(&m, time.Now())
	if p := toPublishing(&m, "", time.Now()); !p.Timestamp.IsZero() || len(p.Headers) > 0 {
		t.Errorf("the timestamp is %s, and the headers are %v", p.Timestamp, p.Headers)
	}
}
