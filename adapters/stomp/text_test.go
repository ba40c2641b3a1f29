package stomp

import (
	"testing"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/testing/testpeer/activemqpeer"
	"github.com/ferry/ferry/internal/wire/stomp"
	"github.com/ferry/ferry/qos"
)

// onEachRelease runs a test on ActiveMQ 5 and 6.
func onEachRelease(t *testing.T, test func(*testing.T, *rig)) {
	t.Parallel()
	for name, broker := range map[string]func(testing.TB) *activemqpeer.Broker{"5": activemqpeer.Shared, "6": activemqpeer.Shared6} {
		t.Run(name, func(t *testing.T) { test(t, rigOn(t, broker(t))) })
	}
}

func TestTextFromOtherBrokersReachesJavaAsText(t *testing.T) {
	onEachRelease(t, func(t *testing.T, r *rig) {
		const order = `{"note": "größe 😀"}`
		queue, twin := activemqpeer.Name("q"), activemqpeer.Name("q")
		sent := []message.Message{
			{Body: []byte(order), ContentType: "application/json"},
			{Body: []byte(order)},
			{Body: []byte("a\x00😀"), BodyKind: message.TextBody},
			{Body: []byte(order), ContentType: "application/json", Properties: message.Map{{Name: "Content-Encoding", Value: message.String("br")}}},
			{Body: []byte("gr\xf6\xdfe"), BodyKind: message.TextBody},
		}
		for _, name := range []string{queue, twin} {
			r.send(r.target(r.link("queue="+name), qos.ExactlyOnce), sent...)
		}
		r.send(r.target(r.link("detect_text=false&queue="+queue), qos.ExactlyOnce), sent[0])
		var got []string
		for _, l := range r.ReceiveJMS(t, queue, "", len(sent)+1) {
			got = append(got, l.Kind+" "+l.Text+string(l.Bytes))
		}
		r.wantBodies(got, []string{"text " + order, "text " + order, "text a\x00😀", "bytes " + order, "bytes gr\xf6\xdfe", "bytes " + order})
		for i, back := range r.take(r.source(r.link("queue="+twin)), ample, len(sent)) {
			if diff := differences(sent[i], back); diff != "" {
				t.Error(diff)
			}
		}
	})
}

func TestABytesMessageThatHoldsJSONStaysOne(t *testing.T) {
	r, from, to := newRig(t), activemqpeer.Name("q"), activemqpeer.Name("q")
	r.PublishMany(t, "/queue/"+from, 2, func(i int) activemqpeer.Message {
		return activemqpeer.Message{Body: "{}", Headers: []map[string]string{{"content-type": "application/json"}, {stomp.IDHeader: "order-1"}}[i]}
	})
	r.send(r.target(r.link("queue="+to), qos.ExactlyOnce), r.take(r.source(r.link("queue="+from)), ample, 2)...)
	if got := r.ReadAll(t, to); got[0].Text || got[1].Text {
		t.Errorf("got %+v", got)
	}
}
