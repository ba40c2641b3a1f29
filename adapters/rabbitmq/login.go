package rabbitmq

import (
	"cmp"
	"errors"
	"fmt"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/kit"
	"github.com/ferry/ferry/internal/base/spelling"
)

func isSecure(e adapters.Endpoint) bool { return e.Scheme == "amqps" }

// byCertificate also goes by auth_mechanism, as RabbitMQ's own clients call the parameter.
func byCertificate(e adapters.Endpoint) bool {
	return spelling.Fold(cmp.Or(e.Params["auth"], e.Params["auth_mechanism"])) == "external"
}

func checkLogin(e adapters.Endpoint) error {
	if spelling.Fold(e.Params["auth_mechanism"]) == "amqplain" {
		return errors.New("auth_mechanism cannot be amqplain, which Ferry does not speak; write plain, which sends the same login")
	}
	for _, name := range []string{"auth", "auth_mechanism"} {
		if _, err := choice(e, name, "plain", "external"); err != nil {
			return err
		}
	}
	switch login := e.Login; {
	case e.Params["auth"] != "" && e.Params["auth_mechanism"] != "":
		return errors.New("auth and auth_mechanism are one parameter; keep one")
	case byCertificate(e) && (!isSecure(e) || e.TLS.Cert == ""):
		return errors.New("auth=external logs in by certificate; it needs amqps://, tls.cert and tls.key")
	case byCertificate(e) && (login.User != "" || login.Password.IsSet()):
		return errors.New("auth=external takes the user from the certificate; remove the user and the password")
	}
	return cmp.Or(kit.Logins{Of: "a RabbitMQ login", Advice: "give a user and a password"}.Check(e.Login), kit.CheckTLS(e, "amqp"))
}

// credentials gives the login, and whose it is, in words that an error can show.
func credentials(e adapters.Endpoint) (auth amqp.Authentication, whose string, err error) {
	switch {
	case byCertificate(e):
		return &amqp.ExternalAuth{}, "the certificate " + e.TLS.Cert, nil
	case e.Login.User == "":
		return &amqp.PlainAuth{Username: "guest", Password: "guest"}, `the default user "guest"`, nil
	}
	password, err := e.Login.Password.Reveal()
	return &amqp.PlainAuth{Username: e.Login.User, Password: password}, fmt.Sprintf("user %q", e.Login.User), err
}

// explainHandshake words the library's errors, which tell only how far it got:
// RabbitMQ refuses by closing the socket.
func explainHandshake(err error, e adapters.Endpoint, whose, vhost string) error {
	switch {
	case errors.Is(err, amqp.ErrSASL) && byCertificate(e):
		return errors.New("the broker offers no login by certificate; enable its plugin rabbitmq_auth_mechanism_ssl and the mechanism EXTERNAL")
	case errors.Is(err, amqp.ErrSASL):
		return errors.New("the broker offers no login by password; use auth=external with a certificate")
	case errors.Is(err, amqp.ErrCredentials):
		return fmt.Errorf("the broker did not accept the login of %s; check that the user exists and the password or certificate is right", whose)
	case errors.Is(err, amqp.ErrVhost), hasCode(err, amqp.NotAllowed):
		return fmt.Errorf("the broker did not open vhost %q for %s; check that it exists and that the user has rights on it: %w", vhost, whose, reasonOf(err))
	}
	return fmt.Errorf("no AMQP greeting came; check the port, and whether it needs amqp:// or amqps://, or amqp10:// for Artemis or ActiveMQ: %w", reasonOf(err))
}
