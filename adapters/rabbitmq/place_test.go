package rabbitmq

import (
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/qos"
)

func describeLink(t testing.TB, url string) adapters.Link {
	return adapters.Link{Endpoint: parse(t, url), Name: "ferry.a.b", Subscription: "ferry.a.b", Durable: true}
}

func TestMistakesInAnEndpointNameTheFix(t *testing.T) {
	for url, words := range map[string]string{
		"amqp://h":                                          "add queue=NAME",
		"amqp://h?queue=q&exchange=x":                       "keep one",
		"amqp://h?queue=q&routing_key=k":                    "routing_key goes with exchange",
		"amqp://h?exchange=x&routingkey=k":                  `did you mean "routing_key"`,
		"amqp://h?queue=q&create=yes":                       "true or false",
		"amqp://h?queue=q&create=true&queue_type=qourum":    `did you mean "quorum"`,
		"amqp://h?exchange=x&exchange_type=fanout":          "create=true",
		"amqp://h?queue=q%0D%0A":                            "one line",
		"amqp://h?queue=" + strings.Repeat("q", maxShort+1): "allows 255",
		"amqp://h?queue=q&auth=external":                    "needs amqps://",
		"amqp://:secret@h?queue=q":                          "add the user",
	} {
		_, err := New(Options{}).DescribeTarget(describeLink(t, url))
		wantError(t, err, words)
	}
	_, err := New(Options{}).DescribeSource(describeLink(t, "amqp://h?queue=q&queue_type=quorum"))
	wantError(t, err, "add create=true")
	_, err = New(Options{}).DescribeSource(describeLink(t, "amqp://h?exchange=x&create=true&exchange_type=direct"))
	wantError(t, err, "add routing_key")
	link := describeLink(t, "amqp://h?queue=q")
	link.Endpoint.TLS.CA = "ca.pem"
	_, err = New(Options{}).DescribeSource(link)
	wantError(t, err, "write amqps://")
	link.Endpoint.Login.Token = adapters.SecretText("t")
	_, err = New(Options{}).DescribeSource(link)
	wantError(t, err, "no token")
}

func TestExchangeTargetIsExactOnlyOnTheUsersWord(t *testing.T) {
	for query, want := range map[string]qos.Level{
		"queue=" + strings.Repeat("q", maxShort): qos.ExactlyOnce,
		"queue=q&rejects_when_full=true":         qos.ExactlyOnce,
		"queue=q&Create=TRUE&Queue_Type=Quorum":  qos.ExactlyOnce,
		"exchange=x":                             qos.DuplicateOkay,
		"exchange=x&rejects_when_full=true":      qos.DuplicateOkay,
		"exchange=x&rejects_when_full=false":     qos.ExactlyOnce,
	} {
		if caps, err := New(Options{}).DescribeTarget(describeLink(t, "amqp://h?"+query)); err != nil || caps.Best != want {
			t.Errorf("%s: %s, %v", query, caps.Best, err)
		}
	}
}

func TestBookkeepingNamesFitAndDiffer(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := "ferry." + rapid.StringN(0, 300, -1).Draw(t, "name")
		link, longer := adapters.Link{Name: name}, adapters.Link{Name: name + "x"}
		seen := map[string]bool{}
		for _, queue := range []string{
			proofQueue(link, asSource, place{queue: "a"}), proofQueue(link, asTarget, place{queue: "a"}),
			proofQueue(link, asSource, place{queue: "b"}), proofQueue(link, asSource, place{exchange: "a"}),
			proofQueue(longer, asSource, place{queue: "a"}),
		} {
			if seen[queue] || len(queue) > maxShort || !utf8.ValidString(queue) || len(name) < 200 && !strings.HasPrefix(queue, name) {
				t.Fatalf("%q", queue)
			}
			seen[queue] = true
		}
	})
}
