package queues

import (
	"fmt"

	"github.com/ferry/ferry/internal/base/failure"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/schema"
)

// maxNote is room for a position and a name.
const maxNote = 4 << 10

// Claim makes the session the only one with this link, until it closes, and gives
// the Note of the link's last transaction. Nothing of the link's earlier sessions
// can land after that. So a client that puts its position in each Note knows after
// any failure where to go on from.
func (s *Session) Claim(link string) (note []byte, err error) {
	b := s.broker
	b.mu.Lock()
	switch {
	case link == "" || s.link != "":
		err = failure.Of(ErrInvalid, "a session claims one link, by a name that is not empty")
	case s.life.Err() != nil:
		err = errSessionClosed
	case b.links[link] != nil:
		err = failure.Of(ErrInUse, "another connection has the link %.200q", link)
	default:
		b.links[link], s.link = s, link
	}
	b.mu.Unlock()
	if err != nil {
		return nil, err
	}
	// Behind whatever an earlier session left with the writer.
	if err := b.commit(&change{}); err != nil {
		return nil, err
	}
	value, err := b.db.Get(schema.Note + digest(link))
	if err != nil || value == nil {
		return nil, err
	}
	note, _, intact := store.Unseal(value)
	if !intact {
		b.log.Error(fmt.Sprintf("the note of link %.200q has changed in the store, and counts as gone", link))
		return nil, nil
	}
	return note, nil
}

// addNote needs broker.mu.
func (s *Session) addNote(c *change, note []byte) error {
	switch {
	case note == nil:
	case s.link == "" || !s.relay:
		return failure.Of(ErrInvalid, "only a relay that has claimed a link can store a note")
	case len(note) > maxNote:
		return failure.Of(ErrTooLarge, "a note takes at most %d bytes", maxNote)
	case len(note) == 0:
		c.deletes = append(c.deletes, store.Only(schema.Note+digest(s.link)))
	default:
		c.puts = append(c.puts, store.Put{Key: schema.Note + digest(s.link), Value: store.SealBytes(note)})
	}
	return nil
}
