package amqp10

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/base/await"
	"github.com/ferry/ferry/internal/wire/amqp"
	"github.com/ferry/ferry/internal/wire/jms"
	"github.com/ferry/ferry/qos"
)

// lockWait is how long an earlier connection gets to let go.
const lockWait = 1500 * time.Millisecond

// end is what a source and a target have in common.
type end struct {
	adapter *adapter
	link    adapters.Link
	place   place
	broker  broker
	conn    *connection

	// Recover sets the rest. identity stays empty where Ferry cannot learn it, and transactions nil where the broker has none.
	identity     string
	messages     *session
	transactions *transactions
}

func (e *end) Close() error {
	e.conn.close()
	return nil
}

// explain says where an error happened.
func (e *end) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %s on %s: %w", e.broker.product, e.place, e.conn.address, err)
}

func (e *end) locate() adapters.Place { return jms.Place(e.identity, pathOf(e.place.Address)) }

func (e *end) markerQueue(r role) string {
	return jms.BookName(e.link.Name, "amqp10-"+string(r), pathOf(e.place.Address))
}

// clientID is the lock. A broker knows a durable subscription by it, and would empty one whose topic
// changed, so each topic has its own.
func (e *end) clientID(r role) string {
	if r == asSource && e.place.isTopic() {
		return jms.BookName(e.link.Subscription, string(r), pathOf(e.place.Address))
	}
	return e.markerQueue(r)
}

// recover takes the lock if there is need, gets ready for transactions, and at ExactlyOnce reads the proof.
func (e *end) recover(ctx context.Context, checkpoint adapters.Checkpoint, r role) (proof adapters.Proof, err error) {
	exact := checkpoint.Level == qos.ExactlyOnce
	if e.broker.createsQueues() {
		if err := e.identify(ctx); isRefusal(err, amqp.UnauthorizedAccess, amqp.NotFound) {
			e.link.WarnWhile(fmt.Sprintf("a loop through %s %s will end only at max_hops, because Ferry cannot tell which broker this is from its queue %q: %v",
				e.broker.product, e.place, jms.IdentityQueue, err))
		} else if err != nil {
			return proof, fmt.Errorf("reading queue %q: %w", jms.IdentityQueue, err)
		}
	}
	if exact || r == asSource && e.place.durable {
		err = e.reconnect(ctx, e.clientID(r))
	} else if e.conn.failure() != nil {
		err = e.reconnect(ctx, "")
	}
	if err == nil {
		e.messages, err = e.conn.begin(ctx, messageChannel)
	}
	if err == nil && e.broker.hasTransactions {
		e.transactions, err = e.messages.transact(ctx, e.broker)
	}
	if err != nil || !exact {
		return proof, err
	}
	if proof, err = e.prove(ctx, checkpoint, r); err != nil {
		err = fmt.Errorf("reading the proof in queue %q: %w", e.markerQueue(r), err)
	}
	return proof, err
}

func (e *end) reconnect(ctx context.Context, clientID string) error {
	e.conn.close()
	for deadline := time.Now().Add(lockWait); ; {
		conn, err := e.adapter.connect(ctx, e.link, e.conn.address, clientID)
		if err == nil {
			e.conn = conn
			return nil
		}
		if !errors.Is(err, adapters.ErrLocked) || time.Now().After(deadline) || !await.Sleep(ctx, lockWait/15) {
			return err
		}
	}
}

func (e *end) senderTo(to amqp.Address) *amqp.Attach {
	return &amqp.Attach{
		Source: &amqp.Source{Outcomes: outcomes},
		Target: &amqp.Target{Address: e.broker.address(to), Capabilities: to.Kind.Capabilities()},
	}
}

var outcomes = amqp.Symbols{"amqp:accepted:list", "amqp:rejected:list", "amqp:released:list", "amqp:modified:list"}

// receiverOf gives the attach that consumes. What the link leaves unsettled is not to count as a failed delivery.
func (e *end) receiverOf(from amqp.Address) *amqp.Attach {
	return &amqp.Attach{Receiver: true, Target: &amqp.Target{}, Source: &amqp.Source{
		Address: e.broker.address(from), Capabilities: from.Kind.Capabilities(), ExpiryPolicy: "link-detach",
		DefaultOutcome: &amqp.Released{}, Outcomes: outcomes,
	}}
}

// put sends one of Ferry's own messages, and waits until the broker has it.
func put(ctx context.Context, l *link, m message.Message) error {
	o, err := l.send(ctx, amqp.Encode(&m, amqp.Addresses{}, time.Now()), nil)
	if err != nil {
		return err
	}
	return l.conn.awaitTaken(ctx, o, "a message")
}

// identify reads the queue again after it has sent a name, since another Ferry's may have come first.
func (e *end) identify(ctx context.Context) error {
	queue := amqp.Address{Name: jms.IdentityQueue, Kind: amqp.Queue}
	found, err := e.browse(ctx, queue, "", 1)
	if err == nil && len(found) == 0 {
		var l *link
		if l, err = e.conn.work.attach(ctx, e.senderTo(queue)); err == nil {
			err = put(ctx, l, message.Message{Body: []byte(rand.Text())})
		}
		if err == nil {
			found, err = e.browse(ctx, queue, "", 1)
		}
	}
	if len(found) > 0 {
		first, _, _ := amqp.Decode(found[0].payload, time.Now()) // what cannot be read names nothing
		e.identity = string(first.Body)
	}
	return err
}

// browse gives a queue's first messages, up to so many, and leaves them there. With a selector it only counts them.
func (e *end) browse(ctx context.Context, queue amqp.Address, selector string, most int) ([]delivery, error) {
	ours := e.receiverOf(queue)
	ours.Source.DistributionMode, ours.Source.Filter = "copy", filterOf(selector)
	l, err := e.conn.work.attach(ctx, ours)
	if err == nil {
		e.conn.update(func() { l.onlyCounts = selector != "" })
		err = l.drain(ctx, most)
	}
	if err == nil {
		err = l.close(ctx)
	}
	if err != nil {
		return nil, err
	}
	return l.inbox, nil
}
