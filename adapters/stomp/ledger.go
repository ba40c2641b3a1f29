package stomp

import (
	"encoding/binary"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/wire/jms"
	"github.com/ferry/ferry/internal/wire/stomp"
)

const (
	stateVersion = 1
	// stateHead is the version, the destination's hash and the prefetch.
	stateHead = 1 + 8 + 4
	// sightingSize is the hash, the priority and the persistence.
	sightingSize = 8 + 1 + 1
	// overtakers is how many new messages may come before an old one does. After a
	// restart ActiveMQ delivers in its store's order, and flags no redelivery.
	overtakers = 1000
	// maxDoubtful bounds the ids that crashes in a row can leave. The oldest go.
	maxDoubtful = 1 << 16
)

// A State's entry has its kind in the byte of the persistence. Only a sighting has none.
const (
	// kindCopiedID is followed by kindCopied.
	kindCopiedID = 2 << iota
	kindCopied
	kindUntouched
	kindSurveying
)

func hashID(id string) uint64 { return xxhash.Sum64String(id) }

// sighting is a message that Ferry has taken.
type sighting struct {
	hash uint64
	// These two decide which messages can overtake it.
	priority  uint8
	transient uint8
}

// sight hashes the body with the id, since a Java property can replace the message-id header.
func sight(f *stomp.Frame, m *message.Message) sighting {
	s := sighting{hash: hashID(messageID(f)) + 3*xxhash.Sum64(f.Body), priority: jms.Priority(m)}
	if m.Transient {
		s.transient = 1
	}
	return s
}

// ledger knows the messages that were taken by earlier connections, and whose acks
// may not have reached the broker.
type ledger struct {
	destination uint64
	// prefetch is the one in the latest State.
	prefetch int
	doubtful []sighting
	awaited  map[uint64]bool
	// fresh counts the messages that have never been delivered before.
	fresh int
	// passed has a bit for each priority among those, by persistence.
	passed [2]uint16
	// copied has the sighting's hash of each stranded message that was given, by the hash
	// of its id. It may come again after any time.
	copied map[uint64]uint64
	// untouched has the hashes of the ids that only Ferry's survey has been sent.
	untouched map[uint64]bool
	// surveying is the broker's time before a survey whose result is not stored yet, or zero.
	surveying uint64
}

// readLedger starts afresh from the State of another endpoint.
func readLedger(state []byte, p place) *ledger {
	l := &ledger{destination: xxhash.Sum64String(p.destination()), awaited: map[uint64]bool{}, copied: map[uint64]uint64{}, untouched: map[uint64]bool{}}
	if len(state) < stateHead || state[0] != stateVersion || binary.BigEndian.Uint64(state[1:]) != l.destination {
		return l
	}
	l.prefetch = int(binary.BigEndian.Uint32(state[9:]))
	var id uint64
	for rest := state[stateHead:]; len(rest) >= sightingSize; rest = rest[sightingSize:] {
		switch hash := binary.BigEndian.Uint64(rest); rest[9] {
		case kindCopiedID:
			id = hash
		case kindCopied:
			l.copied[id] = hash
		case kindUntouched:
			l.untouched[hash] = true
		case kindSurveying:
			l.surveying = hash
		default:
			l.await(sighting{hash, min(rest[8], jms.MaxPriority), rest[9] & 1})
		}
	}
	l.doubtful = l.doubtful[max(0, len(l.doubtful)-maxDoubtful):]
	return l
}

// await keeps messages in mind until they have come again, or would have.
func (l *ledger) await(taken ...sighting) {
	for _, s := range taken {
		l.doubtful, l.awaited[s.hash] = append(l.doubtful, s), true
	}
}

// examine says whether a message is a repeat. From then on it counts as taken by
// this connection.
func (l *ledger) examine(s sighting, redelivered bool) (repeat bool) {
	if repeat = l.awaited[s.hash]; repeat {
		delete(l.awaited, s.hash)
	} else if !redelivered {
		l.fresh++
		l.passed[s.transient] |= 1 << s.priority
	}
	return repeat
}

func (l *ledger) wasCopied(id string) bool {
	_, copied := l.copied[hashID(id)]
	return copied
}

// isOriginal says whether a message is one of which a copy was given, and forgets that copy.
func (l *ledger) isOriginal(id string, s sighting) bool {
	if len(l.copied) == 0 || l.copied[hashID(id)] != s.hash {
		return false
	}
	delete(l.copied, hashID(id))
	return true
}

// settled is true of a message that has come again, or would have by now: a newer
// one has come that cannot overtake it.
func (l *ledger) settled(s sighting) bool {
	noHigher := uint16(2)<<s.priority - 1
	if l.fresh >= overtakers && l.passed[s.transient]&noHigher != 0 {
		delete(l.awaited, s.hash)
	}
	return !l.awaited[s.hash]
}

// state lists every message that is taken and could come again.
func (l *ledger) state(prefetch int, unconfirmed []*batch) []byte {
	l.prefetch, l.doubtful = prefetch, slices.DeleteFunc(l.doubtful, l.settled)
	lists, count := [][]sighting{l.doubtful}, len(l.doubtful)
	for _, b := range unconfirmed {
		lists, count = append(lists, b.taken), count+len(b.taken)
	}
	state := append(make([]byte, 0, stateHead+count*sightingSize), stateVersion)
	state = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(state, l.destination), uint32(prefetch))
	for _, list := range lists {
		for _, s := range list {
			state = append(binary.BigEndian.AppendUint64(state, s.hash), s.priority, s.transient)
		}
	}
	add := func(hash uint64, kind uint8) { state = append(binary.BigEndian.AppendUint64(state, hash), 0, kind) }
	for id, hash := range l.copied {
		add(id, kindCopiedID)
		add(hash, kindCopied)
	}
	for id := range l.untouched {
		add(id, kindUntouched)
	}
	if l.surveying != 0 {
		add(l.surveying, kindSurveying)
	}
	return state
}
