package ferry

import (
	"errors"
	"fmt"
	"strings"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/kit"
)

const defaultPort = 7380

// place is the queue or topic that an endpoint names. The far side judges the name.
type place struct{ kind, name, hosts string }

func (p place) String() string { return "Ferry " + p.kind + " " + p.name + " at " + p.hosts }

// parsePlace reports all of an endpoint's mistakes at once.
func parsePlace(e adapters.Endpoint) (place, error) {
	queue, topic := e.Params["queue"], e.Params["topic"]
	p := place{kind: "queue", name: queue, hosts: strings.Join(e.Hosts, ",")}
	if topic != "" {
		p.kind, p.name = "topic", topic
	}
	u := kit.Params{Endpoint: e}
	u.Add(e.Allow("queue", "topic"), kit.CheckTLS(e, "ferry"), kit.Logins{Of: "a Ferry login", Advice: "give a token or token_file", Token: true}.Check(e.Login))
	u.Refuse(p.name == "", "the endpoint names no queue; add queue=NAME or topic=NAME")
	u.Refuse(queue != "" && topic != "", "the endpoint names both a queue and a topic; keep one")
	u.Refuse(e.Login.Token.IsSet() && e.Login.Password.IsSet(), "there is both a token and a password; keep the token")
	return p, u.Err
}

// tokenOf also takes the token from where a URL has room for it.
func tokenOf(login adapters.Login) (token string, err error) {
	switch {
	case login.Token.IsSet():
		token, err = login.Token.Reveal()
	case login.Password.IsSet():
		token, err = login.Password.Reveal()
	default:
		token = login.User
	}
	if err != nil {
		return "", fmt.Errorf("the token: %w", err)
	}
	if strings.ContainsFunc(token, func(r rune) bool { return r < ' ' || r == 0x7f }) {
		return "", errors.New("the token has a line break or another control character; it must be one line")
	}
	return token, nil
}

// topic is empty for a queue.
func (p place) topic() string {
	if p.kind != "topic" {
		return ""
	}
	return p.name
}
