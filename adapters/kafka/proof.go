package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/segmentio/kafka-go"

	"github.com/ferry/ferry/adapters"
)

const (
	// proofPartition is where the proof's offset is committed.
	proofPartition = 0
	// proofFormat is the note on that offset: the mark, and when it was written.
	proofFormat = "ferry proof %s at %d"
)

// proof is what the broker holds. The zero value is none.
type proof struct {
	mark adapters.Mark
	at   time.Time
}

func (p proof) note() string { return fmt.Sprintf(proofFormat, p.mark, p.at.Unix()) }

func parseProof(note string) (proof, error) {
	var markText string
	var seconds int64
	if _, err := fmt.Sscanf(note, proofFormat, &markText, &seconds); err != nil {
		return proof{}, err
	}
	mark, err := adapters.ParseMark(markText)
	return proof{mark: mark, at: time.Unix(seconds, 0)}, err
}

// producerName is the transactional id, and the group that holds the proof. No
// topic has a colon in its name, so no two links share one.
func (c *cluster) producerName() string { return c.link.Name + ":" + c.topic }

func (t *target) prove(ctx context.Context, checkpoint adapters.Checkpoint) (adapters.Proof, error) {
	notes, err := t.notes(ctx, t.producerName(), []int32{proofPartition}, true)
	if err != nil {
		return adapters.Proof{}, err
	}
	// An offset that a tool has reset has no note, and proves nothing.
	if held, err := parseProof(notes[proofPartition]); err == nil {
		t.proof = held
	}
	found := checkpoint.Through(t.proof.mark)
	if t.proof.at.IsZero() {
		t.proof.mark, found.Marks = adapters.Origin(), []adapters.Mark{adapters.Origin()}
		if found.Doubt != "" {
			// The origin waits for the first Send, so that a restart meets the same doubt.
			found.Doubt = fmt.Sprintf("the proof in the group %q is gone: it has expired or was removed, or the topic was re-created", t.producerName())
			return found, nil
		}
	}
	return found, t.renew(ctx)
}

// forgetProof first ends a transaction that could still write the proof, or that a killed Ferry has
// left for consumers to wait on. Only then does it need the right to fence.
func (t *target) forgetProof(ctx context.Context) error {
	brief, cancel := context.WithTimeout(ctx, abortWait)
	defer cancel()
	if _, err := t.notes(brief, t.producerName(), []int32{proofPartition}, true); errors.Is(err, kafka.UnstableOffsetCommit) {
		if err := t.startProducer(ctx); err != nil {
			return err
		}
	}
	return t.forgetOffsets(ctx, t.producerName(), "")
}

// renew writes the proof again, in a transaction of its own, if it is missing or
// has begun to age.
func (t *target) renew(ctx context.Context) error {
	if time.Since(t.proof.at).Abs() < renewEvery {
		return nil
	}
	return t.transact(ctx, nil, t.proof.mark)
}
