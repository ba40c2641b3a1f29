package nats

import (
	"cmp"
	"context"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/ferry/ferry/adapters"
)

// spendsIDs says whether the stream remembers the id of a message that it refuses, and
// then refuses that id for the whole duplicate window. Each try then needs its own.
func (s *stream) spendsIDs() bool { return s.config.Replicas > 1 && s.version.before(earlyChecks) }

// askWindow gives the sequence under which the duplicate window knows each item, or zero.
func (t *target) askWindow(ctx context.Context, items []adapters.Item) ([]uint64, error) {
	sequences := make([]uint64, len(items))
	requests, ctx := errgroup.WithContext(ctx)
	requests.SetLimit(parallelRequests)
	for i, item := range items {
		requests.Go(func() error {
			for try := 0; ; try++ {
				a := t.probe(ctx, item, t.prefix.id(item.Mark, try))
				switch code := errorCode(a.err); {
				case a.duplicate:
					sequences[i] = a.sequence
				case a.spent && t.spendsIDs():
					continue
				case code != codeBadRollup && code != codeWrongID:
					return cmp.Or(a.err, fmt.Errorf("stream %q stored a message that it should have refused", t.config.Name))
				}
				return nil
			}
		})
	}
	return sequences, requests.Wait()
}

// probe publishes an id with a header that the server always refuses, but only after
// it has looked for a duplicate, so nothing is stored.
func (t *target) probe(ctx context.Context, item adapters.Item, id string) answer {
	// Before 2.12, a stream that allows rollups does not answer a bad one.
	refused := jetstream.MsgRollup
	if t.version.before(earlyChecks) {
		refused = jetstream.ExpectedLastMsgIDHeader
	}
	header := nats.Header{refused: {"ferry-probe"}}
	if id != "" {
		header.Set(jetstream.MsgIDHeader, id)
	}
	// A cluster that changes its leader drops requests without a word.
	ctx, cancel := context.WithTimeout(ctx, answerWait)
	defer cancel()
	reply, err := t.nc.RequestMsgWithContext(ctx, &nats.Msg{Subject: t.subjectOf(item.Message), Header: header})
	if err != nil {
		return answer{err: t.fault(err)}
	}
	return t.readAnswer(reply)
}

// awaitReplication returns once a stream that spends ids has dealt with all that it had
// been sent. Until then, an id that is on its way looks like one that is spent.
func (t *target) awaitReplication(ctx context.Context, item adapters.Item) error {
	if !t.spendsIDs() || !captures(t.config, t.subjectOf(item.Message)) {
		return nil
	}
	if a := t.probe(ctx, item, ""); errorCode(a.err) != codeWrongID {
		return a.err
	}
	return nil
}
