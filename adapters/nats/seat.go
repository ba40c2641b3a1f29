package nats

import (
	"context"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/ferry/ferry/adapters"
)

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
