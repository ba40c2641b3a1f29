package queues

import (
	"time"

	"github.com/ferry/ferry/internal/base/failure"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/schema"
)

// keyLife is how long a transaction's Key is remembered.
const keyLife = 24 * time.Hour

// once is a transaction's Key and Fingerprint, as they are stored.
type once struct{ key, fingerprint string }

func newOnce(t Transaction) *once {
	if t.Key == "" {
		return nil
	}
	return &once{schema.Once + digest(t.Key), digest(t.Fingerprint)}
}

func (o *once) record() store.Put { return store.Put{Key: o.key, Value: []byte(o.fingerprint)} }

func (o *once) check(db *store.DB) error {
	stored, err := db.Get(o.key)
	if err != nil || stored == nil {
		return err
	}
	return o.repeats(string(stored))
}

func (o *once) repeats(fingerprint string) error {
	if fingerprint != o.fingerprint {
		return failure.Of(ErrInUse, "the idempotency key has been used for a different request; give each request its own")
	}
	return failure.Of(ErrRepeated, "a request with this idempotency key has been stored already")
}

// remember stores the key with this commit, unless an earlier transaction has it.
func (p *plan) remember(o *once) error {
	if fingerprint, found := p.onces[o.key]; found {
		return o.repeats(fingerprint)
	}
	if err := o.check(p.broker.db); err != nil {
		return err
	}
	until := millis(p.now.Add(keyLife))
	p.onces[o.key], p.timer = o.fingerprint, earlier(p.timer, until)
	p.Puts = append(p.Puts, o.record(), store.Put{Key: timerKey(until, o.key)})
	return nil
}

// KeyRecord is what a commit stores of the transaction's Key, which must be set.
func (t Transaction) KeyRecord() store.Put { return newOnce(t).record() }

// LookUp fails as Submit would if the transaction's Key has been used.
func (b *Broker) LookUp(t Transaction) error {
	if t.Key == "" {
		return nil
	}
	return newOnce(t).check(b.db)
}
