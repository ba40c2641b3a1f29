package control

import (
	"cmp"
	"slices"
	"time"

	"github.com/ferry/ferry/internal/base/failure"
	"github.com/ferry/ferry/internal/control/api"
	"github.com/ferry/ferry/internal/queues"
)

// Status describes all that the instance or its cluster has.
func (s *Service) Status() api.Status {
	status := s.statusOf(s.allForwarders())
	if status.Queues, status.Topics = s.Destinations(); s.Cluster != nil {
		whole := s.Cluster.Status()
		status.Trouble, status.Warnings = whole.Trouble, whole.Warnings
	}
	return status
}

// HeldStatus is Status for what this process runs, so that sums over a cluster's members are right.
func (s *Service) HeldStatus() api.Status {
	status := s.statusOf(s.heldForwarders())
	if s.Cluster != nil {
		status.Queues, status.Topics = s.sort(s.Cluster.HeldStatuses())
	} else {
		status.Queues, status.Topics = s.Destinations()
	}
	return status
}

func (s *Service) statusOf(f forwarders) api.Status {
	s.Roster.CountSources(f.Bridges)
	return api.Status{
		Instance: s.DB.Name(), Bridges: api.Bridges{Bridges: f.Bridges}, Imported: api.Imported{Imported: s.wholes(f.Imported)},
		DeadLetters: api.LetterCount{Amount: api.Amount(s.DB.Letters()), CountsUnknown: s.Trouble() != nil},
	}
}

// Destinations describes every queue and topic, by name.
func (s *Service) Destinations() (api.Queues, api.Topics) {
	known, unavailable := s.Broker.Census()
	all, topics := s.sort(known)
	moreQueues, moreTopics := s.sort(unavailable)
	for _, q := range moreQueues.Queues {
		q.State, q.CountsUnknown = api.Unavailable, true
		all.Queues = append(all.Queues, q)
	}
	for _, t := range moreTopics.Topics {
		t.State, t.CountsUnknown = api.Unavailable, true
		topics.Topics = append(topics.Topics, t)
	}
	slices.SortFunc(all.Queues, func(a, b api.Queue) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(topics.Topics, func(a, b api.Topic) int { return cmp.Compare(a.Name, b.Name) })
	return all, topics
}

func (s *Service) sort(destinations []queues.Status) (api.Queues, api.Topics) {
	queues, topics, readers := []api.Queue{}, []api.Topic{}, s.Roster.Readers()
	for _, d := range destinations {
		if d.Destination.Topic {
			topics = append(topics, topicOf(d, readers))
		} else if !s.isImported(d) {
			queues = append(queues, queueOf(d))
		}
	}
	return api.Queues{Queues: queues}, api.Topics{Topics: topics}
}

// isImported also knows one that has left the config.
func (s *Service) isImported(d queues.Status) bool {
	if d.Destination.Topic || !d.Orphaned {
		return d.SendOnly
	}
	_, err := s.ImportedNamed(d.Destination.Name)
	return err == nil
}

// Find refuses an imported destination, whose queue has only some of its messages.
func (s *Service) Find(name queues.Destination) (queues.Status, error) {
	status, err := s.Broker.Status(name)
	if err == nil && s.isImported(status) {
		err = failure.Of(queues.ErrInUse, `%q is an imported destination; use "ferry saf", or the routes under /v1/saf`, name.Name)
	}
	return status, err
}

// Queue describes one.
func (s *Service) Queue(name queues.Destination) (api.Queue, error) {
	status, err := s.Find(name)
	return queueOf(status), err
}

// Topic describes one.
func (s *Service) Topic(name queues.Destination) (api.Topic, error) {
	status, err := s.Find(name)
	return topicOf(status, s.Roster.Readers()), err
}

// Subscriptions describes those of every topic.
func (s *Service) Subscriptions() (api.Subscriptions, error) {
	all := []api.Subscription{}
	_, topics := s.Destinations()
	for _, topic := range topics.Topics {
		if topic.State == api.Unavailable {
			return api.Subscriptions{}, failure.Of(queues.ErrClosed, "no member answers for topic %q, so the list would not be whole; see ferry cluster status", topic.Name)
		}
		all = append(all, topic.Subscriptions.Subscriptions...)
	}
	return api.Subscriptions{Subscriptions: all}, nil
}

// Subscription describes one.
func (s *Service) Subscription(topic, name string) (api.Subscription, error) {
	t, err := s.Topic(queues.Topic(topic))
	for _, subscription := range t.Subscriptions.Subscriptions {
		if subscription.Name == name {
			return subscription, nil
		}
	}
	return api.Subscription{}, cmp.Or(err, failure.Of(queues.ErrNotFound, "topic %q has no subscription %.80q", topic, name))
}

func queueOf(s queues.Status) api.Queue {
	q := api.Queue{Destination: commonOf(s)}
	if len(s.Backlogs) > 0 {
		q.Backlog = backlogOf(s.Backlogs[0])
	}
	return q
}

func topicOf(s queues.Status, readers map[queues.Selection]string) api.Topic {
	all := make([]api.Subscription, len(s.Backlogs))
	for i, b := range s.Backlogs {
		all[i] = subscriptionOf(s.Destination.Name, b)
		all[i].Bridge = readers[queues.Selection{From: s.Destination, Subscription: b.Subscription}]
	}
	return api.Topic{Destination: commonOf(s), Subscriptions: api.Subscriptions{Subscriptions: all}}
}

func subscriptionOf(topic string, b queues.Backlog) api.Subscription {
	return api.Subscription{Topic: topic, Name: b.Subscription, Selector: b.Selector, Durable: b.Durable, Backlog: backlogOf(b)}
}

func commonOf(s queues.Status) api.Destination {
	return api.Destination{
		Name: s.Destination.Name, State: stateOf(s), IncomingPaused: s.Paused.Incoming, OutgoingPaused: s.Paused.Outgoing,
		WaitingSends: s.WaitingSends, FlowLimit: s.FlowLimit,
	}
}

func stateOf(s queues.Status) api.State {
	full := func(b queues.Backlog) bool { return b.Messages >= b.QuotaMessages || b.Bytes >= b.QuotaBytes }
	switch {
	case slices.ContainsFunc(s.Backlogs, func(b queues.Backlog) bool { return b.Damaged }):
		return api.Damaged
	case s.Orphaned:
		return api.Orphaned
	case s.WaitingSends > 0 || slices.ContainsFunc(s.Backlogs, full):
		return api.Full
	case slices.ContainsFunc(s.Backlogs, func(b queues.Backlog) bool { return b.Congested }):
		return api.Congested
	case s.Paused != queues.Pause{}:
		return api.Paused
	}
	return api.Open
}

func backlogOf(b queues.Backlog) api.Backlog {
	var age time.Duration
	if !b.Oldest.IsZero() {
		age = max(0, time.Since(b.Oldest)).Round(time.Millisecond)
	}
	return api.Backlog{
		Messages: b.Messages, Bytes: b.Bytes, InFlight: b.InFlight, Consumers: b.Consumers, OldestAge: age.String(),
		QuotaMessages: b.QuotaMessages, QuotaBytes: b.QuotaBytes, Books: b.Books,
	}
}
