package stomp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/kit"
	"github.com/ferry/ferry/internal/wire/stomp"
)

// minSilence keeps a short timeout from making heart-beats a load of their own.
const minSilence = time.Second

func isSecure(e adapters.Endpoint) bool { return e.Scheme == "stomps" }

func defaultPort(e adapters.Endpoint) int {
	if isSecure(e) {
		return 61612
	}
	return 61613
}

func checkLogin(e adapters.Endpoint) error {
	return cmp.Or(kit.Logins{Of: "an ActiveMQ login", Advice: "give a user and a password"}.Check(e.Login), kit.CheckTLS(e, "stomp"))
}

// connect logs in. No two connections can have one client id, unless it is empty.
func (a *adapter) connect(ctx context.Context, link adapters.Link, address, clientID string) (*connection, error) {
	host, _, _ := net.SplitHostPort(address)
	// ActiveMQ frees the lock of a silent link after one to two of these.
	silence := max(link.Timeout, minSilence)
	offer := stomp.HeartBeat{Send: silence / 2, Expect: silence / 4}
	hello := stomp.New("CONNECT", "accept-version", "1.2", "host", host, "heart-beat", offer.String())
	if clientID != "" {
		hello.Add("client-id", clientID)
	}
	if err := addLogin(hello, link.Endpoint.Login); err != nil {
		return nil, err
	}
	tcp, err := a.Dial.DialContext(ctx, "tcp", address)
	stream := tcp
	if err == nil && isSecure(link.Endpoint) {
		stream, err = kit.Secure(ctx, tcp, link.Endpoint.TLS, address, "ActiveMQ's stomp+ssl connector")
	}
	if err != nil {
		return nil, err
	}
	c := newConnection(tcp, stream, address)
	defer c.watch(ctx)()
	theirs, err := c.greet(hello)
	if err != nil {
		c.fail(err)
		return nil, explainGreeting(c.failure(), link.Endpoint)
	}
	if err := c.server.check(); err != nil {
		c.fail(err)
		return nil, err
	}
	agreed := offer.Agree(theirs)
	c.start(agreed.Send/4, 4*agreed.Expect)
	return c, nil
}

func addLogin(hello *stomp.Frame, login adapters.Login) error {
	password, err := login.Password.Reveal()
	if login.User != "" {
		// Against the specification, ActiveMQ undoes escapes in this frame too.
		escape := strings.NewReplacer(`\`, `\\`, "\n", `\n`, "\r", `\r`)
		hello.Add("login", escape.Replace(login.User))
		hello.Add("passcode", escape.Replace(password))
	}
	return err
}

func (c *connection) greet(hello *stomp.Frame) (stomp.HeartBeat, error) {
	if err := errors.Join(c.out.Write(hello), c.out.Flush()); err != nil {
		return stomp.HeartBeat{}, err
	}
	answer, err := c.in.Read()
	switch {
	case err != nil:
		return stomp.HeartBeat{}, err
	case answer.Command == "ERROR":
		return stomp.HeartBeat{}, complaintIn(answer)
	case answer.Command != "CONNECTED" || answer.Get("version") != "1.2":
		return stomp.HeartBeat{}, fmt.Errorf("the answer is %s, version %.10q", answer.Command, answer.Get("version"))
	}
	c.server = server(answer.Get("server"))
	return stomp.ParseHeartBeat(answer.Get("heart-beat"))
}

func explainGreeting(err error, e adapters.Endpoint) error {
	switch {
	case says(err, clientIDInUse):
		return fmt.Errorf("%w: %w", adapters.ErrLocked, err)
	case says(err, rabbitMQRefusal):
		return server("RabbitMQ").check()
	case errors.As(err, new(complaint)) && e.Login.User == "":
		return fmt.Errorf("the broker did not let Ferry in; give a user and a password: %w", err)
	case errors.As(err, new(complaint)):
		return fmt.Errorf("the broker did not accept the login of user %q; check the user and the password: %w", e.Login.User, err)
	}
	return fmt.Errorf("no STOMP 1.2 greeting came; check that the port is ActiveMQ's STOMP connector, and whether it needs stomp:// or stomps://: %w", err)
}
