package kafka

import (
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/testing/testnet"
	"github.com/ferry/ferry/internal/testing/testpeer/kafkapeer"
)

func TestMistakesInAURLNameTheFix(t *testing.T) {
	for url, words := range map[string]string{
		"kafka://h":                                   "needs a topic",
		"kafka://h/orders?topic=t":                    "no path",
		"kafka://h?topic=a%20b":                       "cannot be a Kafka topic",
		"kafka://h?topic=" + strings.Repeat("t", 250): "up to 249",
		"kafka://h?topic=t&compresion=gzip":           `"compression"`,
		"kafka://h?topic=t&compression=snapy":         "gzip, snappy",
		"kafka://h?topic=t&tls=yes":                   "true or false",
		"kafka://h?topic=t&key_from=":                 "key_from is empty",
		"kafka://h?topic=t&start=new":                 "for a source",
		"kafka://h?topic=t&partitions=3":              "create=true",
		"kafka://h?topic=t&create=true&replicas=0":    "from 1 to",
		"kafka://h?topic=t&sasl=plain":                "a user and a password",
		"kafka://u:p@h?topic=t":                       "add sasl=",
		"kafka://u:p@h?topic=t&sasl=gssapi":           "scram-sha-512",
	} {
		_, err := New(Options{}).DescribeTarget(adapters.Link{Endpoint: endpoint(t, url)})
		mentions(t, fmt.Sprint(err), words)
	}
	_, err := New(Options{}).DescribeSource(adapters.Link{Endpoint: endpoint(t, "kafka://h?topic=t&key_from=id&start=latest")})
	mentions(t, fmt.Sprint(err), "for a target", "oldest, new")
	_, err = New(Options{}).DescribeSource(adapters.Link{Endpoint: endpoint(t, "kafka://u:p@h?topic=t&sasl=SCRAM_SHA_256&start=New")})
	must(t, err)
	withFiles := endpoint(t, "kafka://h?topic=t&tls=false")
	withFiles.TLS.CA = "ca.pem"
	_, err = New(Options{}).DescribeSource(adapters.Link{Endpoint: withFiles})
	mentions(t, fmt.Sprint(err), "contradicts the TLS files")
}

// roundTrip sends and takes a message with a login and TLS files.
func roundTrip(t *testing.T, topic *kafkapeer.Topic, login adapters.Login, files adapters.TLS) {
	t.Helper()
	s, k := newSender(t, topic.URL()), newTaker(t, topic.URL())
	s.link.Endpoint.Login, s.link.Endpoint.TLS = login, files
	k.link.Endpoint = s.link.Endpoint
	s.connect()
	s.send(message.Message{Body: []byte("hello")})
	equal(t, "arrived", []string{"hello"}, topic.Bodies(t))
	k.connect()
	k.expect("hello")
}

func openError(t *testing.T, url string, login adapters.Login, files adapters.TLS) string {
	t.Helper()
	s := newSender(t, url)
	s.link.Endpoint.Login, s.link.Endpoint.TLS = login, files
	_, err := s.tryConnect()
	return fmt.Sprint(err)
}

func TestTLSIsVerifiedBothWays(t *testing.T) {
	peer := start(t, kafkapeer.Options{TLS: true, ClientCert: true})
	topic := peer.NewTopic(t, 3)
	roundTrip(t, topic, adapters.Login{}, adapters.TLS(peer.Certs))
	mentions(t, openError(t, topic.URL(), adapters.Login{}, adapters.TLS{}), "certificate", "tls.ca")
	mentions(t, openError(t, topic.URL(), adapters.Login{}, adapters.TLS{CA: peer.Certs.CA}), peer.Addresses[0])
	mentions(t, openError(t, "kafka://"+peer.Addresses[0]+"?"+topic.Query(), adapters.Login{}, adapters.TLS{}), "tls=true")
}

func TestAnotherProtocolOnThePortIsNamed(t *testing.T) {
	address := testnet.Address(testnet.Ports(t))
	listener, err := net.Listen("tcp", address)
	must(t, err)
	var server sync.WaitGroup
	defer server.Wait()
	defer listener.Close()
	server.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			_, _ = conn.Write([]byte("INFO {\"server_id\":\"not Kafka\"}\r\n"))
			_, _ = conn.Read(make([]byte, 1<<10))
			_ = conn.Close()
		}
	})
	mentions(t, openError(t, "kafka://"+address+"?topic=t", adapters.Login{}, adapters.TLS{}), address, "not in Kafka's protocol")
}

func TestAPortThatSaysNothingNamesTheFix(t *testing.T) {
	address := testnet.Address(testnet.Ports(t))
	listener, err := net.Listen("tcp", address)
	must(t, err)
	defer listener.Close()
	s := newSender(t, "kafka://"+address+"?topic=t")
	s.link.Timeout = 100 * time.Millisecond
	_, err = s.tryConnect()
	mentions(t, fmt.Sprint(err), address, "the port", "tls=true")
}

func TestMoreReplicasThanBrokersNamesTheFix(t *testing.T) {
	topic := start(t, kafkapeer.Options{Brokers: 1}).Topic(t, "orders")
	mentions(t, openError(t, topic.URL()+"&create=true&replicas=3", adapters.Login{}, adapters.TLS{}), "set replicas")
}

func TestOneLiveAddressIsEnough(t *testing.T) {
	peer := start(t, kafkapeer.Options{Proxied: true})
	dead := kafkapeer.Start(t, kafkapeer.Options{Brokers: 1, Proxied: true})
	dead.Proxies[0].Down()
	s := newSender(t, "kafka://"+dead.Addresses[0]+","+peer.Addresses[0]+"?"+peer.NewTopic(t, 1).Query())
	for range 6 {
		s.connect()
		s.send(message.Message{})
	}
}

func TestCreateMakesTheTopicAtRecovery(t *testing.T) {
	peer := best(t)
	from, to := peer.Topic(t, peer.NewTopic(t, 1).Name+"-from"), peer.Topic(t, peer.NewTopic(t, 1).Name+"-to")
	mentions(t, openError(t, to.URL(), adapters.Login{}, adapters.TLS{}), to.Name, "create=true")
	s, k := newSender(t, to.URL()+"&create=true&partitions=5&replicas=1"), newTaker(t, from.URL()+"&create=true&partitions=2")
	s.connect()
	s.send(message.Message{})
	k.connect()
	equal(t, "partitions", []int{2, 5}, []int{len(from.Ends(t)), len(to.Ends(t))})
	mentions(t, s.target.Caps().Place.ID, to.Name)
}

func TestAPlaceIsTheSameByAnyAddressAndDiffersBetweenClusters(t *testing.T) {
	options := kafkapeer.Options{Fake: []kfake.Opt{kfake.ClusterID("copied"), kfake.SeedTopics(1, "orders")}}
	here, there := start(t, options), kafkapeer.Start(t, options)
	s, same, other := newSender(t, "kafka://"+here.Addresses[0]+"?topic=orders"),
		newTaker(t, "kafka://"+here.Addresses[1]+"?topic=orders"), newTaker(t, there.URL("topic=orders"))
	s.connect()
	same.connect()
	other.connect()
	equal(t, "one topic", s.target.Caps().Place, same.source.Caps().Place)
	equal(t, "two clusters collide", false, s.target.Caps().Place == other.source.Caps().Place)
}
