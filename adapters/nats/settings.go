package nats

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/ferry/ferry/adapters"
)

// suitsSource refuses a stream that cannot be read safely.
func (s *stream) suitsSource() error {
	config := s.config
	kept := s.link.Durable && config.Retention == jetstream.InterestPolicy
	switch {
	case s.place.startNew && config.Retention == jetstream.WorkQueuePolicy:
		return adapters.Unfit("stream %q is a work queue, which is always read from its start; remove start=new", config.Name)
	case !s.place.startAt.IsZero() && checkLog(config) != nil:
		return adapters.Unfit("%w; remove start, or give the stream limits retention", checkLog(config))
	case kept && config.ConsumerLimits.InactiveThreshold > 0:
		return adapters.Unfit("interest stream %q would delete Ferry's consumer, and the messages that wait for it, once Ferry is away for %s; remove its consumer_limits.inactive_threshold, or give it limits retention",
			config.Name, config.ConsumerLimits.InactiveThreshold)
	case kept && config.MaxConsumers == 1:
		return adapters.Unfit("interest stream %q has room for one consumer, and Ferry needs a second while it connects; raise its max_consumers", config.Name)
	}
	return nil
}

// suitsTarget refuses a stream that cannot take Ferry's messages.
func (s *stream) suitsTarget() error {
	switch config := s.config; {
	case len(config.Subjects) == 0:
		return adapters.Unfit("stream %q has no subjects, so nothing can be published to it; send to the stream that it copies", config.Name)
	case config.Sealed:
		return adapters.Unfit("stream %q is sealed and takes no messages; send to another", config.Name)
	case config.NoAck:
		return adapters.Unfit("stream %q does not confirm messages; turn its no_ack off, or use core=true", config.Name)
	case config.AllowMsgCounter:
		return adapters.Unfit("stream %q has allow_msg_counter, and takes nothing but increments; send to another", config.Name)
	case s.place.subject != "" && !captures(config, s.place.subject):
		return adapters.UnfitError{Err: notCaptured(config, s.place.subject)}
	}
	return nil
}

// republishes says whether the stream may publish the target's messages again. The copies
// keep their headers, and a stream that captures them would obey those.
func (p place) republishes(config jetstream.StreamConfig) bool {
	again := config.RePublish
	return again != nil && (p.subject == "" || again.Source == "" || config.SubjectTransform != nil || overlap(again.Source, p.subject))
}

// thinsOut says whether the stream by itself removes messages while older ones stay.
func thinsOut(config jetstream.StreamConfig) bool {
	return config.MaxMsgsPerSubject > 0 && !config.DiscardNewPerSubject || config.AllowMsgTTL || config.AllowRollup
}

// writesOnce says whether a subject that is full stays so.
func writesOnce(config jetstream.StreamConfig) bool {
	return config.DiscardNewPerSubject && config.Retention == jetstream.LimitsPolicy && config.MaxAge == 0
}

// checkUnchanged ends a connection whose stream was edited, so that the next one decides anew.
func (s *stream) checkUnchanged(now jetstream.StreamConfig) error {
	now.Metadata, now.Description = s.config.Metadata, s.config.Description
	if !reflect.DeepEqual(now, s.config) {
		return again{fmt.Errorf("the settings of stream %q have changed", now.Name)}
	}
	return nil
}

// checkSettings ends a connection whose consumer was edited to give something else.
func (r *reader) checkSettings(now *jetstream.ConsumerInfo) error {
	if now == nil || !now.Created.Equal(r.consumer.Created) {
		return r.errConsumerGone()
	}
	if made := r.consumer.Config; now.Config.HeadersOnly || now.Config.FilterSubject != made.FilterSubject || !slices.Equal(now.Config.FilterSubjects, made.FilterSubjects) {
		return fmt.Errorf("consumer %q of stream %q was edited; Ferry makes it anew", now.Name, r.on.config.Name)
	}
	return nil
}

// checkSeat refuses a source whose applications leave no room for Ferry's consumer. It
// changes nothing, so "ferry check" can say so. What it cannot see is left to createConsumer.
func (a adapter) checkSeat(ctx context.Context, s *stream) error {
	config, needed := s.config, 1
	if s.link.Durable && config.Retention == jetstream.InterestPolicy {
		needed = 2
	}
	workQueue := config.Retention == jetstream.WorkQueuePolicy
	fits := func(others int) bool { return config.MaxConsumers <= 0 || others+needed <= config.MaxConsumers }
	if s.consumers == 0 || !workQueue && fits(s.consumers) {
		return nil
	}
	if needed == 1 {
		if own, err := s.consumerInfo(ctx, consumerName(s.link)); own != nil || err != nil {
			return err
		}
	}
	others := a.applications(ctx, s)
	for _, other := range others {
		if workQueue && shares(other.Config, s.place.subject) {
			return adapters.Unfit("stream %q is a work queue, and consumer %q already takes these subjects; remove that one, or give a subject that it leaves out", config.Name, other.Name)
		}
	}
	if !fits(len(others)) {
		return adapters.Unfit("stream %q has %d of its %d consumers, and Ferry needs room for %d; raise its max_consumers to %d",
			config.Name, len(others), config.MaxConsumers, needed, len(others)+needed)
	}
	return nil
}

// applications gives as many of the stream's consumers as it can see, without those of any
// Ferry, since a check may not know its instance's name. It has a connection of its own,
// because the login need not have the right to list them, and a refusal ends a connection.
func (a adapter) applications(ctx context.Context, s *stream) (others []*jetstream.ConsumerInfo) {
	c, err := a.connect(ctx, s.link, s.place)
	if err != nil {
		return nil
	}
	defer c.Close()
	defer c.guard(ctx)()
	handle, err := c.js.Stream(c.life, s.config.Name)
	if err != nil {
		return nil
	}
	aside := &stream{conn: c, config: s.config}
	for name := range handle.ConsumerNames(c.life).Name() {
		if other, _ := aside.consumerInfo(c.life, name); other != nil && other.Config.Metadata[journalKey] == "" && name != consumerName(s.link) {
			others = append(others, other)
		}
	}
	return others
}

// shares says whether a consumer takes any message that matches the filter.
func shares(consumer jetstream.ConsumerConfig, filter string) bool {
	taken := consumer.FilterSubjects
	if consumer.FilterSubject != "" {
		taken = []string{consumer.FilterSubject}
	}
	return filter == "" || len(taken) == 0 || slices.ContainsFunc(taken, func(each string) bool { return overlap(each, filter) })
}
