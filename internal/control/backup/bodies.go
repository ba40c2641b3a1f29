package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/ferry/ferry/internal/cluster/assignment"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/schema"
	"github.com/ferry/ferry/internal/store/sqlite"
)

// bodies knows which messages need each body that has a row of its own. A body's key
// cannot tell, since it may name a queue that is gone, and its stored count includes
// the queues that are left out. There may be millions, so they are sorted on disk.
type bodies struct {
	saved *sqlite.Reader
	dir   string
	// index has the key "BODY QUEUE", with the queue's assignment as its value, for each such message.
	index *sqlite.Store
}

func indexBodies(ctx context.Context, saved *sqlite.Reader, parts map[string]assignment.Name) (b *bodies, err error) {
	b = &bodies{saved: saved}
	if b.dir, err = os.MkdirTemp("", "ferry-restore-"); err != nil {
		return nil, fmt.Errorf("cannot make a temporary folder (%w); name another place in TMPDIR", err)
	}
	if b.index, err = sqlite.Open(b.dir); err != nil {
		return nil, errors.Join(err, os.RemoveAll(b.dir))
	}
	if err := b.fill(ctx, parts); err != nil {
		b.close()
		return nil, err
	}
	return b, nil
}

func (b *bodies) fill(ctx context.Context, parts map[string]assignment.Name) error {
	const rowsPerCommit = 10_000
	lease, err := b.index.Acquire("index")
	if err != nil {
		return err
	}
	change := store.Change{Lease: lease}
	for entry, err := range b.saved.Entries(store.Prefix(schema.Message)) {
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		if id, body := queueOf(entry.Key), queues.BodyOf(entry.Value); body != "" && parts[id] != "" {
			change.Puts = append(change.Puts, store.Put{Key: body + " " + id, Value: []byte(parts[id])})
		}
		if len(change.Puts) == rowsPerCommit {
			if err := b.index.Commit(change); err != nil {
				return err
			}
			change.Puts = nil
		}
	}
	return b.index.Commit(change)
}

// copy puts each body that is needed, with its count. Its messages are all of one destination.
func (b *bodies) copy(put func(store.Put) error) (err error) {
	var body string
	var part assignment.Name
	var sharers int
	flush := func() error {
		if sharers == 0 {
			return nil
		}
		value, err := b.saved.Get(schema.Body + body)
		if err != nil || value == nil {
			return err
		}
		if err := put(store.Put{Key: part.Key(schema.Body + body), Value: value}); err != nil {
			return err
		}
		return put(store.Record(part.Key(schema.Sharers+body), sharers))
	}
	unread := b.index.Scan(store.Range{To: "\x7f"}, func(key string, value []byte) bool {
		if next, _, _ := strings.Cut(key, " "); next != body {
			err = flush()
			body, part, sharers = next, assignment.Name(value), 0
		}
		sharers++
		return err == nil
	})
	if err := cmp.Or(err, unread); err != nil {
		return err
	}
	return flush()
}

func (b *bodies) close() { _, _ = b.index.Close(), os.RemoveAll(b.dir) }
