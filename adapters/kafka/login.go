package kafka

import (
	"errors"

	"github.com/segmentio/kafka-go/sasl"
	"github.com/segmentio/kafka-go/sasl/plain"
	"github.com/segmentio/kafka-go/sasl/scram"

	"github.com/ferry/ferry/adapters"
)

const (
	saslPlain  = "plain"
	saslSHA256 = "scram-sha-256"
	saslSHA512 = "scram-sha-512"
)

func checkLogin(e adapters.Endpoint) error {
	login := e.Login
	_, withSASL := e.Params["sasl"]
	switch {
	case login.Token.IsSet() || login.Credentials.IsSet():
		return errors.New("a Kafka login is a user and a password, or a client certificate; remove the token or the credentials file")
	case withSASL && (login.User == "" || !login.Password.IsSet()):
		return errors.New("sasl needs a user and a password; give both")
	case !withSASL && (login.User != "" || login.Password.IsSet()):
		// A default of plain could show the password to the network.
		return errors.New("a Kafka login needs its mechanism; add sasl=plain, sasl=scram-sha-256 or sasl=scram-sha-512")
	}
	return nil
}

// mechanism gives nil if name is empty.
func mechanism(name string, login adapters.Login) (sasl.Mechanism, error) {
	password, err := login.Password.Reveal()
	if err != nil || name == "" {
		return nil, err
	}
	if name == saslPlain {
		return plain.Mechanism{Username: login.User, Password: password}, nil
	}
	algorithm := scram.SHA256
	if name == saslSHA512 {
		algorithm = scram.SHA512
	}
	m, err := scram.Mechanism(algorithm, login.User, password)
	if err != nil { // which quotes the password
		return nil, errors.New("the user or the password has a character that SCRAM forbids, such as a control character; change it")
	}
	return m, nil
}
