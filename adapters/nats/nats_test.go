package nats

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
	"pgregory.net/rapid"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/testing/testnet"
	"github.com/ferry/ferry/internal/testing/testpeer/natspeer"
)

func TestMistakesInAnEndpointAreNamed(t *testing.T) {
	for query, want := range map[string]string{
		"":                                    "names nothing",
		"?strem=S":                            `did you mean "stream"`,
		"?stream=a.b":                         "cannot name a stream",
		"?subject=a..b":                       "empty part",
		"?subject=a.>.b":                      `goes on after ">"`,
		"?subject=a.*":                        "wildcard",
		"?stream=S&start=old":                 "start must be new",
		"?stream=S&start=new":                 "only to a source",
		"?stream=S&replicas=3":                "add create=true",
		"?stream=S&create=true&replicas=6":    "from 1 to 5",
		"?core=true":                          "needs a subject",
		"?core=true&subject=a&stream=S":       "uses no stream",
		"?core=yes&subject=a":                 "true or false",
		"?stream=S&domain=a.b":                "cannot name a JetStream domain",
		"?core=true&subject=a&domain=hub":     "uses no stream",
		"?stream=S&inbox_prefix=a.>":          "inbox_prefix must be",
		"?stream=S&tls_first=true&tls=false":  "contradicts",
		"/orders?stream=S":                    "no path",
		"?stream=" + strings.Repeat("s", 256): "up to 255 bytes",
	} {
		_, err := New(Options{}).DescribeTarget(newBridge(t, "nats://mq"+query).link)
		wantError(t, err, want)
	}
	link := newBridge(t, "nats://user:pw@mq?stream=S").link
	link.Endpoint.Login.Token = adapters.SecretText("t")
	_, err := New(Options{}).DescribeSource(link)
	wantError(t, err, "one login")
	link.Endpoint.Login = adapters.Login{OAuth: adapters.OAuth{ClientID: "ferry"}}
	_, err = New(Options{}).DescribeSource(link)
	wantError(t, err, "no oauth")
}

func TestStreamsThatCannotServeAreRefusedAtOpen(t *testing.T) {
	peer, stream := newStream(t, jetstream.StreamConfig{Subjects: []string{"a.one"}})
	peer.NewStream(t, jetstream.StreamConfig{Subjects: []string{"a.two"}})
	silent := peer.NewStream(t, jetstream.StreamConfig{NoAck: true})
	for query, want := range map[string]string{
		"subject=b":                            "core=true",
		"stream=" + stream.Name + "&subject=b": `does not capture the subject "b"`,
		silent.Query():                         "no_ack",
	} {
		_, err := New(Options{}).OpenTarget(soon(t), newBridge(t, peer.URL(query)).link)
		wantError(t, err, want)
	}
	_, err := New(Options{}).OpenSource(soon(t), newBridge(t, peer.URL("subject=a.*")).link)
	wantError(t, err, "spans the streams", stream.Name)
}

func TestEachLoginWorksAndAWrongOneShowsNoSecret(t *testing.T) {
	t.Parallel()
	const secret, wrong = `p#a: $x"@/%`, "wrong-secret"
	text := adapters.SecretText
	check := func(peer *natspeer.Peer, good, bad adapters.Login) {
		t.Helper()
		stream := peer.NewStream(t, jetstream.StreamConfig{})
		b := newBridge(t, stream.URL())
		b.link.Endpoint.Login = good
		target, _ := b.openTarget()
		b.deliver(target, b.items(1, 2))
		wantBodies(t, stream.Bodies(t), numbers(1, 2))
		b.link.Endpoint.Login = bad
		_, err := New(Options{}).OpenTarget(soon(t), b.link)
		if wantError(t, err, "credentials"); strings.Contains(err.Error(), wrong) {
			t.Errorf("the secret shows in %q", err)
		}
	}
	check(natspeer.Start(t, natspeer.Options{User: "ferry", Password: secret}),
		adapters.Login{User: "ferry", Password: text(secret)}, adapters.Login{User: "ferry", Password: text(wrong)})
	peer := natspeer.Start(t, natspeer.Options{Token: secret})
	check(peer, adapters.Login{Token: text(secret)}, adapters.Login{Token: text(wrong)})
	check(peer, adapters.Login{User: secret}, adapters.Login{User: wrong})

	peer = natspeer.Start(t, natspeer.Options{Operator: true})
	check(peer, adapters.Login{Credentials: adapters.SecretFile(peer.Credentials)}, adapters.Login{Credentials: text(wrong)})
	clean, err := os.ReadFile(peer.Credentials)
	must(t, err)
	fromWindows := filepath.Join(t.TempDir(), "user.creds")
	must(t, os.WriteFile(fromWindows, []byte("\ufeff\r\n"+strings.ReplaceAll(string(clean), "\n", " \r\n")), 0o600))
	check(peer, adapters.Login{Credentials: adapters.SecretFile(fromWindows)}, adapters.Login{})
}

func TestTLSChecksTheServerAndShowsTheClient(t *testing.T) {
	t.Parallel()
	peer := natspeer.Start(t, natspeer.Options{TLS: true, ClientCert: true})
	stream := peer.NewStream(t, jetstream.StreamConfig{})
	publish(t, stream, "1")
	b := newBridge(t, stream.URL())
	_, err := New(Options{}).OpenSource(soon(t), b.link)
	wantError(t, err, "certificate")
	b.link.Endpoint.TLS = adapters.TLS(peer.Certs)
	source, _ := b.openSource()
	wantBodies(t, b.takeBodies(source, 1), []string{"1"})

	_, err = New(Options{}).OpenSource(soon(t), newBridge(t, natspeer.Start(t, natspeer.Options{}).URL("stream=S&tls=true")).link)
	wantError(t, err, "secure connection")
}

func TestCreateMakesTheStreamAtRecoverThroughListedHostsOnly(t *testing.T) {
	t.Parallel()
	peer := natspeer.Start(t, natspeer.Options{Cluster: true})
	listed := []string{testnet.Address(testnet.Ports(t)), peer.Addresses[1]}
	adapter := New(Options{Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
		if !slices.Contains(listed, address) {
			t.Errorf("dialled %s", address)
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}})
	b := newBridge(t, "nats://"+strings.Join(listed, ",")+"?subject=orders.eu&create=true&replicas=3")
	target, err := adapter.OpenTarget(soon(t), b.link)
	must(t, err)
	defer target.Close()
	_, err = peer.JetStream.Stream(soon(t), "orders_eu")
	wantError(t, err, "stream not found")

	_, err = target.Recover(soon(t), b.checkpoint)
	must(t, err)
	b.deliver(target, b.items(1, 2500))
	stream := peer.Stream("orders_eu")
	wantBodies(t, stream.Bodies(t), numbers(1, 2500))
	if config := stream.Info(t).Config; config.Replicas != 3 || !config.AllowAtomicPublish {
		t.Errorf("created %+v", config)
	}
}

func TestForgetRemovesOnlyTheLinksConsumers(t *testing.T) {
	_, stream := newStream(t, jetstream.StreamConfig{Retention: jetstream.InterestPolicy})
	b := newBridge(t, stream.URL())
	b.link.Subscription = "ferry.shop 7/a>" + strings.Repeat("é", 200)
	source, _ := b.openSource()
	must(t, source.Close())
	if len(consumers(t, stream, "ferry_shop_7_a_é")) != 1 {
		t.Fatalf("the consumers are %v", consumers(t, stream, ""))
	}
	addConsumer(t, stream, "application")
	_, err := stream.Handle(t).CreateConsumer(soon(t), jetstream.ConsumerConfig{
		Durable: consumerName(b.link) + generationSuffix + "12", Description: "read by " + b.link.Name,
	})
	must(t, err)
	must(t, New(Options{}).Forget(soon(t), b.link))
	wantBodies(t, consumers(t, stream, ""), []string{"application"})
	stream.Delete(t)
	must(t, New(Options{}).Forget(soon(t), b.link))
}

func TestForgetLeavesAConsumerThatOnlySharesTheSubscriptionsName(t *testing.T) {
	_, stream := newStream(t, jetstream.StreamConfig{})
	addConsumer(t, stream, "billing")
	b := newBridge(t, stream.URL())
	b.link.Subscription = "billing"
	b.openTarget()
	must(t, New(Options{}).Forget(soon(t), b.link))
	wantBodies(t, consumers(t, stream, ""), []string{"billing"})
}

func TestSubjectsMatchAsTheServersDo(t *testing.T) {
	filter := rapid.StringMatching(`([ab*]\.){0,3}[ab*>]`)
	rapid.Check(t, func(t *rapid.T) {
		a, b := filter.Draw(t, "a"), filter.Draw(t, "b")
		if overlap(a, b) != server.SubjectsCollide(a, b) || covers(a, b) != server.SubjectMatchesFilter(b, a) {
			t.Fatalf("overlap %t, covers %t", overlap(a, b), covers(a, b))
		}
	})
}
