package client

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/ferry/ferry/internal/base/budget"
	"github.com/ferry/ferry/internal/base/failure"
	"github.com/ferry/ferry/internal/queues"
)

// So much needs no share of the budget, so that small messages pass whatever other clients do.
const (
	// freeIncoming is for a connection's requests and open transactions.
	freeIncoming = 64 << 10
	// freeOutgoing is for each batch on its way to a client.
	freeOutgoing = 32 << 10
)

// memory is a connection's part of the budget.
type memory struct {
	taking   sync.Mutex // guards held and the size of incoming
	held     int
	incoming *budget.Loan

	mu sync.Mutex // guards outgoing and writes
	// outgoing has the loans for what is on its way to the client.
	outgoing map[*budget.Loan]bool
	// writes has the beginning of each that is under way, oldest first.
	writes []time.Time
}

// Take counts more bytes that the client has sent, and waits a while for memory that others hold.
// No other Take or Give of the connection goes on meanwhile.
func (c *Connection) Take(bytes int) error {
	m, limits := &c.memory, c.listener.limits
	m.taking.Lock()
	defer m.taking.Unlock()
	if m.held+bytes > limits.Memory {
		return failure.Of(queues.ErrTooLarge, "a request, once it is read, may hold %s with the client's open transactions; send or commit less at a time", humanize.IBytes(uint64(limits.Memory)))
	}
	if err := m.incoming.Reach(c.life, m.held+bytes); err != nil {
		return err
	}
	m.held += bytes
	return nil
}

// Give undoes Take.
func (c *Connection) Give(bytes int) {
	m := &c.memory
	m.taking.Lock()
	defer m.taking.Unlock()
	if m.held > freeIncoming {
		m.incoming.Lower(max(0, m.held-bytes))
	}
	m.held = max(0, m.held-bytes)
}

// Borrow gives an empty loan for messages on their way to the client, until done. The listener has
// so many copies of each in memory meanwhile.
func (c *Connection) Borrow(copies int) (loan *budget.Loan, done func()) {
	m := &c.memory
	loan = c.listener.outgoing.NewLoan(freeOutgoing, copies)
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.outgoing == nil {
		m.outgoing = map[*budget.Loan]bool{}
	}
	m.outgoing[loan] = true
	return loan, func() {
		loan.Return()
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.outgoing, loan)
	}
}

// Writing is told of each small write to the client, or other wait for it to take more, and done of its end.
func (c *Connection) Writing() (done func()) {
	m := &c.memory
	m.mu.Lock()
	defer m.mu.Unlock()
	began := time.Now()
	m.writes = append(m.writes, began)
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		i := slices.IndexFunc(m.writes, began.Equal)
		m.writes = slices.Delete(m.writes, i, i+1)
	}
}

func (m *memory) close() {
	m.taking.Lock()
	defer m.taking.Unlock()
	m.held = 0
	m.incoming.Return()
}

// ErrStalled is why a connection ends whose memory others need.
var ErrStalled = errors.New("the client has stopped reading, and others wait for the memory that its messages hold")

// dropStalled keeps clients that do not read from starving those that do.
func (l *Listener) dropStalled() {
	if !l.outgoing.Waits() && !l.incoming.Waits() {
		return
	}
	for _, c := range l.all() {
		if c.memory.isStalled(l.limits.Stall) {
			c.end(ErrStalled)
		}
	}
}

func (m *memory) isStalled(after time.Duration) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.writes) == 0 || time.Since(m.writes[0]) <= after {
		return false
	}
	for loan := range m.outgoing {
		if !loan.IsEmpty() {
			return true
		}
	}
	return false
}
