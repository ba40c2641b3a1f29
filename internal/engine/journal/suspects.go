package journal

import (
	"crypto/sha256"
	"slices"
	"time"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/deadletter"
	"github.com/ferry/ferry/internal/store/schema"
)

// suspects are the messages of prepared batches whose ack is not proven. They
// should be delivered again, but a broker's crash can apply an ack and lose its
// proof. So each is kept until a redelivery with the same content clears it.
type suspects []suspect

type suspect struct {
	content digest
	message *message.Message
}

type digest [sha256.Size]byte

// contentOf leaves out what differs from one delivery to the next. A stored suspect can
// have its encoding in Native, and the redelivery in a property.
func contentOf(m message.Message) digest {
	m.DeliveryCount, m.Expires, m.Hops, m.Native = 0, time.Time{}, "", nil
	m.Properties = slices.DeleteFunc(slices.Clone(m.Properties), func(p message.Property) bool { return p.Name == "Content-Encoding" })
	encoded, _ := m.AppendBinary(nil) // never fails
	return sha256.Sum256(encoded)
}

func (s *suspects) add(m *message.Message) {
	*s = append(*s, suspect{content: contentOf(*m), message: m})
}

// clear drops one suspect for each redelivered message that matches one.
func (s *suspects) clear(delivered []message.Message, u *unsaved) {
	if len(*s) == 0 {
		return
	}
	again := map[digest]int{}
	for _, m := range delivered {
		if m.DeliveryCount != 1 {
			again[contentOf(m)]++
		}
	}
	*s = slices.DeleteFunc(*s, func(suspect suspect) bool {
		again[suspect.content]--
		cleared := again[suspect.content] >= 0
		u.suspects = u.suspects || cleared
		return cleared
	})
}

// BurySuspects makes dead letters of the suspects that have not come again.
func (j *Journal) BurySuspects() (n int, err error) {
	err = j.write(func() {
		n = len(j.suspects)
		for _, s := range j.suspects {
			j.head.Books.Received++
			j.head.Books.DeadLettered++
			j.bury(deadletter.Letter{Reason: deadletter.InDoubt, Message: s.message,
				Detail: "the source did not prove that it gave this message up, and has not delivered it again; Ferry has not forwarded it"})
		}
		j.suspects, j.unsaved.suspects = nil, true
	})
	return n, err
}

func (j *Journal) suspectsKey() string { return schema.Suspects + j.name }

func (j *Journal) putSuspects() store.Put {
	put := store.Put{Key: j.suspectsKey()}
	for _, s := range j.suspects {
		put.Value = store.SealMessage(put.Value, s.message)
	}
	return put
}

// loadSuspects keeps a damaged one too: nothing matches it, so it is reported.
func (j *Journal) loadSuspects() error {
	value, err := j.db.Get(j.suspectsKey())
	for len(value) > 0 {
		var m message.Message
		m, value, _ = store.UnsealMessage(value)
		j.suspects.add(&m)
	}
	return err
}
