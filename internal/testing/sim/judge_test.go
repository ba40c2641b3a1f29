package sim

import (
	"bytes"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/deadletter"
	"github.com/ferry/ferry/internal/store/schema"
	"github.com/ferry/ferry/internal/testing/sim/model"
	"github.com/ferry/ferry/qos"
)

// fate is what became of one message.
type fate struct {
	arrived int
	// setAside counts its dead letters, apart from those that say in-doubt.
	setAside, inDoubt int
}

// checkBalance holds at every moment.
func (w *world) checkBalance(p *process) {
	b := p.engine.Bridge(w.bridgeName()).Status().Books
	if b.Received != b.Forwarded+b.Filtered+b.Looped+b.Expired+b.DeadLettered+b.Unconfirmed+b.Pending || b.Pending < 0 {
		w.fail("the bridge's books do not balance: %+v", b)
	}
}

// judge holds a drained world to docs/guarantees.md.
func (w *world) judge() {
	fates, arrivals := make([]fate, len(w.written)), w.arrivals()
	for _, a := range arrivals {
		serial := serialOf(&a.Message)
		fates[serial].arrived++
		switch sent := w.written[serial]; {
		case !bytes.Equal(a.Message.Body, sent.Body) || a.Message.Type != sent.Type:
			w.fail("message %d has changed", serial)
		case sent.Type != plain && sent.Type != perishable:
			w.fail("message %d is %s, and has arrived", serial, sent.Type)
		case sent.Type == perishable && w.target.isModel() && a.Message.Expires.IsZero():
			w.fail("message %d was sent after it had expired", serial)
		}
	}
	w.judgeMarks(arrivals)
	letters := w.readLetters(fates)
	books := w.shop.running.engine.Bridge(w.bridgeName()).Status().Books
	w.judgeLosses(fates, books)
	w.judgeRepeats(fates)
	w.judgeOrder(fates, arrivals, books)
	w.judgeBooks(fates, letters, books)
	w.judgeStores()
}

// judgeMarks checks what every proof rests on, and a restore puts at risk.
func (w *world) judgeMarks(arrivals []model.Arrival) {
	named := map[adapters.Mark]int{}
	for _, a := range arrivals {
		serial := serialOf(&a.Message)
		if other, used := named[a.Mark]; used && other != serial && a.Mark != (adapters.Mark{}) {
			w.fail("messages %d and %d have the same mark", other, serial)
		}
		named[a.Mark] = serial
	}
}

// tally counts dead letters by who made them.
type tally struct{ byBridge, expiredInBridge, expiredInQueue int64 }

func (w *world) readLetters(fates []fate) (t tally) {
	reasons := map[string]deadletter.Reason{perishable: deadletter.Expired, oversize: deadletter.Refused, poison: deadletter.Refused}
	if w.unmatched == engine.DeadLetter {
		reasons[unwanted] = deadletter.Unmatched
	}
	for _, s := range w.sites {
		_ = deadletter.Scan(s.running.db, "", func(l deadletter.Letter) bool { // it has not crashed
			switch serial := serialOf(l.Message); {
			case l.Reason == deadletter.InDoubt && w.metHazard():
				fates[serial].inDoubt++
			case l.Reason == reasons[l.Message.Type]:
				fates[serial].setAside++
			default:
				w.fail("message %d is a dead letter with no cause: %s, %s", serial, l.Reason, l.Detail)
			}
			switch {
			case l.Origin != w.bridgeName():
				t.expiredInQueue++
			case l.Reason == deadletter.Expired:
				t.expiredInBridge++
			default:
				t.byBridge++
			}
			return true
		})
	}
	return t
}

// metHazard says whether there is any cause for doubt.
func (w *world) metHazard() bool { return w.faults.any(hazards...) || w.faults.any(tornAck) }

// troubled is false for a run in which every level must be exact.
func (w *world) troubled() bool {
	return w.faults.any(allFaults...)
}

// forgetful says whether Ferry may have lost what it had only in memory.
func (w *world) forgetful() bool {
	return w.faults.any(crash, powerCut, crashAfter, kill, failedWrite, writeInDoubt, fullDisk, restoredShop)
}

func (w *world) judgeLosses(fates []fate, books engine.Books) {
	// A log is read again after a restore. A restored target has lost what it confirmed,
	// which a bridge at exactly-once must notice.
	restoreExcuses := w.source != end(model.Log)
	if w.faults.any(restoredOffice) {
		restoreExcuses = w.source == farQueue || w.toldOfStranger || w.level != qos.ExactlyOnce
	}
	var lost []int
	for serial, f := range fates {
		switch kind := w.written[serial].Type; {
		case f != fate{}, kind == unwanted && w.unmatched == engine.Drop:
		case w.goneInRestore[serial] && restoreExcuses, w.goneInRestore != nil && w.shop.buried[serial]:
		default:
			lost = append(lost, serial)
		}
	}
	w.lost = len(lost)
	excused := w.usedLevels[qos.AtMostOnce] && w.troubled() && (w.forgetful() || int64(len(lost)) <= books.Unconfirmed)
	if len(lost) > 0 && !excused {
		w.fail("lost: %v", lost)
	}
}

func (w *world) judgeRepeats(fates []fate) {
	// The log gives only the number of those that in_doubt decided.
	unnamed := int(w.decided.Load())
	if unnamed > 0 && !w.metHazard() {
		w.fail("%d messages were in doubt with no cause", unnamed)
	}
	for _, n := range w.doubted {
		unnamed -= n
	}
	var repeated []int
	for serial, f := range fates {
		extra := f.arrived + f.setAside - 1
		if extra > 0 {
			w.repeated++
		}
		if w.goneInRestore != nil && (w.toldOfStranger || w.level != qos.ExactlyOnce) {
			extra--
		}
		for extra -= w.doubted[serial]; extra > 0 && unnamed > 0; extra-- {
			unnamed--
		}
		if extra > 0 {
			repeated = append(repeated, serial)
		}
	}
	if excused := w.usedLevels[qos.DuplicateOkay] && w.troubled(); len(repeated) > 0 && !excused {
		w.fail("repeated: %v", repeated)
	}
}

// judgeOrder looks at each message's first arrival.
func (w *world) judgeOrder(fates []fate, arrivals []model.Arrival, books engine.Books) {
	unnamed := w.decided.Load()
	if w.usedLevels[qos.DuplicateOkay] && w.usedLevels[qos.AtMostOnce] {
		// The second level gives up on what the first left unanswered, and the source may
		// still have that. It then arrives late, as the limit says.
		unnamed += books.Unconfirmed
	}
	// With no proof to stop it, a restored source gives again what went missing at the first try.
	// So does one whose proof stopped the bridge, behind what the journal held, once the operator has decided.
	rewinds := w.goneInRestore != nil && (w.level != qos.ExactlyOnce || w.faults.any(restoredOffice) && w.source == farQueue && w.toldOfStranger)
	newest, seen := -1, map[int]bool{}
	for _, a := range arrivals {
		serial := serialOf(&a.Message)
		switch {
		case seen[serial], w.doubted[serial] > 0, fates[serial].inDoubt > 0:
		case serial > newest:
			newest = serial
		case a.Late && w.usedLevels[qos.AtMostOnce]: // a stated limit
		case a.Late && w.usedLevels[qos.DuplicateOkay] && (a.Message.Type == perishable || w.goneInRestore[serial]):
			// The same limit. Any other message is sent again in its turn, so that the late one is a repeat.
		case rewinds:
			newest, rewinds = serial, false
		case unnamed > 0:
			unnamed--
		default:
			w.fail("message %d has arrived after message %d", serial, newest)
		}
		seen[serial] = true
	}
}

func (w *world) judgeBooks(fates []fate, letters tally, books engine.Books) {
	if books.DeadLettered != letters.byBridge {
		w.fail("the books have %d dead letters, and the store %d", books.DeadLettered, letters.byBridge)
	}
	if w.metHazard() || w.level != qos.ExactlyOnce && w.troubled() {
		return
	}
	want := engine.Books{Received: int64(len(fates)) - letters.expiredInQueue, DeadLettered: letters.byBridge, Expired: letters.expiredInBridge}
	for serial, f := range fates {
		switch kind := w.written[serial].Type; {
		case f != fate{}:
			want.Forwarded += int64(f.arrived)
		case kind == unwanted:
			want.Filtered++
		}
	}
	if books != want {
		w.fail("the books are %+v, and should be %+v", books, want)
	}
}

// judgeStores looks for what should have gone, and at the brokers' own books.
func (w *world) judgeStores() {
	_ = w.shop.running.db.Scan(store.Prefix(schema.Row+w.bridgeName()+"/"), func(key string, _ []byte) bool { // it has not crashed
		w.fail("the drained journal still has %s", key)
		return false
	})
	for _, s := range w.sites {
		for _, status := range s.running.broker.Statuses() {
			q := status.Backlogs[0]
			if b := q.Books; b.Received != b.Acknowledged+b.Expired+q.Messages || q.InFlight > 0 || status.CarriedMessages != 0 {
				w.fail("the books of %s at the %s do not balance: %+v", status.Destination, s.name, status)
			}
		}
	}
}
