package amqp10

import (
	"context"
	"fmt"

	"github.com/ferry/ferry/internal/wire/jms"
)

// One browser of turnPage reads so many messages, and one Check turns so many pages.
const pageMessages, mostPages = 400, 20

func (s *source) isActiveMQQueue() bool { return s.broker.product == activeMQ && !s.place.isTopic() }

// turnPage has ActiveMQ load more of a queue, which it otherwise stops doing once 200 messages that
// nobody selects are in memory. It is false at the queue's end.
func (s *source) turnPage(ctx context.Context) (more bool, err error) {
	if !s.isActiveMQQueue() || !s.brokerSelects() {
		return false, nil
	}
	shown, err := s.browse(ctx, s.place.Address, jms.Untouched, pageMessages)
	return len(shown) > 0, err
}

// lookForStranded counts a message that ActiveMQ shows to a browser, and has not sent in answer to a drain.
func (s *source) lookForStranded(ctx context.Context) (int64, error) {
	var holding bool
	if s.conn.update(func() { holding = s.given > 0 }); holding || !s.isActiveMQQueue() {
		return 0, nil
	}
	selector := "TRUE"
	if s.brokerSelects() {
		selector = s.link.Selector
	}
	shown, err := s.browse(ctx, s.place.Address, selector, 1)
	if len(shown) == 0 {
		if s.stranded >= strandedLooks {
			s.endWarning()
		}
		s.stranded = 0
		return 0, err
	}
	if s.stranded++; s.stranded == strandedLooks {
		s.endWarning = s.link.WarnWhile(fmt.Sprintf("ActiveMQ %s has a message that it does not send; unless another consumer holds it, "+
			"the broker has stranded it, so look at the broker's log and restart it", s.place))
	}
	return 1, nil
}

// strandedLooks is more than a message needs that has only just come.
const strandedLooks = 3
