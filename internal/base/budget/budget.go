// Package budget shares out the memory for messages in flight among bridges and listeners.
//
// Whoever holds messages has a Loan. Its first bytes are free, so small messages pass whatever
// others do. The rest comes from one pool. Each Party may also have one loan outside the pool, its
// overdraft. So a message larger than the pool passes, alone, no party can starve another, and
// loans that grow bit by bit cannot all get stuck half way.
package budget

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// Default is the budget of an instance that sets none.
const Default = 256 << 20

// Budget is safe for concurrent use.
type Budget struct {
	total int64

	mu sync.Mutex // guards the fields below, and those of its parties and loans
	// available is what is left of the pool.
	available, lent int64
	waiting         []*request
	shares          map[string]*share
}

// New makes a budget of so many bytes. Half is the pool. The other half is for the bridges'
// usual batches, which they size to fit.
func New(total int64) *Budget {
	return &Budget{total: total, available: total / 2, shares: map[string]*share{}}
}

// ForBatches is the half that is not the pool.
func (b *Budget) ForBatches() int64 { return b.total / 2 }

// Lent is what all loans cost, the overdrafts too.
func (b *Budget) Lent() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.lent
}

// Party is all the bridges, or one direction of one listener.
type Party struct {
	budget    *Budget
	overdraft *Loan
}

// NewParty adds one.
func (b *Budget) NewParty() *Party { return &Party{budget: b} }

// Waits says whether one of the party's loans is waiting for memory.
func (p *Party) Waits() bool {
	p.budget.mu.Lock()
	defer p.budget.mu.Unlock()
	return slices.ContainsFunc(p.budget.waiting, func(r *request) bool { return r.loan.party == p })
}

// Loan is memory for some messages. Its sizes are those of the messages.
type Loan struct {
	party        *Party
	free, copies int64
	// patience, unless it is nil, bounds a wait.
	patience *time.Duration
	// cost is what it has of the pool, or as the overdraft.
	cost  int64
	share *share
}

// share is a body that several loans have in common.
type share struct {
	name    string
	loan    *Loan
	sharers int

	reading sync.Mutex // guards body
	body    []byte
}

// request is a loan that waits to grow, or to join a share.
type request struct {
	loan    *Loan
	cost    int64
	body    string
	granted chan struct{}
}

// NewLoan gives an empty loan, whose holder keeps so many copies of each message in memory.
func (p *Party) NewLoan(free, copies int) *Loan {
	return &Loan{party: p, free: int64(free), copies: int64(copies)}
}

// ErrBusy ends a wait that has run out of patience.
var ErrBusy = errors.New("other large messages or open transactions hold the memory for messages; try again later, or raise memory")

// GiveUpAfter bounds each wait of the loan's.
func (l *Loan) GiveUpAfter(patience time.Duration) *Loan {
	l.patience = &patience
	return l
}

func (l *Loan) costOf(size int) int64 { return max(0, int64(size)-l.free) * l.copies }

// Offer raises the loan towards a size that it can do without, and gives the size that it now has.
// It takes a quarter of what is left at most, and nothing while others wait.
func (l *Loan) Offer(size int) int {
	if l.costOf(size) == 0 {
		return size
	}
	b := l.party.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if cost := min(l.costOf(size), l.cost+b.available/4); cost > l.cost && len(b.waiting) == 0 {
		l.setCost(cost)
	}
	return min(size, int(l.free+l.cost/l.copies))
}

// Reach raises the loan to this size, and waits for the memory if it must. It succeeds if the
// memory is there, even with a context that has ended.
func (l *Loan) Reach(ctx context.Context, size int) error { return l.ReachFor(ctx, size, "") }

// ReachFor is Reach for one message whose body has a name. Loans that keep one copy share
// the cost of that body, and get it through Body.
func (l *Loan) ReachFor(ctx context.Context, size int, body string) error {
	b, r := l.party.budget, &request{loan: l, cost: l.costOf(size)}
	if r.cost == 0 {
		return nil
	}
	if l.copies == 1 {
		r.body = body
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.grant(r) {
		return nil
	}
	r.granted, b.waiting = make(chan struct{}), append(b.waiting, r)
	b.mu.Unlock()
	if l.patience != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, *l.patience, ErrBusy)
		defer cancel()
	}
	select {
	case <-r.granted:
	case <-ctx.Done():
	}
	b.mu.Lock()
	if i := slices.Index(b.waiting, r); i >= 0 {
		b.waiting = slices.Delete(b.waiting, i, i+1)
		return context.Cause(ctx)
	}
	return nil
}

// grant needs b.mu.
func (b *Budget) grant(r *request) bool {
	l, party := r.loan, r.loan.party
	if s := b.shares[r.body]; s != nil {
		l.share, s.sharers = s, s.sharers+1
		return true
	}
	if r.body != "" {
		l = party.NewLoan(0, 1)
	}
	switch over := party.overdraft; {
	case r.cost-l.cost <= b.available, over == l:
	case over == nil || over.cost <= b.available+l.cost:
		if over != nil { // it fits the pool by now, and may be held for long
			b.available -= over.cost
		}
		l.setCost(0)
		party.overdraft = l
	default:
		return false
	}
	if l.setCost(max(l.cost, r.cost)); r.body != "" {
		r.loan.share = &share{name: r.body, loan: l, sharers: 1}
		b.shares[r.body] = r.loan.share
	}
	return true
}

// setCost needs Budget.mu.
func (l *Loan) setCost(cost int64) {
	if l.party.overdraft != l {
		l.party.budget.available += l.cost - cost
	} else if cost == 0 {
		l.party.overdraft = nil
	}
	l.party.budget.lent += cost - l.cost
	l.cost = cost
}

// Lower gives back what the loan has beyond this size.
func (l *Loan) Lower(size int) {
	b := l.party.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	l.setCost(min(l.cost, l.costOf(size)))
	if s := l.share; s != nil && size == 0 {
		if l.share, s.sharers = nil, s.sharers-1; s.sharers == 0 {
			s.loan.setCost(0)
			delete(b.shares, s.name)
		}
	}
	// Oldest first, so the overdraft comes to each in turn.
	b.waiting = slices.DeleteFunc(b.waiting, func(r *request) bool {
		granted := b.grant(r)
		if granted {
			close(r.granted)
		}
		return granted
	})
}

// Return gives back all. The loan can be used again. A nil loan has nothing to give.
func (l *Loan) Return() {
	if l != nil {
		l.Lower(0)
	}
}

// IsEmpty is true while the loan has no more than is free.
func (l *Loan) IsEmpty() bool {
	l.party.budget.mu.Lock()
	defer l.party.budget.mu.Unlock()
	return l.cost == 0 && l.share == nil
}

// Body reads a named body, once for all the loans that share it. None of them may change it.
func (l *Loan) Body(name string, read func() ([]byte, error)) (body []byte, err error) {
	if l == nil || l.share == nil || l.share.name != name {
		return read()
	}
	s := l.share
	s.reading.Lock()
	defer s.reading.Unlock()
	if s.body == nil {
		s.body, err = read()
	}
	return s.body, err
}
