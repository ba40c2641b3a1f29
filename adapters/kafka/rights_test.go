package kafka

import (
	"fmt"
	"testing"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/testing/testpeer/kafkapeer"
	"github.com/ferry/ferry/qos"
)

// allow logs the side in as a new user, who has only these rights.
func (s *side) allow(peer *kafkapeer.Peer, rights ...kafkapeer.Right) {
	s.t.Helper()
	peer.Allow(s.t, s.link.Name, rights...)
	s.link.Endpoint.Login = adapters.Login{Token: adapters.SecretText(peer.Token(s.link.Name, time.Hour))}
}

func (s *side) forget() {
	s.t.Helper()
	must(s.t, New(Options{}).Forget(s.ctx, s.link))
}

func TestASourceNeedsOnlyTheDocumentedRights(t *testing.T) {
	peer := apache(t, kafkapeer.Options{SASL: "OAUTHBEARER"})
	topic := peer.NewTopic(t, 2)
	publish(t, topic, 1, "a")
	k := newTaker(t, topic.URL())
	k.allow(peer, kafkapeer.OnTopic(topic.Name, kafkapeer.Read), kafkapeer.OnGroup(k.link.Subscription, kafkapeer.Read))
	k.connect()
	k.expect("a")
	k.disconnect()
	equal(t, "offsets", 2, len(topic.Committed(t, k.link.Subscription)))
	k.forget()
	equal(t, "offsets after Forget", nil, topic.Committed(t, k.link.Subscription))
	k.checkpoint = adapters.Checkpoint{Journal: "a later store"}
	equal(t, "signs of the earlier store", "", k.connect().Stranger)
	equal(t, "warnings", "", k.warned())
}

func TestATargetNeedsOnlyTheDocumentedRights(t *testing.T) {
	peer := apache(t, kafkapeer.Options{SASL: "OAUTHBEARER"})
	topic := peer.NewTopic(t, 2)
	plain := newSender(t, topic.URL())
	plain.checkpoint.Level = qos.DuplicateOkay
	plain.allow(peer, kafkapeer.OnTopic(topic.Name, kafkapeer.Write))
	plain.connect()
	plain.send(message.Message{Body: []byte("plain")})
	plain.forget()
	plain.checkpoint.Level = qos.ExactlyOnce
	_, err := plain.tryConnect()
	mentions(t, fmt.Sprint(err), "allow the login to write the transactional id", plain.link.Name)

	exact := newSender(t, topic.URL())
	name := exact.link.Name + ":" + topic.Name
	exact.allow(peer, kafkapeer.OnTopic(topic.Name, kafkapeer.Read, kafkapeer.Write),
		kafkapeer.OnGroup(name, kafkapeer.Read), kafkapeer.OnTransactionalID(name, kafkapeer.Write))
	exact.connect()
	exact.send(message.Message{Body: []byte("exact")})
	exact.forget()
	equal(t, "offsets after Forget", nil, topic.Committed(t, name))
	equal(t, "marks after Forget", []adapters.Mark{adapters.Origin()}, exact.connect().Marks)
	equal(t, "arrived", []string{"plain", "exact"}, topic.Bodies(t))
}

func TestCreateNeedsOnlyTheDocumentedRights(t *testing.T) {
	peer := apache(t, kafkapeer.Options{SASL: "OAUTHBEARER"})
	topic := peer.Topic(t, kafkapeer.NewName())
	s := newSender(t, topic.URL()+"&create=true")
	s.checkpoint.Level = qos.DuplicateOkay
	s.allow(peer, kafkapeer.OnTopic(topic.Name, kafkapeer.Write, kafkapeer.Create))
	s.connect()
	s.send(message.Message{Body: []byte("first")})
	equal(t, "arrived", []string{"first"}, topic.Bodies(t))
}

func newToken(peer *kafkapeer.Peer) adapters.Secret {
	return adapters.SecretText(peer.Token(kafkapeer.User, time.Hour))
}
