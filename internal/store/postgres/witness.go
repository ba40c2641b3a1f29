package postgres

import (
	"context"
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/schema"
)

// ErrLost is wrapped by every error while the server lacks what this process has seen confirmed.
var ErrLost = errors.New("lacks commits that were confirmed to this member")

var errOvertaken = errors.New("another server has become the primary during the commit")

// witnessKeys are hidden from scans. Backups leave out all that is under "cluster/".
var witnessKeys = store.Prefix(schema.Witness)

func isWitness(key string) bool { return strings.HasPrefix(key, witnessKeys.From) }

// witnesses tell whether a server has all that this process has seen confirmed. Each
// commit raises the number in one of them. There is one for each commit under way, so
// that none waits for another's row.
type witnesses struct {
	prefix string

	mu   sync.Mutex // guards the fields below
	idle []string
	made int
	// last is a time in nanoseconds, so that the witnesses of a process that is gone show their age.
	last      int64
	confirmed map[string]int64
	// server is the one that was last connected to, and reign counts its changes.
	server string
	reign  int
}

// witness is one commit's.
type witness struct {
	key    string
	number int64
}

func (w witness) value() []byte { return binary.BigEndian.AppendUint64(nil, uint64(w.number)) }

func (all *witnesses) take() (w witness) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if n := len(all.idle); n > 0 {
		w.key, all.idle = all.idle[n-1], all.idle[:n-1]
	} else {
		w.key, all.made = all.prefix+strconv.Itoa(all.made), all.made+1
	}
	all.last = max(all.last+1, time.Now().UnixNano())
	w.number = all.last
	return w
}

// free is only for a commit that has ended. One that landed late would lower the number.
func (all *witnesses) free(w witness) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.idle = append(all.idle, w.key)
}

// note fails if a later server has been examined without this commit.
func (all *witnesses) note(w witness, reign int) error {
	all.mu.Lock()
	defer all.mu.Unlock()
	if reign != all.reign {
		return errOvertaken
	}
	all.confirmed[w.key] = w.number
	return nil
}

func (all *witnesses) reigns(reign int) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	return reign == all.reign
}

// examine finds out whether a new connection's server lacks anything. From then on no
// connection to another server counts.
func (all *witnesses) examine(ctx context.Context, conn *pgx.Conn, server string) error {
	line := lineOf(conn)
	all.mu.Lock()
	if server != all.server {
		all.server, all.reign = server, all.reign+1
	}
	line.reign = all.reign
	keys := slices.Collect(maps.Keys(all.confirmed))
	values := make([][]byte, len(keys))
	for i, key := range keys {
		values[i] = witness{key, all.confirmed[key]}.value()
	}
	all.mu.Unlock()
	if len(keys) == 0 {
		return nil
	}
	err := conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM unnest($1::text[], $2::bytea[]) AS seen (key, value)
		WHERE NOT EXISTS (SELECT FROM ferry_entries WHERE key = convert_to(seen.key, 'UTF8') AND value >= seen.value))`, keys, values).Scan(&line.lacking)
	if sqlState(err) == noTable {
		line.lacking, err = true, nil
	}
	return err
}

// sweepWitnesses removes those of processes that are no members, and have written nothing for a day.
func sweepWitnesses(ctx context.Context, conn *pgx.Conn) error {
	stale := witness{number: time.Now().Add(-24 * time.Hour).UnixNano()}
	// The commit does not wait, so that a backup can be made while the standby is down.
	_, err := conn.Exec(ctx, `WITH swept AS (DELETE FROM ferry_entries WHERE key >= $1 AND key < $2 AND value < $3
			AND split_part(encode(key, 'escape'), '/', 3) NOT IN (SELECT token FROM ferry_members))
		SELECT set_config('synchronous_commit', 'off', true)`, []byte(witnessKeys.From), []byte(witnessKeys.To), stale.value())
	return err
}
