package sqlite

import (
	"context"
	"database/sql"
	"errors"
)

// salvaged is what a salvage has seen.
type salvaged struct {
	tally Tally
	// uncounted is set if both the table and its index have holes, so that a key may be in neither.
	uncounted bool
}

// salvage copies all that can be read of an image into an empty file.
//
// Each key is stored twice, in its row and in the index, so one damaged page does not hide which keys there
// were. A key whose row is gone gets an empty value, which its reader knows for a damaged one.
func salvage(ctx context.Context, m *image, path string) (saved salvaged, err error) {
	db := connect(path, "mode=rwc")
	defer func() { err = errors.Join(err, db.Close()) }()
	db.SetMaxOpenConns(1)
	if _, err := db.Exec(`PRAGMA synchronous = OFF;` + schema("OFF") + `; BEGIN`); err != nil {
		return saved, err
	}
	s := &salvager{ctx: ctx, image: m, db: db, seen: map[uint32]bool{}}
	// A row that is still NULL at the end was known to the index alone.
	const (
		addRow = `INSERT OR IGNORE INTO entries (rowid, key, value) VALUES (?1, ?2, coalesce(?3, x''))`
		// Where the two disagree, the index has the key that Ferry has been reading.
		addKey = `INSERT INTO entries (rowid, key, value) SELECT ?1, ?2, nullif(?3, ?3) WHERE NOT EXISTS (SELECT 1 FROM entries WHERE key = ?2)
			ON CONFLICT DO UPDATE SET key = ?2`
		fillRow = `UPDATE entries SET value = coalesce(?3, x'') WHERE rowid = ?1 AND key = ?2 AND value IS NULL`
	)
	var tableCut, indexCut bool
	s.with(addRow, func() { tableCut = s.tree(tableRoot, tableLeaf, tableBranch) })
	broken := s.broken
	s.with(addKey, func() { indexCut = s.tree(indexRoot, indexLeaf, indexBranch) })
	s.with(fillRow, func() {
		for _, number := range broken {
			s.carve(m.page(number))
		}
	})
	if s.err != nil {
		return saved, s.err
	}
	_, err = db.Exec(`COMMIT; PRAGMA journal_mode = WAL`)
	return salvaged{s.tally, tableCut && indexCut}, err
}

type salvager struct {
	ctx   context.Context
	image *image
	db    *sql.DB
	// write takes each entry that is found.
	write *sql.Stmt
	seen  map[uint32]bool
	// broken are the pages that could not be read whole.
	broken []uint32
	tally  Tally
	err    error
}

func (s *salvager) with(statement string, find func()) {
	if s.err == nil {
		s.write, s.err = s.db.Prepare(statement)
	}
	if s.err == nil {
		find()
		s.err = errors.Join(s.err, s.write.Close())
	}
}

func (s *salvager) found(e entry) {
	switch {
	case e.key != tallyKey && s.err == nil:
		_, s.err = s.write.Exec(e.id, e.key, e.value)
	case e.key == tallyKey && s.tally == Tally{}:
		s.tally = unsealed[Tally](e.value)
	}
}

// tree finds the entries under a root and, if the way to some rows is broken, in any other page that has rows.
func (s *salvager) tree(root uint32, leaf, branch byte) (cut bool) {
	s.broken = nil
	var descend func(number uint32)
	descend = func(number uint32) {
		if s.err == nil {
			s.err = s.ctx.Err()
		}
		if number < tableRoot || number > s.image.pages || s.seen[number] || s.err != nil {
			cut = true
			return
		}
		page := s.image.page(number)
		if page[0] != leaf && page[0] != branch {
			cut, s.broken = true, append(s.broken, number)
			return
		}
		s.seen[number] = true
		entries, children, whole := s.image.node(page)
		if !whole {
			cut, s.broken = true, append(s.broken, number)
		}
		for _, e := range entries {
			s.found(e)
		}
		for _, child := range children {
			descend(child)
		}
	}
	// A stray page of the index cannot be told from one of the leases, and the rows have its keys.
	if descend(root); !cut || root == indexRoot {
		return cut
	}
	for _, number := range s.image.branches() {
		if !s.seen[number] && s.image.page(number)[0] == leaf {
			descend(number)
		}
	}
	return true
}

// carve finds rows in a page that no longer says where they are. Deleted rows linger in a page too, so
// only those count that the index has.
func (s *salvager) carve(page []byte) {
	for at := range page {
		if e, ok := s.image.cell(page[at:], true); ok {
			s.found(e)
		}
	}
}
