package stomp

import (
	"bufio"
	"context"
	"io"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/testing/testpeer/activemqpeer"
	"github.com/ferry/ferry/qos"
)

func TestMessagesCrossTLS(t *testing.T) {
	r := newRig(t)
	link := r.link("queue=" + activemqpeer.Name("q"))
	link.Endpoint.Scheme, link.Endpoint.Hosts, link.Endpoint.TLS.CA = "stomps", []string{r.TLSAddress}, r.Certs.CA
	r.send(r.target(link, qos.ExactlyOnce), message.Message{Body: []byte("secret")})
	r.wantBodies(bodiesOf(r.take(r.source(link), ample, 1)), []string{"secret"})
}

func TestFailedConnectNamesTheCause(t *testing.T) {
	r := newRig(t)
	for _, c := range []struct {
		want   string
		change func(*adapters.Endpoint)
	}{
		{"check the user and the password", func(e *adapters.Endpoint) { e.Login.Password = adapters.SecretText("wrong\n") }},
		{"give a user and a password", func(e *adapters.Endpoint) { e.Login = adapters.Login{} }},
		{"STOMP connector", func(e *adapters.Endpoint) { e.Hosts = []string{r.OpenWireAddress} }},
		{"stomps://", func(e *adapters.Endpoint) { e.Hosts = []string{r.TLSAddress} }},
		{"check tls.ca", func(e *adapters.Endpoint) { e.Scheme, e.Hosts = "stomps", []string{r.TLSAddress} }},
	} {
		link := r.link("queue=q")
		c.change(&link.Endpoint)
		if _, err := New(Options{}).OpenTarget(r.ctx, link); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("want %q; got: %v", c.want, err)
		}
	}
}

func TestSecondBridgeAndForgetAreLockedOut(t *testing.T) {
	r := newRig(t)
	link := r.link("topic=" + activemqpeer.Name("t"))
	running := r.source(link)
	twin, err := New(Options{}).OpenSource(r.ctx, link)
	r.must(err)
	defer twin.Close()
	if _, err := twin.Recover(r.ctx, adapters.Checkpoint{}); !isLocked(err) {
		t.Errorf("Recover: %v", err)
	}
	if err := New(Options{}).Forget(r.ctx, link); !isLocked(err) || len(r.Kept(t, link.Name)) != 1 {
		t.Errorf("Forget: %v", err)
	}
	r.backlog(running)
}

func TestAHangUpInPlaceOfTheLocksRefusalIsTriedAgain(t *testing.T) {
	r := newRig(t)
	link := r.link("topic=" + activemqpeer.Name("t"))
	dials := 0
	twin, err := New(Options{Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
		// The first only logs in. Of the stand-ins after it, just one says why it hangs up.
		if dials++; dials == 1 {
			return new(net.Dialer).DialContext(ctx, network, address)
		}
		refuses := dials == 3
		client, server := net.Pipe()
		go func() {
			defer server.Close()
			if _, _ = bufio.NewReader(server).ReadString(0); refuses {
				_, _ = io.WriteString(server, "ERROR\nmessage:"+clientIDInUse+"\n\n\x00")
			}
		}()
		return client, nil
	}}).OpenSource(r.ctx, link)
	r.must(err)
	defer twin.Close()
	if _, err := twin.Recover(r.ctx, adapters.Checkpoint{}); !isLocked(err) {
		t.Errorf("Recover: %v", err)
	}
}

// The broker here is a stand-in, which answers the CONNECT with set bytes.
func TestJunkFromABrokerIsAnErrorThatSaysWhere(t *testing.T) {
	const greeting = "CONNECTED\nversion:1.2\nserver:Ferry\n\n\x00"
	for junk, want := range map[string]string{
		"HTTP/1.1 400 Bad Request\r\n":                                                         "frame 1, at byte 0",
		"CONNECTED\n\n\x00":                                                                    "no STOMP 1.2 greeting",
		"CONNECTED\nversion:1.2\nheart-beat:x\n\n\x00":                                         "heart-beat is",
		greeting + "MESSAGE\ncontent-length:9999999999\n\n":                                    "frame 2, at byte 37: its body has 9999999999 bytes",
		greeting + "MESSAGE\nno colon\n\n\x00":                                                 "header 1 has no colon",
		greeting + "RECEIPT\nreceipt-id:9\n\n\x00":                                             `receipt "9" where 1 was due`,
		greeting + "ERROR\nmessage:" + rolledBack + "\n\n\x00ERROR\nmessage:the cause\n\n\x00": `says "the cause"`,
		greeting + "SEND\n\n\x00":                                                              "a SEND frame",
		greeting + "ERROR\n\n\x1b[2Jbad\nstack\x00":                                            `says "\x1b[2Jbad"`,
	} {
		var broker sync.WaitGroup
		a := New(Options{Dial: func(context.Context, string, string) (net.Conn, error) {
			client, server := net.Pipe()
			broker.Go(func() {
				_, _ = bufio.NewReader(server).ReadString(0)
				_, _ = io.WriteString(server, junk)
				_, _ = io.Copy(io.Discard, server)
			})
			return client, nil
		}})
		s, err := a.OpenSource(t.Context(), adapters.Link{Endpoint: parse(t, "stomp://127.0.0.1?queue=q")})
		if err == nil {
			_, err = s.Recover(t.Context(), adapters.Checkpoint{})
			_ = s.Close()
		}
		if broker.Wait(); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "127.0.0.1:61613") {
			t.Errorf("%q gives: %v", junk, err)
		}
	}
}

func TestAnOAuthLoginIsRefused(t *testing.T) {
	e := parse(t, "stomp://127.0.0.1?queue=q")
	e.Login.OAuth.ClientID = "ferry"
	if _, err := New(Options{}).DescribeTarget(adapters.Link{Endpoint: e}); err == nil || !strings.Contains(err.Error(), "no oauth") {
		t.Errorf("got %v", err)
	}
}

func TestMistakesInAnEndpointAreNamed(t *testing.T) {
	for rest, want := range map[string]string{
		"":                               "add queue=NAME",
		"?queue=a&topic=b":               "keep one",
		"?queue=a,b":                     "as a list",
		"?topic=prices.>":                "wildcards",
		"?queue=/queue/a":                "as in queue=a",
		"?queue=a%0Ab":                   "one line",
		"/vhost?queue=a":                 "no path",
		"?queue=a&maps=yes":              "true or false",
		"?queue=a&empty_bodies=forwards": "forward",
		"?queue=a&detect_text=false":     "nothing for a source",
		"?queue=a&map=true":              `"maps"`,
		"?queue=a&create=true&empty_bodies=Dead_Letter": "",
	} {
		_, err := New(Options{}).DescribeSource(adapters.Link{Endpoint: parse(t, "stomp://127.0.0.1"+rest)})
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives: %v", rest, err)
		}
	}
}
