package server

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/ferry/ferry/broker"
	"github.com/ferry/ferry/internal/api"
)

func (c *call) status() (api.Status, error) {
	status := c.statusOf(c.allForwarders())
	status.Queues, status.Topics = c.destinations()
	if c.parts.Cluster != nil {
		whole := c.parts.Cluster.Status()
		status.Trouble, status.Warnings = whole.Trouble, whole.Warnings
	}
	return status, nil
}

func (s *Server) statusOf(f forwarders) api.Status {
	s.parts.Roster.CountSources(f.Bridges.Bridges)
	letters := api.LetterCount{Amount: api.Amount(s.db.Letters()), CountsUnknown: s.parts.Cluster != nil && s.parts.Cluster.Trouble() != nil}
	return api.Status{Instance: s.db.Name(), Bridges: f.Bridges, Imported: s.wholes(f.Imported), DeadLetters: letters}
}

func (c *call) listQueues() (api.Queues, error) {
	queues, _ := c.destinations()
	return queues, nil
}

func (c *call) listTopics() (api.Topics, error) {
	_, topics := c.destinations()
	return topics, nil
}

func (c *call) destinations() (api.Queues, api.Topics) {
	if c.parts.Cluster == nil {
		return c.sort(c.parts.Broker.Statuses())
	}
	known, unavailable := c.parts.Cluster.Statuses()
	queues, topics := c.sort(known)
	moreQueues, moreTopics := c.sort(unavailable)
	for _, q := range moreQueues.Queues {
		q.State, q.CountsUnknown = api.Unavailable, true
		queues.Queues = append(queues.Queues, q)
	}
	for _, t := range moreTopics.Topics {
		t.State, t.CountsUnknown = api.Unavailable, true
		topics.Topics = append(topics.Topics, t)
	}
	slices.SortFunc(queues.Queues, func(a, b api.Queue) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(topics.Topics, func(a, b api.Topic) int { return cmp.Compare(a.Name, b.Name) })
	return queues, topics
}

func (s *Server) sort(destinations []broker.Status) (api.Queues, api.Topics) {
	queues, topics, readers := []api.Queue{}, []api.Topic{}, s.parts.Roster.Readers()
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
func (s *Server) isImported(d broker.Status) bool {
	if d.Destination.Topic || !d.Orphaned {
		return d.SendOnly
	}
	_, err := s.importedStatus(d.Destination.Name)
	return err == nil
}

// findDestination refuses an imported destination, whose queue has only some of
// its messages.
func (c *call) findDestination() (broker.Status, error) {
	s, err := c.parts.Broker.Status(c.destination())
	if err == nil && c.isImported(s) {
		err = refuse(http.StatusConflict, `%q is an imported destination; use "ferry saf", or the routes under /v1/saf`, s.Destination.Name)
	}
	return s, err
}

func (c *call) showQueue() (api.Queue, error) {
	s, err := c.findDestination()
	return queueOf(s), err
}

func (c *call) showTopic() (api.Topic, error) {
	s, err := c.findDestination()
	return topicOf(s, c.parts.Roster.Readers()), err
}

func (c *call) listSubscriptions() (api.Subscriptions, error) {
	if name := c.destination(); name.Topic {
		s, err := c.parts.Broker.Status(name)
		return topicOf(s, c.parts.Roster.Readers()).Subscriptions, err
	}
	all := []api.Subscription{}
	_, topics := c.destinations()
	for _, topic := range topics.Topics {
		if topic.State == api.Unavailable {
			return api.Subscriptions{}, refuse(http.StatusServiceUnavailable, "no member answers for topic %q, so the list would not be whole; see ferry cluster status", topic.Name)
		}
		all = append(all, topic.Subscriptions.Subscriptions...)
	}
	return api.Subscriptions{Subscriptions: all}, nil
}

func (c *call) showSubscription() (api.Subscription, error) {
	return c.findSubscription(c.r.PathValue("topic"), c.r.PathValue("subscription"))
}

func (c *call) findSubscription(topic, name string) (api.Subscription, error) {
	s, err := c.parts.Broker.Status(broker.Topic(topic))
	if err != nil {
		return api.Subscription{}, err
	}
	i := slices.IndexFunc(s.Backlogs, func(b broker.Backlog) bool { return b.Subscription == name })
	if i < 0 {
		return api.Subscription{}, refuse(http.StatusNotFound, "topic %q has no subscription %.80q", topic, name)
	}
	return topicOf(s, c.parts.Roster.Readers()).Subscriptions.Subscriptions[i], nil
}

func queueOf(s broker.Status) api.Queue {
	q := api.Queue{Destination: destinationOf(s)}
	if len(s.Backlogs) > 0 {
		q.Backlog = backlogOf(s.Backlogs[0])
	}
	return q
}

func topicOf(s broker.Status, readers map[broker.Selection]string) api.Topic {
	all := make([]api.Subscription, len(s.Backlogs))
	for i, b := range s.Backlogs {
		all[i] = subscriptionOf(s.Destination.Name, b)
		all[i].Bridge = readers[broker.Selection{From: s.Destination, Subscription: b.Subscription}]
	}
	return api.Topic{Destination: destinationOf(s), Subscriptions: api.Subscriptions{Subscriptions: all}}
}

func subscriptionOf(topic string, b broker.Backlog) api.Subscription {
	return api.Subscription{Topic: topic, Name: b.Subscription, Selector: b.Selector, Durable: b.Durable, Backlog: backlogOf(b)}
}

func destinationOf(s broker.Status) api.Destination {
	return api.Destination{
		Name: s.Destination.Name, State: stateOf(s), IncomingPaused: s.Paused.Incoming, OutgoingPaused: s.Paused.Outgoing,
		WaitingSends: s.WaitingSends, FlowLimit: s.FlowLimit,
	}
}

func stateOf(s broker.Status) api.State {
	full := func(b broker.Backlog) bool { return b.Messages >= b.QuotaMessages || b.Bytes >= b.QuotaBytes }
	switch {
	case slices.ContainsFunc(s.Backlogs, func(b broker.Backlog) bool { return b.Damaged }):
		return api.Damaged
	case s.Orphaned:
		return api.Orphaned
	case s.WaitingSends > 0 || slices.ContainsFunc(s.Backlogs, full):
		return api.Full
	case slices.ContainsFunc(s.Backlogs, func(b broker.Backlog) bool { return b.Congested }):
		return api.Congested
	case s.Paused != broker.Pause{}:
		return api.Paused
	}
	return api.Open
}

func backlogOf(b broker.Backlog) api.Backlog {
	var age time.Duration
	if !b.Oldest.IsZero() {
		age = max(0, time.Since(b.Oldest)).Round(time.Millisecond)
	}
	return api.Backlog{
		Messages: b.Messages, Bytes: b.Bytes, InFlight: b.InFlight, Consumers: b.Consumers, OldestAge: age.String(),
		QuotaMessages: b.QuotaMessages, QuotaBytes: b.QuotaBytes, Books: b.Books,
	}
}
