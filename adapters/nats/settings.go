package nats

import (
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
