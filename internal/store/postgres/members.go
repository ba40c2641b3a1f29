package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
)

// ErrNameTaken refuses a second process under one member's name.
var ErrNameTaken = errors.New("another running member has this name")

// Member is the last process that entered under a name.
type Member struct {
	Name, Token string
	// Alive says that its lease has not run out, by the database's clock.
	Alive bool
	// Left says that it stopped cleanly.
	Left bool
	// Silent is the time since it renewed.
	Silent time.Duration
	Note   []byte
}

// Survey is the cluster at one moment. Both lists are sorted by name.
type Survey struct {
	Members     []Member
	Assignments []Assignment `json:"Posts"`
}

// Renew enters this process under the name or extends its lease, also after that
// has run out. It replaces a member that is dead or has left. It reads no entry, so
// it does not wait for a commit in doubt to be fenced. It fails while the standby
// confirms nothing. With ErrLost the lease is extended all the same.
func (s *Store) Renew(name string, lease time.Duration, note []byte) (Survey, error) {
	if err := s.probe(s.renewals); err != nil {
		return Survey{}, err
	}
	var survey *Survey
	err := s.repeatable(s.renewals, func(ctx context.Context, conn *pgx.Conn) error {
		return conn.QueryRow(ctx, `CALL ferry_renew($1, $2, $3, $4)`, name, s.token, lease.Microseconds(), note).Scan(&survey)
	})
	switch {
	case err != nil:
		return Survey{}, err
	case survey == nil:
		return Survey{}, fmt.Errorf("%w: %q", ErrNameTaken, name)
	}
	return *survey, nil
}

// Leave ends this process's lease, and releases all its assignments.
func (s *Store) Leave() error { return s.call(nil, `CALL ferry_leave($1)`, s.token) }

// ForgetMember removes a member's record. It does nothing to one that is alive.
func (s *Store) ForgetMember(name string) error { return s.call(nil, `CALL ferry_forget($1)`, name) }
