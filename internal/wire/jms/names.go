package jms

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/ferry/ferry/adapters"
)

// IdentityQueue has a first message that names the broker. Brokers' own names are
// mostly "localhost", and their ids change at each start.
const IdentityQueue = "ferry.identity"

// Place is that of a path such as "/queue/orders" on the broker with this identity, which may be unknown.
func Place(identity, path string) adapters.Place {
	if identity == "" {
		return adapters.Place{}
	}
	return adapters.Place{ID: "activemq:" + identity + path}
}

var unfitForNames = regexp.MustCompile(`[^A-Za-z0-9._-]`)

// BookName names bookkeeping on a broker, for its owner and the endpoint's path.
func BookName(owner, use, path string) string {
	sum := sha256.Sum256([]byte(owner + "\n" + path))
	return fmt.Sprintf("%.150s.%s.%x", unfitForNames.ReplaceAllString(owner, "_"), use, sum[:6])
}

var activeMQFields = strings.Fields(`JMSCorrelationID JMSDeliveryMode JMSExpiration JMSPriority JMSRedelivered JMSReplyTo JMSTimestamp JMSType
	JMSXDeliveryCount JMSXGroupID JMSXGroupSeq JMSXUserID scheduledJobId`)

// ActiveMQActsOn is true of a property that ActiveMQ takes for a field, or for an order to its scheduler.
func ActiveMQActsOn(name string) bool {
	return slices.Contains(activeMQFields, name) || strings.HasPrefix(name, "AMQ_SCHEDULE")
}

// ActiveMQ stamps a message with the time whenever it sends it to a consumer or a browser,
// and a selector can read that stamp.
const (
	SentAt = "JMSActiveMQBrokerOutTime"
	// Untouched selects the messages that ActiveMQ has sent to nobody.
	Untouched = SentAt + " < JMSActiveMQBrokerInTime"
)
