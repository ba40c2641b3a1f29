package api

import (
	"net/url"
	"strings"

	"github.com/ferry/ferry/internal/queues"
)

// Path is where the API has one thing.
type Path string

// BridgeAt is a bridge's path.
func BridgeAt(name string) Path { return Path("/v1/bridges").join(name) }

// ImportedAt is an imported destination's path.
func ImportedAt(name string) Path { return Path("/v1/saf").join(name) }

// DeadLetterAt is a dead letter's path.
func DeadLetterAt(id string) Path { return Path("/v1/dead-letters").join(id) }

// MemberAt is the path of a cluster's member.
func MemberAt(name string) Path { return Path("/v1/cluster/members").join(name) }

// ReceiptAt is a receipt's path.
func ReceiptAt(receipt string) Path { return Path("/v1/receipts").join(receipt) }

// DestinationAt is a queue's or a topic's path.
func DestinationAt(d queues.Destination) Path {
	if d.Topic {
		return Path("/v1/topics").join(d.Name)
	}
	return Path("/v1/queues").join(d.Name)
}

// SubscriptionAt is a subscription's path.
func SubscriptionAt(topic, name string) Path {
	return (DestinationAt(queues.Topic(topic)) + "/subscriptions").join(name)
}

// join escapes dots too, or a name of ".." would lead elsewhere.
func (p Path) join(name string) Path {
	return p + "/" + Path(strings.ReplaceAll(url.PathEscape(name), ".", "%2E"))
}

// Params are a request's parameters. Empty ones are left out.
type Params map[string]string

func (p Params) at(path Path) string {
	query := url.Values{}
	for name, value := range p {
		if value != "" {
			query.Set(name, value)
		}
	}
	return string(path) + "?" + query.Encode()
}
