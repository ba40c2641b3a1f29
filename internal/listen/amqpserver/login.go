package amqpserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/ferry/ferry/internal/client"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/wire/amqp"
)

const (
	soleConnection      amqp.Symbol = "sole-connection-for-container"
	sharedSubscriptions amqp.Symbol = "SHARED-SUBS"
	// fastestBeat keeps heart-beats from being a load of their own.
	fastestBeat = 100 * time.Millisecond
)

// greet takes a connection from its first byte to the exchange of open. If refusal is set, it is the answer to open.
func (c *connection) greet(ctx context.Context, refusal error) (*amqp.Open, error) {
	defer time.AfterFunc(c.limits.socket.ConnectTime, func() {
		c.wire.Fail(fmt.Errorf("the client did not log in and open the connection within %s", c.limits.socket.ConnectTime))
	}).Stop()
	login := client.Login{From: c.wire.From()}
	secured, err := c.exchangeHeaders(true)
	if secured && err == nil {
		if err = c.authenticate(&login); err == nil {
			_, err = c.exchangeHeaders(false)
		}
	}
	if err != nil {
		return nil, err
	}
	theirs, err := expect[*amqp.Open](c)
	if err == nil && refusal != nil {
		err = amqp.Errorf(amqp.ResourceLimitExceeded, "%v", refusal)
	}
	if err == nil {
		err = c.logIn(ctx, login, theirs)
	}
	ours := &amqp.Open{
		ContainerID: "ferry", MaxFrameSize: maxFrame, ChannelMax: new(uint16(c.limits.sessions - 1)), IdleTimeout: uint32(c.limits.idle.Milliseconds()),
		Offered:    amqp.Symbols{"ANONYMOUS-RELAY", "DELAYED_DELIVERY", sharedSubscriptions, soleConnection},
		Properties: amqp.Map{{Key: amqp.Symbol("product"), Value: "Ferry"}},
	}
	if err != nil {
		ours.Properties = append(ours.Properties, amqp.Pair{Key: amqp.Symbol("amqp:connection-establishment-failed"), Value: true})
		c.write(0, ours, &amqp.Close{Error: reasonOf(err)})
		return nil, err
	}
	c.write(0, ours)
	return theirs, nil
}

// exchangeHeaders answers any other protocol with the header that the client should have sent.
func (c *connection) exchangeHeaders(first bool) (sasl bool, err error) {
	theirs, ours := make([]byte, len(amqp.Header)), amqp.Header
	if _, err := io.ReadFull(c.in, theirs); err != nil {
		return false, err
	}
	if sasl = first && string(theirs) != amqp.Header; sasl {
		ours = amqp.SASLHeader
	}
	if _, err = io.WriteString(c.wire, ours); string(theirs) == ours {
		return sasl, err
	}
	switch {
	case string(theirs) == "AMQP\x00\x00\x09\x01":
		return false, errors.New("the client speaks RabbitMQ's AMQP 0-9-1, and this port AMQP 1.0")
	case theirs[0] == 0x16:
		return false, errors.New("the client speaks TLS; set listen.tls, or connect with amqp://")
	}
	return false, errors.New("the client does not speak AMQP 1.0")
}

func expect[T amqp.Composite](c *connection) (body T, err error) {
	f, err := amqp.ReadFrame(c.in, maxFrame)
	body, is := f.Body.(T)
	if err == nil && !is {
		err = amqp.Errorf(amqp.NotAllowed, "the next frame must be %s", amqp.Name(body))
	}
	return body, err
}

func (c *connection) authenticate(login *client.Login) error {
	c.write(0, &amqp.SASLMechanisms{Mechanisms: amqp.Symbols{"PLAIN", "ANONYMOUS"}})
	choice, err := expect[*amqp.SASLInit](c)
	if err != nil {
		return err
	}
	if choice.Mechanism == "PLAIN" && len(choice.Response) == 0 {
		c.write(0, &amqp.SASLChallenge{Challenge: []byte{}})
		answer, err := expect[*amqp.SASLResponse](c)
		if err != nil {
			return err
		}
		choice.Response = answer.Response
	}
	switch parts := strings.Split(string(choice.Response), "\x00"); {
	case choice.Mechanism == "PLAIN" && len(parts) == 3:
		login.User, login.Token = parts[1], parts[2]
		fallthrough
	case choice.Mechanism == "ANONYMOUS":
		_, err = c.clients.Users.Login(login.User, login.Token)
	default:
		err = errors.New("the login is not one of SASL PLAIN or ANONYMOUS")
	}
	outcome := &amqp.SASLOutcome{}
	if err != nil {
		outcome.Code = 1
	}
	c.write(0, outcome)
	return err
}

func (c *connection) logIn(ctx context.Context, login client.Login, theirs *amqp.Open) (err error) {
	if err := checkName("container-id", theirs.ContainerID); err != nil {
		return err
	}
	if c.frameSize = int(min(cmp.Or(theirs.MaxFrameSize, math.MaxUint32), 1<<20)); c.frameSize < amqp.MinFrameSize {
		return amqp.Errorf(amqp.InvalidField, "max-frame-size must be at least %d", amqp.MinFrameSize)
	}
	login.ClientID, login.SharesID = theirs.ContainerID, !theirs.Desired.Has(soleConnection)
	if c.client, err = c.clients.Connect(ctx, login); errors.Is(err, queues.ErrInUse) {
		return &amqp.Error{Condition: amqp.InvalidField, Description: err.Error(), Info: amqp.Map{{Key: amqp.Symbol("invalid-field"), Value: amqp.Symbol("container-id")}}}
	} else if err != nil {
		return err
	}
	c.wire.Writing, c.wire.Silence = c.client.Writing, 2*c.limits.idle
	c.settlesAllSeen = theirs.Properties.Get("product") == "QpidJMS"
	return nil
}
