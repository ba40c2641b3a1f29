package queues

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"sync"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/base/failure"
)

// Mode is how a session's messages are acknowledged.
type Mode int

// The modes of JMS.
const (
	// ClientAck leaves a message with the session until Acknowledge or Release.
	// The zero value is the safe one.
	ClientAck Mode = iota
	// AutoAck stores the acknowledgement before Receive returns.
	AutoAck
	// DupsOK acknowledges a message at its consumer's next receive or Close,
	// and does not wait for the disk. A crash may bring it back unmarked.
	DupsOK
	// Transacted keeps sends and acknowledgements until Commit.
	Transacted
)

// SessionOptions are those of one session.
type SessionOptions struct {
	Mode Mode
	// ClientID is shared by the sessions of one client. It is what NoLocal goes by.
	ClientID string
}

// Session is one client's use of the broker. It is safe for concurrent use.
type Session struct {
	broker  *Broker
	options SessionOptions
	relay   bool
	client  string
	life    context.Context
	end     context.CancelFunc
	// failed is a relay's first failed write. Only the writer uses it.
	failed error
	close  func()

	// broker.mu guards these.
	consumers map[*Consumer]bool
	temporary []*destination
	link      string

	mu sync.Mutex // guards the fields below
	// checkouts are the deliveries that are not settled or being settled. Nil once closed.
	checkouts   map[*checkout]bool
	unsent      []Send
	unsentBytes int
}

// NewSession begins a session. Close it.
func (b *Broker) NewSession(options SessionOptions) (*Session, error) {
	return b.newSession(options, false)
}

// NewRelay begins a session that passes messages on. They are given no id or timestamp,
// their deliveries are not counted, and once a write has failed no later one lands.
func (b *Broker) NewRelay() (*Session, error) { return b.newSession(SessionOptions{}, true) }

func (b *Broker) newSession(options SessionOptions, relay bool) (*Session, error) {
	s := &Session{
		broker: b, options: options, relay: relay, client: cmp.Or(options.ClientID, rand.Text()),
		consumers: map[*Consumer]bool{}, checkouts: map[*checkout]bool{},
	}
	s.close = sync.OnceFunc(s.shut)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return nil, errBrokerClosed
	}
	s.life, s.end = context.WithCancel(context.Background())
	b.sessions[s] = true
	return s, nil
}

// Send stores messages, all or none. It waits for room up to the destination's
// SendTimeout, and then for the disk unless they are all Transient. In a Transacted
// session it only checks them, and Commit does the rest.
func (s *Session) Send(ctx context.Context, to Destination, messages ...message.Message) error {
	sends, bytes := make([]Send, len(messages)), 0
	for i, m := range messages {
		sends[i], bytes = Send{To: to, Message: m}, bytes+m.Size()
	}
	if s.options.Mode != Transacted {
		return s.do(ctx, Transaction{Sends: sends})
	}
	for i := range messages {
		if err := s.broker.Screen(to, &messages[i]); err != nil {
			return err
		}
		sends[i].Message = detached(&messages[i])
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.checkouts == nil {
		return errSessionClosed
	}
	if err := checkTransaction(len(s.unsent)+len(sends), s.unsentBytes+bytes); err != nil {
		return err
	}
	s.unsent, s.unsentBytes = append(s.unsent, sends...), s.unsentBytes+bytes
	return nil
}

// Acknowledge removes delivered messages from their queues, all or none, and
// returns once that is on disk.
func (s *Session) Acknowledge(deliveries ...Delivery) error {
	if s.options.Mode == Transacted {
		return failure.Of(ErrInvalid, "a transacted session acknowledges by Commit")
	}
	return s.do(s.life, Transaction{Acks: deliveries})
}

// Release gives delivered messages back, to be delivered again as their
// destination's Redelivery says. It passes over any that are settled.
func (s *Session) Release(deliveries ...Delivery) error { return s.GiveBack(Failed, deliveries...) }

// Why is the reason for giving a delivery back.
type Why int

// The reasons.
const (
	// Failed is what Release says.
	Failed Why = iota
	// Unseen has been prefetched, and has reached no application. It comes again at once, and the delivery does not count.
	Unseen
	// Rejected never comes again. It goes to the error destination, or becomes a dead letter.
	Rejected
)

// GiveBack is Release, for any reason.
func (s *Session) GiveBack(why Why, deliveries ...Delivery) error {
	var checkouts []*checkout
	for _, d := range deliveries {
		if d.checkout != nil && d.checkout.unlist() {
			d.checkout.why, checkouts = why, append(checkouts, d.checkout)
		}
	}
	return s.broker.release(checkouts)
}

// Commit stores what a Transacted session has sent and acknowledges what it has
// received, all or none. If it fails, the session is rolled back.
func (s *Session) Commit(ctx context.Context) error {
	if s.options.Mode != Transacted {
		return failure.Of(ErrInvalid, "only a transacted session can commit")
	}
	s.mu.Lock()
	t := Transaction{Sends: s.unsent}
	for h := range s.checkouts {
		t.Acks = append(t.Acks, Delivery{checkout: h})
	}
	s.unsent, s.unsentBytes = nil, 0
	s.mu.Unlock()
	err := s.do(ctx, t)
	if err != nil {
		_ = s.Release(t.Acks...) // they come back either way
	}
	return err
}

// Rollback releases all that the session holds, and forgets what it has sent and
// not committed. Outside a transaction this is what JMS calls recover.
func (s *Session) Rollback() error { return s.broker.release(s.abandon(map[*checkout]bool{})) }

func (s *Session) abandon(next map[*checkout]bool) []*checkout {
	s.mu.Lock()
	defer s.mu.Unlock()
	checkouts := slices.Collect(maps.Keys(s.checkouts))
	if s.checkouts != nil {
		s.checkouts, s.unsent, s.unsentBytes = next, nil, 0
	}
	return checkouts
}

// Close closes the session's consumers, rolls it back and deletes its temporary destinations.
func (s *Session) Close() { s.close() }

func (s *Session) shut() {
	b := s.broker
	b.mu.Lock()
	s.end()
	consumers := slices.Collect(maps.Keys(s.consumers))
	b.mu.Unlock()
	for _, c := range consumers {
		c.Close()
	}
	_ = b.release(s.abandon(nil)) // they come back either way
	for _, c := range consumers {
		c.queue.removeExclusive(c)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, d := range s.temporary {
		for _, q := range d.queues {
			q.drop()
		}
		delete(b.destinations, d.Destination)
	}
	delete(b.links, s.link)
	delete(b.sessions, s)
}

// list makes checkouts the session's to settle, or releases them if it has closed.
func (s *Session) list(checkouts ...*checkout) bool {
	s.mu.Lock()
	open := s.checkouts != nil
	for i := 0; open && i < len(checkouts); i++ {
		s.checkouts[checkouts[i]] = true
	}
	s.mu.Unlock()
	if !open {
		_ = s.broker.release(checkouts) // they come back either way
	}
	return open
}

// unlist gives the caller the sole right to settle h, if nobody has taken it.
func (h *checkout) unlist() bool {
	s := h.consumer.session
	s.mu.Lock()
	defer s.mu.Unlock()
	listed := s.checkouts[h]
	delete(s.checkouts, h)
	return listed
}
