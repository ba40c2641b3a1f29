package kafka

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// abortMarker is the type of the control record that ends an aborted transaction.
const abortMarker = 0

var errReplaced = errors.New("the last record that was read has been replaced")

// abortedTransaction is where a producer began a transaction that it aborted.
type abortedTransaction struct{ producerID, first int64 }

// slice is what one fetch brought of one partition.
type slice struct {
	partition int32
	err       error
	// span ends at the high watermark. A batch comes whole, even if it begins before the span.
	span
	// fork is set, in place of data, if the log was truncated behind the position.
	fork *fork
	data []byte
	// aborted is in the order of offsets, and loses those that have been reached.
	aborted []abortedTransaction
	// epoch and stamp are those of the batch and the record just before the position. A stamp of 0 is unknown.
	epoch int32
	stamp int64
	// begun is set once a whole batch has been met.
	begun bool

	aborting map[int64]bool // by producer
	batch    *batch         // counts down as it is read
	previous int64          // the offset of the batch's last record so far
}

// step goes a little way on from position, and moves that. It gives a record if
// it has reached one that is committed or cannot be read, and io.EOF at the end.
func (s *slice) step(u *unpacker, position *int64) (rec record, found bool, err error) {
	if s.batch == nil {
		return s.nextBatch(u, position)
	}
	b := s.batch
	rec, offset, err := u.next(b)
	control := b.attributes&controlBit != 0
	switch {
	case err != nil:
	case offset <= s.previous:
		err = errors.New("the record batch has its offsets out of order")
	case control && len(rec.key) < 4:
		err = errors.New("a transaction marker is malformed")
	case offset == *position-1 && (s.stamp == 0 || s.stamp == gone && offset < s.start):
		s.stamp = rec.timestamp
	case offset == *position-1 && s.stamp != rec.timestamp:
		return record{}, false, errReplaced
	}
	if err != nil {
		rec, found = s.passOver(b, err, position)
		return rec, found, nil
	}
	// Batches come whole, so some records may have been given before.
	found = offset >= *position && !control
	if control && binary.BigEndian.Uint16(rec.key[2:]) == abortMarker {
		delete(s.aborting, b.producerID)
	}
	s.previous = offset
	s.advance(position, offset, rec.timestamp)
	if b.count--; b.count == 0 {
		s.batch = nil
		s.advance(position, b.last, 0)
	}
	return rec, found, nil
}

// advance moves the position past an offset, unless it is there already.
func (s *slice) advance(position *int64, offset, stamp int64) {
	if offset >= *position {
		*position, s.stamp = offset+1, stamp
	}
}

func (s *slice) nextBatch(u *unpacker, position *int64) (rec record, found bool, err error) {
	b, rest, err := cutBatch(s.data)
	if err != nil {
		return rec, false, err
	}
	if b == nil {
		return rec, false, io.EOF
	}
	fault := b.fault
	if s.data, s.epoch, s.begun = rest, b.leaderEpoch, true; fault != nil {
		// Its offsets are a guess, and the broker has sent it for this position.
		b.last = max(b.last, *position)
	} else if s.isAborted(b) || b.count == 0 {
		s.advance(position, b.last, 0)
	} else {
		s.batch, s.previous, fault = b, none, u.open(b)
	}
	if fault != nil {
		rec, found = s.passOver(b, fault, position)
	}
	return rec, found, nil
}

func (s *slice) isAborted(b *batch) bool {
	for ; len(s.aborted) > 0 && s.aborted[0].first <= b.last; s.aborted = s.aborted[1:] {
		if s.aborting == nil {
			s.aborting = map[int64]bool{}
		}
		s.aborting[s.aborted[0].producerID] = true
	}
	return b.attributes&(transactionalBit|controlBit) == transactionalBit && s.aborting[b.producerID]
}

// passOver gives a batch that cannot be read to its end, whole, as one flawed record.
func (s *slice) passOver(b *batch, cause error, position *int64) (rec record, found bool) {
	if s.batch = nil; b.last < *position {
		return rec, false
	}
	// It may be the marker that ends an aborted transaction, and the producer's later records would
	// then pass for aborted. A new fetch lists those that are. The old formats have no markers.
	if !errors.Is(cause, errOldFormat) {
		s.data = nil
	}
	rec = record{value: bytes.Clone(b.whole), timestamp: none}
	rec.flaw = fmt.Sprintf("offsets %d to %d: %v. The body is the whole record batch", max(*position, b.first), b.last, cause)
	s.advance(position, b.last, 0)
	return rec, true
}

// stuck says whether data, the first that a broker sent, begins with a part of a
// batch. Brokers send that batch whole, so its length is wrong.
func stuck(data []byte) bool {
	r := reader{rest: data}
	r.int64()
	return int64(r.int32()) > int64(len(r.rest)) || r.broken
}
