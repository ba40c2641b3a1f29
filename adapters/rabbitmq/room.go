package rabbitmq

import (
	"errors"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// room is what a queue's arguments say of refusals. Only Send changes it.
type room struct {
	// refuses is what they say, and refused that the queue has done so, which paces it for good.
	refuses, refused bool
	// messages and bytes are its limits. Zero is none that Ferry can see.
	messages, bytes int64
	// depth is the most that it holds, unless others publish too.
	depth  int64
	looked time.Time
	// largest and batch are the largest body and the most items of any Send.
	largest, batch int64
}

// roomOf takes the user's word where the arguments set no limit. A quorum queue that
// dead-letters at least once needs reject-publish even if it has none.
func roomOf(args amqp.Table, neverRejects bool) room {
	overflow, _ := args["x-overflow"].(string)
	messages, _ := args["x-max-length"].(int64)
	bytes, _ := args["x-max-length-bytes"].(int64)
	refuses := strings.HasPrefix(overflow, "reject-publish") && (messages+bytes > 0 || !neverRejects)
	return room{refuses: refuses, messages: messages, bytes: bytes}
}

// ample says whether half of the queue is left to other publishers. A limit that only a policy sets could be anywhere.
func (r *room) ample() bool {
	return r.messages+r.bytes > 0 && (r.messages == 0 || r.depth <= r.messages/2) && (r.bytes == 0 || r.depth*r.largest <= r.bytes/2)
}

var (
	errCrowded = again{errors.New("it refuses messages when it is full, and soon may be; Ferry now sends one at a time")}
	errRoomy   = again{errors.New("it has room again; Ferry now sends at full speed")}
)

// makeRoom ends sending at full speed before a queue can refuse, since a break could hide that,
// and ends pacing once the queue has emptied. A connection sends in one way, which its proof depends on.
func (s *sending) makeRoom() {
	if !s.room.refuses || s.place.rejects || s.room.refused {
		return
	}
	for _, item := range s.items {
		s.room.largest = max(s.room.largest, int64(len(item.Message.Body)))
	}
	s.room.batch = max(s.room.batch, int64(len(s.items)))
	s.room.depth += int64(len(s.items))
	// Others may publish too, so an old look says nothing. Each look empties the pipeline.
	if age := time.Since(s.room.looked); s.paced && age < s.conn.renewal || !s.paced && s.room.ample() && age < s.conn.renewal/4 {
		return
	}
	if s.judged != nil {
		<-s.judged
	}
	counts, err := s.conn.inspect(s.place)
	s.room.looked, s.room.depth = time.Now(), int64(counts.Messages+len(s.items))
	if s.paced {
		s.room.depth = 2 * (int64(counts.Messages) + s.room.batch) // so as not to change back at once
	}
	switch {
	case err != nil:
		s.fail(err)
	case s.paced && s.room.ample():
		s.remember(&s.history.Crowded, false)
		s.fail(errRoomy)
	case !s.paced && !s.room.ample():
		s.remember(&s.history.Crowded, true)
		s.fail(errCrowded)
	}
}
