package nats

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ferry/ferry/adapters"
)

// JetStream's numbers for what can go wrong with a publish.
const (
	codeUnavailable     = 10008
	codeTooLarge        = 10054
	codeOutOfStep       = 10063
	codeWrongID         = 10070
	codeWrongSequence   = 10071
	codeStoreFailed     = 10077
	codeHeadersTooLarge = 10097
	codeBadRollup       = 10111
	codeIDInFlight      = 10158
	codeOthersInFlight  = 10164
)

// answer is what became of a publish.
type answer struct {
	outcome   adapters.Outcome
	sequence  uint64
	duplicate bool
	// spent is set if the stream knows the id, though it has stored no message with it.
	spent bool
	// overtaken is set if the stream was not at the sequence that was expected.
	overtaken bool
	// unheard is set if nothing listens on the subject.
	unheard bool
	err     error
}

func (s *stream) readAnswer(reply *nats.Msg) answer {
	name := s.config.Name
	if sequence, stored := plainAck(reply.Data, name); stored {
		return answer{outcome: adapters.Accepted, sequence: sequence}
	}
	if len(reply.Data) == 0 && reply.Header.Get(statusHeader) == noResponders {
		return answer{outcome: adapters.TryLater, unheard: true, err: fmt.Errorf("stream %q does not answer: it was deleted, has no leader or no longer captures the subject", name)}
	}
	var ack struct {
		Error     *jetstream.APIError `json:"error"`
		Stream    string              `json:"stream"`
		Sequence  uint64              `json:"seq"`
		Duplicate bool                `json:"duplicate"`
	}
	if err := json.Unmarshal(reply.Data, &ack); err != nil || ack.Error == nil && ack.Stream != name {
		return answer{err: fmt.Errorf("something other than stream %q answered a publish; no service or other stream may take its subjects", name)}
	}
	if ack.Error == nil && ack.Sequence == 0 {
		// 2.10 calls that a duplicate.
		ack.Error = &jetstream.APIError{Code: http.StatusConflict, ErrorCode: codeIDInFlight, Description: "a message with this id is on its way, or was refused"}
	}
	if ack.Error == nil {
		return answer{outcome: adapters.Accepted, sequence: ack.Sequence, duplicate: ack.Duplicate}
	}
	a := answer{outcome: adapters.TryLater, err: fmt.Errorf("stream %q: %w", name, ack.Error)}
	switch ack.Error.ErrorCode {
	case codeWrongSequence, codeWrongID, codeOthersInFlight:
		a.overtaken, a.err = true, again{fmt.Errorf("another connection has written to stream %q: %w", name, ack.Error)}
	case codeStoreFailed:
		if s.place.subject == "" && writesOnce(s.config) && strings.Contains(ack.Error.Description, "per subject") {
			// Waiting would hold up every other subject for ever.
			a.outcome = adapters.Refused
			break
		}
		a.err = fmt.Errorf("stream %q is full or cannot store; make room in it, or raise its limits: %w", name, ack.Error)
	case codeTooLarge, codeHeadersTooLarge:
		a.outcome = adapters.Refused
	case codeIDInFlight:
		a.outcome, a.spent, a.err = adapters.Unknown, true, again{a.err}
	case codeUnavailable, codeOutOfStep:
		a.outcome = adapters.Unknown
	}
	return a
}

// plainAck reads the usual answer, for which a JSON decoder would take a tenth of a bridge's time.
func plainAck(data []byte, stream string) (sequence uint64, ok bool) {
	rest, ours := bytes.CutPrefix(data, []byte(`{"stream":"`+stream+`","seq":`))
	digits, closed := bytes.CutSuffix(rest, []byte("}"))
	if !ours || !closed {
		return 0, false
	}
	sequence, err := strconv.ParseUint(string(digits), 10, 64)
	return sequence, err == nil
}

// again is a fault that the next Recover mends, so that waiting out the reconnect
// delay would gain nothing. ErrSplit is how an adapter says so.
type again struct{ error }

func (a again) Unwrap() []error { return []error{a.error, adapters.ErrSplit} }
