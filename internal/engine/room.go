package engine

import (
	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/engine/journal"
)

// room gives the limit for the next Receive. If the instance's store has no room,
// the error says why.
func (t *take) room(size int) (adapters.Limit, error) {
	config, held := t.lane.config, t.journal.Summary().Held
	window, journalBatches := t.lane.source.window(), t.lane.journalBatches()
	room, err := t.lane.engine.db.Room()
	few := t.lane.batches(journalBatches - 1)
	if t.lane.own != nil || config.isRoute() && held.Within(few) {
		// Its messages are in the store already, and only forwarding them makes room.
		room, err = t.lane.batches(journalBatches+window+1).Plus(room), nil
	}
	if err != nil {
		return adapters.Limit{}, err
	}
	limit := t.lane.batchLimit(size)
	switch {
	case t.lane.replaying.Load() > 0, config.moving(), !look(t.lane, (*state).targetTried):
		return adapters.Limit{}, nil
	case t.lane.own != nil && config.BufferBytes == 0 && !look(t.lane, (*state).targetWorks): // the backlog is better off where it is
		return adapters.Limit{}, nil
	case config.BufferBytes > 0:
		room.Bytes = min(room.Bytes, config.BufferBytes-held.Bytes)
	case !look(t.lane, (*state).hasSeenTarget):
		return adapters.Limit{}, nil
	case !config.Async:
		room.Messages = min(room.Messages, int64(limit.Messages)-held.Messages)
		room.Bytes = min(room.Bytes, int64(limit.Bytes)-held.Bytes)
	case !held.Within(few):
		return adapters.Limit{}, nil
	}
	// Whatever is delivered ahead ends up in the journal, so it must fit.
	if ahead := t.lane.batches(window + 1); config.Async && room.Messages >= ahead.Messages && room.Bytes >= ahead.Bytes {
		limit.Ahead = int(window) - 1
		if t.keeping == journal.Stored && held.Messages > t.lane.batches(t.lane.target.window()-1).Messages {
			limit.Ahead-- // the target is the slower, so more would only wait in memory
		}
	}
	limit.Messages = int(min(int64(limit.Messages), room.Messages))
	limit.Bytes = int(min(int64(limit.Bytes), room.Bytes))
	return limit, nil
}

func (l *lane) noteRoom(noRoom error) {
	l.mu.Lock()
	unchanged := noRoom == nil && l.noRoom == nil
	l.mu.Unlock()
	if !unchanged {
		l.update(func() { l.noRoom = noRoom })
	}
}
