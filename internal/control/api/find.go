package api

import (
	"context"
	"fmt"
	"net/http"
	"time"
)

// The time that a search may take.
const (
	DefaultFindTimeout = time.Minute
	MaxFindTimeout     = 10 * time.Minute
)

// Found answers GET /v1/find.
type Found struct {
	Matches []Match `json:"matches"`
	// More is set if the limit has left matches out.
	More bool `json:"more"`
	// Unsearched may have other matches.
	Unsearched []Unsearched `json:"unsearched"`
}

// Match is a message that a search has found.
type Match struct {
	Place Place `json:"place"`
	// ID is empty for a message that has none.
	ID string `json:"id"`
	// Age is how long it has been there, such as "1m30s", or nil if that is not known.
	Age *string `json:"age"`
	// State is how it waits there, or a dead letter's reason.
	State string `json:"state"`
	// Letter is a dead letter's own id.
	Letter string `json:"letter,omitempty"`
}

// Unsearched is a place that a search has not read to its end.
type Unsearched struct {
	Place Place  `json:"place"`
	Why   string `json:"why"`
}

// PlaceKind is what a Place is.
type PlaceKind string

// The kinds of place. Only an Unsearched can be a member.
const (
	InQueue       PlaceKind = "queue"
	InTopic       PlaceKind = "topic"
	InBridge      PlaceKind = "bridge"
	InImported    PlaceKind = "saf"
	InDeadLetters PlaceKind = "dead-letters"
	AtMember      PlaceKind = "member"
)

// Place is where messages wait.
type Place struct {
	Kind PlaceKind `json:"kind"`
	// Name is, for a dead letter, its origin.
	Name         string `json:"name"`
	Subscription string `json:"subscription,omitempty"`
	// Part counts from 1, in a cluster's distributed destination.
	Part int `json:"part,omitempty"`
}

func (p Place) String() string {
	text := string(p.Kind) + " " + p.Name
	if p.Kind == InDeadLetters {
		if text = "dead letters"; p.Name != "" {
			text += " of " + p.Name
		}
	}
	if p.Part > 0 {
		text += fmt.Sprintf(", part %d", p.Part)
	}
	if p.Subscription != "" {
		text += ", subscription " + p.Subscription
	}
	return text
}

// Find asks where the messages wait that a selector matches. It waits for longer than Get does.
func (c *Client) Find(ctx context.Context, selector string, limit int, timeout time.Duration) (Found, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout+requestTimeout)
	defer cancel()
	params := Params{"selector": selector, "limit": fmt.Sprint(limit), "timeout": timeout.String()}
	return call[Found](ctx, c, http.MethodGet, params.at("/v1/find"), nil)
}
