package amqp10

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/kit"
	"github.com/ferry/ferry/internal/wire/amqp"
)

var errNoLogin = errors.New("the broker did not let Ferry in; give a user and a password")

func isSecure(e adapters.Endpoint) bool { return e.Scheme == "amqp10s" }

func defaultPort(e adapters.Endpoint) int {
	if isSecure(e) {
		return 5671
	}
	return 5672
}

// connect logs in and begins a session. No two connections can have one client id, unless it is empty.
func (a *adapter) connect(ctx context.Context, link adapters.Link, address, clientID string) (*connection, error) {
	tcp, err := a.Dial.DialContext(ctx, "tcp", address)
	stream := tcp
	if err == nil && isSecure(link.Endpoint) {
		stream, err = kit.Secure(ctx, tcp, link.Endpoint.TLS, address, "for AMQP over TLS")
	}
	if err != nil {
		return nil, err
	}
	c := newConnection(tcp, stream, address)
	defer c.watch(ctx)()
	host, _, _ := net.SplitHostPort(address)
	ours := &amqp.Open{
		ContainerID: cmp.Or(clientID, link.Name+"."+rand.Text()), Hostname: host, MaxFrameSize: maxFrame,
		Desired: amqp.Symbols{soleConnection}, Properties: amqp.Map{{Key: amqp.Symbol("product"), Value: "Ferry"}},
	}
	g := greeting{in: c.in, out: stream}
	if err = g.logIn(link.Endpoint); err == nil {
		c.theirs, err = g.open(ours)
	}
	if isRefusal(err, amqp.UnauthorizedAccess) && link.Endpoint.Login.User == "" {
		err = errNoLogin
	}
	if err == nil {
		err = c.start(ctx)
	}
	if err != nil {
		c.fail(err)
		c.close()
		return nil, c.failure()
	}
	return c, nil
}

// greeting is a connection's first exchanges, which take turns.
type greeting struct {
	in  *bufio.Reader
	out io.Writer
}

// exchangeHeaders also sends the frames that need not wait for the answer.
func (g greeting) exchangeHeaders(header string, frames []byte) error {
	theirs := make([]byte, len(header))
	_, err := g.out.Write(append([]byte(header), frames...))
	if err == nil {
		_, err = io.ReadFull(g.in, theirs)
	}
	if err == nil && string(theirs) != header {
		err = fmt.Errorf("the answer begins %q", theirs)
	}
	if err != nil {
		return fmt.Errorf("no greeting of AMQP 1.0 came; check that the port is for it, and whether it needs amqp10:// or amqp10s://: %w", err)
	}
	return nil
}

// expect reads the next frame, which must be a T.
func expect[T amqp.Composite](g greeting) (body T, err error) {
	var f amqp.Frame
	for f.Body == nil && err == nil {
		f, err = amqp.ReadFrame(g.in, maxFrame)
	}
	if body, is := f.Body.(T); is || err != nil {
		return body, err
	}
	if closing, is := f.Body.(*amqp.Close); is {
		return body, complain(closed, closing.Error)
	}
	return body, outOfTurn(f.Body)
}

func (g greeting) logIn(e adapters.Endpoint) error {
	password, err := e.Login.Password.Reveal()
	if err = cmp.Or(err, g.exchangeHeaders(amqp.SASLHeader, nil)); err != nil {
		return err
	}
	offer, err := expect[*amqp.SASLMechanisms](g)
	if err != nil {
		return err
	}
	choice := &amqp.SASLInit{Mechanism: "ANONYMOUS"}
	refusal := errNoLogin
	if e.Login.User != "" {
		choice = &amqp.SASLInit{Mechanism: "PLAIN", Response: []byte("\x00" + e.Login.User + "\x00" + password)}
		refusal = fmt.Errorf("the broker did not accept the login of user %q; check the user and the password", e.Login.User)
	} else if e.TLS.Cert != "" && offer.Mechanisms.Has("EXTERNAL") {
		choice = &amqp.SASLInit{Mechanism: "EXTERNAL", Response: []byte{}}
	}
	if !offer.Mechanisms.Has(choice.Mechanism) {
		return fmt.Errorf("%w; it takes only the mechanisms %.40q, and this login needs %s", refusal, offer.Mechanisms, choice.Mechanism)
	}
	if _, err := g.out.Write(amqp.AppendFrame(nil, 0, choice, 0)); err != nil {
		return err
	}
	outcome, err := expect[*amqp.SASLOutcome](g)
	if err == nil && outcome.Code != 0 {
		return refusal
	}
	return err
}

func (g greeting) open(ours *amqp.Open) (*amqp.Open, error) {
	if err := g.exchangeHeaders(amqp.Header, amqp.AppendFrame(nil, 0, ours, 0)); err != nil {
		return nil, err
	}
	theirs, err := expect[*amqp.Open](g)
	if err != nil || theirs.Properties.Get("amqp:connection-establishment-failed") == nil {
		return theirs, err
	}
	closing, err := expect[*amqp.Close](g)
	if err != nil {
		return nil, err
	}
	err = complain("refused the connection", closing.Error)
	if isRefusal(err, amqp.InvalidField, amqp.ResourceLocked) {
		err = fmt.Errorf("%w: %w", adapters.ErrLocked, err)
	}
	return nil, err
}
