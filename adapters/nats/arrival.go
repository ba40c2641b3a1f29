package nats

import "github.com/nats-io/nats.go"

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
	if !r.follows(meta) {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.from.has(sequence, in.Subject):
		// An earlier connection stored this, and its ack was lost.
		_ = r.on.nc.Publish(in.Reply, nil)
		r.seen = max(r.seen, sequence)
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
	suspect := meta.Sequence.Stream > seen+1 && (!r.narrow || r.pull.afterPause || meta.NumPending+1 < r.waiting)
	r.mu.Unlock()
	if lost {
		// Going on would move the position past messages that were never stored.
		r.on.abort(r.errLostDeliveries())
	} else if suspect {
		r.reportGap(seen, meta.Sequence.Stream-1)
	}
	return r.on.life.Err() == nil
}

// reportGap warns of the part of a hole that retention has made. A hole inside
// the stream is a message that was deleted or replaced on purpose.
func (r *reader) reportGap(after, through uint64) {
	info, err := r.on.info(r.on.life)
	if err != nil {
		r.on.abort(err)
	} else if first := info.State.FirstSeq; first > after+1 {
		if warning := gapWarning(r.on.place, r.on.config, after, min(through, first-1)); warning != "" {
			r.on.link.Warn(warning)
		}
	}
}
