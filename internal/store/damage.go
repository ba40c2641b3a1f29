package store

import "errors"

// ErrDamaged is wrapped by the error of a read or a commit that has met a damaged part of the
// store. Such a commit has not been applied, and work on other keys may well succeed.
var ErrDamaged = errors.New("the store is damaged")

// RepairAdvice ends an error about damage.
const RepairAdvice = `stop Ferry, check the disk, and run "ferry store repair"`

// Finding is what an audit has found wrong with one queue, subscription or journal.
type Finding struct {
	// Place names it for an operator.
	Place string `json:"place"`
	// Intact messages can be delivered. Damaged ones have changed, and Missing ones are in the books alone.
	Intact  int64 `json:"intact"`
	Damaged int64 `json:"damaged"`
	Missing int64 `json:"missing"`
	// Detail, if set, tells of damage to something other than a message.
	Detail string `json:"detail,omitempty"`
}

// Bare gives a DB with no identity and no room, for an audit.
func Bare(backend Backend) *DB {
	db := &DB{backend: backend, ledger: &ledger{disk: backend, owners: map[string]Usage{}, letters: map[string]Usage{}}}
	db.SetLimits(Limits{})
	return db
}

// Walk is Scan for a visit that may use the store, and for a range of any size.
func (db *DB) Walk(keys Range, visit func(key string, value []byte) error) error {
	const pageBytes = 1 << 20
	for more := true; more; {
		var page []Put
		bytes := 0
		err := db.Scan(keys, func(key string, value []byte) bool {
			page, bytes = append(page, Put{key, value}), bytes+len(key)+len(value)
			return bytes < pageBytes
		})
		if err != nil {
			return err
		}
		for _, row := range page {
			if err := visit(row.Key, row.Value); err != nil {
				return err
			}
			keys.From = Only(row.Key).To
		}
		more = bytes >= pageBytes
	}
	return nil
}

// Mender gathers the writes of a repair into commits. A nil one drops them, for an audit that only looks.
// It is for a copy that nothing else uses, since its writes are not atomic.
type Mender struct {
	db     *DB
	change Change
	bytes  int
	err    error
}

// NewMender begins a repair.
func NewMender(db *DB) *Mender {
	m := &Mender{db: db}
	m.change.Lease, m.err = db.Acquire("/repair")
	return m
}

// Put sets a key.
func (m *Mender) Put(put Put) {
	const commitBytes = 4 << 20
	if m == nil {
		return
	}
	m.change.Puts = append(m.change.Puts, put)
	if m.bytes += len(put.Key) + len(put.Value); m.bytes >= commitBytes {
		_ = m.Flush() // the last one reports it
	}
}

// Delete deletes keys, before any Put since the last Flush.
func (m *Mender) Delete(keys Range) {
	if m != nil {
		m.change.Deletes = append(m.change.Deletes, keys)
	}
}

// Flush commits what has gathered, and gives the first failure so far.
func (m *Mender) Flush() error {
	if m == nil {
		return nil
	}
	if m.err == nil {
		m.err = m.db.Commit(m.change)
	}
	m.change, m.bytes = Change{Lease: m.change.Lease}, 0
	return m.err
}
