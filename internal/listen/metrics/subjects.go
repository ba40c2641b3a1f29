package metrics

import (
	"github.com/ferry/ferry/internal/control/api"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/saf"
)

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
