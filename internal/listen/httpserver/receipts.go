package httpserver

import (
	"context"
	"crypto/rand"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/ferry/ferry/internal/base/await"
	"github.com/ferry/ferry/internal/client"
	"github.com/ferry/ferry/internal/control/api"
	"github.com/ferry/ferry/internal/queues"
)

// receipt is one receive's messages, until they are settled.
type receipt struct {
	id, user string
	// client holds the deliveries, which have no content. Closing it releases them.
	client     *client.Connection
	from       *client.Subscription
	deliveries []queues.Delivery

	// mu is held while the receipt is being settled, and guards the fields below.
	// A second try so waits for the outcome of the first.
	mu    sync.Mutex
	timer *time.Timer
	ended bool
}

// holding is what one user has not settled.
type holding struct{ receipts, messages int }

type receipts struct {
	// tag begins each id.
	tag string

	mu     sync.Mutex // guards the fields below; taken after a receipt's
	open   map[string]*receipt
	held   map[string]holding
	closed bool
}

// room gives how many more messages a user may hold. Receives that are already
// waiting when the limit is reached may each go past it once.
func (rs *receipts) room(user string, limit holding) (int, error) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	held := rs.held[user]
	if held.receipts >= limit.receipts || held.messages >= limit.messages {
		return 0, refuse(http.StatusTooManyRequests, "%d receipts with %d messages are open, and the limit is %d or %d; ack or release some",
			held.receipts, held.messages, limit.receipts, limit.messages)
	}
	return limit.messages - held.messages, nil
}

// add takes over r's client, unless it fails.
func (rs *receipts) add(r *receipt, timeout time.Duration) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.closed {
		return errStopping
	}
	r.id, r.timer = rs.tag+rand.Text(), time.AfterFunc(timeout, func() { rs.release(r) })
	rs.open[r.id] = r
	rs.count(r, 1)
	return nil
}

func (rs *receipts) count(r *receipt, sign int) {
	held := rs.held[r.user]
	rs.held[r.user] = holding{held.receipts + sign, held.messages + sign*len(r.deliveries)}
}

// lock gives the caller the sole use of all these receipts, or of none.
func (rs *receipts) lock(user string, ids ...string) (locked []*receipt, err error) {
	// In one order, or two transactions could wait for each other.
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		rs.mu.Lock()
		r := rs.open[id]
		rs.mu.Unlock()
		if r != nil && r.user != user {
			unlock(locked)
			return nil, refuse(http.StatusForbidden, "the receipt is another user's; settle it with the login that received it")
		}
		if r != nil {
			r.mu.Lock()
			locked = append(locked, r)
		}
		if r == nil || r.ended {
			unlock(locked)
			return nil, refuse(http.StatusNotFound,
				"there is no open receipt %.80q: it has been settled, or it timed out or Ferry restarted, and then its messages come again", id)
		}
	}
	return locked, nil
}

func unlock(locked []*receipt) {
	for _, r := range locked {
		r.mu.Unlock()
	}
}

// end releases whatever a locked receipt still holds.
func (rs *receipts) end(r *receipt) {
	if r.ended {
		return
	}
	r.ended = true
	r.timer.Stop()
	r.client.Close()
	rs.mu.Lock()
	defer rs.mu.Unlock()
	delete(rs.open, r.id)
	rs.count(r, -1)
}

func (rs *receipts) release(r *receipt) {
	r.mu.Lock()
	defer r.mu.Unlock()
	rs.end(r)
}

func (rs *receipts) close() {
	rs.mu.Lock()
	rs.closed = true
	all := slices.Collect(maps.Values(rs.open))
	rs.mu.Unlock()
	// Together, so that those that must write share their commits.
	await.Each(all, rs.release)
}

func (c *call) acknowledge() (api.Count, error) { return c.settle(client.Accepted) }
func (c *call) release() (api.Count, error)     { return c.settle(client.Released) }

func (c *call) settle(outcome client.Outcome) (api.Count, error) {
	locked, err := c.receipts.lock(c.user(), c.r.PathValue("receipt"))
	if err != nil {
		return api.Count{}, err
	}
	defer unlock(locked)
	r := locked[0]
	defer c.receipts.end(r)
	wait, err := r.from.Settle(context.Background(), outcome, r.deliveries, nil)
	if wait != nil {
		err = wait()
	}
	return api.Count{Count: int64(len(r.deliveries))}, err
}
