package nats

import (
	"net/url"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/testing/testnet"
	"github.com/ferry/ferry/internal/testing/testpeer/natspeer"
)

// roundTrip writes a stream, recovers from a crash and reads it, which takes every kind of request.
func roundTrip(t *testing.T, b *bridge) {
	t.Helper()
	reader := &bridge{t: t, adapter: b.adapter, link: b.link}
	target, _ := b.openTarget()
	b.crashAfter(target, b.items(1, 100))
	_, proof := b.openTarget()
	wantOutcomes(t, proof, 100, 0, 0)
	source, _ := reader.openSource()
	wantBodies(t, reader.takeBodies(source, 100), numbers(1, 100))
	_, err := source.Check(soon(t))
	must(t, err)
	must(t, b.adapter.Forget(soon(t), b.link))
}

// withUsers starts a server whose plain client is an admin beside others.
func withUsers(t *testing.T, add func(*server.Options)) *natspeer.Peer {
	return natspeer.Start(t, natspeer.Options{User: "admin", Password: "a", Configure: func(o *server.Options) {
		o.Username, o.Password, o.Users = "", "", []*server.User{{Username: "admin", Password: "a"}}
		add(o)
	}})
}

func TestAnNkeySeedLogsIn(t *testing.T) {
	t.Parallel()
	key, err := nkeys.CreateUser()
	must(t, err)
	public, _ := key.PublicKey()
	seed, _ := key.Seed()
	peer := withUsers(t, func(o *server.Options) { o.Nkeys = []*server.NkeyUser{{Nkey: public}} })
	for _, text := range []string{
		string(seed), string(seed) + "\r\n" + public, "-----BEGIN USER NKEY SEED-----\n" + string(seed) + "\n------END USER NKEY SEED------",
	} {
		b := newBridge(t, peer.NewStream(t, jetstream.StreamConfig{}).URL())
		b.link.Endpoint.Login.Credentials = adapters.SecretText(text)
		roundTrip(t, b)
	}
	link := newBridge(t, peer.URL("stream=S")).link
	link.Endpoint.Login.Credentials = adapters.SecretText(public)
	_, err = New(Options{}).OpenSource(soon(t), link)
	wantError(t, err, "begins with SU")
}

func TestTheDocumentedRightsServeWithAnInboxOfItsOwn(t *testing.T) {
	t.Parallel()
	peer := withUsers(t, func(o *server.Options) {
		o.Users = append(o.Users, &server.User{Username: "ferry", Password: "f", Permissions: &server.Permissions{
			Subscribe: &server.SubjectPermission{Allow: []string{"_INBOX_ferry.>"}},
			Publish: &server.SubjectPermission{Allow: []string{
				"$JS.API.STREAM.INFO.S", "$JS.API.STREAM.MSG.GET.S", "$JS.API.CONSUMER.CREATE.S.>", "$JS.API.CONSUMER.INFO.S.*",
				"$JS.API.CONSUMER.DELETE.S.*", "$JS.API.CONSUMER.MSG.NEXT.S.*", "$JS.ACK.>", "S.in",
			}},
		}})
	})
	address := "nats://ferry:f@" + peer.Addresses[0] + "?" + peer.NewStream(t, jetstream.StreamConfig{Name: "S"}).Query()
	_, err := New(Options{}).OpenSource(soon(t), newBridge(t, address).link)
	wantError(t, err, "inbox_prefix=")
	roundTrip(t, newBridge(t, address+"&inbox_prefix=_INBOX_ferry"))
}

func TestTLSFirstIsNamedWhereItIsMissingOrWrong(t *testing.T) {
	t.Parallel()
	open := func(peer *natspeer.Peer, query string) (*bridge, error) {
		b := newBridge(t, peer.URL("stream=S&subject=a&create=true"+query))
		b.link.Endpoint.TLS.CA = peer.Certs.CA
		target, err := b.adapter.OpenTarget(soon(t), b.link)
		if err == nil {
			err = target.Close()
		}
		return b, err
	}
	peer := natspeer.Start(t, natspeer.Options{TLS: true, TLSFirst: true, Configure: func(o *server.Options) { o.TLSTimeout = 5 }})
	b, err := open(peer, "&tls_first=true")
	must(t, err)
	roundTrip(t, b)
	_, err = open(peer, "")
	wantError(t, err, "add tls_first=true")
	_, err = open(natspeer.Start(t, natspeer.Options{TLS: true}), "&tls_first=true")
	wantError(t, err, "remove tls_first=true")
}

func TestAStreamBehindALeafNodeIsReachedByItsDomain(t *testing.T) {
	t.Parallel()
	port := testnet.Ports(t)
	hub := natspeer.Start(t, natspeer.Options{Configure: func(o *server.Options) {
		o.ServerName, o.JetStreamDomain, o.LeafNode = "hub", "hub", server.LeafNodeOpts{Host: "127.0.0.1", Port: port}
	}})
	stream := hub.NewStream(t, jetstream.StreamConfig{})
	leaf := natspeer.Start(t, natspeer.Options{Configure: func(o *server.Options) {
		o.JetStreamDomain = "edge"
		o.LeafNode.Remotes = []*server.RemoteLeafOpts{{URLs: []*url.URL{{Scheme: "nats", Host: testnet.Address(port)}}}}
	}})
	eventually(t, "the leaf knows the stream", func() bool {
		_, lost := leaf.Conn.Request("$JS.hub.API.STREAM.INFO."+stream.Name, nil, patience)
		_, err := leaf.JetStream.Publish(soon(t), stream.Subject, nil, jetstream.WithExpectStream("another"))
		return lost == nil && errorCode(err) != 0
	})
	for query, want := range map[string]string{"": "add domain=NAME", "&domain=hob": `check that the domain is "hob"`} {
		_, err := New(Options{}).OpenSource(soon(t), newBridge(t, leaf.URL(stream.Query()+query)).link)
		wantError(t, err, want)
	}
	roundTrip(t, newBridge(t, leaf.URL("domain=hub&subject="+stream.Subject)))
	wantBodies(t, stream.Bodies(t), numbers(1, 100))
}
