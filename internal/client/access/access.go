// Package access says who a client is and what it may do. HTTP, STOMP and the
// link between Ferries all ask it.
package access

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/cluster/assignment"
	"github.com/ferry/ferry/internal/queues"
)

// Role is what a user may do beside sending and receiving.
type Role int

// The roles. Each may do all that the one before it may.
const (
	// Client sends and receives as its lists allow.
	Client Role = iota
	// Viewer also sees the state of everything, messages included.
	Viewer
	// Admin also operates, and sends and receives anywhere.
	Admin
)

func (r Role) String() string { return [...]string{"client", "viewer", "admin"}[r] }

// User is one entry of users.
type User struct {
	Name  string
	Role  Role
	Token adapters.Secret
	// Send and Receive are names in which "*" stands for any text. With queue: or
	// topic: in front, one is for that kind only.
	Send, Receive []string

	// bounds are two, if Narrow has set them, and both must allow a send or a receive.
	bounds []User
}

// The kinds of refusal.
var (
	ErrLogin     = errors.New("the login was refused")
	ErrForbidden = errors.New("not allowed")
)

// Users are those of an instance. It is safe for concurrent use.
type Users struct {
	log *slog.Logger
	// watchers has a *func() for each Watch, as its keys.
	watchers sync.Map

	mu sync.Mutex // guards the fields below
	// granted are those of the config in force, and all is what Narrow has left of them.
	granted, all []User
	// tokens has each user's digest, or nil for a file that cannot be read.
	tokens [][]byte
	read   time.Time
}

// NewUsers with none lets anyone do anything, which only loopback may offer.
func NewUsers(all []User, log *slog.Logger) *Users { return &Users{granted: all, all: all, log: log} }

// Open says whether there are no users, and so no login.
func (us *Users) Open() bool {
	us.mu.Lock()
	defer us.mu.Unlock()
	return len(us.granted) == 0
}

// Login gives the user who has this token, and this name unless it is empty.
func (us *Users) Login(name, token string) (*User, error) {
	if us.Open() {
		return &User{Role: Admin}, nil
	}
	all, digests := us.digests()
	if token == "" {
		return nil, fmt.Errorf("%w: this Ferry has users; give a user's token", ErrLogin)
	}
	given := sha256.Sum256([]byte(token))
	for i, known := range digests {
		if subtle.ConstantTimeCompare(given[:], known) == 1 && (name == "" || name == all[i].Name) {
			return &all[i], nil
		}
	}
	return nil, fmt.Errorf("%w: the token is not that of a user of this Ferry; check it against users in its config", ErrLogin)
}

// digests reads the files again each second, so that a token can be replaced.
func (us *Users) digests() ([]User, [][]byte) {
	us.mu.Lock()
	defer us.mu.Unlock()
	if time.Since(us.read) < time.Second {
		return us.all, us.tokens
	}
	tokens := make([][]byte, len(us.all))
	for i, u := range us.all {
		if token, err := u.Token.Reveal(); err == nil {
			tokens[i] = new(sha256.Sum256([]byte(token)))[:]
		} else if us.tokens == nil || us.tokens[i] != nil {
			us.log.Error("cannot log in", "user", u.Name, "error", err)
		}
	}
	us.tokens, us.read = tokens, time.Now()
	return us.all, tokens
}

// MayAct refuses a user below this role.
func (u *User) MayAct(as Role) error {
	if u.Role < as {
		return fmt.Errorf("%w: user %s has the role %s, and this needs %s", ErrForbidden, u.Name, u.Role, as)
	}
	return nil
}

// Own gives the broker's name for a user's subscription or client id. It begins with
// the user, if there is one, so that none can take the messages of another or of a bridge.
func (u *User) Own(name string) string {
	if u.Name == "" {
		return name
	}
	return url.PathEscape(u.Name) + "/" + name
}

// MaySend refuses a destination that is not on the user's send list.
func (u *User) MaySend(to queues.Destination) error {
	if u.bounds != nil {
		return cmp.Or(u.bounds[0].MaySend(to), u.bounds[1].MaySend(to))
	}
	return u.may("send", u.Send, to)
}

// MayReceive refuses a destination that is not on the user's receive list.
func (u *User) MayReceive(from queues.Destination) error {
	if u.bounds != nil {
		return cmp.Or(u.bounds[0].MayReceive(from), u.bounds[1].MayReceive(from))
	}
	return u.may("receive", u.Receive, from)
}

func (u *User) may(list string, patterns []string, d queues.Destination) error {
	// A wildcard must not reach a part of a destination that it does not match.
	whole := d
	whole.Name, _ = assignment.Whole(d.Name)
	// A temporary queue's name cannot be guessed, and the broker knows its owner. Who
	// may send needs one for answers, and who may receive answers to one.
	if u.Role == Admin || d.Temporary() && len(u.Send)+len(u.Receive) > 0 || slices.ContainsFunc(patterns, func(p string) bool { return matches(p, d) && (!strings.Contains(p, "*") || matches(p, whole)) }) {
		return nil
	}
	return fmt.Errorf("%w: %.300q is not among the destinations in users.%s.%s; add it there", ErrForbidden, d.String(), u.Name, list)
}

func matches(pattern string, d queues.Destination) bool {
	text := d.Name
	if strings.HasPrefix(pattern, "queue:") || strings.HasPrefix(pattern, "topic:") {
		text = d.String()
	}
	parts := strings.Split(pattern, "*")
	if len(parts) == 1 {
		return text == pattern
	}
	text, found := strings.CutPrefix(text, parts[0])
	for i := 1; found && i < len(parts)-1; i++ {
		_, text, found = strings.Cut(text, parts[i])
	}
	return found && strings.HasSuffix(text, parts[len(parts)-1])
}
