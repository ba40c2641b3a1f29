// Package localend is the adapter for queue:NAME and topic:NAME, on one broker or on a
// cluster's.
package localend

import (
	"context"
	"errors"
	"fmt"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/queues/provider"
	"github.com/ferry/ferry/qos"
)

type adapter struct {
	broker provider.Broker
	remote bool
}

// New gives the adapter. With a nil broker it checks bridges and runs none.
func New(b provider.Broker) adapters.Adapter { return adapter{broker: b} }

// ForRemote gives the adapter for the bridges of another Ferry.
func ForRemote(b provider.Broker) adapters.Adapter { return adapter{broker: b, remote: true} }

func destinationOf(e adapters.Endpoint) (queues.Destination, error) {
	if len(e.Hosts)+len(e.Params) > 0 {
		return queues.Destination{}, fmt.Errorf("a %[1]s of this instance is written %[1]s:NAME, with no host and no parameters", e.Scheme)
	}
	return queues.ParseDestination(e.Scheme + ":" + e.Path)
}

func (a adapter) describe(link adapters.Link) (qos.Caps, adapters.Place, error) {
	d, err := destinationOf(link.Endpoint)
	place := adapters.Place{ID: "ferry/" + d.String()}
	if a.broker != nil {
		place.ID += "/" + a.broker.ID()
	}
	return qos.Caps{Name: "Ferry " + link.Endpoint.Scheme + " " + d.Name, Best: qos.ExactlyOnce}, place, err
}

func (a adapter) DescribeSource(link adapters.Link) (adapters.SourceCaps, error) {
	caps, place, err := a.describe(link)
	caps.Means = "acks and the proof in one commit"
	isTopic := link.Endpoint.Scheme == "topic"
	if isTopic && !link.Durable {
		caps.Best, caps.Obstacle = qos.AtMostOnce, "a subscription that is not durable ends with its connection; set durable: true"
	}
	return adapters.SourceCaps{Caps: caps, Place: place, TwoPhase: true, Atomic: true, Destructive: !isTopic, Subscribed: isTopic, Selects: true, Topic: topicOf(link)}, err
}

func (a adapter) DescribeTarget(link adapters.Link) (adapters.TargetCaps, error) {
	caps, place, err := a.describe(link)
	caps.Means = "the messages and the proof in one commit"
	return adapters.TargetCaps{Caps: caps, Place: place, Topic: topicOf(link)}, err
}

func topicOf(link adapters.Link) string {
	if link.Endpoint.Scheme != "topic" {
		return ""
	}
	return link.Endpoint.Path
}

func (a adapter) OpenSource(_ context.Context, link adapters.Link) (adapters.Source, error) {
	caps, err := a.DescribeSource(link)
	s := &source{end: a.newEnd(link, "source"), caps: caps, remote: a.remote}
	if err == nil && a.broker != nil {
		if status, missing := a.broker.Status(s.destination); missing != nil {
			err = s.exists() // it may yet be created
		} else if status.SendOnly && a.remote {
			err = fmt.Errorf("%s is an imported destination, which only takes sends", s.destination)
		}
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (a adapter) OpenTarget(_ context.Context, link adapters.Link) (adapters.Target, error) {
	caps, err := a.DescribeTarget(link)
	t := &target{end: a.newEnd(link, "target"), caps: caps, remote: a.remote}
	if err == nil && a.broker != nil {
		err = t.exists()
	}
	if err != nil {
		return nil, err
	}
	return t, nil
}

// exists fails for a destination that could not be sent to.
func (e *end) exists() error {
	if err := e.broker.Screen(e.destination, &message.Message{}); !errors.Is(err, queues.ErrTooLarge) {
		return err
	}
	return nil
}

func (a adapter) Forget(ctx context.Context, link adapters.Link) error {
	d, err := destinationOf(link.Endpoint)
	if err != nil {
		return err
	}
	for _, role := range []string{"source", "target"} {
		if err := a.newEnd(link, role).forget(ctx); err != nil {
			return err
		}
	}
	if !d.Topic {
		return nil
	}
	if _, err := provider.Unsubscribe(ctx, a.broker, d, link.Subscription); !errors.Is(err, queues.ErrNotFound) {
		return err
	}
	return nil
}
