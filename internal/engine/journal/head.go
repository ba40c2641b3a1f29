package journal

import (
	"errors"
	"fmt"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/schema"
	"github.com/ferry/ferry/qos"
)

// head is the journal's one mutable record. Every commit rewrites it, so it
// always agrees with the rows.
type head struct {
	ID string `json:"id"`
	// Numbered is the last number given out. It never goes back.
	Numbered uint64 `json:"numbered"`
	// Firm is the last number that the source has certainly given up. Rows above
	// it are prepared.
	Firm uint64 `json:"firm"`
	// Sent is the highest number ever offered to the target.
	Sent uint64 `json:"sent"`
	// SentAt is the level at which the unanswered entries were sent.
	SentAt qos.Level `json:"sent_at"`
	// Entries in neither of these wait to be sent.
	Unanswered spans `json:"unanswered"`
	Done       spans `json:"done"`

	Source End `json:"source"`
	Target End `json:"target"`
	// Rewinds counts the times that an operator has set the source's position back.
	Rewinds uint64 `json:"rewinds,omitempty"`

	// MayRepeat is the highest number that was to be sent again with no proof that it had not arrived.
	MayRepeat uint64    `json:"may_repeat,omitempty"`
	Versions  []Version `json:"versions,omitempty"`

	// Taken counts the messages that ever joined the ring.
	Taken  uint64  `json:"taken,omitempty"`
	Echoes *search `json:"echoes,omitempty"`
	// Dropped counts the echoes that no warning has told of.
	Dropped int `json:"dropped,omitempty"`

	Books        Books `json:"books"`
	PendingBytes int64 `json:"pending_bytes"`
	// Letters are all the dead letters that it has ever made.
	Letters  store.Usage `json:"letters"`
	Warnings []Warning   `json:"warnings"`
	// EarlierWarnings counts those that have made way for later ones.
	EarlierWarnings int `json:"earlier_warnings,omitempty"`
}

// End is what the journal knows of its source or its target.
type End struct {
	// URL is the endpoint that the other fields are about.
	URL string `json:"url"`
	// Subscription describes a source's. The first release left it empty.
	Subscription string `json:"subscription,omitempty"`
	Claim        Claim  `json:"claim,omitzero"`
	// Last is the mark that the broker holds if nothing unanswered took effect.
	Last adapters.Mark `json:"last"`
	// Adopted is the mark that another store had left when this one took over.
	Adopted adapters.Mark `json:"adopted"`
	// MovedAt is the highest number that an earlier endpoint can have too.
	MovedAt uint64 `json:"moved_at,omitempty"`
	// State is the adapter's own.
	State []byte `json:"state"`
	// Doubt is what the end's last recovery could not settle. It is only for show, since
	// each recovery asks afresh.
	Doubt Doubt `json:"doubt,omitzero"`
}

// Doubt is why a recovery waits for an operator. The zero value is none.
type Doubt struct {
	Why      string `json:"why"`
	Stranger bool   `json:"stranger"`
}

// Claim is a bridge's hold on the queue that it takes from.
type Claim struct {
	Queue string `json:"queue"`
	// Turn is higher than that of each bridge that had the queue before. It is zero if another has it.
	Turn uint64 `json:"turn"`
}

// HasSubscribed says whether a source, when it was last reached, was this one.
func (e End) HasSubscribed(url, subscription string) bool {
	return e.URL == url && (e.Subscription == subscription || e.Subscription == "")
}

// Warning is something that an operator should know.
type Warning struct {
	At   time.Time `json:"at"`
	Text string    `json:"text"`
}

// ErrDamaged is wrapped by errors that no retry will cure.
var ErrDamaged = errors.New("the stored journal is damaged")

func (h *head) put(name string) store.Put {
	return store.Record(schema.Head+name, h)
}

// readHead gives the zero head for a journal that does not exist.
func readHead(db *store.DB, name string) (head, error) {
	value, err := db.Get(schema.Head + name)
	if err != nil || value == nil {
		return head{}, err
	}
	return decodeHead(value)
}

func decodeHead(value []byte) (h head, err error) {
	h, intact := store.ReadRecord[head](value)
	if !intact {
		return head{}, fmt.Errorf("%w in its head; %s", ErrDamaged, store.RepairAdvice)
	}
	return h, nil
}

// usage is what counts against the instance's quota.
func (h *head) usage() store.Usage {
	return h.Letters.Plus(store.Usage{Messages: h.Books.Pending, Bytes: h.PendingBytes})
}

// spans is a set of numbers, as rising pairs of first and last.
type spans [][2]uint64

// add takes numbers in rising order.
func (s *spans) add(n uint64) {
	if last := len(*s) - 1; last >= 0 && (*s)[last][1] == n-1 {
		(*s)[last][1] = n
	} else {
		*s = append(*s, [2]uint64{n, n})
	}
}

func (s spans) has(n uint64) bool {
	for _, span := range s {
		if n <= span[1] {
			return n >= span[0]
		}
	}
	return false
}

func (s spans) last() uint64 {
	if len(s) == 0 {
		return 0
	}
	return s[len(s)-1][1]
}
