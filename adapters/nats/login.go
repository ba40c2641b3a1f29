package nats

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/kit"
)

var logins = kit.Logins{Of: "a NATS login", Advice: "give a user and password, a token or a credentials file", Token: true, Credentials: true}

func checkLogin(login adapters.Login) error {
	user, token, credentials := login.User != "", login.Token.IsSet(), login.Credentials.IsSet()
	switch err := logins.Check(login); {
	case err != nil:
		return err
	case user && token, user && credentials, token && credentials:
		return errors.New("NATS takes one login: a user and password, a token, or a credentials file; keep one")
	case login.Password.IsSet() && !user:
		return errors.New("the login has a password and no user; add the user")
	}
	return nil
}

func revealLogin(login adapters.Login) (nats.Option, error) {
	switch {
	case login.Credentials.IsSet():
		text, err := login.Credentials.Reveal()
		if err != nil {
			return nil, err
		}
		return useCredentials(text)
	case login.Password.IsSet():
		password, err := login.Password.Reveal()
		return nats.UserInfo(login.User, password), err
	case login.Token.IsSet():
		token, err := login.Token.Reveal()
		return nats.Token(token), err
	}
	// In nats://TOKEN@host, what looks like a user is the secret.
	return nats.Token(login.User), nil
}

// useCredentials takes a user's nkey seed, with or without a JWT. It goes by words, since
// the client's own reader fails on a file whose lines have picked up spaces.
func useCredentials(text string) (nats.Option, error) {
	words := strings.Fields(text)
	beginning := func(prefix string) string {
		if i := slices.IndexFunc(words, func(word string) bool { return strings.HasPrefix(word, prefix) }); i >= 0 {
			return words[i]
		}
		return ""
	}
	token, seed := beginning("eyJ"), beginning("SU")
	key, err := nkeys.FromSeed([]byte(seed))
	if err != nil {
		return nil, errors.New("the credentials hold no user's key; use a .creds file as nsc writes it, or an nkey seed that begins with SU")
	}
	if token != "" {
		return nats.UserJWTAndSeed(token, seed), nil
	}
	public, err := key.PublicKey()
	return nats.Nkey(public, key.Sign), err
}

func explainLogin(err error) error {
	if errors.Is(err, nats.ErrAuthorization) || errors.Is(err, nats.ErrAuthExpired) || errors.Is(err, nats.ErrAuthRevoked) {
		return fmt.Errorf("the login was refused; check the user and password, token or credentials: %w", err)
	}
	return err
}
