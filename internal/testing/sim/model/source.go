package model

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"sync"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
)

// taker is the part of a source that is its recipe.
type taker interface {
	Recover(context.Context, adapters.Checkpoint) (adapters.Proof, error)
	// deliver is given at least one record.
	deliver([]record) adapters.Delivery
}

type source struct {
	*connection
	taker
	caps adapters.SourceCaps
	verb verb
	// fetching is a fetch whose answer has not been given.
	fetching *call
}

func (s *source) Caps() adapters.SourceCaps { return s.caps }

func (s *source) Receive(ctx context.Context, limit adapters.Limit) (adapters.Delivery, error) {
	for ctx.Err() == nil {
		if s.fetching == nil {
			s.fetching = s.begin(context.WithoutCancel(ctx), request{Verb: s.verb, Limit: limit})
		}
		if !s.await(ctx, s.fetching.done) {
			break
		}
		if delivery, err := s.Drain(context.WithoutCancel(ctx)); err != nil || delivery.Ack != nil {
			return delivery, err
		}
		s.await(ctx, s.wake)
	}
	return adapters.Delivery{}, nil
}

// await returns false if the context ends first.
func (s *source) await(ctx context.Context, event <-chan struct{}) bool {
	select {
	case <-event:
	case <-s.broken:
	case <-ctx.Done():
		return false
	}
	return true
}

func (s *source) Drain(ctx context.Context) (adapters.Delivery, error) {
	if s.fetching == nil {
		return adapters.Delivery{}, nil
	}
	a, err := s.wait(ctx, s.fetching)
	if s.fetching = nil; len(a.Records) == 0 {
		return adapters.Delivery{}, err
	}
	return s.deliver(a.Records), nil
}

func (s *source) Check(ctx context.Context) (int64, error) {
	a, err := s.ask(ctx, request{Verb: count})
	if err == nil && s.fetching != nil { // which was answered first
		a.Count += len(s.fetching.answer.Records)
	}
	return int64(a.Count), err
}

func messagesOf(records []record) (messages []message.Message) {
	for _, r := range records {
		messages = append(messages, r.decode())
	}
	return messages
}

func lastID(records []record) int { return records[len(records)-1].ID }

type logTaker struct{ *connection }

func (t logTaker) Recover(ctx context.Context, checkpoint adapters.Checkpoint) (adapters.Proof, error) {
	position, _ := strconv.Atoi(string(checkpoint.State)) // zero at first
	_, err := t.join(ctx, checkpoint, request{ID: position})
	return adapters.Proof{}, err
}

func (t logTaker) deliver(records []record) adapters.Delivery {
	return adapters.Delivery{
		Messages: messagesOf(records), State: []byte(strconv.Itoa(lastID(records))),
		Ack: func(context.Context, adapters.Mark) error { return nil },
	}
}

type idTaker struct {
	*connection
	mu sync.Mutex // guards taken
	// taken has the ids that could come again, in order.
	taken []int
}

func (t *idTaker) Recover(ctx context.Context, checkpoint adapters.Checkpoint) (adapters.Proof, error) {
	_ = json.Unmarshal(checkpoint.State, &t.taken) // none at first
	_, err := t.join(ctx, checkpoint, request{Hold: lock})
	return adapters.Proof{}, err
}

func (t *idTaker) deliver(records []record) (d adapters.Delivery) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, r := range records {
		if !slices.Contains(t.taken, r.ID) {
			t.taken, d.Messages = append(t.taken, r.ID), append(d.Messages, r.decode())
		}
	}
	d.State, _ = json.Marshal(t.taken) // numbers always encode
	d.Ack = func(ctx context.Context, _ adapters.Mark) error {
		_, err := t.ask(ctx, request{Verb: ack, ID: lastID(records)})
		if err == nil {
			t.forgetThrough(lastID(records))
		}
		return err
	}
	return d
}

func (t *idTaker) forgetThrough(acknowledged int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.taken = slices.DeleteFunc(t.taken, func(id int) bool { return id <= acknowledged })
}

type markerTaker struct{ *connection }

func (t markerTaker) Recover(ctx context.Context, checkpoint adapters.Checkpoint) (adapters.Proof, error) {
	held, err := t.join(ctx, checkpoint, request{Hold: lock})
	if err != nil {
		return adapters.Proof{}, err
	}
	return t.proveByMark(ctx, checkpoint, held)
}

func (t markerTaker) deliver(records []record) adapters.Delivery {
	return adapters.Delivery{Messages: messagesOf(records), Ack: func(ctx context.Context, mark adapters.Mark) error {
		_, err := t.ask(ctx, request{Verb: ack, ID: lastID(records), Mark: t.marking(mark)})
		return err
	}}
}
