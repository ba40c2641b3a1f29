package config

import (
	"errors"
	"slices"
	"strings"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/client/access"
)

var userKeys = section(
	field("token", secretText, func(u *access.User) *adapters.Secret { return &u.Token }),
	field("token_file", secretFile, func(u *access.User) *adapters.Secret { return &u.Token }),
	field("role", role, func(u *access.User) *access.Role { return &u.Role }),
	field("send", listOf(destinationPattern), func(u *access.User) *[]string { return &u.Send }),
	field("receive", listOf(destinationPattern), func(u *access.User) *[]string { return &u.Receive }),
)

var role = choice([]string{"client", "viewer", "admin"}, access.Client, access.Viewer, access.Admin)

// destinationPattern refuses what would match nothing in silence.
var destinationPattern = parsed("a name or a pattern, such as hq-*", func(s string) (string, error) {
	name := s
	if d, rest, _ := strings.Cut(s, ":"); strings.EqualFold(d, "queue") || strings.EqualFold(d, "topic") {
		s, name = strings.ToLower(d)+s[len(d):], rest
	}
	switch {
	case s == "" || strings.HasSuffix(s, ":") && name == "":
		return "", errors.New(`names nothing; write a name, or "*" for all`)
	case strings.HasPrefix(s, "/queue/"), strings.HasPrefix(s, "/topic/"):
		return "", errors.New("is in the form that STOMP uses; write NAME, queue:NAME or topic:NAME")
	case strings.ContainsAny(s, ">,"):
		return "", errors.New(`has a ">" or ","; write "*" for any text, and a list like [orders, hq-*]`)
	}
	return s, nil
})

func (l *loader) addUser(n *node) {
	u := access.User{Name: n.name}
	userKeys.read(l, n, &u)
	l.document.Users = append(l.document.Users, u)
	l.outrightOrFile(n, "token")
	given := n.find("token")
	if file := n.child("token_file"); file != nil {
		given = file
	}
	token, _ := u.Token.Reveal() // a file that cannot be read has been reported
	switch other, taken := l.document.tokens[token]; {
	case n.failed || given.failed:
	case token == "":
		l.report(given, "has no token; set token or token_file to a long random text")
	case token != strings.TrimSpace(token):
		l.report(given, "begins or ends with white space, which HTTP cannot carry; remove it")
	case taken:
		l.report(given, "user %s has the same token, and a token tells who a client is; give each user one of its own", other)
	default:
		l.document.tokens[token] = u.Name
	}
}

// soundUsers gives the users of a file with mistakes, or none if a mistake may hide one.
func (l *loader) soundUsers(root *node) []access.User {
	if l.incomplete || l.overLimit() {
		return nil
	}
	for m := range l.mistakes {
		if section, _, _ := strings.Cut(m.Path, "."); section == "users" {
			return nil
		}
	}
	// Such as a user that has lost its indentation, or a misspelt "users".
	if slices.ContainsFunc(root.children, func(n *node) bool { return n.failed && n.hasToken() }) {
		return nil
	}
	return l.document.Users
}

func (n *node) hasToken() bool {
	return n.name == "token" || n.name == "token_file" || slices.ContainsFunc(n.children, (*node).hasToken)
}
