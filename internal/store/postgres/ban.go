package postgres

import (
	"slices"
	"strings"

	"github.com/ferry/ferry/internal/store"
)

// Bannable is true of the puts that record a transaction's key. Only those are checked.
func Bannable(put store.Put) bool { return strings.HasPrefix(put.Key, "once/") }

// Ban has every commit with this put fail as fenced, for a day. Once it has returned,
// such a commit has landed or never will, whichever process sent it.
func (s *Store) Ban(put store.Put) error { return s.call(nil, `CALL ferry_ban($1)`, banOf(put)) }

func banOf(put store.Put) []byte { return slices.Concat([]byte(put.Key), []byte{0}, put.Value) }
