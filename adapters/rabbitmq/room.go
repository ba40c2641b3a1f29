package rabbitmq

import (
	"errors"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"
)

// room is what a queue's arguments say of refusals. Only Send changes it.
type room struct {
	refuses bool
	// messages and bytes are its limits. Zero is none that Ferry can see.
	messages, bytes int64
	// depth is the most that it holds, unless others publish too, and largest the largest body sent.
	depth, largest int64
}

func roomOf(args amqp.Table) room {
	overflow, _ := args["x-overflow"].(string)
	messages, _ := args["x-max-length"].(int64)
	bytes, _ := args["x-max-length-bytes"].(int64)
	return room{refuses: strings.HasPrefix(overflow, "reject-publish"), messages: messages, bytes: bytes}
}

// ample leaves half of the queue to other publishers. A limit that only a policy sets could be anywhere.
func (r *room) ample() bool {
	return r.messages+r.bytes > 0 && (r.messages == 0 || r.depth <= r.messages/2) && (r.bytes == 0 || r.depth*r.largest <= r.bytes/2)
}

var errCrowded = again{errors.New("it refuses messages when it is full, and soon may be; Ferry now sends one at a time")}

// makeRoom ends sending at full speed before a queue can refuse, since a break could hide that.
func (s *sending) makeRoom() {
	if !s.room.refuses || s.paced {
		return
	}
	for _, item := range s.items {
		s.room.largest = max(s.room.largest, int64(len(item.Message.Body)))
	}
	if s.room.depth += int64(len(s.items)); s.room.ample() {
		return
	}
	if s.judged != nil {
		<-s.judged
	}
	counts, err := s.conn.inspect(s.place)
	if s.room.depth = int64(counts.Messages + len(s.items)); err != nil {
		s.fail(err)
	} else if !s.room.ample() && s.obstacle() == nil {
		s.remember(&s.history.Refused)
		s.fail(errCrowded)
	}
}
