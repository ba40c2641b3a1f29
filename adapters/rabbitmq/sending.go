package rabbitmq

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ferry/ferry/adapters"
)

// again is a fault that the next connection gets round, so that waiting out the
// reconnect delay would gain nothing.
type again struct{ error }

func (a again) Unwrap() []error { return []error{a.error, adapters.ErrSplit} }

// sending is one call of Send. Its results start as TryLater, and each turns
// Unknown just before its item is published.
type sending struct {
	*target
	items   []adapters.Item
	results []adapters.Result
	err     error
	// before is the serial number of the message before the first.
	before int64
	// alone says that no other Send was in flight when this one began.
	alone bool
	// changed says that it added to the history.
	changed bool
	unwatch func() bool
}

func (t *target) begin(ctx context.Context, items []adapters.Item) *sending {
	s := &sending{
		target: t, items: items, before: t.progress.sent.Load(), unwatch: func() bool { return false },
		results: slices.Repeat([]adapters.Result{{Outcome: adapters.TryLater}}, len(items)),
	}
	t.mu.Lock()
	t.inFlight++
	s.alone = t.inFlight == 1
	t.mu.Unlock()
	if s.err = cmp.Or(t.obstacle(), t.ch.broken(), t.lock.check(), ctx.Err()); s.err == nil {
		s.unwatch = t.conn.watch(ctx)
	}
	return s
}

// obstacle says why the next message must not be published, or gives nil.
func (t *target) obstacle() error {
	if alarm := t.conn.alarm.Load(); alarm != nil {
		return alarmError(*alarm)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.halted
}

func (t *target) halt(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.halted = cmp.Or(t.halted, err)
}

// fail keeps the first error, and stops whatever would follow.
func (s *sending) fail(err error) {
	s.err = cmp.Or(s.err, err)
	s.halt(err)
}

func (s *sending) remember(fact *bool, holds bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.changed = s.changed || *fact != holds
	*fact = holds
}

// refuseReturned settles the items that the exchange could not route.
func (s *sending) refuseReturned(r *returns) {
	if r == nil {
		return
	}
	for _, serial := range r.take(s.before, s.before+int64(len(s.items))) {
		i := serial - s.before - 1
		key := s.routingKey(s.items[i].Message)
		s.results[i] = adapters.Result{Outcome: adapters.Refused, Reason: fmt.Sprintf("RabbitMQ %s has no binding for the routing key %q", s.place, key)}
		s.mu.Lock()
		s.changed = s.history.noteRoute(key, false) || s.changed
		s.mu.Unlock()
	}
}

// tooLarge is how RabbitMQ objects to a body. No client can ask for the limit.
var tooLarge = regexp.MustCompile(`message size (\d+) is larger than`)

// blame works out what it can from the reason why the broker closed the channel.
// The broker ignores everything that follows the method which it objects to.
func (s *sending) blame(closed error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	alone := s.alone && s.inFlight == 1
	culprit, ignoredFrom := -1, len(s.items)
	switch size := tooLarge.FindStringSubmatch(closed.Error()); {
	case s.cutOff:
		ignoredFrom = 0
	case hasCode(closed, notFound) && alone && !s.place.isExchange():
		// Only the look at the queue, before the first message, can fail so.
		ignoredFrom = 0
	case hasCode(closed, accessRefused) && strings.Contains(closed.Error(), "access to exchange") &&
		s.before == 0 && s.results[0].Outcome == adapters.Unknown:
		// The connection's first message was forbidden. Rights on a topic differ
		// from one message to the next, and have other words.
		ignoredFrom = 0
	case !hasCode(closed, objection):
	case size != nil:
		least, _ := strconv.Atoi(size[1])
		culprit = slices.IndexFunc(s.items, func(item adapters.Item) bool { return len(item.Message.Body) >= least })
	case alone && len(s.items) == 1:
		culprit = 0
	}
	if hasCode(closed, objection) {
		closed = again{closed}
	}
	if culprit >= 0 {
		s.results[culprit] = adapters.Result{Outcome: adapters.Refused, Reason: closed.Error()}
		ignoredFrom = culprit + 1
	}
	s.cutOff = s.cutOff || culprit >= 0 || ignoredFrom == 0
	for i := ignoredFrom; i < len(s.items); i++ {
		s.results[i].Outcome = adapters.TryLater
	}
	s.err, s.halted = cmp.Or(s.err, closed), cmp.Or(s.halted, closed)
}

func (s *sending) report() adapters.Report {
	s.unwatch()
	if s.err != nil {
		s.halt(s.err)
	}
	if s.transacts() {
		s.noteRoutes()
	}
	if s.canary != nil && s.drainedWithLeader() {
		s.canary.health.CompareAndSwap(int32(sound), int32(stalled))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inFlight--
	if s.err != nil && s.canary != nil {
		s.history.Health, s.changed = health(s.canary.health.Load()), true
	}
	report := adapters.Report{Results: s.results, Err: s.place.explain(s.err)}
	if s.changed {
		report.State = encodeState(s.history)
	}
	return report
}
