package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"strings"
)

// forever is the context of every write, since one that ends interrupts a commit.
var forever = context.Background()

// One statement puts rows until it has this many, or these bytes.
const manyRows, manyBytes = 16, 128 << 10

// statements are parsed once, which takes longer than running them. Transactions
// use them too: those of database/sql cost a goroutine each.
type statements struct {
	scanRange, deleteRange, setTally *sql.Stmt
	allPages, freePages              *sql.Stmt
	begin, commit, rollBack          *sql.Stmt
	// put has one for each number of rows, from 1.
	put [manyRows]*sql.Stmt
	all []*sql.Stmt
}

func (s *Store) prepareStatements() (err error) {
	if s.scanRange, err = s.reader.Prepare(selectRange); err != nil {
		return err
	}
	prepare := func(query string) *sql.Stmt {
		statement, failure := s.writer.PrepareContext(forever, query)
		if err = errors.Join(err, failure); failure == nil {
			s.all = append(s.all, statement)
		}
		return statement
	}
	s.deleteRange, s.setTally = prepare(`DELETE FROM entries WHERE key >= ? AND key < ?`), prepare(updateTally)
	s.allPages, s.freePages = prepare(`PRAGMA page_count`), prepare(`PRAGMA freelist_count`)
	s.begin, s.commit, s.rollBack = prepare(`BEGIN IMMEDIATE`), prepare(`COMMIT`), prepare(`ROLLBACK`)
	for more := range s.put {
		s.put[more] = prepare(`INSERT INTO entries VALUES (?, ?)` + strings.Repeat(`, (?, ?)`, more) + ` ON CONFLICT DO UPDATE SET value = excluded.value`)
	}
	return err
}

func (s *Store) closeStatements() {
	for _, statement := range s.all {
		_ = statement.Close() // closing the connection reports any trouble
	}
}
