package postgres

import (
	"slices"
	"strings"

	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/schema"
)

// MayHaveTombstone is true of the puts that record a transaction's key. Only those are checked.
func MayHaveTombstone(put store.Put) bool { return strings.HasPrefix(put.Key, schema.Once) }

// Tombstone has every commit with this put fail as fenced, for a day. Once it has returned,
// such a commit has landed or never will, whichever process sent it.
func (s *Store) Tombstone(put store.Put) error {
	return s.call(nil, `CALL ferry_ban($1)`, tombstoneOf(put))
}

func tombstoneOf(put store.Put) []byte { return slices.Concat([]byte(put.Key), []byte{0}, put.Value) }
