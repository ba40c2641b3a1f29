package kafka

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol/saslauthenticate"
	"github.com/segmentio/kafka-go/protocol/saslhandshake"
	"github.com/segmentio/kafka-go/sasl"
	"github.com/segmentio/kafka-go/sasl/plain"
	"github.com/xdg-go/scram"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/kit"
)

const (
	saslPlain  = "plain"
	saslSHA256 = "scram-sha-256"
	saslSHA512 = "scram-sha-512"
	saslBearer = "oauthbearer"
)

var logins = kit.Logins{Of: "a Kafka login", Advice: "give a user and a password, a token or a client certificate", Token: true, OAuth: true}

func checkLogin(e adapters.Endpoint, mechanism string) error {
	login := e.Login
	_, withSASL := e.Params["sasl"]
	withPassword := login.User != "" || login.Password.IsSet()
	switch err := logins.Check(login); {
	case err != nil:
		return err
	case mechanism == saslBearer && withPassword:
		return errors.New("with sasl=oauthbearer the token says who Ferry is; remove the user and the password")
	case mechanism == saslBearer && login.Token.IsSet() == login.OAuth.IsSet():
		return errors.New("sasl=oauthbearer needs one source of tokens; give either token_file or oauth")
	case mechanism == saslBearer:
		return checkOAuth(login.OAuth)
	case login.Token.IsSet() || login.OAuth.IsSet():
		return errors.New("on Kafka, a token or oauth needs sasl=oauthbearer; set that, or remove them")
	case withSASL && (login.User == "" || !login.Password.IsSet()):
		return errors.New("sasl needs a user and a password; give both")
	case !withSASL && withPassword:
		// A default of plain could show the password to the network.
		return errors.New("a Kafka login needs its mechanism; add sasl=plain, sasl=scram-sha-256 or sasl=scram-sha-512")
	}
	return nil
}

// mechanism gives nil if name is empty.
func mechanism(name string, e adapters.Endpoint) (sasl.Mechanism, error) {
	if name == saslBearer {
		return newBearer(e)
	}
	password, err := e.Login.Password.Reveal()
	if err != nil || name == "" {
		return nil, err
	}
	if name == saslPlain {
		return plain.Mechanism{Username: e.Login.User, Password: password}, nil
	}
	hash := scram.SHA256
	if name == saslSHA512 {
		hash = scram.SHA512
	}
	// SCRAM's standard normalises a password, as kafka-go does. Kafka takes it as it is.
	client, err := hash.NewClientUnprepped(e.Login.User, password, "")
	return scramLogin{strings.ToUpper(name), client}, err
}

type scramLogin struct {
	name   string
	client *scram.Client
}

func (s scramLogin) Name() string { return s.name }

func (s scramLogin) Start(ctx context.Context) (sasl.StateMachine, []byte, error) {
	steps := scramSteps{s.client.NewConversation()}
	_, first, err := steps.Next(ctx, nil)
	return steps, first, err
}

type scramSteps struct{ *scram.ClientConversation }

func (s scramSteps) Next(_ context.Context, challenge []byte) (done bool, reply []byte, err error) {
	text, err := s.Step(string(challenge))
	return s.Done(), []byte(text), err
}

// logIn begins the connection's session. A broker hangs up on a request that comes after its
// end, so the connection is replaced halfway, which leaves time for a slow request too.
func (c *connection) logIn(ctx context.Context) error {
	steps, reply, err := c.pool.login.Start(ctx)
	if err != nil {
		return finalError{err}
	}
	err = c.greet(ctx, &saslhandshake.Request{Mechanism: c.pool.login.Name()}, func(r *reader) error { return r.code() })
	for done := false; err == nil && !done; {
		var challenge []byte
		asked := time.Now()
		err = c.greet(ctx, &saslauthenticate.Request{AuthBytes: reply}, func(r *reader) error {
			code, _ := r.code(), r.string() // the broker's words could quote a secret
			if challenge = r.take(r.length()); r.version >= 1 {
				if life := r.int64(); life > 0 {
					c.renewAt = asked.Add(time.Duration(min(life, longestSession.Milliseconds())) * time.Millisecond / 2)
				}
			}
			return code
		})
		if err == nil {
			if done, reply, err = steps.Next(ctx, challenge); err != nil {
				err = fmt.Errorf("%w: %w", kafka.SASLAuthenticationFailed, err)
			}
		}
	}
	return err
}

// longestSession keeps a session's length from overflowing.
const longestSession = 365 * 24 * time.Hour
