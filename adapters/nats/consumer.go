package nats

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/ferry/ferry/adapters"
)

const (
	// journalKey names the consumer's owner in its metadata.
	journalKey = "ferry.journal"
	// lifeKey names there the life of the stream that the consumer was made in.
	lifeKey = "ferry.life"
	// suffixStart is in no link's own name, so that no suffix makes that of another link.
	suffixStart = "~"
	// standInSuffix names the consumer that keeps the place of one that is being
	// replaced.
	standInSuffix = suffixStart + "standin"
	// ackWait is in effect for ever. Each connection gets a new consumer, so
	// nothing depends on redelivery, and a stall causes none.
	ackWait = 365 * 24 * time.Hour
	// abandonedAfter is when the server removes a consumer that is not durable.
	abandonedAfter = time.Minute
	// noRoom is JetStream's code for a consumer beyond max_consumers.
	noRoom = 10026
)

func consumerName(link adapters.Link) string {
	const suffixRoom = 24
	name := strings.ReplaceAll(cmp.Or(link.Subscription, link.Name), suffixStart, "_")
	return shorten(legalName(name), maxName-suffixRoom)
}

// consumerNames gives the name for this connection's consumer, and those that earlier
// connections may have left, with the best guide to their position last.
func (s *stream) consumerNames(ctx context.Context) (left []string, own string, err error) {
	name := consumerName(s.link)
	switch {
	case s.link.Durable && s.config.Retention == jetstream.InterestPolicy:
		return s.generations(ctx)
	case s.link.Durable:
		return []string{name + standInSuffix, name}, name, nil
	case s.config.Retention == jetstream.WorkQueuePolicy:
		// A work queue has room for one reader, so one that a crash left behind
		// must be found again.
		name += suffixStart + "temporary"
		return []string{name}, name, nil
	}
	return nil, name + suffixStart + rand.Text()[:12], nil
}

func (s *stream) consumerDescription() string { return "read by " + s.link.Name }

func (s *stream) consumerConfig(name string, from position, journal string) jetstream.ConsumerConfig {
	config := jetstream.ConsumerConfig{
		Name: name, Description: s.consumerDescription(), Metadata: map[string]string{journalKey: journal, lifeKey: from.Life},
		FilterSubject: s.place.subject, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: from.Sequence + 1,
		AckPolicy: jetstream.AckAllPolicy, AckWait: ackWait, MaxAckPending: cmp.Or(s.config.ConsumerLimits.MaxAckPending, -1),
	}
	if s.config.Retention == jetstream.WorkQueuePolicy {
		config.DeliverPolicy, config.OptStartSeq, config.AckPolicy = jetstream.DeliverAllPolicy, 0, jetstream.AckExplicitPolicy
	}
	if s.link.Durable {
		config.Durable = name
	} else {
		config.InactiveThreshold = min(abandonedAfter, cmp.Or(s.config.ConsumerLimits.InactiveThreshold, abandonedAfter))
	}
	return config
}

// earlierConsumer gives the consumer that the last connection left, or nil.
func (s *stream) earlierConsumer(ctx context.Context, left []string) (*jetstream.ConsumerInfo, error) {
	for _, name := range slices.Backward(left) {
		if consumer, err := s.consumerInfo(ctx, name); consumer != nil || err != nil {
			return consumer, err
		}
	}
	return nil, nil
}

// replaceConsumer puts a new consumer in the place of the earlier one. That ends
// the requests of dead connections, and makes what they left unacknowledged come
// again at once, in order and ahead of newer messages.
func (s *stream) replaceConsumer(ctx context.Context, config jetstream.ConsumerConfig, earlier *jetstream.ConsumerInfo, left []string, keepPlace bool) (*jetstream.ConsumerInfo, error) {
	if earlier != nil && earlier.Name == config.Name {
		if keepPlace && s.config.Retention == jetstream.LimitsPolicy {
			standIn := config
			standIn.Name, standIn.Durable = config.Name+standInSuffix, config.Name+standInSuffix
			if err := s.deleteConsumer(ctx, standIn.Name); err != nil {
				return nil, err
			}
			// A stream with no room for one more consumer does without.
			if _, err := s.createConsumer(ctx, standIn); err != nil && errorCode(err) == 0 {
				return nil, err
			}
		}
		if err := s.deleteConsumer(ctx, config.Name); err != nil {
			return nil, err
		}
	}
	consumer, err := s.createConsumer(ctx, config)
	if errorCode(err) == noRoom && s.config.Retention == jetstream.InterestPolicy && earlier != nil && len(left) > 1 {
		// A crash broke off a replacement, whose two consumers could fill max_consumers for good.
		if err = s.awaitReplicas(ctx, earlier); err == nil {
			err = s.deleteOthers(ctx, left, earlier.Name)
		}
		if err == nil {
			consumer, err = s.createConsumer(ctx, config)
		}
	}
	if err == nil && s.config.Retention == jetstream.InterestPolicy && (keepPlace || earlier == nil || earlier.Config.FilterSubject != config.FilterSubject) {
		err = s.awaitReplicas(ctx, consumer)
	}
	if err == nil && earlier != nil {
		err = s.deleteOthers(ctx, left, config.Name)
	}
	return consumer, err
}

func (s *stream) createConsumer(ctx context.Context, config jetstream.ConsumerConfig) (*jetstream.ConsumerInfo, error) {
	const secondReader, overlappingReader = 10099, 10100
	consumer, err := s.js.CreateConsumer(ctx, s.config.Name, config)
	switch code := errorCode(err); {
	case code == noRoom:
		return nil, fmt.Errorf("stream %q has no room for consumer %q; raise its max_consumers, or the account's: %w", s.config.Name, config.Name, err)
	case code == secondReader || code == overlappingReader:
		return nil, fmt.Errorf("stream %q is a work queue, and another consumer already takes these subjects; remove that one, or give a subject that it leaves out", s.config.Name)
	case err != nil:
		return nil, fmt.Errorf("creating consumer %q of %w", config.Name, s.fault(err))
	}
	return consumer.CachedInfo(), nil
}

// awaitReplicas waits until the replicas have a new consumer. One of an interest stream
// drops each message that it knows no consumer for. One that is away is not waited for.
func (s *stream) awaitReplicas(ctx context.Context, consumer *jetstream.ConsumerInfo) (err error) {
	const pause = 10 * time.Millisecond
	unheard := func(replica *jetstream.PeerInfo) bool {
		return !replica.Offline && (!replica.Current || replica.Active == 0)
	}
	for deadline := time.Now().Add(answerWait); consumer != nil && consumer.Cluster != nil && time.Now().Before(deadline); {
		if !slices.ContainsFunc(consumer.Cluster.Replicas, unheard) {
			break
		}
		time.Sleep(pause)
		consumer, err = s.consumerInfo(ctx, consumer.Name)
	}
	return err
}

// consumerInfo gives nil for a consumer that does not exist.
func (s *stream) consumerInfo(ctx context.Context, name string) (*jetstream.ConsumerInfo, error) {
	consumer, err := s.js.Consumer(ctx, s.config.Name, name)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("consumer %q of %w", name, s.fault(err))
	}
	return consumer.CachedInfo(), nil
}

func (s *stream) deleteConsumer(ctx context.Context, name string) error {
	if err := s.js.DeleteConsumer(ctx, s.config.Name, name); err != nil && !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return fmt.Errorf("deleting consumer %q of %w", name, s.fault(err))
	}
	return nil
}

// deleteOthers deletes the named consumers but one, and stops at the first error.
func (s *stream) deleteOthers(ctx context.Context, names []string, kept string) (err error) {
	for _, name := range names {
		if err == nil && name != kept {
			err = s.deleteConsumer(ctx, name)
		}
	}
	return err
}

// forgetConsumer deletes a consumer only if the link made it. The user may choose
// the name, and on a target's stream it can be an application's.
func (s *stream) forgetConsumer(ctx context.Context, name string) error {
	consumer, err := s.consumerInfo(ctx, name)
	if consumer == nil || consumer.Config.Description != s.consumerDescription() {
		return err
	}
	return s.deleteConsumer(ctx, name)
}

// acknowledged is the stream sequence up to which a consumer is done.
func acknowledged(consumer *jetstream.ConsumerInfo) uint64 {
	// Before the first ack, the floor is wherever its replica's messages begin.
	if start := consumer.Config.OptStartSeq; start > 0 && consumer.AckFloor.Consumer == 0 {
		return start - 1
	}
	return consumer.AckFloor.Stream
}

// errorCode is JetStream's number for an error, or zero.
func errorCode(err error) jetstream.ErrorCode {
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok {
		return refusal.ErrorCode
	}
	return 0
}

// generationSuffix numbers the consumers of an interest stream. Such a stream drops its
// messages the moment that nobody wants them, and a dead connection's request to delete a
// consumer can arrive at any time. So there each connection's consumer has a new name, and
// the one before goes only once that exists.
const generationSuffix = suffixStart + "generation"

func (s *stream) generationName(number uint64) string {
	if number == 1 {
		return consumerName(s.link)
	}
	return consumerName(s.link) + generationSuffix + strconv.FormatUint(number, 10)
}

// generations names the link's consumers, oldest first, and the one to follow them.
func (s *stream) generations(ctx context.Context) (present []string, next string, err error) {
	handle, err := s.js.Stream(ctx, s.config.Name)
	if err != nil {
		return nil, "", s.fault(err)
	}
	var numbers []uint64
	list := handle.ConsumerNames(ctx)
	for name := range list.Name() {
		number, _ := strconv.ParseUint(strings.TrimPrefix(strings.TrimPrefix(name, consumerName(s.link)), generationSuffix), 10, 32)
		if number = max(number, 1); name == s.generationName(number) {
			numbers = append(numbers, number)
		}
	}
	if list.Err() != nil {
		return nil, "", fmt.Errorf("listing the consumers of %w", s.fault(list.Err()))
	}
	slices.Sort(numbers)
	next = s.generationName(1)
	for _, number := range numbers {
		present, next = append(present, s.generationName(number)), s.generationName(number+1)
	}
	return present, next, nil
}
