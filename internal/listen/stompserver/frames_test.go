package stompserver

import (
	"crypto/tls"
	"fmt"
	"net"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/client/access"
	"github.com/ferry/ferry/internal/testing/testnet"
)

func TestPipelinedFramesAreAnsweredInOrder(t *testing.T) {
	f := start(t)
	c := f.connect()
	var want []string
	for i := range 300 {
		if i%7 == 3 {
			c.post(fmt.Sprintf("%s priority:high receipt:%d", send, i), "")
			continue
		}
		want = append(want, strconv.Itoa(i))
		c.post(fmt.Sprintf("%s receipt:%d", send, i), strconv.Itoa(i))
	}
	for i := range 300 {
		got, err := c.in.Read()
		must(t, err)
		if got.Get("receipt-id") != strconv.Itoa(i) || (got.Command == "ERROR") != (i%7 == 3) {
			t.Fatalf("answer %d is %v", i, got)
		}
	}
	f.expectStored(want...)
}

func TestDisconnectIsAnsweredOnceAllIsStored(t *testing.T) {
	f := start(t)
	c := f.connect("client-id:a")
	c.post(send, "kept")
	c.post("BEGIN transaction:t", "")
	c.post(send+" transaction:t", "never committed")
	c.do("DISCONNECT", "")
	f.expectStored("kept")
	f.connect("client-id:a")
	c.expectEnd()
}

func TestMistakesAreNamedAndLeaveTheConnectionUsable(t *testing.T) {
	f := start(t)
	c := f.connect()
	c.do(subscribe, "")
	for head, words := range map[string]string{
		"SEND":                           "no destination",
		"SEND destination:/temp-topic/x": "write /queue/NAME",
		"SEND destination:/queue/a,b":    "no wildcards",
		"SEND destination:/remote-temp-queue/ferry.temp.GONE":             "does not exist",
		send + " expires:soon":                                            "milliseconds since 1970",
		send + " persistent:maybe":                                        "true or false",
		send + " AMQ_SCHEDULED_CRON:x":                                    "delivers a message once",
		send + " transaction:t":                                           "BEGIN first",
		subscribe:                                                         "use another",
		"SUBSCRIBE id:2 destination:/queue/q ack:later":                   "client-individual",
		"SUBSCRIBE id:2 destination:/queue/q selector:a=":                 "selector",
		"SUBSCRIBE id:2 destination:/queue/q activemq.prefetchSize:-1":    "number of messages",
		"SUBSCRIBE id:2 destination:/topic/t activemq.subscriptionName:d": "add client-id",
		"UNSUBSCRIBE id:2":                                                "no subscription",
		"ACK id:7":                                                        "no message",
		"COMMIT":                                                          "no transaction header",
		"CONNECT":                                                         "logged in already",
		"PUBLISH":                                                         "not a command",
	} {
		c.refused(head, "", words)
	}
	c.do(send, "fine")
	c.receive("fine")
	f.expectStored("fine")
}

func TestOldClientsMayOmitIDsAndPadHeaders(t *testing.T) {
	f := start(t)
	f.connect().do(send+` lines:a\nb plain:yes`, "one")
	c := f.dial()
	c.raw("CONNECT\n\n\x00SUBSCRIBE\ndestination: /queue/q\nack: client\n\n\x00")
	c.expect("CONNECTED")
	m := c.receive("one")
	if _, has := m.Lookup("lines"); has || m.Get("plain") != "yes" {
		t.Errorf("got %v", m.Headers)
	}
	c.do("ACK message-id:"+m.Get("message-id"), "")
	c.do("UNSUBSCRIBE destination:/queue/q", "")
	f.expectStored()
}

func TestReleasedMessageComesBackBeforeTheNextOfItsUnit(t *testing.T) {
	c := start(t).connect()
	c.do(send+" JMSXGroupID:u", "1")
	c.do(send+" JMSXGroupID:u", "2")
	c.do(subscribe+" activemq.prefetchSize:1", "")
	for count := 1; count < 20; count++ {
		m := c.receive("1")
		if m.Get("JMSXDeliveryCount") != strconv.Itoa(count) || (m.Get("redelivered") == "true") != (count > 1) {
			t.Fatalf("delivery %d has %v", count, m.Headers)
		}
		c.do("NACK id:"+m.Get("ack"), "")
	}
	c.do("ACK id:"+c.receive("1").Get("ack"), "")
	c.receive("2")
}

func TestOneByOneKeepsAUnitInOrderThroughAnAbort(t *testing.T) {
	c := start(t).connect()
	c.do(send+" JMSXGroupID:u", "1")
	c.do(send+" JMSXGroupID:u", "2")
	c.do(subscribe+" activemq.prefetchSize:1", "")
	for _, end := range append(slices.Repeat([]string{"ABORT"}, 20), "COMMIT") {
		ack := c.receive("1").Get("ack")
		c.do("BEGIN transaction:t", "")
		c.do("ACK transaction:t id:"+ack, "")
		c.do(end+" transaction:t", "")
	}
	c.receive("2")
}

func TestUnacknowledgedMessagesComeBack(t *testing.T) {
	for name, giveUp := range map[string]func(c *peer, ack string){
		"unsubscribe": func(c *peer, _ string) { c.do("UNSUBSCRIBE id:s", "") },
		"drop":        func(c *peer, _ string) { _ = c.conn.Close() },
		"abort": func(c *peer, ack string) {
			c.do("ACK transaction:t id:"+ack, "")
			c.do("UNSUBSCRIBE id:s", "")
			c.do("ABORT transaction:t", "")
		},
		"commit with a refused send": func(c *peer, ack string) {
			c.do("ACK transaction:t id:"+ack, "")
			c.do("UNSUBSCRIBE id:s", "")
			c.do(send+" transaction:t", "part")
			c.refused("SEND transaction:t destination:/queue/*", "", "wildcards")
			c.refused("COMMIT transaction:t", "", "rolled back")
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t)
			c, other := f.connect(), f.connect()
			c.do(send, "one")
			c.do(subscribe, "")
			c.do("BEGIN transaction:t", "")
			giveUp(c, c.receive("one").Get("ack"))
			other.do(subscribe, "")
			other.receive("one")
			f.expectStored("one")
		})
	}
}

func TestSharedSubscriptionGivesEachMessageToOne(t *testing.T) {
	f := start(t)
	a, b := f.connect(), f.connect()
	const shared = "SUBSCRIBE id:s destination:/topic/t ack:client activemq.prefetchSize:1 activemq.subscriptionName:work shared:true"
	a.do(shared, "")
	a.do("SEND destination:/topic/t", "1")
	a.receive("1")
	b.do(shared, "")
	a.do("SEND destination:/topic/t", "2")
	b.receive("2")
	a.refused("SUBSCRIBE id:2 destination:/topic/t activemq.subscriptionName:other shared:true activemq.noLocal:true", "", "no one client")
	a.refused("UNSUBSCRIBE id:s activemq.subscriptionName:work shared:true", "", "consumer")
	b.do("UNSUBSCRIBE id:s activemq.subscriptionName:work shared:true", "")
}

func TestUsersKeepToTheirRightsAndTheirOwnSubscriptions(t *testing.T) {
	f := start(t, func(s *setup) {
		s.users = []access.User{
			{Name: "a", Token: adapters.SecretText(`a\\`), Send: []string{"t"}, Receive: []string{"t"}},
			{Name: "b", Token: adapters.SecretText("b:"), Receive: []string{"t"}},
		}
	})
	stranger := f.dial()
	stranger.post("CONNECT login:a passcode:b:", "")
	stranger.expectError("login was refused")
	stranger.expectEnd()

	a, b := f.connect(`login:a passcode:a\\ client-id:c`), f.connect(`login:b passcode:b\c client-id:c`)
	a.refused(send, "", "users.a.send")
	a.refused(subscribe, "", "users.a.receive")
	const durable = "id:s destination:/topic/t activemq.subscriptionName:d"
	a.do("SUBSCRIBE "+durable, "")
	a.do("UNSUBSCRIBE id:s", "")
	a.do("SEND destination:/topic/t", "for a")
	b.refused("UNSUBSCRIBE "+durable, "", "No durable subscription")
	b.do("SUBSCRIBE "+durable, "")
	a.do("SEND destination:/topic/t", "for both")
	b.receive("for both")
	a.do("SUBSCRIBE "+durable, "")
	a.receive("for a")
}

func TestAConnectionEndsWithItsLoginOrItsRights(t *testing.T) {
	t.Parallel()
	user := func(name, token, queue string) access.User {
		return access.User{Name: name, Token: adapters.SecretText(token), Receive: []string{queue}}
	}
	f := start(t, func(s *setup) { s.users = []access.User{user("a", "a", "q"), user("b", "b", "q"), user("c", "c", "q")} })
	a, b, c := f.connect("passcode:a"), f.connect("passcode:b"), f.connect("passcode:c")
	b.do(subscribe, "")
	f.users.Replace([]access.User{user("a", "new", "q"), user("b", "b", "other"), user("c", "c", "q")})
	a.expectError("login was refused")
	a.expectEnd()
	b.expectError("not among the destinations")
	b.expectEnd()
	c.do(subscribe, "")
}

func TestStopTellsClientsOverTLS(t *testing.T) {
	certs, err := testnet.WriteCerts(t.TempDir())
	must(t, err)
	pair, err := tls.LoadX509KeyPair(certs.Cert, certs.Key)
	must(t, err)
	f := start(t, func(s *setup) {
		s.wrap = func(l net.Listener) net.Listener {
			return tls.NewListener(l, &tls.Config{Certificates: []tls.Certificate{pair}})
		}
	})
	config, err := adapters.TLS{CA: certs.CA}.Config("127.0.0.1")
	must(t, err)
	conn, err := tls.DialWithDialer(&net.Dialer{Timeout: time.Minute}, "tcp", f.address, config)
	must(t, err)
	c := newPeer(t, conn)
	c.post("STOMP accept-version:1.1,1.2", "")
	c.expect("CONNECTED")
	c.do(send, "one")
	f.stop()
	c.expectError("stopping")
	f.expectStored("one")
}

func TestATemporaryQueueNeedsSomeRight(t *testing.T) {
	f := start(t, func(s *setup) {
		s.users = []access.User{
			{Name: "asks", Token: adapters.SecretText("a"), Send: []string{"q"}},
			{Name: "answers", Token: adapters.SecretText("b"), Receive: []string{"q"}},
			{Name: "looks", Token: adapters.SecretText("c"), Role: access.Viewer},
		}
	})
	const fill, listen = "SEND destination:/temp-queue/x", "SUBSCRIBE id:s destination:/temp-queue/x"
	f.connect("login:asks passcode:a").do(listen, "")
	f.connect("login:answers passcode:b").do(fill, "")
	looks := f.connect("login:looks passcode:c")
	looks.refused(fill, "", "users.looks.send")
	looks.refused(listen, "", "users.looks.receive")
}
