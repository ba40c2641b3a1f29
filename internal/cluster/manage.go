package cluster

import (
	"time"

	"github.com/ferry/ferry/internal/base/effect"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/deadletter"
	"github.com/ferry/ferry/internal/store/schema"
)

// These are the calls to a part that need no session.

// selecting is a selection within the part that a call is for.
type selecting struct {
	Selection queues.Selection
	Within    effect.Extent
}

func (s selecting) at(v *visit) queues.Selection {
	s.Selection.From = v.Destination
	return s.Selection
}

type statusCall struct{}

func (statusCall) serve(v *visit) (queues.Status, error) {
	return atPart(v, func(p *part) (queues.Status, error) { return p.Status(v.Destination) })
}

type largestCall struct{}

func (largestCall) serve(v *visit) (int, error) {
	return atPart(v, func(p *part) (int, error) { return p.Largest(v.Destination) })
}

// idleCall asks whether a part holds nothing, and has made no dead letter.
type idleCall struct{}

func (idleCall) serve(v *visit) (bool, error) {
	return atPart(v, func(p *part) (bool, error) {
		db := v.member.db
		return len(p.Statuses()) == 0 && !db.HasLetters(string(v.Assignment)) && !db.HasLetters(schema.Imported+v.Destination.Name), nil
	})
}

type roomCall struct{ Keep bool }

func (c roomCall) serve(v *visit) (store.Usage, error) {
	return atPart(v, func(p *part) (room store.Usage, _ error) {
		room.Messages, room.Bytes = p.RoomIn(v.Destination, c.Keep)
		return room, nil
	})
}

type countCall struct{ Of selecting }

func (c countCall) serve(v *visit) (effect.Tally, error) {
	return atPart(v, func(p *part) (effect.Tally, error) { return p.Count(v.ctx, c.Of.at(v), c.Of.Within) })
}

type purgeCall struct{ Of selecting }

func (c purgeCall) serve(v *visit) (int64, error) {
	return atPart(v, func(p *part) (int64, error) { return p.Purge(v.ctx, c.Of.at(v), c.Of.Within) })
}

type moveCall struct {
	Of selecting
	To queues.Destination
}

func (c moveCall) serve(v *visit) (int64, error) {
	return atPart(v, func(p *part) (int64, error) { return p.move(v.ctx, c.Of.at(v), c.To, c.Of.Within) })
}

type pauseCall struct {
	Sides  queues.Pause
	Resume bool
}

func (c pauseCall) serve(v *visit) (int64, error) {
	return atPart(v, func(p *part) (int64, error) {
		if c.Resume {
			return 0, p.Resume(v.Destination, c.Sides)
		}
		return 0, p.Pause(v.Destination, c.Sides)
	})
}

type expireCall struct {
	Key     string
	Message messages
}

func (c expireCall) serve(v *visit) (queues.Expiry, error) {
	return atPart(v, func(p *part) (queues.Expiry, error) { return p.ExpireCarried(v.Destination, c.Key, c.Message[0]), nil })
}

// replayCall is for a part or, with no destination, for a bridge. Its Replay is without the messages.
type replayCall struct {
	Subscription string
	Replay       deadletter.Replay
	Messages     messages
}

func (c replayCall) serve(v *visit) (none, error) {
	if c.Replay.Messages = c.Messages; v.Destination.Name != "" {
		return atPart(v, func(p *part) (none, error) { return none{}, p.Replay(v.ctx, v.Destination, c.Subscription, c.Replay) })
	}
	if !v.member.Serves(v.Assignment) {
		return none{}, errMoved
	}
	return none{}, v.member.work.Replay(v.ctx, c.Replay)
}

type browseCall struct {
	Of    selecting
	After uint64
}

type page struct {
	Messages  messages
	Positions []uint64
	InFlight  []bool
	Arrived   []time.Time
}

func (p page) browsed(i int, position uint64) queues.Browsed {
	return queues.Browsed{Message: p.Messages[i], Position: position, InFlight: p.InFlight[i], Arrived: p.Arrived[i]}
}

func (c browseCall) serve(v *visit) (page, error) {
	return atPart(v, func(p *part) (found page, _ error) {
		room := store.Usage{Messages: 100, Bytes: 1 << 20}
		for m, err := range p.Browse(v.ctx, c.Of.at(v), c.After) {
			if err != nil {
				return found, err
			}
			found = page{append(found.Messages, m.Message), append(found.Positions, m.Position), append(found.InFlight, m.InFlight), append(found.Arrived, m.Arrived)}
			if room = room.Minus(store.Usage{Messages: 1, Bytes: int64(m.Size())}); room.Messages <= 0 || room.Bytes <= 0 {
				break
			}
		}
		return found, nil
	})
}
