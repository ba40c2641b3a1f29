package rabbitmq

import (
	"fmt"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferry/ferry/adapters"
)

// fence extends a lock to channels other than the lock's own, which can outlive it
// by a moment and still publish. Each of them consumes from a queue that stays
// empty, so once that has no consumers, they have all ended.
type fence struct {
	conn  *connection
	queue string
}

func fenceQueue(link adapters.Link, p place) string { return proofQueue(link, "fence", p) }

func (t *target) fence() fence { return fence{t.conn, fenceQueue(t.conn.link, t.place)} }

// raise returns once no channel of an earlier connection is left, and the proof is final: its
// queue handles the release of a lock after all that was sent to it.
func (f fence) raise(base string) (anchor *channel, err error) {
	found, err := f.conn.seize(base)
	if err != nil {
		return nil, err
	}
	defer found.release()
	return f.claim()
}

// claim joins the fence if nobody else has. The channel that it gives stays open,
// so that the fence never looks free while this connection can publish.
func (f fence) claim() (*channel, error) {
	var counts amqp.Queue
	err := f.conn.briefly(func(ch *channel) (err error) {
		counts, err = ch.declareProofQueue(f.queue)
		return err
	})
	switch {
	case err != nil:
		return nil, fmt.Errorf("its fence %q: %w", f.queue, err)
	case counts.Consumers > 0:
		return nil, adapters.ErrLocked
	}
	return f.join()
}

// join opens a channel that the next connection will wait for.
func (f fence) join() (*channel, error) {
	ch, err := f.conn.channel()
	if err != nil {
		return nil, err
	}
	_, err = ch.Consume(f.queue, "fence", false, false, false, false, nil)
	if hasCode(err, notFound) {
		return nil, fmt.Errorf("bookkeeping queue %q was deleted while Ferry used it", f.queue)
	}
	return ch, ch.explain(err)
}
