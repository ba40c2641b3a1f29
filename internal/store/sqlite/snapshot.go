package sqlite

import (
	"database/sql"
	"errors"
	"fmt"
	"iter"

	"github.com/ferry/ferry/internal/store"
)

// WriteSnapshot makes an empty file the snapshot of a cluster's store. fill puts the
// entries, and gives the names of the assignments. The file is not synced.
func WriteSnapshot(path string, fill func(put func(store.Put) error) (assignments []string, err error)) (err error) {
	db := connect(path, "mode=rw")
	defer func() { err = errors.Join(err, db.Close()) }()
	db.SetMaxOpenConns(1)
	if _, err := db.Exec(`PRAGMA synchronous = OFF;` + schema("OFF") + `; CREATE TABLE posts (name TEXT PRIMARY KEY); BEGIN`); err != nil {
		return err
	}
	insert, err := db.Prepare(`INSERT INTO entries VALUES (?, ?)`)
	if err != nil {
		return err
	}
	defer insert.Close()
	assignments, err := fill(func(put store.Put) error {
		_, err := insert.Exec(put.Key, put.Value)
		return err
	})
	for i := 0; i < len(assignments) && err == nil; i++ {
		_, err = db.Exec(`INSERT INTO posts VALUES (?)`, assignments[i])
	}
	if err == nil {
		_, err = db.Exec(`COMMIT`)
	}
	return err
}

// Reader reads a snapshot where it lies, and passes over what follows it in its file.
type Reader struct {
	db  *sql.DB
	get *sql.Stmt
}

// ReadSnapshot checks a snapshot, and opens it.
func ReadSnapshot(path string) (*Reader, error) {
	db := connect(path, "mode=ro&immutable=1")
	r := &Reader{db: db}
	err := checkSnapshot(db)
	if err == nil {
		r.get, err = db.Prepare(`SELECT value FROM entries WHERE key = ?`)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("the backup cannot be used: %w", err), db.Close())
	}
	return r, nil
}

// Entries gives a range in key order, or with no To all from From on. The reader may be
// used meanwhile.
func (r *Reader) Entries(keys store.Range) iter.Seq2[store.Put, error] {
	return func(yield func(store.Put, error) bool) {
		var to any = keys.To
		if keys.To == "" {
			to = []byte{0} // a blob sorts after all text
		}
		rows, err := r.db.Query(selectRange, keys.From, to)
		if err != nil {
			yield(store.Put{}, err)
			return
		}
		defer rows.Close()
		for rows.Next() {
			var put store.Put
			if err := rows.Scan(&put.Key, (*blob)(&put.Value)); !yield(put, err) || err != nil {
				return
			}
		}
		if err := rows.Err(); err != nil {
			yield(store.Put{}, err)
		}
	}
}

// Get gives one key's value, or nil.
func (r *Reader) Get(key string) ([]byte, error) {
	var value blob
	if err := r.get.QueryRow(key).Scan(&value); !errors.Is(err, sql.ErrNoRows) {
		return value, err
	}
	return nil, nil
}

// Assignments gives the names of the assignments in a cluster's snapshot.
func (r *Reader) Assignments() (assignments []string, err error) {
	rows, err := r.db.Query(`SELECT name FROM posts`)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var name string
		if err := rows.Scan(&name); err != nil {
			return nil, err
		}
		assignments = append(assignments, name)
	}
	return assignments, rows.Err()
}

// Close closes the file.
func (r *Reader) Close() error { return errors.Join(r.get.Close(), r.db.Close()) }
