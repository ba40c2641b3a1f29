package queues

import "github.com/ferry/ferry/internal/store"

// These read a broker's records for a restore, which shares them out among a cluster's parts.

// DestinationOf reads a queue's record. A queue that does not last is deleted by the next start.
func DestinationOf(id string, record []byte) (_ Destination, lasts bool) {
	def, intact := store.ReadRecord[definition](record)
	if !intact {
		def = nameless(id)
	}
	return def.Destination, !def.NonDurable
}

// BodyOf gives the name of the body that a message's row needs, or "".
func BodyOf(row []byte) string {
	e, _, _ := decodeEntry(row)
	return e.body
}

// DeadLettersOf reads the broker's own record.
func DeadLettersOf(record []byte) store.Usage {
	s, _ := store.ReadRecord[state](record) // damage costs only this count
	return s.DeadLetters
}
