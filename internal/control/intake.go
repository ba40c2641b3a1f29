package control

import (
	"errors"
	"slices"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/base/effect"
	"github.com/ferry/ferry/internal/base/failure"
	"github.com/ferry/ferry/internal/queues"
)

// intake is the status of a destination that a move or a replay sends to.
type intake queues.Status

// intakeOf refuses a destination that takes no message at all.
func (s *Service) intakeOf(to queues.Destination) (intake, error) {
	if err := s.Broker.Screen(to, &message.Message{}); err != nil && !errors.Is(err, queues.ErrTooLarge) {
		return intake{}, err
	}
	status, err := s.Broker.Status(to)
	switch {
	case err != nil && !errors.Is(err, queues.ErrNotFound): // one that is yet to be created takes them
		return intake{}, err
	case status.Paused.Incoming:
		return intake{}, failure.Of(queues.ErrPaused, "%s is paused and takes no messages; resume it", to)
	}
	return intake(status), nil
}

// warn says why the destination may not keep all that a finding counts.
func (to intake) warn(f *effect.Finding) {
	room := f.Count
	for _, b := range to.Backlogs {
		if b.Selector == "" { // one with a selector may get few of them
			room = min(room, max(0, b.QuotaMessages-b.Messages-to.CarriedMessages))
		}
	}
	if room < f.Count {
		f.Warn("%s has room for only %d of them now. The others stay, unless room is made in time.", to.Destination, room)
	}
	if to.Destination.Topic && f.Count > 0 && !slices.ContainsFunc(to.Backlogs, func(b queues.Backlog) bool { return b.Durable }) {
		f.Warn("No subscription of %s is durable, so what its consumers have not taken when they leave is lost.", to.Destination)
	}
}
