package deadletter

import (
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/schema"
)

// Audit counts the letters whose bytes have changed. With a mender it stores them as letters of the reason Damaged.
func Audit(db *store.DB, mend *store.Mender) (store.Finding, error) {
	f := store.Finding{Place: "the dead letters"}
	err := db.Walk(store.Prefix(schema.DeadLetter), func(key string, value []byte) error {
		if sealsHold(value) {
			f.Intact++
			return nil
		}
		f.Damaged++
		mend.Put(store.Put{Key: key, Value: Put(decode(key, value)).Value})
		return nil
	})
	return f, err
}

func sealsHold(value []byte) bool {
	_, rest, coverIntact := store.Unseal(value)
	_, _, intact := store.Unseal(rest)
	return coverIntact && intact
}
