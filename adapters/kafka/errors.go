package kafka

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/segmentio/kafka-go"

	"github.com/ferry/ferry/adapters"
)

var (
	errNoTopic = errors.New("does not exist")
	errBroken  = errors.New("malformed")
)

// linkError is a request that got no answer.
type linkError struct {
	address string
	cause   error
	// sent is set unless the broker certainly never saw the request.
	sent bool
}

func (e *linkError) Error() string { return fmt.Sprintf("broker %s: %v", e.address, e.cause) }
func (e *linkError) Unwrap() error { return e.cause }

// finalError is not to be tried again, whatever it wraps.
type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

// remedy is what Kafka's protocol expects a client to do about an error.
type remedy int

const (
	giveUp remedy = iota
	askAgain
	// lookAgain: a leader or a coordinator may have moved.
	lookAgain
)

// remedyFor does not go by kafka.Error.Temporary, which leaves out routine codes.
func remedyFor(err error) remedy {
	if errors.As(err, new(finalError)) || errors.Is(err, errBroken) || errors.As(err, new(adapters.UnfitError)) {
		return giveUp
	}
	switch codeOf(err) {
	case kafka.ConcurrentTransactions, kafka.UnstableOffsetCommit, kafka.GroupLoadInProgress, kafka.OffsetNotAvailable:
		return askAgain
	case kafka.NotLeaderForPartition, kafka.LeaderNotAvailable, kafka.ReplicaNotAvailable, kafka.FencedLeaderEpoch, kafka.UnknownLeaderEpoch,
		kafka.UnknownTopicOrPartition, kafka.UnknownTopicID, kafka.InconsistentTopicID,
		kafka.NotCoordinatorForGroup, kafka.GroupCoordinatorNotAvailable, kafka.NotController,
		kafka.NotEnoughReplicas, kafka.NotEnoughReplicasAfterAppend, kafka.RequestTimedOut, kafka.NetworkException, kafka.KafkaStorageError:
		return lookAgain
	case 0:
		// One broker may be down while the cluster goes on.
		if errors.As(err, new(*linkError)) {
			return lookAgain
		}
	}
	return giveUp
}

func codeOf(err error) kafka.Error {
	code, _ := errors.AsType[kafka.Error](err)
	return code
}

// graver gives the error that decides what to do, of two that came together.
func graver(a, b error) error {
	if a == nil || b != nil && remedyFor(b) < remedyFor(a) {
		return b
	}
	return a
}

// detailed adds the broker's own words, if it gave any, to an error code.
func detailed(code error, words string) error {
	if code == nil || words == "" {
		return code
	}
	return fmt.Errorf("%w (%.300q)", code, words)
}

// explain adds the topic to an error, and the fix where one is known.
func (c *cluster) explain(err error) error {
	if err == nil || errors.Is(err, errNoTopic) {
		return err
	}
	var fix string
	switch codeOf(err) {
	case kafka.SASLAuthenticationFailed:
		fix = "; check " + c.loginWords()
	case kafka.UnknownLeaderEpoch:
		fix = "; the broker is behind what Ferry has read, so it is cut off from its controller or the cluster was restored from a backup. " +
			"After a restore, delete the bridge to start afresh"
	case kafka.UnsupportedCompressionType:
		fix = "; choose a compression that the broker has"
	case kafka.UnsupportedForMessageFormat:
		fix = "; set the topic's message.format.version to 0.11 or later"
	case kafka.UnsupportedSASLMechanism, kafka.IllegalSASLState:
		fix = "; set sasl to a mechanism that the broker offers on this port"
	case kafka.TopicAuthorizationFailed:
		fix = "; allow the login to read the topic and, for a target, to write it"
	case kafka.GroupAuthorizationFailed:
		fix = "; allow the login to read the group"
	case kafka.TransactionalIDAuthorizationFailed:
		fix = fmt.Sprintf("; allow the login to write the transactional id %q", c.producerName())
	case kafka.ProducerFenced, kafka.InvalidProducerEpoch, kafka.InvalidTransactionState:
		fix = "; the transaction timed out, or another Ferry runs this bridge under the same name"
	case kafka.InvalidTransactionTimeout:
		fix = "; lower transaction_timeout to the cluster's transaction.max.timeout.ms"
	case kafka.UnknownMemberId:
		fix = "; other consumers are in the group, so give the bridge a subscription of its own"
	case kafka.GroupCoordinatorNotAvailable:
		fix = "; a cluster of under three brokers needs lower offsets.topic.replication.factor, transaction.state.log.replication.factor and transaction.state.log.min.isr"
	case kafka.InvalidReplicationFactor:
		fix = "; set replicas to no more than the number of live brokers"
	case kafka.NotEnoughReplicas, kafka.NotEnoughReplicasAfterAppend:
		fix = "; start the missing brokers, or give the topic at least min.insync.replicas replicas"
	case 0:
		if !c.reached.Load() {
			fix = c.firstContactFix(err)
		}
	}
	return fmt.Errorf("topic %q: %w%s", c.topic, err, fix)
}

func (c *cluster) loginWords() string {
	if c.sasl == saslBearer {
		return "that the token has not expired, and that the broker accepts its issuer and audience"
	}
	return "the user and the password"
}

// firstContactFix is for an address that has not yet answered a request.
func (c *cluster) firstContactFix(err error) string {
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		return "; the broker hung up, so check the port, whether it wants tls=true or sasl, and " + c.loginWords()
	case errors.Is(err, os.ErrDeadlineExceeded), errors.Is(err, context.DeadlineExceeded):
		return "; check that the host and the port are a Kafka broker's, and whether it wants tls=true"
	}
	return ""
}
