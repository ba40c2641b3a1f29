package queues

import "github.com/ferry/ferry/internal/store"

// Pause says which sides of a destination stand still.
type Pause struct {
	// Incoming refuses sends.
	Incoming bool `json:"incoming"`
	// Outgoing delivers nothing.
	Outgoing bool `json:"outgoing"`
}

// Pause stops the given sides of a destination until Resume, through restarts too.
func (b *Broker) Pause(name Destination, sides Pause) error {
	return b.setPaused(name, func(p Pause) Pause { return Pause{p.Incoming || sides.Incoming, p.Outgoing || sides.Outgoing} })
}

// Resume undoes Pause for the given sides.
func (b *Broker) Resume(name Destination, sides Pause) error {
	return b.setPaused(name, func(p Pause) Pause { return Pause{p.Incoming && !sides.Incoming, p.Outgoing && !sides.Outgoing} })
}

func (b *Broker) setPaused(name Destination, alter func(Pause) Pause) error {
	return b.commitLocked(func() (*change, error) {
		d, err := b.find(name)
		if err != nil {
			return nil, err
		}
		d.marks.Paused = alter(d.marks.Paused)
		d.halted.Store(d.marks.Paused.Outgoing)
		for _, q := range d.queues {
			q.mu.Lock()
			for _, v := range q.views {
				v.wakeAll()
			}
			q.mu.Unlock()
		}
		b.admitWaiting()
		if d.owner != nil {
			return &change{}, nil
		}
		return &change{puts: []store.Put{d.record()}}, nil
	})
}
