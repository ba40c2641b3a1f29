package stomp

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/testing/testpeer"
	"github.com/ferry/ferry/internal/testing/testpeer/activemqpeer"
	"github.com/ferry/ferry/internal/wire/jms"
)

var single = adapters.Limit{Messages: 1, Bytes: 1 << 20}

func (r *rig) awaitArrival(s adapters.Source) {
	r.t.Helper()
	c := s.(*source).conn
	r.must(c.await(r.ctx, func() bool { return len(c.inbox.frames) > 0 }))
}

func TestAMessageThatAnotherConsumerHoldsIsReportedOnceAndNotCopied(t *testing.T) {
	const anyMessage = "JMSPriority > 0"
	for name, selector := range map[string]string{"exclusive": "", "selecting": anyMessage} {
		t.Run(name, func(t *testing.T) {
			r, queue := newRig(t), activemqpeer.Name("q")
			holder, link := r.link("queue="+queue), r.link("queue="+queue)
			holder.Selector, link.Selector = anyMessage, selector
			r.Publish(t, "/queue/"+queue, "held", "free")
			var lasting testpeer.Warnings
			link.Lasting = func(text string) func() {
				link.Warn(text)
				return lasting.While(text)
			}
			delivery := r.receive(r.source(holder), single)
			held := delivery.Messages[0].ID

			r.state = r.state[:stateHead]
			s := r.source(link)
			r.wantBodies(bodiesOf(r.take(s, ample, 1)), []string{"free"})
			for look := range 4 {
				if backlog := r.backlog(s); backlog != 1 || strings.Count(r.warned(), held) != min(look, 1) {
					t.Fatalf("at look %d the backlog is %d, and the warnings are %q", look+1, backlog, r.warned())
				}
			}
			stood := lasting.Has(held)
			r.must(delivery.Ack(r.ctx, r.mark))
			if r.takeAll(s, ample); !stood || lasting.Has(held) {
				t.Errorf("the warning stood while the message was held: %t; afterwards: %t", stood, lasting.Has(held))
			}
		})
	}
}

// takeAll is take with the engine's Check whenever the source is quiet. It ends when there is no backlog.
func (r *rig) takeAll(s adapters.Source, limit adapters.Limit) (messages []message.Message) {
	r.t.Helper()
	for {
		brief, cancel := context.WithTimeout(r.ctx, 50*time.Millisecond)
		d, err := s.Receive(brief, limit)
		cancel()
		r.must(errors.Join(err, r.ctx.Err()))
		if d.State != nil {
			r.state = d.State
		}
		if d.Ack == nil && r.backlog(s) == 0 {
			if d = r.drain(s); d.Ack == nil && r.backlog(s) == 0 {
				return messages
			}
		}
		r.ack(d)
		messages = append(messages, d.Messages...)
	}
}

func TestALateMessageIsNotGivenAgainAsACopy(t *testing.T) {
	r, queue := newRig(t), activemqpeer.Name("q")
	r.Publish(t, "/queue/"+queue, "first", "late")
	s := r.source(r.link("queue=" + queue)).(*source)
	r.take(s, adapters.Limit{Messages: 1, Bytes: 1 << 20, Ahead: 2}, 1)
	r.awaitArrival(s)
	s.line.waiting = []queued{{id: messageID(s.conn.inbox.frames[0]), untouched: true}}
	s.fetch(s.line.waiting, 1<<20)
	r.must(s.conn.await(r.ctx, s.errandDone))
	d := s.give(ample)
	r.ack(d)
	r.wantBodies(bodiesOf(append(d.Messages, r.takeAll(s, ample)...)), []string{"late"})
}

func TestASurveyThatRunsOutOfTimeKeepsWhatItHasRead(t *testing.T) {
	r, queue := newRig(t), activemqpeer.Name("q")
	r.Publish(t, "/queue/"+queue, slices.Repeat([]string{strings.Repeat("x", 10_000)}, 200)...)
	link := r.link("queue=" + queue)
	proxy := r.through(&link)
	s := r.source(link).(*source)
	proxy.Throttle(100_000)
	s.link.Timeout = 15 * time.Second
	if first, err := s.readFirst(r.ctx, jms.Untouched); err != nil || len(first) == 0 || len(first) == 200 {
		t.Errorf("it has read %d (%v)", len(first), err)
	}
}

func TestStrandedMessagesAreForwardedOnceAndInOrder(t *testing.T) {
	t.Parallel()
	r := rigOn(t, activemqpeer.Own(t))
	type run struct {
		link  adapters.Link
		state []byte
	}
	var runs []run
	for _, c := range []struct {
		queue, query, selector string
		// Up to 200, no later message shows that some are missing.
		each int
	}{{"tail", "", "", 150}, {"deep", "", "", 900}, {"selecting", "", "JMSPriority = 4", 300}, {"capped.q", "", "", 300}, {"maps", "&maps=true", "", 300}} {
		link, all, got := r.link("queue="+c.queue+c.query), numbers(3*c.each), []string(nil)
		link.Selector, r.state = c.selector, nil
		s, cut := r.source(link), link
		proxy := r.through(&cut)
		for bodies := range slices.Chunk(all, c.each) {
			got = append(got, bodiesOf(r.takeAll(s, ample))...)
			quiet, cancel := context.WithTimeout(r.ctx, 50*time.Millisecond)
			_, err := s.Receive(quiet, ample) // ends the Drain
			cancel()
			r.must(err)
			r.backlog(s)
			r.Strand(t)
			r.Publish(t, "/queue/"+c.queue, bodies...)
			r.eventually("the connection has ended", func() bool { return s.(*source).conn.failure() != nil })
			r.must(s.Close())
			// One Ferry is killed while it browses. The next is killed when it has browsed, and has taken nothing.
			s = r.source(cut)
			proxy.CutAfter(20_000)
			if d, err := s.Receive(r.ctx, ample); err == nil {
				t.Fatalf("the cut has missed: %+v", d)
			}
			r.must(s.Close())
			s = r.source(link)
			notice, err := s.Receive(r.ctx, ample)
			r.must(errors.Join(err, s.Close()))
			r.state = notice.State
			// The third is drained before the broker has delivered.
			s = r.source(link)
			notice, err = s.Receive(r.ctx, ample)
			r.must(err)
			r.ack(notice)
			if d := r.drain(s); len(notice.Messages)+len(d.Messages) > 0 || r.backlog(s) == 0 {
				t.Fatalf("%s: it has given %d and %d, and has a backlog of %d", c.queue, len(notice.Messages), len(d.Messages), r.backlog(s))
			}
		}
		r.wantBodies(append(got, bodiesOf(r.takeAll(s, ample))...), all)
		if r.must(s.Close()); r.Count(t, c.queue) < 3*149 || !strings.Contains(r.warned(), c.queue+": ActiveMQ has stranded") {
			t.Errorf("%s: the broker keeps %d, and the warnings are %q", c.queue, r.Count(t, c.queue), r.warned())
		}
		runs = append(runs, run{link, r.state})
	}

	r.Crash(t)
	for _, run := range runs {
		queue := run.link.Endpoint.Params["queue"]
		r.Publish(t, "/queue/"+queue, "new")
		r.state = run.state
		s := r.source(run.link)
		r.wantBodies(bodiesOf(r.takeAll(s, ample)), []string{"new"})
		if copied := len(s.(*source).ledger.copied); r.Count(t, queue) != 0 || copied != 0 {
			t.Errorf("%s: the broker keeps %d, and Ferry %d ids", queue, r.Count(t, queue), copied)
		}
	}
}

func TestASoundQueueIsBrowsedLittleAndNotReported(t *testing.T) {
	const checks = 5
	for name, c := range map[string]struct {
		selector  string
		published int
		expiring  bool
		prepare   func(*rig, adapters.Source)
		looks     int
	}{
		"before the first Receive": {published: 1, prepare: func(*rig, adapters.Source) {}},
		"emptied":                  {published: 1, looks: 1, prepare: func(r *rig, s adapters.Source) { r.take(s, ample, 1) }},
		"unmatched":                {published: 2, looks: 1, selector: "n = '1'", prepare: func(r *rig, s adapters.Source) { r.take(s, ample, 1) }},
		"before the ack":           {published: 1, looks: checks, prepare: func(r *rig, s adapters.Source) { r.receive(s, ample) }},
		"before the ack, expiring": {published: 1, expiring: true, prepare: func(r *rig, s adapters.Source) { r.receive(s, ample) }},
		"a full prefetch":          {published: 2, prepare: func(r *rig, s adapters.Source) { r.receive(s, single) }},
		"more has arrived": {published: 2, prepare: func(r *rig, s adapters.Source) {
			r.receive(s, adapters.Limit{Messages: 1, Bytes: 1 << 20, Ahead: 2})
			r.awaitArrival(s)
		}},
		"resizing": {published: 1, prepare: func(r *rig, s adapters.Source) {
			r.take(s, single, 1)
			_, err := s.Receive(r.ctx, ample) // the notice of a larger prefetch
			r.must(err)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			r, queue := newRig(t), activemqpeer.Name("q")
			r.PublishMany(t, "/queue/"+queue, c.published, func(i int) activemqpeer.Message {
				m := activemqpeer.Message{Body: "order", Headers: map[string]string{"n": strconv.Itoa(i)}}
				if c.expiring {
					m.Headers["expires"] = strconv.FormatInt(time.Now().Add(time.Hour).UnixMilli(), 10)
				}
				return m
			})
			link := r.link("queue=" + queue)
			link.Selector = c.selector
			s := r.source(link)
			c.prepare(r, s)
			for range checks {
				r.backlog(s)
			}
			if looks := s.(*source).lookout.looks; looks != c.looks || r.warned() != "" {
				t.Errorf("%d looks, and the warnings %q", looks, r.warned())
			}
		})
	}
}

func TestAMessageThatArrivesDuringALookIsNoSuspect(t *testing.T) {
	r, queue := newRig(t), activemqpeer.Name("q")
	r.Publish(t, "/queue/"+queue, "first")
	s := r.source(r.link("queue=" + queue)).(*source)
	r.take(s, ample, 1)
	r.Publish(t, "/queue/"+queue, "second")
	r.awaitArrival(s)
	if waits, err := s.lookForStranded(r.ctx); !waits || err != nil || s.lookout.suspect != "" {
		t.Errorf("waits is %t, the error %v, and the suspect %q", waits, err, s.lookout.suspect)
	}
}
