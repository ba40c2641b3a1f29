package control

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"

	"github.com/ferry/ferry/internal/base/effect"
	"github.com/ferry/ferry/internal/base/failure"
	"github.com/ferry/ferry/internal/cluster"
	"github.com/ferry/ferry/internal/cluster/assignment"
	"github.com/ferry/ferry/internal/config"
	"github.com/ferry/ferry/internal/control/roster"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/saf"
	"github.com/ferry/ferry/internal/store"
)

// Call is an operation whose answer is an A, and that only one member of a cluster can serve.
// Its type must be listed in operations.
type Call[A any] interface {
	at() assignment.Name
	run(context.Context, *Service, *effect.Gate) (A, error)
}

// Do serves a call here, or at the member that can.
func Do[A any](ctx context.Context, s *Service, terms effect.Terms, c Call[A]) (answer A, err error) {
	if s.Cluster == nil {
		return serve(ctx, s, terms, c)
	}
	text, err := s.Cluster.AskHolder(ctx, c.at(), encode(terms, c))
	if errors.Is(err, cluster.ErrUnanswered) {
		err = failure.Of(ErrUnanswered, "the member that holds %s did not answer, and may have carried out the request", c.at())
	}
	if err != nil {
		return answer, err
	}
	return decode[A](text)
}

// ErrUnanswered is the kind of a call that another member may have carried out.
var ErrUnanswered = errors.New("a member did not answer")

func serve[A any](ctx context.Context, s *Service, terms effect.Terms, c Call[A]) (answer A, _ error) {
	gate, err := effect.NewGate(terms)
	if err != nil {
		return answer, err
	}
	return c.run(ctx, s, gate)
}

// request is a call between members. It is in JSON, as the API's types are.
type request struct {
	// Op is the name of the call's type.
	Op    string
	Terms effect.Terms
	Call  json.RawMessage
}

// reply has a call's answer, and what the caller needs of its error.
type reply struct {
	Answer   json.RawMessage
	Failure  string
	Kind     int
	Disk     bool
	Mistakes config.Mistakes  `json:",omitempty"`
	DryRun   *effect.DryRun   `json:",omitempty"`
	Oversize *queues.Oversize `json:",omitempty"`
}

// kinds are the errors that keep their identity in a reply.
var kinds = failure.Kinds{
	nil, context.Canceled, effect.ErrChanged, effect.ErrToken, saf.ErrNotFound, saf.ErrRefused, roster.ErrNotFound, roster.ErrRefused, engine.ErrNoDoubt,
	queues.ErrInvalid, queues.ErrNotFound, queues.ErrInUse, queues.ErrSettled, queues.ErrTooLarge, queues.ErrFull, queues.ErrPaused, queues.ErrClosed,
}

// operations serve requests, by Op. The answer is of whichever type the call gives.
var operations = map[string]func(context.Context, *Service, request) (answer any, _ error){}

func register[A any, C Call[A]](C) {
	operations[reflect.TypeFor[C]().Name()] = func(ctx context.Context, s *Service, r request) (any, error) {
		var c C
		if err := json.Unmarshal(r.Call, &c); err != nil {
			return nil, err
		}
		return serve(ctx, s, r.Terms, c)
	}
}

func init() {
	register(browseCall{})
	register(Clone{})
	register(Create{})
	register(deleteCall{})
	register(doubtCall{})
	register(Edit{})
	register(moveCall{})
	register(Order{})
	register(pauseCall{})
	register(PurgeLetters{})
	register(ReplayLetters{})
	register(reportCall{})
	register(resolveCall{})
	register(retryCall{})
	register(Rewind{})
}

func encode[A any](terms effect.Terms, c Call[A]) []byte {
	call, _ := json.Marshal(c) // calls have only what came from JSON or a URL
	text, _ := json.Marshal(request{reflect.TypeOf(c).Name(), terms, call})
	return text
}

// Answer serves another member's call. It implements part of cluster.Work.
func (s *Service) Answer(ctx context.Context, text []byte) (answer []byte, changedNothing bool) {
	var asked request
	var r reply
	err := errors.New("the member that was asked has an older Ferry, which cannot do that; finish the upgrade first")
	if json.Unmarshal(text, &asked) == nil && operations[asked.Op] != nil {
		var result any
		result, err = operations[asked.Op](ctx, s, asked)
		r.Answer, _ = json.Marshal(result) // the API's types always encode
	}
	r.Kind, r.Failure = kinds.Flatten(err)
	r.Disk = errors.As(err, new(store.DiskError))
	r.Mistakes, _ = errors.AsType[config.Mistakes](err)
	r.DryRun, _ = errors.AsType[*effect.DryRun](err)
	r.Oversize, _ = errors.AsType[*queues.Oversize](err)
	answer, _ = json.Marshal(r)
	return answer, r.DryRun != nil || errors.Is(err, saf.ErrNotFound) || errors.Is(err, roster.ErrNotFound)
}

func decode[A any](text []byte) (answer A, _ error) {
	var r reply
	if err := json.Unmarshal(text, &r); err != nil {
		return answer, err
	}
	if err := json.Unmarshal(r.Answer, &answer); err != nil {
		return answer, err
	}
	err := kinds.Restore(r.Kind, r.Failure)
	switch {
	case r.DryRun != nil:
		return answer, r.DryRun
	case r.Oversize != nil:
		return answer, r.Oversize
	case r.Disk:
		return answer, store.DiskError{Err: err}
	case r.Mistakes != nil:
		return answer, failure.Of(errors.Join(err, r.Mistakes), "%v", err)
	}
	return answer, err
}
