package rabbitmq

import (
	"cmp"
	"context"
	"fmt"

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
	if next.channel, next.err = t.joinFence(); next.err == nil {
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

// spread publishes or commits each item on a channel of its own, once the last is accepted, until
// something fails or time runs out. Two channels' messages could change places if the queue's leader changed.
func (s *sending) spread(ctx context.Context) {
	late := lateness(ctx)
	for i := 0; i < len(s.items) && s.err == nil; i++ {
		if i > 0 && late() {
			s.fail(errTooSlow)
		} else if ch, err := s.takeChannel(); err != nil {
			s.fail(err)
		} else {
			s.sendOn(ch, i)
		}
	}
}

// sendOn uses a channel up for one item.
func (s *sending) sendOn(ch singleUse, i int) {
	defer close(ch.spent)
	if s.transacts() {
		s.transact(ch.channel, ch.returns, i, i+1)
		return
	}
	for _, confirm := range s.offer(ch.channel, i, i+1, i == 0) {
		s.judge(ch.channel, i, confirm)
	}
	if s.results[i].Outcome != adapters.Accepted {
		s.conclude(ch.channel)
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

// The fence extends a lock to the single-use channels, which can outlive it by a moment and
// still publish. Each of them consumes from a queue that stays empty, so once that has no
// consumers, they have all ended.

func fenceQueue(link adapters.Link, p place) string { return proofQueue(link, "fence", p) }

// raiseFence joins the fence once no channel of an earlier connection is left, and the proof is final:
// its queue handles the release of a lock after all that was sent to it. The channel that it gives
// stays open, so that the fence never looks free while this connection can publish.
func (t *target) raiseFence(base string) (anchor *channel, err error) {
	found, err := t.conn.seize(base)
	if err != nil {
		return nil, err
	}
	defer found.release()
	queue := fenceQueue(t.conn.link, t.place)
	var counts amqp.Queue
	err = t.conn.briefly(func(ch *channel) (err error) {
		counts, err = ch.declareProofQueue(queue)
		return err
	})
	switch {
	case err != nil:
		return nil, fmt.Errorf("its fence %q: %w", queue, err)
	case counts.Consumers > 0:
		return nil, adapters.ErrLocked
	}
	return t.joinFence()
}

// joinFence opens a channel that the next connection will wait for.
func (t *target) joinFence() (*channel, error) {
	ch, err := t.conn.channel()
	if err != nil {
		return nil, err
	}
	queue := fenceQueue(t.conn.link, t.place)
	_, err = ch.Consume(queue, "fence", false, false, false, false, nil)
	if hasCode(err, notFound) {
		return nil, fmt.Errorf("bookkeeping queue %q was deleted while Ferry used it", queue)
	}
	return ch, ch.explain(err)
}
