package model

import (
	"context"
	"fmt"
	"net"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/qos"
)

// Recipe is how an end keeps exactly-once. It is the scheme of the end's URL.
type Recipe string

// The recipes for a source.
const (
	// Log resumes from a position, as Kafka does.
	Log Recipe = "log"
	// IDs drops repeats by their stable ids, as ActiveMQ does.
	IDs Recipe = "ids"
	// Marker stores a mark with each ack, as RabbitMQ does.
	Marker Recipe = "marker"
)

// The recipes for a target.
const (
	// Transactional commits a mark with each batch and fences, as Kafka does.
	Transactional Recipe = "transactional"
	// Scanned looks for the marks on the messages themselves, as JetStream does.
	Scanned Recipe = "scanned"
)

// Endpoint is a queue of the broker at an address.
func (r Recipe) Endpoint(address, queue string) adapters.Endpoint {
	return adapters.Endpoint{Scheme: string(r), Hosts: []string{address}, Params: map[string]string{"queue": queue}}
}

// Adapter serves every recipe.
type Adapter struct {
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// Largest is the longest body that a target takes.
	Largest int
}

func describe(link adapters.Link) (qos.Caps, error) {
	return qos.Caps{Name: "model queue " + link.Endpoint.Params["queue"], Means: "the recipe " + link.Endpoint.Scheme}, link.Endpoint.Allow("queue")
}

// DescribeSource implements adapters.Adapter.
func (Adapter) DescribeSource(link adapters.Link) (adapters.SourceCaps, error) {
	caps, err := describe(link)
	recipe := Recipe(link.Endpoint.Scheme)
	return adapters.SourceCaps{Caps: caps, TwoPhase: recipe == Marker, Destructive: recipe != Log}, err
}

// DescribeTarget implements adapters.Adapter.
func (Adapter) DescribeTarget(link adapters.Link) (adapters.TargetCaps, error) {
	caps, err := describe(link)
	return adapters.TargetCaps{Caps: caps}, err
}

// OpenSource implements adapters.Adapter.
func (a Adapter) OpenSource(ctx context.Context, link adapters.Link) (adapters.Source, error) {
	c, err := a.connect(ctx, link)
	if err != nil {
		return nil, err
	}
	s := &source{connection: c, verb: fetch}
	s.caps, _ = a.DescribeSource(link)
	switch Recipe(link.Endpoint.Scheme) {
	case Log:
		s.taker, s.verb = logTaker{c}, read
	case IDs:
		s.taker = &idTaker{connection: c}
	default:
		s.taker = markerTaker{c}
	}
	return s, nil
}

// OpenTarget implements adapters.Adapter.
func (a Adapter) OpenTarget(ctx context.Context, link adapters.Link) (adapters.Target, error) {
	c, err := a.connect(ctx, link)
	if err != nil {
		return nil, err
	}
	t := target{connection: c, largest: a.Largest}
	if Recipe(link.Endpoint.Scheme) == Scanned {
		return scanned{t}, nil
	}
	return transactional{t}, nil
}

// Forget implements adapters.Adapter.
func (a Adapter) Forget(ctx context.Context, link adapters.Link) error {
	c, err := a.connect(ctx, link)
	if err != nil {
		return err
	}
	defer c.Close()
	_, err = c.ask(ctx, request{Verb: forget})
	return err
}

func (r refusal) Error() string { return string(r) }

// explain gives a refusal in the contract's terms.
func (r refusal) explain(queue string) error {
	var kind error = r
	switch r {
	case "":
		return nil
	case locked:
		kind = adapters.ErrLocked
	case full:
		kind = adapters.ErrFull
	case poisoned:
		kind = adapters.ErrSplit
	}
	return fmt.Errorf("queue %s: %w", queue, kind)
}
