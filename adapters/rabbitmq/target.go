package rabbitmq

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/qos"
)

// headerReserve is kept free in a frame for the standard properties' framing,
// and for the headers that Ferry and the broker add.
const headerReserve = 1024

// target sends to a queue or an exchange.
type target struct {
	side
	// life ends at Close.
	life context.Context
	end  context.CancelFunc
	// queueType is that of the place's queue or of an exchange's queues, or "".
	queueType string
	room      room

	// Recover sets these. canary stays nil below ExactlyOnce, and returns for a queue.
	canary  *canary
	returns *returns
	turn    string
	paced   bool
	// unheard counts the messages that Recover took as accepted on the witness's word.
	unheard int
	// singleUse is nil unless each message needs a channel of its own. A paced target never does.
	singleUse <-chan singleUse

	progress progress
	gauge    gauge
	// leaderElsewhere is when the queue's leader was last seen, if that was on another node.
	leaderElsewhere atomic.Pointer[time.Time]
	// leaderless is set if a queue of unknown type proves to be classic.
	leaderless atomic.Bool
	// troubled is set at the first nack.
	troubled atomic.Bool
	// judged is closed once the latest Send has its report. Only Send uses it.
	judged chan struct{}
	// nacked and overtaken say that a message was refused, and a later one not.
	// nodeFailed says that the first nack was no refusal. Only judge uses them, for one Send after another.
	nacked, overtaken, nodeFailed bool

	mu      sync.Mutex // guards the fields below
	history history
	// halted is why nothing more may be sent on this connection.
	halted error
	// inFlight counts the Sends that have no report yet.
	inFlight int
	// cutOff is set once the message at which the channel closed is known.
	cutOff bool
}

func (t *target) Caps() adapters.TargetCaps {
	caps := targetCaps(t.place, t.conn.before(3, 13), t.queueType)
	caps.Place = t.where
	return caps
}

func (t *target) Recover(ctx context.Context, checkpoint adapters.Checkpoint) (proof adapters.Proof, err error) {
	defer t.conn.watch(ctx)()
	if err := decodeState(checkpoint.State, &t.history); err != nil {
		return adapters.Proof{}, t.place.explain(err)
	}
	exact := checkpoint.Level == qos.ExactlyOnce
	if err := t.conn.ensure(t.place); err != nil {
		return adapters.Proof{}, err
	}
	if t.place.create && t.queueType == t.place.statedType {
		t.learnQueue() // the queue may be new
	}
	if exact {
		var h health
		if h, err = t.takeLock(checkpoint.Unanswered); err == nil {
			proof = t.prove(checkpoint, h)
		}
	} else {
		t.ch, err = t.conn.channel()
	}
	if err != nil {
		return adapters.Proof{}, err
	}
	if t.where, err = t.conn.identify(t.place); err != nil {
		return adapters.Proof{}, err
	}
	t.history = t.history.about(t.place)
	t.paced = !t.transacts() && (t.place.rejects || t.history.Refused || t.history.Crowded && t.room.refuses)
	t.room.refused, t.room.looked = t.history.Refused, time.Now()
	if t.returns, err = t.prepare(t.ch); err != nil {
		return adapters.Proof{}, err
	}
	if err := t.measure(); err != nil || !exact {
		return adapters.Proof{}, err
	}
	// Pacing is safe as it is: it never trusts the witness for the last message.
	if t.mayDropPublishes() && !t.paced {
		t.singleUse = t.supplyChannels()
		t.warnOfUnknownType()
	}
	t.conn.workers.Go(t.watchForStalls)
	if t.mayHaveLeader() && !t.place.isExchange() && !t.conn.beforeV4() {
		t.conn.workers.Go(t.watchLeader)
	}
	t.turn = rand.Text()[:8]
	t.history.Turn, t.history.Found, t.history.Paced, t.history.Health = t.turn, t.lock.found, t.paced, sound
	proof.State = encodeState(t.history)
	return proof, nil
}

// prepare gets a channel ready to send. Only an exchange returns messages.
func (t *target) prepare(ch *channel) (r *returns, err error) {
	if t.place.isExchange() {
		r = watchReturns(ch)
	}
	if t.transacts() {
		return r, ch.beginTransactions()
	}
	return r, ch.beginConfirms()
}

// measure takes the depth of a queue that is sent to at full speed.
func (t *target) measure() error {
	if t.place.isExchange() || t.paced {
		return nil
	}
	counts, err := t.conn.inspect(t.place)
	if t.room.depth = int64(counts.Messages); err == nil && t.lock != nil {
		t.gauge.note(counts, 0, 0)
		t.conn.workers.Go(t.watchDepth)
	}
	return err
}

func (t *target) learnQueue() {
	if t.queueType = t.place.statedType; !t.place.isExchange() {
		var args amqp.Table
		t.queueType, args = t.conn.learnQueue(t.place)
		t.room = roomOf(args, t.place.neverRejects)
	}
}

// mayDropPublishes says whether a queue may have the fault that single-use channels avoid.
func (t *target) mayDropPublishes() bool {
	return t.conn.before(3, 13) && t.queueType != classicQueue
}

func (t *target) warnOfUnknownType() {
	if t.queueType != "" {
		return
	}
	what, fix := "", "give the user the configure right on the queue, or add queue_type=classic or queue_type=quorum"
	if t.place.isExchange() {
		what, fix = "the queues behind ", "if all are classic queues, add queue_type=classic"
	}
	t.conn.link.WarnWhile(fmt.Sprintf("Ferry cannot learn the type of %sRabbitMQ %s, so it sends slowly, as a quorum queue needs before RabbitMQ 3.13; %s", what, t.place, fix))
}

// transacts says whether the proof is a marker, and not a witness. A witness
// needs the default exchange, and a transaction hides a quorum queue's refusal.
func (t *target) transacts() bool { return t.lock != nil && t.place.isExchange() }

func (t *target) routingKey(m *message.Message) string {
	switch {
	case !t.place.isExchange():
		return t.place.queue
	case t.place.hasRoutingKey:
		return t.place.routingKey
	}
	return m.Subject
}

// Screen refuses what would close the whole connection.
func (t *target) Screen(m *message.Message) error {
	key := t.routingKey(m)
	if len(key) > maxShort {
		return fmt.Errorf("its subject is %d bytes long, and a RabbitMQ routing key may have %d; set routing_key", len(key), maxShort)
	}
	room := t.conn.Config.FrameSize - headerReserve
	// Written plainly and again in the carry header, nothing grows eightfold.
	if 8*(m.Size()-len(m.Body)) < room {
		return nil
	}
	p := toPublishing(m, key, time.Now())
	if most := maxElements - 8; len(p.Headers) > most {
		return fmt.Errorf("it has %d properties, and Ferry sends RabbitMQ at most %d", len(p.Headers), most)
	}
	size := fieldSize(p.Headers) +
		len(p.MessageId+p.Type+p.ContentType+p.CorrelationId+p.ReplyTo+p.Expiration+p.AppId+p.ContentEncoding)
	if size > room {
		return fmt.Errorf("its properties take %d bytes, and RabbitMQ has room for %d; move large ones into the body", size, room)
	}
	return nil
}

func (t *target) Send(ctx context.Context, items []adapters.Item) func() adapters.Report {
	s := t.begin(ctx, items)
	if s.err == nil && len(items) > 0 {
		s.makeRoom()
	}
	switch {
	case s.err != nil || len(items) == 0:
	case t.singleUse != nil:
		s.spread(ctx)
	case t.transacts():
		s.transact(t.ch, t.returns, 0, len(items))
	case t.paced:
		s.pace(ctx)
	default:
		return s.pipeline()
	}
	if t.judged != nil {
		<-t.judged // or this report's State could lack what an earlier Send learns, and replace it
	}
	report := s.report()
	return func() adapters.Report { return report }
}

// publish sends one item. It needs ch.mu.
func (t *target) publish(ch *channel, item adapters.Item, now time.Time) (*amqp.DeferredConfirmation, error) {
	key := t.routingKey(item.Message)
	p := toPublishing(item.Message, key, now)
	serial := t.progress.sent.Add(1)
	if t.place.isExchange() {
		p.Headers[serialHeader] = serial
	} else if t.lock != nil {
		// On every message, since the link can break anywhere.
		p.Headers[markHeader], p.Headers["BCC"] = t.stamp(item), []any{t.lock.queue}
	}
	t.canary.feed(ch, now)
	return ch.PublishWithDeferredConfirm(t.place.exchange, key, t.place.isExchange(), false, p)
}

// stamp gives the proof of the item that was published last.
func (t *target) stamp(item adapters.Item) string {
	return stamp{mark: item.Mark, turn: t.turn, depth: t.gauge.after(t.progress.sent.Load())}.String()
}

// AfterEnd makes it adapters.Watched.
func (t *target) AfterEnd(f func()) func() bool { return context.AfterFunc(t.conn.life, f) }

func (t *target) Check(ctx context.Context) error {
	defer t.conn.watch(ctx)()
	_, err := t.conn.inspect(t.place)
	return cmp.Or(err, t.place.explain(t.ch.broken()), t.lock.check())
}

func (t *target) Close() error {
	t.end()
	t.conn.close()
	return nil
}
