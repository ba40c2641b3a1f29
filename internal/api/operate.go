package api

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"

	"github.com/ferry/ferry/broker"
)

// Path is where the API has one thing.
type Path string

// BridgeAt is a bridge's path.
func BridgeAt(name string) Path { return Path("/v1/bridges").join(name) }

// ImportedAt is an imported destination's path.
func ImportedAt(name string) Path { return Path("/v1/saf").join(name) }

// ReceiptAt is a receipt's path.
func ReceiptAt(receipt string) Path { return Path("/v1/receipts").join(receipt) }

// DestinationAt is a queue's or a topic's path.
func DestinationAt(d broker.Destination) Path {
	if d.Topic {
		return Path("/v1/topics").join(d.Name)
	}
	return Path("/v1/queues").join(d.Name)
}

// SubscriptionAt is a subscription's path.
func SubscriptionAt(topic, name string) Path {
	return (DestinationAt(broker.Topic(topic)) + "/subscriptions").join(name)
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

// Get asks for what a path has.
func Get[T any](ctx context.Context, c *Client, path Path, params Params) (T, error) {
	return call[T](ctx, c, http.MethodGet, params.at(path), nil)
}

// Post asks for an operation, and waits as long as ctx allows.
func Post[T any](ctx context.Context, c *Client, path Path, params Params) (T, error) {
	return callPatiently[T](ctx, c, http.MethodPost, params.at(path), nil)
}

// Delete deletes what a path has.
func (c *Client) Delete(ctx context.Context, path Path, params Params) (Count, error) {
	return callPatiently[Count](ctx, c, http.MethodDelete, params.at(path), nil)
}

// Send stores messages, all or none.
func (c *Client) Send(ctx context.Context, to broker.Destination, messages []json.RawMessage) (Sent, error) {
	body := []byte{'['}
	for i, m := range messages {
		if i > 0 {
			body = append(body, ',')
		}
		body = append(body, m...)
	}
	return callPatiently[Sent](ctx, c, http.MethodPost, string(DestinationAt(to))+"/messages", append(body, ']'))
}
