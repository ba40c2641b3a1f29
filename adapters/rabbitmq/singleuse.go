package rabbitmq

import (
	"cmp"
	"context"
	"iter"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferry/ferry/adapters"
)

// Before RabbitMQ 3.13, a quorum queue can hear of a channel's end before it has
// taken that channel's last publishes. It then drops them as out of sequence,
// while the witness keeps their copies (rabbitmq/ra issue 393). A channel's first
// publish is never out of sequence, so there each message gets its own channel.

// channelsAhead is how many single-use channels are open at a time.
const channelsAhead = 4

// singleUse is a channel for one message, or why there is none.
type singleUse struct {
	*channel
	returns *returns
	err     error
	// spent is closed by whoever took the channel, once its message is answered.
	spent chan struct{}
}

// supplyChannels keeps single-use channels ready until the connection ends.
func (t *target) supplyChannels() <-chan singleUse {
	ready := make(chan singleUse)
	for range channelsAhead {
		t.conn.workers.Go(func() {
			for t.supplyChannel(ready) {
			}
		})
	}
	return ready
}

func (t *target) supplyChannel(ready chan<- singleUse) (again bool) {
	next := singleUse{spent: make(chan struct{})}
	if next.channel, next.err = t.fence().join(); next.err == nil {
		defer next.Close()
		next.returns, next.err = t.prepare(next.channel)
	}
	select {
	case ready <- next:
	case <-t.conn.life.Done():
		return false
	}
	select {
	case <-next.spent:
		return true
	case <-t.conn.life.Done():
		return false
	}
}

// spread publishes each item on a channel of its own, once the last is accepted. Two
// channels' messages could change places if the queue's leader changed.
func (s *sending) spread(ctx context.Context) {
	for i, ch := range s.channels(ctx) {
		for _, confirm := range s.offer(ch.channel, i, i+1, i == 0) {
			s.judge(ch.channel, i, confirm)
		}
		if s.results[i].Outcome != adapters.Accepted {
			s.conclude(ch.channel)
		}
		close(ch.spent)
	}
}

// transactEach commits each item on a channel of its own.
func (s *sending) transactEach(ctx context.Context) {
	for i, ch := range s.channels(ctx) {
		s.transact(ch.channel, ch.returns, i, i+1)
		close(ch.spent)
	}
}

// channels gives each item's index and a channel for it, until something fails or time runs out.
func (s *sending) channels(ctx context.Context) iter.Seq2[int, singleUse] {
	return func(yield func(int, singleUse) bool) {
		late := lateness(ctx)
		for i := 0; i < len(s.items) && s.err == nil; i++ {
			if i > 0 && late() {
				s.fail(errTooSlow)
			} else if ch, err := s.takeChannel(); err != nil {
				s.fail(err)
			} else if !yield(i, ch) {
				return
			}
		}
	}
}

func (s *sending) takeChannel() (singleUse, error) {
	select {
	case ch := <-s.singleUse:
		err := cmp.Or(ch.err, s.lock.check())
		if err != nil {
			close(ch.spent)
		}
		return ch, err
	case <-s.conn.life.Done():
		return singleUse{}, s.conn.explain(amqp.ErrClosed)
	}
}
