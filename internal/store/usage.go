package store

import (
	"cmp"
	"maps"
)

// Usage is an amount of messages.
type Usage struct {
	Messages, Bytes int64
}

// Minus gives what is left of u without other.
func (u Usage) Minus(other Usage) Usage {
	return Usage{Messages: u.Messages - other.Messages, Bytes: u.Bytes - other.Bytes}
}

// Within says whether u fits in room.
func (u Usage) Within(room Usage) bool { return u.Messages <= room.Messages && u.Bytes <= room.Bytes }

// Plus gives the sum of two amounts.
func (u Usage) Plus(other Usage) Usage {
	return Usage{Messages: u.Messages + other.Messages, Bytes: u.Bytes + other.Bytes}
}

// SetLetters records how much of an owner's usage is dead letters.
func (db *DB) SetLetters(owner string, letters Usage) {
	db.mu.Lock()
	defer db.mu.Unlock()
	db.letters[cmp.Or(db.owner, owner)] = letters
}

// HasLetters says whether an owner has ever made a dead letter, which it counts for good.
func (db *DB) HasLetters(owner string) bool {
	db.mu.Lock()
	defer db.mu.Unlock()
	return db.letters[owner] != Usage{}
}

// Letters is the amount of dead letters. Damage to the store can make it too low.
func (db *DB) Letters() (sum Usage) {
	db.mu.Lock()
	defer db.mu.Unlock()
	for _, letters := range db.letters {
		sum = sum.Plus(letters)
	}
	if sum.Messages <= 0 {
		return Usage{}
	}
	return Usage{Messages: sum.Messages, Bytes: max(0, sum.Bytes)}
}

// SetUsage records what one owner holds, in place of what it held before.
func (db *DB) SetUsage(owner string, usage Usage) {
	db.mu.Lock()
	defer db.mu.Unlock()
	owner = cmp.Or(db.owner, owner)
	db.used = db.used.Plus(usage).Minus(db.owners[owner])
	db.owners[owner] = usage
}

// Reckon is for a store that other processes share. It forgets the owners that are not
// mine, counts what the others hold in their place, and says what mine hold.
func (db *DB) Reckon(mine func(owner string) bool, othersUsed, othersLetters Usage) (used, letters Usage) {
	db.mu.Lock()
	defer db.mu.Unlock()
	reckon := func(byOwner map[string]Usage, others Usage) (sum Usage) {
		maps.DeleteFunc(byOwner, func(owner string, _ Usage) bool { return owner == "" || !mine(owner) })
		for _, usage := range byOwner {
			sum = sum.Plus(usage)
		}
		byOwner[""] = others
		return sum
	}
	used, letters = reckon(db.owners, othersUsed), reckon(db.letters, othersLetters)
	db.used = used.Plus(othersUsed)
	return used, letters
}
