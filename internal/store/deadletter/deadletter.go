// Package deadletter keeps the messages that Ferry has set aside.
package deadletter

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/base/spelling"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/schema"
)

// Reason is why a message was set aside, in one word.
type Reason string

// The reasons.
const (
	// Refused: the target can never take it.
	Refused Reason = "refused"
	// Unmatched: the selector does not match it.
	Unmatched Reason = "unmatched"
	// InDoubt: it may or may not have arrived.
	InDoubt Reason = "in-doubt"
	// MaxHops: it has crossed as many bridges as it may.
	MaxHops Reason = "max-hops"
	// Expired: its time to live ran out.
	Expired Reason = "expired"
	// RedeliveryLimit: it was delivered as often as it may be, and never acknowledged.
	RedeliveryLimit Reason = "redelivery-limit"
	// Damaged: its bytes changed in the store. The body is what is left of them.
	Damaged Reason = "damaged"
	// Unreadable: its source could not read all of it.
	Unreadable Reason = "unreadable"
	// Transform: a step, or a placeholder in the target, cannot handle it. It is kept as it came.
	Transform Reason = "transform"
)

// ParseReason reads a reason in any spelling.
func ParseReason(text string) (Reason, error) {
	var names []string
	for _, reason := range []Reason{Refused, Unmatched, InDoubt, MaxHops, Expired, RedeliveryLimit, Damaged, Unreadable, Transform} {
		if spelling.Fold(text) == spelling.Fold(string(reason)) {
			return reason, nil
		}
		names = append(names, string(reason))
	}
	return "", fmt.Errorf("%.80q is not a dead letter's reason; %s", text, spelling.Suggest(text, names))
}

// Letter is one dead letter.
type Letter struct {
	// ID sorts by age.
	ID     string `json:"-"`
	Reason Reason `json:"reason"`
	// Detail is the reason in full.
	Detail string `json:"detail"`
	// Origin is the bridge that set it aside, or queue:NAME or topic:NAME.
	Origin string `json:"origin"`
	// Subscription is set for a topic.
	Subscription string           `json:"subscription,omitempty"`
	At           time.Time        `json:"at"`
	Message      *message.Message `json:"-"`
}

// Now gives a new id, which sorts between the letters that this process has made and those to come.
func Now() string { return uuid.Must(uuid.NewV7()).String() }

// Put gives the write that stores a new letter. The caller commits it together
// with the message's removal from where it was.
func Put(l Letter) store.Put {
	l.At = time.Now().UTC()
	cover, _ := json.Marshal(l) // text and the present time always encode
	value := store.SealBytes(cover)
	return store.Put{Key: schema.DeadLetter + Now(), Value: store.SealMessage(value, l.Message)}
}

// Scan visits the letters that follow the one with this id, or all if it is
// empty, oldest first, until visit returns false.
func Scan(db *store.DB, after string, visit func(Letter) bool) error {
	keys := store.Prefix(schema.DeadLetter)
	keys.From = store.Only(schema.DeadLetter + after).To
	return scan(db, keys, visit)
}

// Get gives the letter with this id, if there is one.
func Get(db *store.DB, id string) (found *Letter, err error) {
	err = scan(db, store.Only(schema.DeadLetter+id), func(l Letter) bool {
		found = &l
		return false
	})
	return found, err
}

// scan reads a page at a time, since the queues need the store's few readers too.
func scan(db *store.DB, keys store.Range, visit func(Letter) bool) (err error) {
	const pageBytes = 1 << 20
	for more := true; more && err == nil; {
		bytes := 0
		more = false
		err = db.Scan(keys, func(key string, value []byte) bool {
			if !visit(decode(key, value)) {
				return false
			}
			keys.From, bytes = store.Only(key).To, bytes+len(value)
			more = bytes >= pageBytes
			return !more
		})
	}
	return err
}

func decode(key string, value []byte) Letter {
	l := Letter{ID: key[len(schema.DeadLetter):]}
	cover, rest, coverIntact := store.Unseal(value)
	m, _, intact := store.UnsealMessage(rest)
	if l.Message = &m; !coverIntact || json.Unmarshal(cover, &l) != nil || !intact {
		l.Reason, l.Detail = Damaged, "this dead letter's bytes have changed in the store"
	}
	return l
}

// Redirected gives m as an error destination gets it in place of a dead letter.
func Redirected(m message.Message, reason Reason, origin string) message.Message {
	const reasonName, originName = "ferry_reason", "ferry_origin"
	m.Expires, m.DeliverAt = time.Time{}, time.Time{}
	m.Properties = slices.DeleteFunc(slices.Clone(m.Properties), func(p message.Property) bool { return p.Name == reasonName || p.Name == originName })
	m.Properties = append(m.Properties, message.Map{{Name: reasonName, Value: message.String(reason)}, {Name: originName, Value: message.String(origin)}}...)
	return m
}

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
