package journal

import (
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/schema"
)

// The ring has the fingerprints of the last messages that a source gave up, for a broker
// that can undo its acks. It is stored in pages, so that a commit rewrites only a few.
// A classic queue of RabbitMQ's holds back up to 2,048 acks, and a prefetch can add to those.
const (
	pageLength = 128
	ringPages  = 128
)

// fingerprint is a hash of a message's content. Its lowest byte is the priority.
type fingerprint uint64

func (f fingerprint) priority() uint8 { return uint8(f) }

// ring is what memory has of it. head.Taken counts all that it was ever given.
type ring struct {
	// open is set while the ring is kept. page is then the one that is not full.
	open bool
	page []byte
	// message and encoded spare fingerprintOf its allocations.
	message message.Message
	encoded []byte
}

// fingerprintOf leaves out what differs from one delivery to the next.
func (r *ring) fingerprintOf(m *message.Message) fingerprint {
	r.message = *m
	adapters.TakeFlaw(&r.message)
	r.message.DeliveryCount, r.message.Expires, r.message.Hops, r.message.Body = 0, time.Time{}, "", nil
	r.encoded, _ = r.message.AppendBinary(binary.LittleEndian.AppendUint64(r.encoded[:0], xxhash.Sum64(m.Body))) // never fails
	f := fingerprint(xxhash.Sum64(r.encoded) << 8)
	if m.Priority != nil {
		f |= fingerprint(*m.Priority)
	}
	return f
}

func (j *Journal) ringPrefix() string { return schema.Ring + j.name + "/" }

func (j *Journal) pageKey(position uint64) string {
	return fmt.Sprintf("%s%02x", j.ringPrefix(), position/pageLength%ringPages)
}

// remember adds a batch to the ring. It needs j.mu.
func (j *Journal) remember(entries []Entry) {
	for i := range entries {
		j.ring.page = binary.LittleEndian.AppendUint64(j.ring.page, uint64(j.ring.fingerprintOf(entries[i].Message)))
		full := len(j.ring.page) == 8*pageLength
		if full || i == len(entries)-1 {
			key := j.pageKey(j.head.Taken)
			j.unsaved.puts = slices.DeleteFunc(j.unsaved.puts, func(put store.Put) bool { return put.Key == key })
			j.unsaved.puts = append(j.unsaved.puts, store.Put{Key: key, Value: store.SealBytes(j.ring.page)})
		}
		if j.head.Taken++; full {
			j.ring.page = j.ring.page[:0]
		}
	}
}

// readPages gives the stored fingerprints from a page's first position up to another
// position. Those of a damaged page are zero, and match nothing.
func (j *Journal) readPages(from, to uint64) ([]byte, error) {
	pages := make([]byte, 8*(to-from))
	for position := from; position < to; position += pageLength {
		value, err := j.db.Get(j.pageKey(position))
		if err != nil {
			return nil, j.fail(err)
		}
		if page, _, intact := store.Unseal(value); intact {
			copy(pages[8*(position-from):], page)
		}
	}
	return pages, nil
}

// Remember says whether the batches that are confirmed from now on join the ring.
func (j *Journal) Remember(wanted bool) error {
	j.mu.Lock()
	taken := j.head.Taken
	j.ring.open = false
	j.mu.Unlock()
	if !wanted {
		return nil
	}
	if err := j.flush(); err != nil {
		return err
	}
	page, err := j.readPages(taken-taken%pageLength, taken)
	j.mu.Lock()
	defer j.mu.Unlock()
	j.ring.open, j.ring.page = err == nil, page
	return err
}

// readRing gives the fingerprints that the ring still has, and the position of the first.
func (j *Journal) readRing(taken uint64) (first uint64, prints []fingerprint, err error) {
	first = (max(taken/pageLength, ringPages-1) - (ringPages - 1)) * pageLength
	if err := j.flush(); err != nil {
		return 0, nil, err
	}
	pages, err := j.readPages(first, taken)
	for bytes := range slices.Chunk(pages, 8) {
		prints = append(prints, fingerprint(binary.LittleEndian.Uint64(bytes)))
	}
	return first, prints, err
}
