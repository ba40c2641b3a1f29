package queues

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/google/uuid"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/base/failure"
	"github.com/ferry/ferry/internal/store"
)

// Transaction is work that is stored all or none.
type Transaction struct {
	Sends []Send
	// Acks may be those of any session.
	Acks []Delivery
	// Key, if set, is remembered for 24 hours. Within that time a transaction with
	// the same Key does nothing: it fails with ErrRepeated if its Fingerprint is
	// the same too, and otherwise with ErrInUse.
	Key, Fingerprint string

	Terms Terms
}

// Terms are what relays and clusters add to a transaction.
type Terms struct {
	// Note, if not nil, replaces that of the link which the session has claimed.
	// An empty one is deleted.
	Note []byte
	// Inside is set if the messages come from elsewhere in the store. A full
	// instance then lets them into an empty queue, or they might never leave it.
	Inside bool
	// Kept is for a message's only copy. It is refused if no subscription selects it, and
	// no other message is dropped to make room for it.
	Kept bool
	// Joint, if set, commits the transaction's writes in the store's place, together with
	// those of other brokers. This broker writes nothing meanwhile. If it fails, the acks
	// stay as they were.
	Joint func(store.Change) error
}

// Send is a message with where it goes.
type Send struct {
	To      Destination
	Message message.Message
}

// A transaction is held in memory, and written in one commit.
const (
	maxTransactionSends = 100_000
	maxTransactionBytes = 256 << 20
	// maxCopies counts a message once for each subscription of its topic.
	maxCopies = 1_000_000
)

func checkTransaction(sends, bytes int) error {
	// A little more, so that the largest message fits with its fixed part.
	if sends > maxTransactionSends || bytes > maxTransactionBytes+1<<10 {
		return failure.Of(ErrTooLarge, "a transaction takes at most %s; commit less at a time",
			amount(store.Usage{Messages: maxTransactionSends, Bytes: maxTransactionBytes}))
	}
	return nil
}

// checkCopies bounds what topics make of a transaction. A large body is shared, and
// headers are not. It needs broker.mu.
func (r *request) checkCopies() error {
	var copies store.Usage
	for i := range r.sends {
		if m, n := &r.sends[i].message, int64(len(r.sends[i].to.queues)); n > 1 && r.only == "" {
			copies = copies.Plus(store.Usage{Messages: n, Bytes: n * int64(m.Size()-len(m.Body))})
		}
	}
	if most := (store.Usage{Messages: maxCopies, Bytes: maxTransactionBytes}); !copies.Within(most) {
		return failure.Of(ErrTooLarge, "with a copy for each subscription these are %s of headers, and a transaction takes at most %s; send less at a time",
			amount(copies), amount(most))
	}
	return nil
}

// Screen says why a destination would refuse a message however much room it had.
func (b *Broker) Screen(to Destination, m *message.Message) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.screen(to, m)
}

func (b *Broker) screen(to Destination, m *message.Message) error {
	settings, err := b.settingsFor(to)
	if err != nil {
		return err
	}
	if size := m.Size() - new(message.Message).Size(); size > settings.MaxMessageSize {
		return failure.Of(ErrTooLarge, "the message has %s bytes with its headers, and %s takes at most %s; raise max_message_size",
			humanize.Comma(int64(size)), to.inWords(), humanize.Comma(int64(settings.MaxMessageSize)))
	}
	if quota := settings.Quota.Bytes; quota > 0 && int64(m.Size()) > quota {
		return failure.Of(ErrTooLarge, "the message is larger than the whole quota of %s (%s); raise quota.bytes", to.inWords(), humanize.IBytes(uint64(quota)))
	}
	return nil
}

// do does not wait for the disk where there are only Transient sends.
func (s *Session) do(ctx context.Context, t Transaction) error {
	wait, err := s.submit(ctx, t, true)
	if err != nil {
		return err
	}
	return wait()
}

// Submit stores a transaction whatever the session's mode. It returns once there is
// room, and wait once the transaction is on disk. Transactions land in the order
// submitted, so a caller need not wait before it submits again. It must leave
// the messages alone until wait has returned.
//
// If Submit fails, the Acks stay as they were. If wait fails, they are released.
func (s *Session) Submit(ctx context.Context, t Transaction) (wait func() error, err error) {
	return s.submit(ctx, t, false)
}

func (s *Session) submit(ctx context.Context, t Transaction, mayRunAhead bool) (wait func() error, err error) {
	r, err := s.prepare(t)
	if err != nil {
		return nil, err
	}
	b, c := s.broker, r.change
	c.unheard = mayRunAhead && len(t.Sends) > 0 && len(t.Acks) == 0 &&
		!slices.ContainsFunc(r.sends, func(send stamped) bool { return !send.message.Transient })
	for i := 0; c.unheard && i < len(r.sends); i++ {
		r.sends[i].message = detached(&r.sends[i].message)
	}
	if err := b.pace(ctx, r); err != nil {
		return nil, err
	}
	for _, d := range t.Acks {
		if d.checkout == nil || !d.checkout.unlist() {
			err = failure.Of(ErrSettled, "a message has been acknowledged or released already")
			break
		}
		c.removals = append(c.removals, removal{d.checkout, acknowledged})
	}
	if err == nil {
		err = b.admit(ctx, r)
	}
	if err != nil {
		relist(c.removals)
		return nil, err
	}
	b.mu.Lock()
	behind := b.writer.bytes > groupBytes && t.Terms.Joint == nil
	b.mu.Unlock()
	if behind {
		<-c.done // which bounds what senders hold in memory
	}
	if c.unheard {
		return func() error { return nil }, nil
	}
	if t.Terms.Joint != nil {
		return sync.OnceValue(func() error {
			if c.wait() != nil {
				relist(c.removals)
			}
			return c.err
		}), nil
	}
	return c.wait, nil
}

func relist(all []removal) {
	bySession := map[*Session][]*checkout{}
	for _, r := range all {
		bySession[r.consumer.session] = append(bySession[r.consumer.session], r.checkout)
	}
	for s, checkouts := range bySession {
		s.list(checkouts...)
	}
}

// prepare checks a transaction, and creates no destination unless all of it passes.
func (s *Session) prepare(t Transaction) (*request, error) {
	b, now := s.broker, time.Now()
	c := &change{once: newOnce(t), joint: t.Terms.Joint}
	// Here too, or a repeat could be refused for the room that its first try took.
	if c.once != nil {
		if err := c.once.check(b.db); err != nil {
			return nil, err
		}
	}
	if s.relay {
		c.relay = s
	}
	r, bytes := &request{change: c, session: s, inside: t.Terms.Inside, kept: t.Terms.Kept, sends: make([]stamped, 0, len(t.Sends))}, 0
	b.mu.Lock()
	defer b.mu.Unlock()
	if s.life.Err() != nil {
		return nil, errSessionClosed
	}
	for i := range t.Sends {
		if err := b.screen(t.Sends[i].To, &t.Sends[i].Message); err != nil {
			return nil, err
		}
		bytes += t.Sends[i].Message.Size()
	}
	if err := checkTransaction(len(t.Sends), bytes); err != nil {
		return nil, err
	}
	if err := s.addNote(c, t.Terms.Note); err != nil {
		return nil, err
	}
	for _, send := range t.Sends {
		to, err := b.open(send.To)
		if err != nil {
			return nil, err
		}
		if !s.relay {
			identify(&send.Message, now)
		}
		r.add(to, send.Message, now)
	}
	return r, nil
}

// detached shares no memory with m, which its sender may use again before it is stored.
func detached(m *message.Message) message.Message {
	encoded, _ := m.AppendBinary(make([]byte, 0, m.Size())) // never fails
	whole, _ := message.Decode(encoded)
	return whole
}

func identify(m *message.Message, now time.Time) {
	if m.ID == "" {
		m.ID = NewID()
	}
	m.UnitOfOrder = UnitOf(m)
	if m.Timestamp.IsZero() {
		m.Timestamp = now
	}
}

// NewID makes an id such as a message without one is given.
func NewID() string { return "ID:" + uuid.NewString() }

// UnitOf is the unit of order that a broker gives a client's message.
func UnitOf(m *message.Message) string {
	group, _ := m.Properties.Get("JMSXGroupID")
	return cmp.Or(m.UnitOfOrder, message.Text(group))
}
