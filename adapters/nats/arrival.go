package nats

import (
	"cmp"
	"context"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
)

// arrive runs on the subscription's goroutine.
func (r *reader) arrive(in *nats.Msg) {
	if in.Reply == "" {
		r.noteStatus(in)
		return
	}
	meta, err := in.Metadata()
	if err != nil {
		r.on.abort(r.on.fault(err))
		return
	}
	m := decode(in, "")
	m.DeliveryCount = int(meta.NumDelivered)
	sequence := meta.Sequence.Stream
	message.Stamp(&m, meta.Timestamp.UTC())
	if !r.follows(meta) || !r.complete(&m, in, sequence) {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.from.has(sequence, in.Subject):
		// An earlier connection stored this, and its ack was lost.
		_ = r.on.nc.Publish(in.Reply, nil)
		r.seen = max(r.seen, sequence)
	case sequence > r.seen && r.on.config.SubjectDeleteMarkerTTL > 0 && len(in.Data) == 0 && in.Header.Get(jetstream.MarkerReasonHeader) != "":
		// The server's note that a subject is empty is nobody's message. An ack for all
		// would cover those before it, so there the next one serves.
		if r.seen = sequence; r.consumer.Config.AckPolicy == jetstream.AckExplicitPolicy {
			_ = r.on.nc.Publish(in.Reply, nil)
		}
	case sequence > r.seen:
		r.queue.push(m)
		r.receipts = append(r.receipts, receipt{stamp{sequence, meta.Timestamp}, in.Reply})
		r.seen = sequence
	default:
		// A redelivery. The ack of the first delivery, when it is due, serves.
	}
	r.arrived, r.waiting = meta.Sequence.Consumer, meta.NumPending
	r.countArrival(in.Size())
}

// follows makes sure that nothing before a delivery went missing in silence.
func (r *reader) follows(meta *nats.MsgMetadata) bool {
	r.mu.Lock()
	lost, seen := meta.Sequence.Consumer != r.arrived+1, r.seen
	// With a filter there are holes all the time, so it takes a further sign.
	suspect := !r.narrow || r.pull.afterPause || meta.NumPending+1 < r.waiting
	r.mu.Unlock()
	switch before := meta.Sequence.Stream - 1; {
	case lost:
		// Going on would move the position past messages that were never stored.
		r.on.abort(r.errLostDeliveries())
	case before > seen && (suspect || meta.Sequence.Consumer == 1):
		_, err := r.nextUnread(r.on.life, seen, before)
		if err == nil && suspect {
			var info *jetstream.StreamInfo
			if info, err = r.on.info(r.on.life); err == nil {
				r.reportGap(info, seen, before)
			}
		}
		if err != nil {
			r.on.abort(err)
		}
	}
	return r.on.life.Err() == nil
}

// nextUnread asks the stream's leader for the first match after seen, and gives zero
// if there is none. It is an error that the consumer has passed it. A replica of an
// interest stream lacks what was published before it heard of the first consumer,
// and the next connection's consumer may be led by another.
func (r *reader) nextUnread(ctx context.Context, seen, passed uint64) (uint64, error) {
	next, err := r.on.next(ctx, seen+1, cmp.Or(r.on.place.subject, ">"))
	if err == nil && next.sequence != 0 && next.sequence <= passed {
		err = fmt.Errorf("consumer %q has skipped message %d, which stream %q still holds; its replica lacks that message, or it was reset",
			r.consumer.Name, next.sequence, r.on.config.Name)
	}
	return next.sequence, err
}

// complete reads what the client could not give of a message, and says whether to go on.
func (r *reader) complete(m *message.Message, in *nats.Msg, sequence uint64) bool {
	var err error
	switch {
	case lostHeaders(in):
		var stored entry
		if stored, err = r.on.next(r.on.life, sequence, ">"); stored.sequence == sequence {
			m.Properties = message.Map{{Name: rawHeaders, Value: message.Bytes(stored.header)}}
		}
		adapters.SetAside(m, adapters.Unreadable, fmt.Sprintf("message %d of stream %q has malformed headers; the property %s holds them",
			sequence, r.on.config.Name, rawHeaders))
	case len(in.Data) == 0 && in.Header.Get(sizeHeader) != "":
		// Either it was stored so, or the consumer now leaves bodies out.
		var now *jetstream.ConsumerInfo
		if now, err = r.on.consumerInfo(r.on.life, r.consumer.Name); err == nil {
			err = r.checkSettings(now)
		}
	}
	if err != nil {
		r.on.abort(err)
	}
	return err == nil
}
