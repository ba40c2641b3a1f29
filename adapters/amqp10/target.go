package amqp10

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/wire/amqp"
)

// target sends each batch in a transaction, at every level: it takes one sync, and leaves no gap behind a message that fails.
type target struct {
	*end
	out *link
}

func (t *target) Caps() adapters.TargetCaps {
	caps := targetCaps(t.place, t.broker)
	caps.Place, caps.RoundTrip = t.locate(), t.conn.roundTrip
	return caps
}

func (t *target) Recover(ctx context.Context, checkpoint adapters.Checkpoint) (adapters.Proof, error) {
	proof, err := t.recover(ctx, checkpoint, asTarget)
	if err == nil {
		err = t.checkKind(ctx)
	}
	if err == nil {
		t.out, err = t.messages.attach(ctx, t.senderTo(t.place.Address))
	}
	return proof, t.explain(err)
}

// checkKind subscribes for a moment. Artemis refuses that if the topic is a queue, whereas it takes a send and drops it.
func (t *target) checkKind(ctx context.Context) error {
	if t.broker.product != artemis || !t.place.isTopic() {
		return nil
	}
	l, err := t.conn.work.attach(ctx, t.receiverOf(t.place.Address))
	switch {
	case err == nil:
		return l.close(ctx)
	case isOtherKind(err):
		return errOtherKind
	}
	return t.conn.failure() // a sender needs no right to subscribe
}

// activeMQLimit is what the config that comes with ActiveMQ allows. The broker does not announce it.
const activeMQLimit = 100 << 20

func (t *target) Screen(m *message.Message) error {
	limit := int(min(cmp.Or(t.out.theirs.MaxMessageSize, maxMessage), maxMessage))
	if t.broker.product == activeMQ {
		limit = min(limit, activeMQLimit)
	}
	// With its carry header, nothing grows eightfold. Most messages so need not be encoded here.
	if head := m.Size() - len(m.Body); 8*head < amqp.MaxHead && 8*m.Size() < limit {
		return nil
	}
	payload, err := t.broker.write(m, t.place, time.Now())
	if err == nil && payload.Size() > limit {
		return fmt.Errorf("the message takes %d bytes, and the broker takes %d; send smaller messages", payload.Size(), limit)
	}
	return err
}

func (t *target) Send(ctx context.Context, items []adapters.Item) func() adapters.Report {
	if len(items) == 0 {
		return func() adapters.Report { return adapters.Report{} }
	}
	if err := t.conn.failure(); err != nil {
		return func() adapters.Report {
			return adapters.Report{Results: all(adapters.TryLater, items), Err: t.explain(err)}
		}
	}
	if t.transactions == nil {
		return t.sendEach(ctx, items)
	}
	commit, err := t.fill(ctx, items)
	if err != nil {
		t.conn.fail(errAbandoned)
		report := t.rolledBack(items, err)
		return func() adapters.Report { return report }
	}
	return func() adapters.Report {
		err := commit()
		if err == nil {
			return adapters.Report{Results: all(adapters.Accepted, items)}
		}
		if t.conn.fail(errAbandoned); isDuplicate(err) {
			return t.rolledBack(items, err)
		}
		// A broker may also reject a commit that its store has failed to confirm.
		return adapters.Report{Err: t.explain(err)}
	}
}

var errAbandoned = errors.New("an earlier batch has failed")

func all(outcome adapters.Outcome, items []adapters.Item) []adapters.Result {
	return slices.Repeat([]adapters.Result{{Outcome: outcome}}, len(items))
}

// fill returns once it has asked for the commit.
func (t *target) fill(ctx context.Context, items []adapters.Item) (commit func() error, err error) {
	transaction, err := t.transactions.begin(ctx, items[len(items)-1].Mark)
	if err != nil {
		return nil, err
	}
	sent, err := t.transfer(ctx, items, transaction.id)
	// A broker commits a transaction without the messages that it has rejected.
	for _, o := range sent {
		if err == nil {
			err = t.conn.awaitTaken(ctx, o, "a message")
		}
	}
	if err != nil {
		return nil, err
	}
	return transaction.commit(ctx, receipts{})
}

// transfer gives an outcome for each item that it has begun to send.
func (t *target) transfer(ctx context.Context, items []adapters.Item, transaction []byte) ([]*outcome, error) {
	sent, now := make([]*outcome, 0, len(items)), time.Now()
	for _, item := range items {
		payload, err := t.broker.write(item.Message, t.place, now)
		if err != nil {
			return sent, err
		}
		o, err := t.out.send(ctx, payload, transaction)
		if sent = append(sent, o); err != nil {
			return sent, err
		}
	}
	return sent, nil
}

// rolledBack reports a transaction that can never commit.
func (t *target) rolledBack(items []adapters.Item, err error) adapters.Report {
	report := adapters.Report{Results: all(adapters.TryLater, items), Err: t.explain(err)}
	switch {
	case isFull(err):
		report.Err = fmt.Errorf("%w: %w", adapters.ErrFull, report.Err)
	case !blamesMessage(err) && !mayBlameMessage(err):
	case len(items) > 1:
		report.Err = fmt.Errorf("%w: %w", adapters.ErrSplit, report.Err)
	case blamesMessage(err):
		report.Results[0] = adapters.Result{Outcome: adapters.Refused, Reason: err.Error()}
	case t.hangUpsAt(items[0].Mark) >= mostHangUps:
		report.Results[0] = adapters.Result{Outcome: adapters.Refused, Reason: err.Error() + "; it did so each time, so the message may be above its wireFormat.maxFrameSize"}
	}
	return report
}

// mostHangUps is how many connections one message may end. A broker that shuts down takes no new one.
const mostHangUps = 3

type hangUps struct {
	at    adapters.Mark
	count int
}

// hangUpsAt counts one more.
func (t *target) hangUpsAt(mark adapters.Mark) int {
	stored, _ := t.adapter.hangUps.Load(t.link.Name)
	last, _ := stored.(hangUps)
	if last.at != mark {
		last = hangUps{at: mark}
	}
	last.count++
	t.adapter.hangUps.Store(t.link.Name, last)
	return last.count
}

// sendEach is for a broker with no transactions. It waits for the outcomes, so that no later batch passes a message that has to wait.
func (t *target) sendEach(ctx context.Context, items []adapters.Item) func() adapters.Report {
	report := adapters.Report{Results: all(adapters.TryLater, items)}
	sent, err := t.transfer(ctx, items, nil)
	overtaken := false
	for i, o := range sent {
		lost := t.conn.await(ctx, func() bool { return o.known })
		if lost != nil {
			report.Results[i].Outcome, err = adapters.Unknown, cmp.Or(err, lost)
			continue
		}
		switch refusal := o.refusal("a message"); {
		case refusal == nil:
			report.Results[i].Outcome, overtaken = adapters.Accepted, overtaken || report.Err != nil
		case blamesMessage(refusal):
			report.Results[i] = adapters.Result{Outcome: adapters.Refused, Reason: refusal.Error()}
		case isFull(refusal):
			report.Err = cmp.Or(report.Err, fmt.Errorf("%w: %w", adapters.ErrFull, refusal))
		default:
			report.Err = cmp.Or(report.Err, refusal)
		}
	}
	if overtaken {
		t.link.Warn(fmt.Sprintf("%s %s turned a message away and took a later one, so the two arrive out of order", t.broker.product, t.place))
	}
	if report.Err = t.explain(cmp.Or(report.Err, err)); report.Err != nil {
		t.conn.fail(errAbandoned)
	}
	return func() adapters.Report { return report }
}

// AfterEnd makes it adapters.Watched.
func (t *target) AfterEnd(f func()) func() bool { return context.AfterFunc(t.conn.life, f) }

// Check attaches a second link, since a broker need not tell a sender that its queue has gone.
func (t *target) Check(ctx context.Context) error {
	l, err := t.conn.work.attach(ctx, t.senderTo(t.place.Address))
	if err == nil {
		err = l.close(ctx)
	}
	return t.explain(err)
}
