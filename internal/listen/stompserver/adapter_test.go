package stompserver

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	stompadapter "github.com/ferry/ferry/adapters/stomp"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/qos"
)

func TestEveryFieldSurvivesFerrysOwnClient(t *testing.T) {
	f, ctx := start(t), t.Context()
	sent := message.Message{
		ID: "order-7", Key: []byte{0, 1}, Subject: "orders.eu", Timestamp: time.Unix(1_700_000_000, 123).UTC(), Type: "order",
		ContentType: "text/plain", CorrelationID: "c", ReplyTo: "/queue/replies", Priority: new(uint8(200)), UnitOfOrder: "u",
		Body: []byte("a\x00b"), BodyKind: message.StreamBody, Native: message.Map{{Name: "amqp.app-id", Value: message.String("shop")}},
		Properties: message.Map{
			{Name: "z", Value: message.Int32(3)}, {Name: "a", Value: message.Untyped("text")},
			{Name: "destination", Value: message.Bool(true)}, {Name: "z", Value: message.Bytes{0xff}},
		},
	}
	endpoint, err := adapters.ParseEndpoint("stomp://" + f.address + "?queue=q")
	must(t, err)
	adapter, link := stompadapter.New(stompadapter.Options{}), adapters.Link{Endpoint: endpoint, Name: "test", Timeout: patience}
	checkpoint := adapters.Checkpoint{Level: qos.DuplicateOkay}

	target, err := adapter.OpenTarget(ctx, link)
	must(t, err)
	defer target.Close()
	_, err = target.Recover(ctx, checkpoint)
	must(t, err)
	must(t, target.Send(ctx, []adapters.Item{{Message: &sent}})().Err)
	for stored, err := range f.broker.Browse(ctx, queues.Selection{From: queues.Queue("q")}, 0) {
		must(t, err)
		if diff := cmp.Diff(sent, stored.Message); diff != "" {
			t.Errorf("in the broker: %s", diff)
		}
	}

	source, err := adapter.OpenSource(ctx, link)
	must(t, err)
	defer source.Close()
	for _, caps := range []qos.Caps{source.Caps().Caps, target.Caps().Caps} {
		if caps.Best != qos.DuplicateOkay || !strings.Contains(caps.Obstacle, "ferry://") {
			t.Errorf("the listener is approved with %+v", caps)
		}
	}
	_, err = source.Recover(ctx, checkpoint)
	must(t, err)
	sent.DeliveryCount = 1
	if diff := cmp.Diff([]message.Message{sent}, take(t, source)); diff != "" {
		t.Errorf("received: %s", diff)
	}
	f.expectStored()

	f.connect().do(send, "plain")
	if gained := take(t, source)[0].Properties; len(gained) > 0 {
		t.Errorf("a plain message gained %v", gained)
	}
}

// take acknowledges deliveries up to the first with messages, since one may hold only a State.
func take(t *testing.T, source adapters.Source) []message.Message {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for {
		delivery, err := source.Receive(ctx, adapters.Limit{Messages: 10, Bytes: 1 << 20})
		must(t, errors.Join(err, ctx.Err()))
		must(t, delivery.Ack(ctx, adapters.Mark{}))
		if len(delivery.Messages) > 0 {
			return delivery.Messages
		}
	}
}
