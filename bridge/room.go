package bridge

import (
	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/journal"
)

// room gives the limit for the next Receive. If the instance's store has no room,
// the error says why.
func (t *take) room(size int) (adapters.Limit, error) {
	config, held := t.b.config, t.journal.Summary().Held
	window, journalBatches := t.b.source.window(), t.b.journalBatches()
	room, err := t.b.engine.db.Room()
	if t.b.own != nil {
		// Its messages are in the store already, and only forwarding them makes room.
		room, err = t.b.batches(journalBatches+window+1).Plus(room), nil
	}
	if err != nil {
		return adapters.Limit{}, err
	}
	limit := t.b.batchLimit(size)
	switch few := t.b.batches(journalBatches - 1); {
	case t.b.reviving.Load() > 0, config.moving(), !t.b.targetTried():
		return adapters.Limit{}, nil
	case t.b.own != nil && config.BufferBytes == 0 && !t.b.targetWorks(): // the backlog is better off where it is
		return adapters.Limit{}, nil
	case config.BufferBytes > 0:
		room.Bytes = min(room.Bytes, config.BufferBytes-held.Bytes)
	case !t.b.targetSeen.Load():
		return adapters.Limit{}, nil
	case !config.Async:
		room.Messages = min(room.Messages, int64(limit.Messages)-held.Messages)
		room.Bytes = min(room.Bytes, int64(limit.Bytes)-held.Bytes)
	case !held.Within(few):
		return adapters.Limit{}, nil
	}
	// Whatever is delivered ahead ends up in the journal, so it must fit.
	if ahead := t.b.batches(window + 1); config.Async && room.Messages >= ahead.Messages && room.Bytes >= ahead.Bytes {
		limit.Ahead = int(window) - 1
		if t.keeping == journal.Stored && held.Messages > t.b.batches(t.b.target.window()-1).Messages {
			limit.Ahead-- // the target is the slower, so more would only wait in memory
		}
	}
	limit.Messages = int(min(int64(limit.Messages), room.Messages))
	limit.Bytes = int(min(int64(limit.Bytes), room.Bytes))
	return limit, nil
}

func (b *Bridge) targetTried() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.mayTake
}

func (b *Bridge) targetWorks() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.target.up && b.target.trouble == nil
}

func (b *Bridge) noteRoom(noRoom error) {
	b.mu.Lock()
	unchanged := noRoom == nil && b.noRoom == nil
	b.mu.Unlock()
	if !unchanged {
		b.update(func() { b.noRoom = noRoom })
	}
}
