package natspeer

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
)

// Consumers gives the names of the stream's consumers. A cluster's leader answers for them, and it may
// learn of a new stream later than the replicas do.
func (s *Stream) Consumers(t testing.TB) (names []string) {
	t.Helper()
	stream := s.Handle(t)
	retry(t, "the consumers of "+s.Name, func(ctx context.Context) error {
		names = nil
		list := stream.ConsumerNames(ctx)
		for name := range list.Name() {
			names = append(names, name)
		}
		return list.Err()
	})
	return names
}

// AwaitConsumers returns once the replicas of an interest stream have the same consumers.
// One that has not yet heard of the first drops what is published.
func (s *Stream) AwaitConsumers(t testing.TB) {
	t.Helper()
	if s.config.Retention != jetstream.InterestPolicy || s.config.Replicas < len(s.peer.servers) {
		return
	}
	retry(t, "the replicas to agree on their consumers", s.ConsumersAgree)
}

// ConsumersAgree gives an error unless every running server has the same consumers of the stream.
func (s *Stream) ConsumersAgree(ctx context.Context) (err error) {
	var lists [][]string
	for i, running := range s.peer.servers {
		report := new(server.JSInfo)
		switch {
		case running != nil:
			report, err = running.Jsz(&server.JSzOptions{Accounts: true, Streams: true, Consumer: true})
		case s.peer.options.Apart && !s.peer.processes[i].HasEnded():
			err = s.peer.monitor(ctx, i, "/jsz?accounts=true&streams=true&consumers=true", report)
		default:
			continue
		}
		if err != nil {
			return err
		}
		lists = append(lists, s.consumersIn(report))
	}
	if len(slices.CompactFunc(slices.Clone(lists), slices.Equal)) > 1 {
		return fmt.Errorf("they have %q", lists)
	}
	return nil
}

func (s *Stream) consumersIn(report *server.JSInfo) (names []string) {
	for _, account := range report.AccountDetails {
		for _, stream := range account.Streams {
			for _, consumer := range stream.Consumer {
				if stream.Name == s.Name {
					names = append(names, consumer.Name)
				}
			}
		}
	}
	slices.Sort(names)
	return names
}
