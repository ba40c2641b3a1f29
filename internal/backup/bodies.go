package backup

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/ferry/ferry/internal/post"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/sqlite"
)

// bodies knows which messages need each body that has a row of its own. A body's key
// cannot tell, since it may name a queue that is gone, and its stored count includes
// the queues that are left out. There may be millions, so they are sorted on disk.
type bodies struct {
	saved *sqlite.Reader
	dir   string
	// index has the key "BODY QUEUE", with the post, for each such message.
	index *sqlite.Store
}

func indexBodies(ctx context.Context, saved *sqlite.Reader, queues map[string]post.Name) (b *bodies, err error) {
	b = &bodies{saved: saved}
	if b.dir, err = os.MkdirTemp("", "ferry-restore-"); err != nil {
		return nil, fmt.Errorf("cannot make a temporary folder (%w); name another place in TMPDIR", err)
	}
	if b.index, err = sqlite.Open(b.dir); err != nil {
		return nil, errors.Join(err, os.RemoveAll(b.dir))
	}
	if err := b.fill(ctx, queues); err != nil {
		b.close()
		return nil, err
	}
	return b, nil
}

func (b *bodies) fill(ctx context.Context, queues map[string]post.Name) error {
	const rowsPerCommit = 10_000
	lease, err := b.index.Acquire("index")
	if err != nil {
		return err
	}
	change := store.Change{Lease: lease}
	for entry, err := range b.saved.Entries(store.Prefix("m/")) {
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		if id, body := queueOf(entry.Key), bodyOf(entry.Value); body != "" && queues[id] != "" {
			change.Puts = append(change.Puts, store.Put{Key: body + " " + id, Value: []byte(queues[id])})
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

// bodyOf reads the first record of a message's row: five numbers, and the body's name.
func bodyOf(row []byte) string {
	fields, _, intact := store.Unseal(row)
	if !intact {
		return ""
	}
	for range 5 {
		_, width := binary.Varint(fields)
		fields = fields[max(width, 0):]
	}
	return string(fields)
}

// copy puts each body that is needed, with its count. Its messages are all of one destination.
func (b *bodies) copy(put func(store.Put) error) (err error) {
	var body string
	var part post.Name
	var sharers int
	flush := func() error {
		if sharers == 0 {
			return nil
		}
		value, err := b.saved.Get("body/" + body)
		if err != nil || value == nil {
			return err
		}
		if err := put(store.Put{Key: part.Key("body/" + body), Value: value}); err != nil {
			return err
		}
		return put(record(part.Key("sharers/"+body), sharers))
	}
	unread := b.index.Scan(store.Range{To: "\x7f"}, func(key string, value []byte) bool {
		if next, _, _ := strings.Cut(key, " "); next != body {
			err = flush()
			body, part, sharers = next, post.Name(value), 0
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
