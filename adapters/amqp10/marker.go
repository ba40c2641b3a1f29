package amqp10

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/wire/amqp"
)

// A link's marker queue holds one message, with the mark of the last transaction. Each transaction
// takes that marker and sends the next. So whoever is given the marker knows that no earlier transaction
// can still commit. The client id alone would not show that: Artemis frees it while a commit is under way.

const (
	markProperty = "ferryMark"
	// serialProperty orders markers. Their marks do not, after a store is replaced.
	serialProperty = "ferrySerial"
	probeProperty  = "ferryProbe"
	// markerCredit leaves room for the probes that broken connections have left.
	markerCredit = 100
	// markerWait is how long a commit that was under way gets to bring the marker back.
	markerWait = 5 * time.Second
)

type marker struct {
	mark   adapters.Mark
	serial int64
}

// markers is a link's marker queue. The connection's mu guards held, newest and probe.
type markers struct {
	in, out *link
	// held has the ids of what has been delivered and not acknowledged.
	held   []uint32
	newest marker
	// probe is the last one that has been delivered.
	probe string
	// committed is the serial of the marker that the next transaction replaces, or 0.
	committed int64
}

// openMarkers reads the queue. Only a probe that has come back shows that it has been read to its end.
func (e *end) openMarkers(ctx context.Context, r role) (m *markers, err error) {
	m, queue, probe := &markers{}, amqp.Address{Name: e.markerQueue(r), Kind: amqp.Queue}, rand.Text()
	if m.out, err = e.conn.work.attach(ctx, e.senderTo(queue)); err == nil {
		m.in, err = e.conn.work.attach(ctx, e.receiverOf(queue))
	}
	if err == nil {
		err = put(ctx, m.out, message.Message{Properties: message.Map{{Name: probeProperty, Value: message.String(probe)}}})
	}
	if err == nil {
		err = e.conn.await(ctx, func() bool { m.read(); return m.probe == probe })
	}
	return m, err
}

// read needs the connection's mu.
func (m *markers) read() {
	for _, d := range m.in.take(len(m.in.inbox)) {
		found, _, _ := amqp.Decode(d.payload, time.Time{}) // what cannot be read is no marker
		property := func(name string) message.Value {
			v, _ := found.Properties.Get(name)
			return v
		}
		mark, noMark := adapters.ParseMark(message.Text(property(markProperty)))
		if serial, _ := property(serialProperty).(message.Int64); noMark == nil && int64(serial) > m.newest.serial {
			m.newest = marker{mark, int64(serial)}
		} else if probe, is := property(probeProperty).(message.String); is {
			m.probe = string(probe)
		}
		m.held = append(m.held, d.id)
	}
	if m.in.credit() <= markerCredit/2 {
		m.in.grant(markerCredit, false)
	}
}

func (m *markers) send(ctx context.Context, mark adapters.Mark, transaction []byte) (*outcome, error) {
	next := message.Message{Properties: message.Map{
		{Name: markProperty, Value: message.String(mark.String())}, {Name: serialProperty, Value: message.Int64(m.committed + 1)},
	}}
	return m.out.send(ctx, amqp.Encode(&next, amqp.Addresses{}, time.Time{}), transaction)
}

// earlier waits for the last transaction's marker, and gives all that the next one is to take.
func (m *markers) earlier(ctx context.Context) (receipts, error) {
	err := m.in.conn.await(ctx, func() bool { m.read(); return m.newest.serial >= m.committed })
	earlier := receipts{m.in, m.held}
	m.held, m.committed = nil, m.committed+1
	return earlier, err
}

// prove needs the lock. It writes the marker anew, or Artemis would give up on one that idle connections kept dropping.
func (e *end) prove(ctx context.Context, checkpoint adapters.Checkpoint, r role) (adapters.Proof, error) {
	m, err := e.openMarkers(ctx, r)
	if err != nil {
		return adapters.Proof{}, err
	}
	if len(checkpoint.Unanswered) > 0 || checkpoint.Last != (adapters.Mark{}) {
		waiting, cancel := context.WithTimeout(ctx, min(markerWait, e.link.Timeout/2))
		defer cancel()
		if !e.conn.wait(waiting, func() bool { m.read(); return m.newest.serial > 0 }) {
			// Only a broker that still answers shows that the marker is gone.
			if err := e.conn.ping(ctx); err != nil {
				return adapters.Proof{}, err
			}
		}
	}
	m.committed, e.transactions.markers = m.newest.serial, m
	proof, mark := checkpoint.Through(m.newest.mark), m.newest.mark
	if m.committed == 0 {
		if mark = adapters.Origin(); proof.Doubt != "" {
			return proof, nil // so that a restart meets the same doubt
		}
		proof.Marks = []adapters.Mark{mark}
	}
	t, err := e.transactions.begin(ctx, mark)
	if err != nil {
		return proof, err
	}
	wait, err := t.commit(ctx, receipts{})
	if err != nil {
		return proof, err
	}
	return proof, wait()
}

// forgetMarkers leaves the queue empty. AMQP cannot delete it.
func (e *end) forgetMarkers(ctx context.Context, r role) error {
	if !e.broker.keepsProof() {
		return nil
	}
	if err := e.reconnect(ctx, e.clientID(r)); err != nil {
		return err
	}
	m, err := e.openMarkers(ctx, r)
	if err != nil {
		return err
	}
	e.conn.update(func() { receipts{m.in, m.held}.settle(&amqp.Accepted{}) })
	return e.conn.ping(ctx)
}
