package engine

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/base/spelling"
	"github.com/ferry/ferry/internal/store/schema"
	"github.com/ferry/ferry/internal/wire/selector"
	"github.com/ferry/ferry/internal/wire/transform"
	"github.com/ferry/ferry/qos"
)

// Mistake is one fault in a Config.
type Mistake struct {
	// Key is the config key at fault, such as "source" or "batch.size".
	Key string
	Err error
}

func (m Mistake) Error() string { return m.Key + ": " + m.Err.Error() }

// Unwrap gives the cause.
func (m Mistake) Unwrap() error { return m.Err }

const (
	// A few batches must fit in a broker's prefetch, which AMQP counts in 16 bits.
	maxBatchSize = 10_000
	// A batch is one value in the store.
	maxBatchBytes   = 64 << 20
	maxSubscription = 200
	// Each hop adds about 14 bytes to a header.
	maxHops = 64
	// AMQP has room for no more.
	maxReplyTo = 255
	minTimeout = 10 * time.Millisecond
)

// A name is part of keys, URLs and the names of queues.
var namePattern = regexp.MustCompile(`^[\pL\pN][\pL\pM\pN._-]*$`)

// partSuffix ends the name of a part of a distributed destination.
var partSuffix = regexp.MustCompile(`~[1-9]\d?$`)

const maxName = 100

// Mistakes lists all that is wrong with c and can be seen without connecting.
// The adapters are by URL scheme.
func (c Config) Mistakes(byScheme map[string]adapters.Adapter) []Mistake {
	if c.HasSources() {
		return c.sourcesMistakes(byScheme)
	}
	var mistakes []Mistake
	note := func(key string, err error) {
		if err != nil {
			mistakes = append(mistakes, Mistake{Key: key, Err: err})
		}
	}
	require := func(ok bool, key, rule string) {
		if !ok {
			note(key, errors.New(rule))
		}
	}
	name := c.Name
	switch {
	case c.policy != nil:
		name = partSuffix.ReplaceAllString(name, "")
	case c.isRoute():
		name = c.Source.Path
	case c.IsMatch:
		name = name[:max(0, strings.LastIndex(name, schema.Route))]
	}
	require(namePattern.MatchString(name) && len(name) <= maxName, "name",
		fmt.Sprintf(`a bridge's name is up to %d letters, digits, ".", "_" and "-", and begins with a letter or digit`, maxName))
	require(c.policy != nil || schema.Reserved(c.Name) == "", "name", schema.Reserved(c.Name)+"; choose another")
	require(c.QoS >= qos.ExactlyOnce && c.QoS <= qos.AtMostOnce, "qos", "must be exactly-once, duplicate-okay or at-most-once")
	require(slices.Contains([]Unmatched{"", Drop, DeadLetter}, c.Unmatched), "unmatched", "must be drop or dead-letter")
	require(slices.Contains([]Expiry{"", KeepExpired, DiscardExpired}, c.OnExpiry), "on_expiry", "must be dead-letter or discard")
	require(slices.Contains([]Decision{Hold, Resend, Skip}, c.InDoubt), "in_doubt", "must be hold, resend or skip")
	require(len(c.Subscription) <= maxSubscription, "subscription", fmt.Sprintf("must be at most %d bytes long", maxSubscription))
	require(c.Batch.Size >= 1 && c.Batch.Size <= maxBatchSize, "batch.size", fmt.Sprintf("must be from 1 to %d", maxBatchSize))
	require(c.Batch.Bytes >= 1 && c.Batch.Bytes <= maxBatchBytes, "batch.bytes", fmt.Sprintf("must be from 1 to %dMiB", maxBatchBytes>>20))
	require(c.Batch.Interval >= 0, "batch.interval", "must not be negative")
	require(c.MaxIdle >= minTimeout, "max_idle", "must be at least "+minTimeout.String())
	require(c.TransactionTimeout >= minTimeout, "transaction_timeout", "must be at least "+minTimeout.String())
	require(c.Reconnect.Min > 0, "reconnect.min", "must be above zero; the first retry is immediate anyway")
	require(c.Reconnect.Increment >= 0, "reconnect.increment", "must not be negative")
	require(c.Reconnect.Max >= c.Reconnect.Min, "reconnect.max", fmt.Sprintf("must be at least reconnect.min, which is %s", c.Reconnect.Min))
	require(c.Reconnect.Multiplier == 0 || c.Reconnect.Multiplier >= 1 && c.Reconnect.Multiplier <= 100, "reconnect.multiplier", "must be from 1 to 100")
	require(c.BufferBytes >= 0, "buffer.bytes", "must not be negative")
	require(c.RateLimit.Messages >= 0, "rate_limit.messages", "must not be negative")
	require(c.RateLimit.Bytes >= 0, "rate_limit.bytes", "must not be negative")
	require(c.MaxHops >= 1 && c.MaxHops <= maxHops, "max_hops", fmt.Sprintf("must be from 1 to %d", maxHops))
	require(len(c.ReplyTo) <= maxReplyTo, "reply_to", fmt.Sprintf("must be at most %d bytes long", maxReplyTo))

	_, err := selector.Parse(c.Selector)
	note("selector", err)
	source, err := c.DescribeSource(byScheme)
	if note("source", cmp.Or(err, checkStar(c.Source))); err == nil {
		note("selector", c.checkUnmatched(source))
	}
	if err = c.checkTargetPlaceholders(); err == nil {
		_, err = c.describeTarget(byScheme)
	}
	note("target", cmp.Or(err, checkStar(c.Target)))
	_, err = transform.Parse(c.Transform)
	note("transform", err)
	_, err = c.branches()
	note("routes", err)
	_, err = c.loggedPaths()
	note("log_messages", err)
	require(len(c.Source.Hosts) == 0 && c.Source.Path == "" || c.Source.String() != c.Target.String(), "target",
		"is the same as the source, so messages would go round for ever")
	return mistakes
}

func (c Config) validate(byScheme map[string]adapters.Adapter) error {
	var err error
	for _, mistake := range c.Mistakes(byScheme) {
		err = errors.Join(err, mistake)
	}
	return err
}

func (c Config) checkUnmatched(source adapters.SourceCaps) error {
	if c.hasSelector() && c.Unmatched == "" && source.Destructive && !source.Selects {
		return fmt.Errorf("%s cannot keep the messages that the selector does not match; set unmatched to drop or dead-letter", source.Name)
	}
	return nil
}

func adapterFor(e adapters.Endpoint, byScheme map[string]adapters.Adapter) (adapters.Adapter, error) {
	if adapter, ok := byScheme[e.Scheme]; ok {
		return adapter, nil
	}
	if e.Scheme == routesScheme || e.Scheme == bridgeScheme {
		return junction{}, nil
	}
	if e.Scheme == "" {
		return nil, errors.New("is missing; give a URL such as amqp://host?queue=orders")
	}
	return nil, fmt.Errorf("there is no adapter for %q; %s", e.Scheme, spelling.Suggest(e.Scheme, slices.Sorted(maps.Keys(byScheme))))
}
