package kafka

import (
	"encoding/binary"
	"errors"
	"io"
)

// abortMarker is the type of the control record that ends an aborted transaction.
const abortMarker = 0

// abortedTransaction is where a producer began a transaction that it aborted.
type abortedTransaction struct{ producerID, first int64 }

// slice is what one fetch brought of one partition.
type slice struct {
	partition int32
	err       error
	data      []byte
	// aborted is in the order of offsets, and loses those that have been reached.
	aborted []abortedTransaction

	aborting map[int64]bool // by producer
	batch    *batch         // counts down as it is read
	previous int64          // the offset of the batch's last record so far
}

// step goes a little way on from position, and moves that. It gives a record if
// it has reached one that is committed, and io.EOF at the end.
func (s *slice) step(u *unpacker, position *int64) (rec record, found bool, err error) {
	if s.batch == nil {
		return rec, false, s.nextBatch(u, position)
	}
	b := s.batch
	rec, offset, err := u.next(b)
	if err == nil && offset <= s.previous {
		err = errors.New("the record batch has its offsets out of order")
	}
	if err != nil {
		return rec, false, err
	}
	// Batches come whole, so some records may have been given before.
	found = offset >= *position
	if b.attributes&controlBit != 0 {
		if len(rec.key) < 4 {
			return rec, false, errors.New("a transaction marker is malformed")
		}
		if found = false; binary.BigEndian.Uint16(rec.key[2:]) == abortMarker {
			delete(s.aborting, b.producerID)
		}
	}
	s.previous = offset
	if b.count--; b.count == 0 {
		s.batch, offset = nil, b.last
	}
	*position = max(*position, offset+1)
	return rec, found, nil
}

func (s *slice) nextBatch(u *unpacker, position *int64) error {
	b, rest, err := cutBatch(s.data)
	if err != nil {
		return err
	}
	if b == nil {
		return io.EOF
	}
	s.data = rest
	for ; len(s.aborted) > 0 && s.aborted[0].first <= b.last; s.aborted = s.aborted[1:] {
		if s.aborting == nil {
			s.aborting = map[int64]bool{}
		}
		s.aborting[s.aborted[0].producerID] = true
	}
	if b.count == 0 || b.attributes&(transactionalBit|controlBit) == transactionalBit && s.aborting[b.producerID] {
		*position = max(*position, b.last+1)
		return nil
	}
	s.batch, s.previous = b, none
	return u.open(b)
}

// stuck says whether data, the first that a broker sent, begins with a part of a
// batch. Brokers send that batch whole, so its length is wrong.
func stuck(data []byte) bool {
	r := reader{rest: data}
	r.int64()
	return int64(r.int32()) > int64(len(r.rest)) || r.broken
}
