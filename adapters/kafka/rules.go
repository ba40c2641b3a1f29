package kafka

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/describeconfigs"

	"github.com/ferry/ferry/adapters/message"
)

// clockSlack is how far Ferry's clock may be from the broker's. A timestamp
// that is this near to a limit is left for the broker to judge.
const clockSlack = 15 * time.Minute

// rules are what a topic's config says of the records that it takes.
type rules struct {
	// known is false while the topic is missing, or the login may not see its config.
	known bool
	at    time.Time
	// maxBytes bounds a batch, as it is sent.
	maxBytes   int
	compacted  bool
	appendTime bool
	// before and after are how many milliseconds a timestamp may be from now.
	before, after int64
	// maxAge is how many milliseconds old a record's timestamp may be. Kafka counts retention
	// from it, and would remove an old message before any consumer had seen it.
	maxAge int64
	// unclean is set if a replica that lacks confirmed records may become the leader.
	unclean bool
}

// blindAge is the maxAge of a topic whose retention Ferry cannot see.
const blindAge = 60_000

var defaultRules = rules{maxBytes: maxRecord, before: math.MaxInt64, after: math.MaxInt64, maxAge: blindAge}

func (t *target) readRules(ctx context.Context) error {
	if len(t.layout.Load().leaders) == 0 {
		return nil
	}
	config := map[string]string{}
	if t.offered.version(protocol.DescribeConfigs) == none {
		t.rules.Store(parseRules(config))
		return nil
	}
	req := standard(&describeconfigs.Request{Resources: []describeconfigs.RequestResource{{
		ResourceType: int8(kafka.ResourceTypeTopic), ResourceName: t.topic,
	}}})
	err := t.persist(ctx, func() error {
		return t.call(ctx, t.layout.Load().guide, req, func(r *reader) (err error) {
			r.int32() // throttle
			r.each(func() {
				err = detailed(r.code(), r.string())
				_, _ = r.int8(), r.string() // the resource
				r.each(func() {
					name := r.string()
					config[name] = r.string()
					r.take(3) // read-only, source, sensitive
					r.each(func() { _, _, _ = r.string(), r.string(), r.int8() })
				})
			})
			return err
		})
	})
	if err != nil && !errors.Is(err, kafka.TopicAuthorizationFailed) {
		return err
	}
	t.rules.Store(parseRules(config))
	return nil
}

func parseRules(config map[string]string) *rules {
	number := func(name string, otherwise int64) int64 {
		if n, err := strconv.ParseInt(config[name], 10, 64); err == nil && n >= 0 {
			return n
		}
		return otherwise
	}
	// Kafka 3.6 split one limit in two, and uses the old one where a new one is not set.
	within := func(name string) int64 {
		if n := number(name, math.MaxInt64); n != math.MaxInt64 {
			return n
		}
		return number("message.timestamp.difference.max.ms", math.MaxInt64)
	}
	// A record keeps at least half of the time that the topic promises its consumers.
	policy, seen := config["cleanup.policy"]
	maxAge := int64(math.MaxInt64)
	if !seen || config["retention.ms"] == "" {
		maxAge = blindAge
	} else if strings.Contains(policy, "delete") && config["retention.ms"] != "-1" {
		maxAge = number("retention.ms", 0) / 2
	}
	if lag := number("min.compaction.lag.ms", 0); lag > 0 && strings.Contains(policy, "compact") {
		maxAge = min(maxAge, lag/2)
	}
	return &rules{
		maxAge: maxAge, unclean: config["unclean.leader.election.enable"] == "true",
		known: config["max.message.bytes"] != "", at: time.Now(),
		maxBytes:   int(min(number("max.message.bytes", maxRecord), maxRecord)),
		compacted:  strings.Contains(policy, "compact"),
		appendTime: config["message.timestamp.type"] == "LogAppendTime",
		before:     within("message.timestamp.before.max.ms"), after: within("message.timestamp.after.max.ms"),
	}
}

func (t *target) Screen(m *message.Message) error {
	r, now := t.rules.Load(), time.Now()
	if r.compacted && keyOf(m, t.keyFrom) == nil {
		return fmt.Errorf("the message has no key, and topic %q is compacted; set key_from", t.topic)
	}
	stamp := timestampOf(m, now)
	if ahead, slack := stamp.UnixMilli()-now.UnixMilli(), clockSlack.Milliseconds(); !r.appendTime && (ahead-slack > r.after || -ahead-slack > r.before) {
		return fmt.Errorf("the message's timestamp, %s, is further from now than topic %q allows; %s", stamp.UTC().Format(time.RFC3339), t.topic, timestampFix)
	}
	if mostBytes(m) <= r.maxBytes && len(m.Properties) < maxHeaders/2 {
		return nil
	}
	alone := []*record{encode(m, t.keyFrom, now, r.maxAge)}
	if _, size := fitting(alone, 0); size > maxRecord || len(alone[0].headers) > maxHeaders {
		return fmt.Errorf("the message takes %d bytes and %d headers, and Ferry's limits for Kafka are %d and %d", size, len(alone[0].headers), maxRecord, maxHeaders)
	}
	if batch, err := encodeBatch(alone, origin{attributes: int16(t.compression)}, 0); err == nil && len(batch) > r.maxBytes {
		return fmt.Errorf("the message takes %d bytes with its headers, and topic %q takes %d; %s", len(batch), t.topic, r.maxBytes, sizeFix)
	}
	return nil
}

// mostBytes bounds the size of a batch that holds only m, so that most messages
// need not be translated twice.
func mostBytes(m *message.Message) int {
	// No field grows by more than this as a header and in the carry together.
	const growth = 32
	// Compression adds a little to what it cannot shrink.
	return growth*(m.Size()-len(m.Body)) + len(m.Body) + len(m.Body)/4
}

const (
	sizeFix      = "raise the topic's max.message.bytes"
	timestampFix = "raise the topic's message.timestamp.before.max.ms or message.timestamp.after.max.ms"
)
