package queues

import (
	"cmp"
	"time"

	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/schema"
)

// inlineBytes is the most that the copies of a body may take together. Past it
// the body has a row of its own, which they share and which a scan does not read.
const inlineBytes = 8 << 10

func (a arrival) sharesBody() bool { return len(a.message.Body)*len(a.queues) > inlineBytes }

// plan turns changes into one commit. Memory stays as it is until that has landed.
type plan struct {
	store.Change
	broker   *Broker
	now      time.Time
	state    state
	queues   map[*queue]*queuePlan
	included map[*change]bool
	// unshared counts, for each body, the messages that no longer need it.
	unshared map[string]int
	// onces are those of this commit, with their digests.
	onces map[string]string
	timer int64
	// cutRelays are those that it has failed.
	cutRelays []*Session
}

type queuePlan struct {
	counts
	// bandEnds has, for each band with arrivals, the number after the last.
	bandEnds [bands]uint64
	// rows are those of the arrivals.
	rows       []store.Put
	removed    []position
	definition definition
	forget     bool
}

func (b *Broker) newPlan() *plan {
	return &plan{
		Change: store.Change{Lease: b.writer.lease}, broker: b, now: time.Now(), state: b.writer.state,
		queues: map[*queue]*queuePlan{}, included: map[*change]bool{}, unshared: map[string]int{}, onces: map[string]string{},
	}
}

func (p *plan) of(q *queue) *queuePlan {
	if p.queues[q] == nil {
		// Only the writer changes the counts, so it may read them without the lock.
		p.queues[q] = &queuePlan{counts: q.counts}
	}
	return p.queues[q]
}

// add includes the changes that may go ahead, and tells the others why not.
func (p *plan) add(group []*change) error {
	for _, c := range group {
		if c.relay != nil && c.relay.failed != nil {
			c.err = c.relay.failed
		} else if c.once != nil {
			c.err = p.remember(c.once)
		}
		if c.err == nil {
			p.include(c)
		} else if c.relay != nil && c.relay.failed == nil {
			c.relay.failed, p.cutRelays = c.err, append(p.cutRelays, c.relay)
		}
	}
	p.addRecords()
	return p.unshare()
}

func (p *plan) include(c *change) {
	p.included[c], p.Guard = true, cmp.Or(c.guard, p.Guard)
	p.Puts, p.Deletes = append(p.Puts, c.puts...), append(p.Deletes, c.deletes...)
	p.state.DeadLetters, p.timer = p.state.DeadLetters.Plus(c.deadLetters), earlier(p.timer, c.timer)
	for _, a := range c.arrivals {
		p.arrive(a)
	}
	for _, r := range c.removals {
		p.remove(r)
	}
	for _, q := range c.defines {
		p.of(q)
	}
	for _, q := range c.forgets {
		p.of(q).forget = true
	}
}

func (p *plan) arrive(a arrival) {
	if len(a.queues) == 0 {
		return
	}
	m := *a.message
	e := entry{unit: unitName(m.UnitOfOrder), size: a.size, arrived: p.now.UnixMilli(), expires: millis(m.Expires)}
	if m.DeliverAt.After(p.now) {
		e.due = millis(m.DeliverAt)
	}
	if p.Messages++; a.sharesBody() {
		e.body = a.queues[0].id + "/" + sortable(p.of(a.queues[0]).Last+1)
		p.Puts = append(p.Puts, store.Put{Key: schema.Body + e.body, Value: store.SealBytes(m.Body)}, store.Record(schema.Sharers+e.body, len(a.queues)))
		m.Body = nil
	}
	envelope, band := store.SealMessage(make([]byte, 0, m.Size()+32), &m), bandOf(m.Priority)
	for _, q := range a.queues {
		planned := p.of(q)
		planned.Last++
		planned.Bands |= 1 << band
		planned.Books.Received++
		planned.Stored, planned.bandEnds[band] = planned.Stored.Plus(e.usage()), planned.Last+1
		e.at = positionOf(band, planned.Last)
		put := q.put(&e, envelope)
		p.Puts, planned.rows, p.timer = append(p.Puts, put), append(planned.rows, put), earlier(p.timer, earlier(e.due, e.expires))
		for _, key := range q.indexKeys(&e) {
			p.Puts = append(p.Puts, store.Put{Key: key})
		}
	}
}

// indexKeys are the rows that point to an entry.
func (q *queue) indexKeys(e *entry) (keys []string) {
	if e.unit != "" {
		keys = append(keys, q.unitKey(e))
	}
	for _, at := range [...]int64{e.due, e.expires} {
		if at != 0 {
			keys = append(keys, timerKey(at, q.messageKey(e.at)))
		}
	}
	return keys
}

func (p *plan) remove(r removal) {
	planned := p.of(r.queue)
	planned.removed = append(planned.removed, r.at)
	*r.fate(&planned.Books)++
	if planned.Stored = planned.Stored.Minus(r.usage()); planned.Stored.Messages == 0 {
		planned.Stored.Bytes, planned.Bands = 0, 0 // a damaged row did not know its size
	}
	for _, key := range r.queue.indexKeys(&r.entry) {
		p.Deletes = append(p.Deletes, store.Only(key))
	}
	if r.body != "" {
		p.unshared[r.body]++
	}
}

func (p *plan) addRecords() {
	for q, planned := range p.queues {
		for _, s := range runs(planned.removed) {
			p.Deletes = append(p.Deletes, q.messageKeys(s))
		}
		if planned.forget {
			p.Deletes = append(p.Deletes, store.Only(schema.Queue+q.id), store.Only(schema.Count+q.id))
			continue
		}
		p.Puts = append(p.Puts, store.Record(schema.Count+q.id, planned.counts))
		p.broker.mu.Lock()
		planned.definition = q.definition
		p.broker.mu.Unlock()
		if planned.definition != q.onDisk {
			p.Puts = append(p.Puts, store.Record(schema.Queue+q.id, planned.definition))
		}
	}
}

// unshare deletes the bodies that no message needs any more.
func (p *plan) unshare() error {
	for body, fewer := range p.unshared {
		value, err := p.broker.db.Get(schema.Sharers + body)
		if err != nil {
			return err
		}
		switch sharers, intact := store.ReadRecord[int](value); {
		case !intact: // better to keep a body that nobody needs
		case sharers > fewer:
			p.Puts = append(p.Puts, store.Record(schema.Sharers+body, sharers-fewer))
		default:
			p.Deletes = append(p.Deletes, store.Only(schema.Sharers+body), store.Only(schema.Body+body))
		}
	}
	return nil
}

// earlier gives the first of two stored times, where zero is never.
func earlier(a, b int64) int64 {
	if a == 0 || b == 0 {
		return a + b
	}
	return min(a, b)
}
