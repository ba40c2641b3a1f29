package linkserver

import (
	"context"
	"fmt"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/wire/link"
)

// write serves the calls that change something. Each begins in its turn, and waits
// for the disk after it, so that one commit can serve several.
func (s *session) write(c *call, name string, number uint64) (link.Answer, error) {
	turn, err := s.writes.enter(number)
	if err != nil {
		return link.Answer{}, err
	}
	c.unapplied = true
	body, err := c.body()
	if err == nil {
		err = turn.wait(s.life, s.link.Timeout+link.PollTime)
	}
	if err != nil {
		return link.Answer{}, err
	}
	finish, err := s.apply(c, name, body)
	if err != nil {
		return link.Answer{}, err
	}
	c.unapplied = false
	s.writes.pass()
	return finish()
}

// finisher waits for what a call has begun.
type finisher func() (link.Answer, error)

func (s *session) apply(c *call, name string, body []byte) (finisher, error) {
	if name == link.Part {
		return func() (link.Answer, error) { return link.Answer{}, nil }, s.addPart(body)
	}
	request, items, err := c.unpack(s.join(c, body), link.MaxFrame)
	switch {
	case err != nil:
		return nil, err
	case name == link.Send:
		return s.send(items)
	case name == link.Ack:
		return s.ack(request)
	}
	answer, err := s.recover(request)
	return func() (link.Answer, error) { return answer, nil }, err
}

func (s *session) addPart(part []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.life.Err() != nil:
		return context.Cause(s.life)
	case len(part) == 0 || len(s.parts)+len(part) > link.MaxFrame:
		return fmt.Errorf("a part is empty, or the frame is %w", link.ErrTooLarge)
	}
	if err := take(s.client, len(part)); err != nil {
		return err
	}
	s.parts = append(s.parts, part...)
	return nil
}

// join gives the frame that ends with last. The call takes over the parts' memory.
func (s *session) join(c *call, last []byte) []byte {
	s.mu.Lock()
	parts := s.parts
	c.reserved += len(parts)
	s.parts = nil
	s.mu.Unlock()
	if len(parts) == 0 {
		return last
	}
	return append(parts, last...)
}

func (s *session) send(items []adapters.Item) (finisher, error) {
	var wait func() adapters.Report
	err := s.use(func() error {
		wait = s.target.Send(s.life, items)
		return nil
	})
	// The session outlives a bad report, so that the sends behind it hear that they
	// did not land. local lets none of them pass.
	return func() (link.Answer, error) {
		report := wait()
		outcomes := make([]adapters.Outcome, len(report.Results))
		for i, result := range report.Results {
			outcomes[i] = result.Outcome
		}
		return link.Answer{Outcomes: link.Spell(outcomes), State: report.State, Failure: link.NewFailure(report.Err)}, nil
	}, err
}
