package queues

import (
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/schema"
)

// load reads the records of destinations and queues, and none of their messages.
func (b *Broker) load() error {
	var err error
	if b.writer.lease, err = b.db.Acquire("/broker"); err != nil {
		return err
	}
	if b.writer.state, err = b.readState(); err != nil {
		return err
	}
	b.use(b.writer.state.DeadLetters)
	b.postponing.Store(b.writer.state.Postponing)
	records := map[string]map[string][]byte{schema.Destination: {}, schema.Queue: {}, schema.Count: {}}
	for prefix, found := range records {
		err := b.db.Scan(store.Prefix(prefix), func(key string, value []byte) bool {
			found[key[len(prefix):]] = value
			return true
		})
		if err != nil {
			return err
		}
	}
	for text, value := range records[schema.Destination] {
		if name, err := ParseDestination(text); err == nil {
			m, intact := store.ReadRecord[marks](value)
			d := b.destination(name)
			d.marks = marks{Created: m.Created || !intact, Paused: m.Paused}
			d.halted.Store(m.Paused.Outgoing)
		}
	}
	for id, value := range records[schema.Queue] {
		if err := b.loadQueue(id, value, records[schema.Count][id]); err != nil {
			return err
		}
	}
	return nil
}

func (b *Broker) loadQueue(id string, definitionValue, countsValue []byte) error {
	def, intact := store.ReadRecord[definition](definitionValue)
	if !intact {
		def = nameless(id)
		b.log.Error("the record of a queue or subscription has changed in the store; its messages are now in another queue", "queue", def.Destination.Name)
	}
	c, intact := store.ReadRecord[counts](countsValue)
	if !intact {
		var err error
		if c, err = (&queue{broker: b, id: id}).recount(); err != nil {
			return err
		}
		b.log.Warn("counts that had changed in the store were counted again", "destination", def.Destination.String())
	}
	if def.NonDurable {
		// Apart, since its name may have been used again.
		q := b.newQueue(newDestination(def.Destination), id, def, c)
		q.gone, b.dropped = true, append(b.dropped, q)
		return nil
	}
	q := b.newQueue(b.destination(def.Destination), id, def, c)
	if b.writer.state.Postponing {
		q.postponed = spans{everywhere}
	}
	var err error
	q.filter, err = parseSelector(def.Selector)
	return err
}

// nameless stands in for a damaged definition.
func nameless(id string) definition {
	return definition{Destination: Queue(ownPrefix + "damaged." + id)}
}

func (q *queue) recount() (c counts, err error) {
	if c.Last, err = lastBody(q.broker.db, q.id); err != nil {
		return c, err
	}
	err = q.broker.db.Scan(q.messageKeys(everywhere), func(key string, value []byte) bool {
		r := q.decode(key, value)
		c.Last, c.Stored = max(c.Last, r.at.number()), c.Stored.Plus(r.usage())
		c.Bands |= 1 << r.at.band()
		return true
	})
	c.Books.Received = c.Stored.Messages
	return c, err
}

// lastBody gives the highest number that a queue has lent to a body. Other subscriptions may still
// need that body, so books that begin again must not give out its number.
func lastBody(db *store.DB, id string) (last uint64, err error) {
	prefix := schema.Body + id + "/"
	err = db.Scan(store.Prefix(prefix), func(key string, _ []byte) bool {
		last = max(last, numberAt(key, len(prefix)))
		return true
	})
	return last, err
}
