package localend

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/queues/provider"
	"github.com/ferry/ferry/qos"
)

// end is what a source and a target share: a session, and a proof that it keeps as
// the note of a link.
type end struct {
	broker      provider.Broker
	link        adapters.Link
	destination queues.Destination
	// name is the link's at the broker.
	name string

	// Recover sets these.
	session provider.Session
	exact   bool
}

func (a adapter) newEnd(link adapters.Link, role string) *end {
	d, _ := destinationOf(link.Endpoint) // the caller reports it
	return &end{broker: a.broker, link: link, destination: d, name: link.Name + " " + role + " " + d.String()}
}

func (e *end) begin() (err error) {
	if e.broker == nil {
		return fmt.Errorf("%s is in a running instance; reach it with a ferry:// URL", e.destination)
	}
	e.session, err = e.broker.NewRelay()
	return err
}

func (e *end) prove(checkpoint adapters.Checkpoint) (adapters.Proof, error) {
	if checkpoint.Level != qos.ExactlyOnce {
		return adapters.Proof{}, nil
	}
	note, err := e.session.Claim(e.name, e.destination)
	if errors.Is(err, queues.ErrInUse) {
		return adapters.Proof{}, fmt.Errorf("%w on %s; if two Ferries have the same name, give each its own", adapters.ErrLocked, e.destination)
	} else if err != nil {
		return adapters.Proof{}, err
	}
	e.exact = true
	held, _ := adapters.ParseMark(string(note)) // none, if there is no note
	proof := checkpoint.Through(held)

	// The state says which store the checkpoint's marks were given to.
	proof.State = []byte(e.broker.ID() + " " + e.name)
	given, _, _ := strings.Cut(string(checkpoint.State), subscriptionMark)
	store, name, _ := strings.Cut(given, " ")
	switch {
	case name != e.name:
	case store != e.broker.ID() && held == adapters.Mark{}:
		e.link.Warn(fmt.Sprintf("%s is in another store than before; whatever the earlier one held is not in it", e.destination))
		proof.Outcomes, proof.Doubt = nil, "they went to another store, which has been replaced"
	case held.Number < checkpoint.Last.Number && !checkpoint.TakeOver:
		proof.Stranger = fmt.Sprintf("the proof for %s has gone back from message %d to %d, as it does when the store that has it is restored; "+
			"a target then lacks the messages in between, which no decision brings back, and a source gives them again", e.destination, checkpoint.Last.Number, held.Number)
	}
	return proof, nil
}

func locked(err error) error {
	if errors.Is(err, queues.ErrInUse) {
		return fmt.Errorf("%w: %w", adapters.ErrLocked, err)
	}
	return err
}

// note is the proof to store with a transaction, if any.
func (e *end) note(mark adapters.Mark) []byte {
	if !e.exact {
		return nil
	}
	return []byte(mark.String())
}

func (e *end) forget(ctx context.Context) error {
	if err := e.begin(); err != nil {
		return err
	}
	defer e.Close()
	if note, err := e.session.Claim(e.name, e.destination); err != nil || note == nil {
		return locked(err)
	}
	wait, err := e.session.Submit(ctx, queues.Transaction{Terms: queues.Terms{Note: []byte{}}})
	if err != nil {
		return err
	}
	return wait()
}

func (e *end) Close() error {
	if e.session != nil {
		e.session.Close()
	}
	return nil
}
