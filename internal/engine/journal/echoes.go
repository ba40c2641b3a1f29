package journal

import (
	"maps"
	"slices"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
)

// An echo is a message that comes again because its broker has undone the ack. Echoes
// are redeliveries, and come before all else of their priority, in their first order.
// So each priority has a track, which ends at the first delivery that does not fit it.

// search is how far the look for echoes has come. It is stored only after a crash of the
// broker, since the connection that learns of that need not be the one that gets them all.
type search struct {
	// Through is the ring's position at the crash.
	Through uint64 `json:"through"`
	// Depth is how many acks of each priority may be undone.
	Depth int `json:"depth"`
	// Passed has the position that each track's next echo has at least; Through once it has ended.
	Passed map[uint8]uint64 `json:"passed"`
}

// echoes is a search with the tracks that have not ended.
type echoes struct {
	search
	crashed bool
	tracks  map[uint8]*track
}

// track has the ring's fingerprints of one priority.
type track struct {
	prints    []fingerprint
	positions []uint64
	// places has where each fingerprint is in prints.
	places map[fingerprint][]int
	// next is the first place that an echo can have, or 0 before any has come.
	next int
}

// likeness is what the ring says of a delivery.
type likeness int

const (
	// unlike: it is no echo.
	unlike likeness = iota
	// alike: its sender may as well have sent it again.
	alike
	// same: nothing shows that its sender repeats messages, and it comes in a run or is the newest after a crash.
	same
)

func newEchoes(s search, crashed bool, first uint64, prints []fingerprint) *echoes {
	e := &echoes{search: s, crashed: crashed, tracks: map[uint8]*track{}}
	e.Passed = map[uint8]uint64{}
	maps.Copy(e.Passed, s.Passed)
	for i, f := range prints {
		position, passed := first+uint64(i), s.Passed[f.priority()]
		if position >= s.Through || passed >= s.Through {
			continue
		}
		l := e.tracks[f.priority()]
		if l == nil {
			l = &track{places: map[fingerprint][]int{}}
			e.tracks[f.priority()] = l
		}
		l.places[f] = append(l.places[f], len(l.prints))
		if l.prints, l.positions = append(l.prints, f), append(l.positions, position); position < passed {
			l.next = len(l.prints)
		}
	}
	if len(e.tracks) == 0 {
		return nil
	}
	return e
}

// compare moves a track past a delivery. following has the fingerprints of the rest of its batch.
func (e *echoes) compare(m *message.Message, f fingerprint, following []fingerprint) likeness {
	l := e.tracks[f.priority()]
	if l == nil {
		return unlike
	}
	places, from := l.places[f], l.next
	if from == 0 && len(places) > 1 {
		from = len(l.prints) - e.Depth
	}
	i, _ := slices.BinarySearch(places, from)
	if m.DeliveryCount == 1 || i == len(places) {
		e.Passed[f.priority()] = e.Through
		delete(e.tracks, f.priority())
		return unlike
	}
	at, last := places[i], len(l.prints)-1
	after := slices.IndexFunc(following, func(other fingerprint) bool { return other.priority() == f.priority() })
	inRun := at > 0 && at == l.next || at < last && after >= 0 && following[after] == l.prints[at+1]
	l.next, e.Passed[f.priority()] = at+1, l.positions[at]+1
	// A sender who has begun to send everything again makes a twin of the newest.
	if len(places) == 1 && len(l.places[l.prints[last]]) == 1 && (inRun || at == last && e.crashed) {
		return same
	}
	return alike
}

// sift drops what surely comes again, and sets aside what may. Only an id makes that sure, since
// a sender can send any content twice. Without a sign of a crash it asks for more: a broken link
// alone undoes no ack, and often divides identical messages.
func (e *echoes) sift(messages []message.Message, r *ring) (kept []message.Message) {
	prints := make([]fingerprint, len(messages))
	for i := range messages {
		prints[i] = r.fingerprintOf(&messages[i])
	}
	kept = messages[:0]
	for i, m := range messages {
		switch like := e.compare(&m, prints[i], prints[i+1:]); {
		case like == same && e.crashed && m.ID != "":
			continue
		case like == same, like == alike && e.crashed:
			adapters.TakeFlaw(&m)
			adapters.SetAside(&m, adapters.MayRepeat, "Ferry has already taken a message with this content, and the source's broker may have forgotten that in a crash; "+
				"replay this one only if its sender sent it again")
		}
		kept = append(kept, m)
	}
	return kept
}

// ExpectEchoes follows the confirms of a source's recovery, and precedes ResumeSource.
func (j *Journal) ExpectEchoes(depth int, crashed bool) error {
	j.mu.Lock()
	taken, unfinished := j.head.Taken, j.head.Echoes
	j.echoes = nil
	j.mu.Unlock()
	if depth == 0 {
		return nil
	}
	first, prints, err := j.readRing(taken)
	if err != nil {
		return err
	}
	var e *echoes
	if !crashed && unfinished != nil {
		e = newEchoes(*unfinished, true, first, prints)
	}
	if e == nil {
		e = newEchoes(search{Through: taken, Depth: depth}, crashed, first, prints)
	}
	j.update(func() { j.echoes, j.head.Echoes = e, e.stored() })
	return nil
}

// stored gives a copy of the search, if it is to outlast the connection.
func (e *echoes) stored() *search {
	if e == nil || !e.crashed {
		return nil
	}
	return &search{Through: e.Through, Depth: e.Depth, Passed: maps.Clone(e.Passed)}
}

// dropEchoes notes in r how far the search will be once the source has given r up. It needs j.mu.
func (j *Journal) dropEchoes(r *row, messages []message.Message) []message.Message {
	if j.echoes == nil {
		return messages
	}
	kept := j.echoes.sift(messages, &j.ring)
	j.head.Dropped += len(messages) - len(kept)
	if r.search = j.echoes.stored(); len(j.echoes.tracks) == 0 {
		j.echoes = nil
	}
	return kept
}

// DroppedEchoes says how many were dropped since it was last asked.
func (j *Journal) DroppedEchoes() (dropped int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	dropped, j.head.Dropped = j.head.Dropped, 0
	return dropped
}
