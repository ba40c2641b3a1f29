package amqpserver

import (
	"sync"
	"time"

	"github.com/ferry/ferry/internal/client"
	"github.com/ferry/ferry/internal/wire/amqp"
)

// A session takes on so many sends, or sends for so long, before it waits for the disk and answers.
const (
	maxAnswers   = 256
	maxGathering = 50 * time.Millisecond
)

// frame is one that waits for its session. A transfer has taken its cost of the connection's memory, unless noMemory is set.
type frame struct {
	amqp.Frame
	noMemory error
}

// cost has a fixed part, so that many small frames count for what they hold.
func (f frame) cost() int {
	if f.noMemory != nil {
		return 0
	}
	return f.Size + 128
}

// session is used only by its own goroutine, apart from its channels, outbox and unsettled.
type session struct {
	*connection
	channel uint16
	frames  chan frame
	// failures has the consumers that can deliver no more.
	failures  chan failedConsumer
	ended     chan struct{}
	outbox    outbox
	unsettled unsettled

	// byHandle has the links. Ferry gives each the client's own handle.
	byHandle     map[uint32]link
	transactions map[string]*client.Transaction
	// answers are owed for what the client has sent, in order.
	answers []answer
	// settling has outcomes that are alike, and go to the broker together.
	settling settlement
	// landing waits for the acknowledgements that are on their way to the disk.
	landing sync.WaitGroup
	// broken is set once the session has ended the connection. It does no more of the client's work.
	broken bool
}

func (c *connection) newSession(channel uint16, theirs *amqp.Begin) *session {
	s := &session{
		connection: c, channel: channel, frames: make(chan frame, incomingWindow+64), failures: make(chan failedConsumer), ended: make(chan struct{}),
		outbox:   outbox{connection: c, channel: channel, opened: make(chan struct{}, 1), turn: make(chan struct{}, 1)},
		byHandle: map[uint32]link{}, transactions: map[string]*client.Transaction{},
	}
	s.outbox.nextIncoming.Store(theirs.NextOutgoingID)
	s.outbox.announced.Store(theirs.NextOutgoingID)
	s.outbox.openWindow(nil, theirs.IncomingWindow)
	return s
}

func (s *session) run() {
	defer close(s.ended)
	var end *amqp.End
	for answered := time.Now(); ; {
		// Work gathers for as long as frames are waiting.
		if len(s.frames) == 0 || len(s.answers) >= maxAnswers || time.Since(answered) > maxGathering {
			s.settle()
			s.answer()
			answered = time.Now()
		}
		select {
		case failed := <-s.failures:
			s.settle()
			s.fail(s.expel(failed.consumer.handle, failed.consumer, failed.err))
		case f, open := <-s.frames:
			if !open {
				s.leave(end)
				return
			}
			if _, is := f.Body.(*amqp.Transfer); !is {
				s.ahead.Release(int64(f.Size))
			} else if s.broken {
				s.client.Give(f.cost())
			}
			if end, _ = f.Body.(*amqp.End); end == nil && !s.broken {
				s.fail(s.act(f))
			}
		}
	}
}

// fail ends the connection, unless err is nil.
func (s *session) fail(err error) {
	if err != nil {
		s.broken = true
		s.wire.Fail(err)
	}
}

func (s *session) act(f frame) error {
	if d, is := f.Body.(*amqp.Disposition); is {
		s.dispose(d)
		return nil
	}
	s.settle()
	switch body := f.Body.(type) {
	case *amqp.Transfer:
		s.outbox.countIncoming()
		if p, is := s.byHandle[body.Handle].(*producer); is && !p.refused {
			return p.transfer(body, f)
		}
		s.client.Give(f.cost())
		s.spoil(body.State, errDropped)
		return s.onLink(body.Handle, func(l link) error {
			if _, is := l.(*consumer); is {
				return amqp.Errorf(amqp.NotAllowed, "a transfer came on link %d, on which the client receives", body.Handle)
			}
			return nil
		})
	case *amqp.Flow:
		if body.Handle != nil {
			return s.onLink(*body.Handle, func(l link) error { return l.flow(body) })
		}
		if body.Echo {
			s.outbox.flow(&amqp.Flow{})
		}
		return nil
	case *amqp.Attach:
		// A browser is to see what the session has sent, and not what it has acknowledged.
		s.answer()
		s.landing.Wait()
		return s.attach(body)
	case *amqp.Detach:
		s.answer()
		return s.onLink(body.Handle, func(l link) error { return s.detach(l, body) })
	}
	return amqp.Errorf(amqp.NotAllowed, "%s is not a frame of a session", amqp.Name(f.Body))
}

func (s *session) onLink(handle uint32, do func(link) error) error {
	if l := s.byHandle[handle]; l != nil {
		return do(l)
	}
	return amqp.Errorf(amqp.UnattachedHandle, "no link has the handle %d; attach one first", handle)
}

// leave gives back the oldest messages first, once nothing more can be delivered. end is nil if the connection ends.
func (s *session) leave(end *amqp.End) {
	s.settle()
	s.answer()
	for _, l := range s.byHandle {
		l.halt()
	}
	s.rollBack()
	for _, l := range s.byHandle {
		l.end(end != nil && end.Error == nil || end == nil && s.orderly.Load())
	}
	s.links.Add(-int64(len(s.byHandle)))
	if s.landing.Wait(); end != nil && !s.broken {
		s.write(s.channel, &amqp.End{})
	}
}
