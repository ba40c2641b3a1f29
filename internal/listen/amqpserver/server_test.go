package amqpserver

import (
	"errors"
	"strings"
	"testing"
	"time"

	goamqp "github.com/Azure/go-amqp"

	"github.com/ferry/ferry/internal/base/budget"
	"github.com/ferry/ferry/internal/wire/amqp"
)

func TestEachOutcomeHasItsEffect(t *testing.T) {
	f := start(t)
	s := f.session(f.connect(&goamqp.ConnOptions{SASLType: goamqp.SASLTypeAnonymous()}))
	f.send(s, "q", "1", "2")
	r := f.receiver(s, "queue:q", &goamqp.ReceiverOptions{SettlementMode: goamqp.ReceiverSettleModeSecond.Ptr(), Credit: -1})
	pull := func(body string, earlier uint32) *goamqp.Message {
		must(t, r.IssueCredit(1))
		return f.expect(r, body, earlier)
	}
	must(t, r.ReleaseMessage(f.ctx, pull("1", 0)))
	must(t, r.ModifyMessage(f.ctx, pull("1", 0), &goamqp.ModifyMessageOptions{DeliveryFailed: true}))
	must(t, r.RejectMessage(f.ctx, pull("1", 1), nil))
	f.expectStored("2")
	if letters := f.deadLetters(); len(letters) != 1 || !strings.Contains(letters[0], "has rejected it") {
		t.Errorf("the dead letters are %q", letters)
	}
	pull("2", 0)
	must(t, r.Close(f.ctx)) // this client may have seen what it leaves
	r = f.receiver(s, "q", &goamqp.ReceiverOptions{SettlementMode: goamqp.ReceiverSettleModeSecond.Ptr(), Credit: -1})
	must(t, r.AcceptMessage(f.ctx, pull("2", 1)))
	f.expectStored()
}

func TestMessagesLargerThanFramesAndTheBudgetPass(t *testing.T) {
	f, large := start(t, func(s *setup) { s.budget = budget.New(1 << 20) }), strings.Repeat("0123456789", 300_000)
	s := f.session(f.connect(&goamqp.ConnOptions{MaxFrameSize: 4096}))
	r := f.receiver(s, "topic:t", nil)
	f.send(s, "t", large, "small", large) // the topic exists by now, and no queue of that name
	for _, body := range []string{large, "small", large} {
		must(t, r.AcceptMessage(f.ctx, f.expect(r, body, 0)))
	}
}

func TestSendsThatWaitForRoomHoldUpNoOtherSession(t *testing.T) {
	f, large := start(t, func(s *setup) { s.queue.Quota.Messages, s.queue.SendTimeout = 1, 2*patience }), strings.Repeat("x", 200<<10)
	conn := f.connect(nil)
	sender, err := f.session(conn).NewSender(f.ctx, "q", nil)
	must(t, err)
	for range 4 {
		_, err := sender.SendWithReceipt(f.ctx, goamqp.NewMessage([]byte(large)), nil)
		must(t, err)
	}
	r := f.receiver(f.session(conn), "q", nil)
	for range 4 {
		must(t, r.AcceptMessage(f.ctx, f.expect(r, large, 0)))
	}
}

func TestNothingPassesARefusedSendThatTakesNoAnswer(t *testing.T) {
	f := start(t)
	p := f.dial(100)
	p.post(toQ)
	for _, payload := range [][]byte{data("1"), {0x40}, data("3")} {
		p.transfer(amqp.Transfer{Settled: true}, payload)
	}
	expectCause(t, next[*amqp.Detach](p).Error, "not a section")
	p.post(&amqp.Close{})
	next[*amqp.Close](p)
	f.expectStored("1")
}

func TestATransactionThatHasLostAPartDoesNotCommit(t *testing.T) {
	for name, lose := range map[string]func(p *peer, within *amqp.TransactionalState){
		"a refused send": func(p *peer, within *amqp.TransactionalState) { p.transfer(amqp.Transfer{State: within}, []byte{0x40}) },
		"an unfinished send": func(p *peer, within *amqp.TransactionalState) {
			p.transfer(amqp.Transfer{State: within, More: true}, data("2"))
		},
		"a send behind a refusal": func(p *peer, within *amqp.TransactionalState) {
			p.transfer(amqp.Transfer{Settled: true}, []byte{0x40})
			p.transfer(amqp.Transfer{State: within}, data("2"))
		},
		"an acknowledgement after its link": func(p *peer, within *amqp.TransactionalState) {
			p.receive(2, "in", amqp.Unsettled, 100)
			id := *next[*amqp.Transfer](p).DeliveryID
			p.post(&amqp.Detach{Handle: 2}, &amqp.Disposition{Receiver: true, First: id, Settled: true, State: &amqp.TransactionalState{Transaction: within.Transaction, Outcome: &amqp.Accepted{}}})
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t)
			f.send(f.session(f.connect(nil)), "in", "m")
			p := f.dial(100)
			p.post(toQ, &amqp.Attach{Name: "c", Handle: 1, Target: &amqp.Coordinator{}})
			p.transfer(amqp.Transfer{Handle: 1}, control(&amqp.Declare{}))
			within := &amqp.TransactionalState{Transaction: next[*amqp.Disposition](p).State.(*amqp.Declared).Transaction}
			p.transfer(amqp.Transfer{State: within}, data("1"))
			lose(p, within)
			p.transfer(amqp.Transfer{Handle: 1}, control(&amqp.Discharge{Transaction: within.Transaction}))
			answer := next[*amqp.Disposition](p)
			for answer.First != p.sent-1 {
				answer = next[*amqp.Disposition](p)
			}
			expectCause(t, answer.State.(*amqp.Rejected).Error, "rolled back")
			f.expectStored()
		})
	}
}

// control is a message whose value is c.
func control(c amqp.Composite) []byte { return amqp.EncodeControl(c)[0] }

func TestAnAcknowledgementInAnotherSessionsTransactionEndsTheConnection(t *testing.T) {
	f := start(t)
	f.send(f.session(f.connect(nil)), "queue://q", "m")
	p := f.dial(100)
	p.receive(0, "q", amqp.Unsettled, 100)
	id := *next[*amqp.Transfer](p).DeliveryID
	declare := control(&amqp.Declare{})
	p.raw(amqp.AppendFrame(amqp.AppendFrame(nil, 1, &amqp.Begin{}, 0), 1, &amqp.Attach{Name: "c", Target: &amqp.Coordinator{}}, 0))
	p.raw(append(amqp.AppendFrame(nil, 1, &amqp.Transfer{DeliveryID: new(uint32)}, len(declare)), declare...))
	within := &amqp.TransactionalState{Transaction: next[*amqp.Disposition](p).State.(*amqp.Declared).Transaction, Outcome: &amqp.Accepted{}}
	p.post(&amqp.Disposition{Receiver: true, First: id, Settled: true, State: within})
	expectCause(t, next[*amqp.Close](p).Error, "in the session that uses it")
	f.expectStored("m")
}

func TestClosingADurableLinkKeepsItsSubscription(t *testing.T) {
	f := start(t)
	s := f.session(f.connect(&goamqp.ConnOptions{ContainerID: "app"}))
	durable := &goamqp.ReceiverOptions{Name: "s", SourceDurability: goamqp.DurabilityUnsettledState}
	must(t, f.receiver(s, "topic:news", durable).Close(f.ctx))
	f.send(s, "topic:news", "kept")
	f.expect(f.receiver(s, "topic:news", durable), "kept", 0)
}

func TestAnAbortedOrUnfinishedDeliveryStoresNothing(t *testing.T) {
	f := start(t)
	p := f.dial(100)
	p.post(toQ)
	p.transfer(amqp.Transfer{More: true}, data("aborted"))
	p.transfer(amqp.Transfer{Aborted: true}, nil)
	p.transfer(amqp.Transfer{}, data("whole"))
	p.transfer(amqp.Transfer{More: true}, data("unfinished"))
	p.post(&amqp.Close{})
	next[*amqp.Close](p)
	f.expectStored("whole")
}

func TestDeliveryKeepsToTheWindowAndALinkCanLeaveWhileItIsShut(t *testing.T) {
	for _, settles := range []uint8{amqp.Unsettled, amqp.Presettled} {
		f := start(t)
		s := f.session(f.connect(nil))
		f.send(s, "q", "1", "2", "3")
		p := f.dial(1)
		p.receive(0, "q", settles, 1)
		next[*amqp.Transfer](p)
		p.post(&amqp.Detach{})
		if frame, err := amqp.ReadFrame(p.conn, maxFrame); err != nil || amqp.Name(frame.Body) != "detach" {
			t.Fatalf("got %+v (%v)", frame.Body, err)
		}
		r := f.receiver(s, "q", &goamqp.ReceiverOptions{Credit: 3})
		if settles == amqp.Unsettled {
			f.expect(r, "1", 1)
		}
		f.expect(r, "2", 0)
		f.expect(r, "3", 0)
	}
}

func TestAClientThatKeepsItsWindowShutStarvesNoOther(t *testing.T) {
	f, large := start(t, func(s *setup) { s.budget, s.Stall = budget.New(1<<20), 100*time.Millisecond }), strings.Repeat("x", 700<<10)
	s := f.session(f.connect(nil))
	f.send(s, "in", large)
	f.send(s, "q", large)
	p := f.dial(1)
	p.receive(0, "in", amqp.Unsettled, 1)
	next[*amqp.Transfer](p)
	p.post(&amqp.Flow{IncomingWindow: 1, Echo: true}) // whose answer is no sign of progress
	next[*amqp.Flow](p)
	f.expect(f.receiver(s, "q", nil), large, 0)
	expectCause(t, next[*amqp.Close](p).Error, "has stopped reading")
}

func TestALostConnectionDoesNotWaitForRoom(t *testing.T) {
	f := start(t, func(s *setup) { s.queue.Quota.Messages, s.queue.SendTimeout = 1, 2*patience })
	s := f.session(f.connect(nil))
	f.send(s, "q", "held")
	p := f.dial(100)
	p.receive(1, "q", amqp.Unsettled, 100)
	next[*amqp.Transfer](p)
	p.post(toQ)
	next[*amqp.Flow](p)
	p.transfer(amqp.Transfer{}, data("waits"))
	must(t, p.conn.Close())
	f.expect(f.receiver(s, "q", nil), "held", 1)
}

func TestABadFrameEndsOnlyItsOwnConnection(t *testing.T) {
	f := start(t, func(s *setup) { s.sessions, s.links = 2, 1 })
	bystander := f.session(f.connect(nil))
	frame := func(channel uint16, bodies ...amqp.Composite) (b []byte) {
		for _, body := range bodies {
			b = amqp.AppendFrame(b, channel, body, 0)
		}
		return b
	}
	for cause, bytes := range map[string][]byte{
		"the limit is 32768":     {0x7f, 0, 0, 0, 2, 0, 0, 0},
		"not the header":         {0, 0, 0, 8, 1, 0, 0, 0},
		"a performative":         {0, 0, 0, 9, 2, 0, 0, 0, 0x40},
		"attach lacks its name":  {0, 0, 0, 12, 2, 0, 0, 0, 0, 0x53, 0x12, 0x45},
		"has no session":         frame(1, toQ),
		"may have 2 sessions":    frame(2, &amqp.Begin{}),
		"has a session already":  frame(0, &amqp.Begin{}),
		"no link has the handle": frame(0, &amqp.Transfer{}),
		"handle 0 already":       frame(0, toQ, toQ),
		"which is the limit":     frame(0, toQ, &amqp.Attach{Handle: 1}),
		"no delivery-id":         frame(0, toQ, &amqp.Transfer{}),
		"not a frame of":         frame(0, &amqp.Open{}),
	} {
		p := f.dial(100)
		p.raw(bytes)
		expectCause(t, next[*amqp.Close](p).Error, cause)
	}
	f.send(bystander, "q", "m")
	f.expectStored("m")
}

func TestALinkIsRefusedWithItsCause(t *testing.T) {
	f := start(t)
	s := f.session(f.connect(nil))
	for cause, options := range map[string]struct {
		from   string
		filter goamqp.LinkFilter
	}{
		"no wildcards":  {"q.*", goamqp.NewSelectorFilter("")},
		"Ferry's own":   {"ferry.x", goamqp.NewSelectorFilter("")},
		"selector":      {"q", goamqp.NewSelectorFilter("n >")},
		"not one that ": {"q", goamqp.NewLinkFilter("offset", 1, "first")},
	} {
		_, err := s.NewReceiver(f.ctx, options.from, &goamqp.ReceiverOptions{Filters: []goamqp.LinkFilter{options.filter}})
		if refusal, is := errors.AsType[*goamqp.Error](err); !is || !strings.Contains(refusal.Description, cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func TestSilenceAndAStopEndAConnectionWithTheReason(t *testing.T) {
	expectCause(t, next[*amqp.Close](start(t, func(s *setup) { s.idle = 500 * time.Millisecond }).dial(1)).Error, "no heart-beat")
	f := start(t)
	p := f.dial(1)
	go f.stop()
	if why := next[*amqp.Close](p).Error; why.Condition != amqp.ConnectionForced {
		t.Errorf("got %+v", why)
	}
}
