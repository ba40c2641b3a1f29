// Package metrics shows an instance to Prometheus.
package metrics

import (
	"runtime"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/ferry/ferry/internal/base/release"
	"github.com/ferry/ferry/internal/cluster"
	"github.com/ferry/ferry/internal/control/api"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/engine/journal"
	"github.com/ferry/ferry/internal/saf"
	"github.com/ferry/ferry/internal/store"
)

// Moment is an instance as one scrape sees it.
type Moment struct {
	api.Status
	// Room is what the store can still take, of its Quota.
	Room, Quota store.Usage
	// Expiries are those of certificates, by their keys in the config.
	Expiries map[string]time.Time
	// Latencies are those of bridges, by name.
	Latencies map[string]journal.Latency
	// Cluster is nil outside one.
	Cluster *cluster.Status
}

// New gives the metrics of the process, and of what look shows at each scrape.
func New(look func() Moment) prometheus.Gatherer {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), collector(look))
	return registry
}

type collector func() Moment

// Describe says nothing, which has the registry check each scrape by itself.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (look collector) Collect(out chan<- prometheus.Metric) {
	m, all := look(), subject{out: out, prefix: "ferry"}
	all.with("version", release.Version()).with("goversion", runtime.Version()).gauge("build_info", "1, with Ferry's version as a label.", 1)
	if letters := m.DeadLetters; !letters.CountsUnknown {
		all.gauge("dead_letters", "Dead letters in the store.", letters.Messages)
		all.gauge("dead_letters_bytes", "Size of the dead letters in the store.", letters.Bytes)
	}
	all.gauge("store_room_messages", "Messages that the store can still take.", m.Room.Messages)
	all.gauge("store_room_bytes", "Bytes that the store can still take, within its quota and its disk.", m.Room.Bytes)
	all.gauge("store_quota_messages", "The instance's quota of messages.", m.Quota.Messages)
	all.gauge("store_quota_bytes", "The instance's quota of bytes.", m.Quota.Bytes)
	for key, end := range m.Expiries {
		all.with("key", key).gauge("certificate_expiry_timestamp_seconds", "When the certificate under this key of the config ends, or one in its chain.", end.Unix())
	}
	if c := m.Cluster; c != nil {
		all.flag("cluster_database_up", "1 while this member can use the database.", c.Trouble == "")
		all.gauge("cluster_warnings", "Things that need an operator, such as work with no member and configs that disagree.", int64(len(c.Warnings)))
		for _, member := range c.Members {
			all.with("member", member.Name).flag("cluster_member_up", "1 while the member's lease holds, as this member sees it.", member.State == "up")
		}
	}
	for _, b := range m.Bridges.Bridges {
		all.of("bridge", b.Name).bridge(b.Status)
		all.of("bridge", b.Name).latency(m.Latencies[b.Name])
		if !b.SourceBacklogUnknown {
			all.of("bridge", b.Name).gauge("source_backlog_shared_messages", "Those of the source backlog that another bridge counts too.", b.SourceBacklogShared)
		}
	}
	for _, d := range m.Imported.Imported {
		all.of("saf", d.Name).imported(d)
	}
	for _, q := range m.Queues.Queues {
		all.of("queue", q.Name).destination(q.Destination)
		all.of("queue", q.Name).backlog(q.Backlog)
	}
	for _, t := range m.Topics.Topics {
		all.of("topic", t.Name).destination(t.Destination)
		for _, s := range t.Subscriptions.Subscriptions {
			all.with("topic", t.Name).of("subscription", s.Name).backlog(s.Backlog)
		}
	}
}

// subject is what some metrics are about: the start of their names, and their labels.
type subject struct {
	out           chan<- prometheus.Metric
	prefix        string
	names, values []string
}

func (s subject) of(kind, name string) subject {
	s.prefix += "_" + kind
	return s.with(kind, name)
}

func (s subject) with(label, value string) subject {
	n := len(s.names)
	s.names, s.values = append(s.names[:n:n], label), append(s.values[:n:n], strings.ToValidUTF8(value, "\uFFFD"))
	return s
}

func (s subject) emit(kind prometheus.ValueType, name, help string, value float64) {
	s.out <- prometheus.MustNewConstMetric(prometheus.NewDesc(s.prefix+"_"+name, help, s.names, nil), kind, value, s.values...)
}

func (s subject) gauge(name, help string, value int64) {
	s.emit(prometheus.GaugeValue, name, help, float64(value))
}

func (s subject) counter(what, help string, value int64) {
	s.emit(prometheus.CounterValue, what+"_messages_total", help, float64(value))
}

func (s subject) flag(name, help string, holds bool) {
	var value int64
	if holds {
		value = 1
	}
	s.gauge(name, help, value)
}

func (s subject) age(name, help, age string) {
	d, _ := time.ParseDuration(age) // zero for none
	s.emit(prometheus.GaugeValue, name, help, d.Seconds())
}

var (
	bridgeStates = []engine.State{
		engine.Stopped, engine.Connecting, engine.Forwarding, engine.Blocked, engine.InDoubt, engine.Failed, engine.Standby, engine.Orphaned,
	}
	destinationStates = []api.State{api.Unavailable, api.Damaged, api.Orphaned, api.Full, api.Congested, api.Paused, api.Open}
)

func states[S ~string](s subject, all []S, now S) {
	for _, state := range all {
		s.with("state", string(state)).flag("state", "1 for the state that it is in, and 0 for the others.", state == now)
	}
}

func (s subject) bridge(b engine.Status) {
	states(s, bridgeStates, b.State)
	s.with("qos", b.QoS.String()).gauge("info", "1, with the level that holds as a label.", 1)
	if !b.SourceBacklogUnknown {
		s.gauge("source_backlog_messages", "Messages that wait at the source. Absent while that is not known.", b.SourceBacklog)
	}
	if b.BooksUnknown {
		return
	}
	s.flag("in_doubt", "1 while an operator has a decision to make, even if it is stopped.", b.Doubt != nil)
	s.counter("received", "Messages taken from the source.", b.Received)
	s.counter("forwarded", "Messages that the target has.", b.Forwarded)
	s.counter("filtered", "Messages that the selector did not match.", b.Filtered)
	s.counter("looped", "Messages that had already been at the target.", b.Looped)
	s.counter("expired", "Messages that expired and were discarded.", b.Expired)
	s.counter("dead_lettered", "Messages that became dead letters.", b.DeadLettered)
	s.counter("unconfirmed", "Messages sent at most once, with no answer.", b.Unconfirmed)
	s.gauge("pending_messages", "Messages taken and not yet handed over.", b.Pending)
	s.age("oldest_pending_age_seconds", "Age of the oldest pending message, or 0.", b.OldestPendingAge)
	var warned int64
	for _, w := range b.Warnings {
		warned = max(warned, w.At.Unix())
	}
	s.gauge("last_warning_timestamp_seconds", "When it last warned of a gap, a break in order or the like, or 0.", warned)
}

func (s subject) imported(d saf.Status) {
	if s.bridge(d.Status); d.BooksUnknown {
		return
	}
	s.gauge("pending_bytes", "Size of the pending messages.", d.PendingBytes)
	s.quota(d.QuotaMessages, d.QuotaBytes)
	s.paused("incoming", d.IncomingPaused)
	s.paused("forwarding", d.ForwardingPaused)
}

func (s subject) destination(d api.Destination) {
	states(s, destinationStates, d.State)
	s.gauge("waiting_sends", "Sends that wait for room.", int64(d.WaitingSends))
	s.paused("incoming", d.IncomingPaused)
	s.paused("outgoing", d.OutgoingPaused)
}

func (s subject) backlog(b api.Backlog) {
	s.gauge("messages", "Messages held, in flight or delayed too.", b.Messages)
	s.gauge("bytes", "Size of the messages held.", b.Bytes)
	s.gauge("in_flight_messages", "Messages delivered and not yet settled.", int64(b.InFlight))
	s.gauge("consumers", "Consumers that are attached.", int64(b.Consumers))
	s.age("oldest_age_seconds", "Age of the oldest message, or 0.", b.OldestAge)
	s.quota(b.QuotaMessages, b.QuotaBytes)
	s.counter("received", "Messages stored.", b.Received)
	s.counter("acknowledged", "Messages that a consumer acknowledged.", b.Acknowledged)
	s.counter("expired", "Messages that expired.", b.Expired)
	s.counter("failed", "Messages that passed the redelivery limit, or were damaged.", b.Failed)
	s.counter("dropped", "Messages that were purged, or made way for newer ones.", b.Dropped)
	s.counter("moved", "Messages that an operator moved.", b.Moved)
}

func (s subject) quota(messages, bytes int64) {
	s.gauge("quota_messages", "The most messages that it may hold.", messages)
	s.gauge("quota_bytes", "The most bytes that it may hold.", bytes)
}

func (s subject) paused(side string, paused bool) {
	s.with("side", side).flag("paused", "1 while this side is paused.", paused)
}
