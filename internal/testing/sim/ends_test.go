package sim

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/saf"
	"github.com/ferry/ferry/internal/testing/sim/model"
)

const (
	officeAddress = "office:7380"
	sourceAddress = "source:1"
	targetAddress = "target:1"

	// A producer sends to outQueue, and the bridge forwards to inQueue or, after a
	// reload, to otherQueue. At a Ferry a consumer moves them on to doneQueue.
	outQueue   = "out"
	inQueue    = "in"
	otherQueue = "other"
	doneQueue  = "done"

	// largest is the most that a target takes in one message.
	largest = 400
)

// siteOf gives the Ferry that has an end, or nil for a model.
func (w *world) siteOf(e end) *site {
	switch {
	case e.isModel():
		return nil
	case e == farQueue:
		return w.office
	}
	return w.shop
}

func endpoint(e end, modelAddress, queue string) adapters.Endpoint {
	switch {
	case e.isModel():
		return model.Recipe(e).Endpoint(modelAddress, queue)
	case e == farQueue:
		return adapters.Endpoint{Scheme: "ferry", Hosts: []string{officeAddress}, Params: map[string]string{"queue": queue}}
	}
	return adapters.Endpoint{Scheme: "queue", Path: queue}
}

func (w *world) destinations() map[queues.Destination]queues.Settings {
	out, in := queues.Defaults(), queues.Defaults()
	out.SendOnly, out.SendTimeout = w.source == imported, 0
	// What has arrived stays, whether or not it expires.
	in.Override.TTL, in.MaxMessageSize, in.Quota.Messages = new(time.Duration), largest, w.quota
	return map[queues.Destination]queues.Settings{queues.Queue(outQueue): out, queues.Queue(inQueue): in, queues.Queue(doneQueue): queues.Defaults()}
}

func (w *world) bridgeName() string {
	if w.source == imported {
		return "saf." + outQueue
	}
	return "orders"
}

func (w *world) addBridge(p *process) error {
	if !w.defined {
		return nil
	}
	const minRetry, maxRetry = 200 * time.Millisecond, time.Second
	s, target := w.present, endpoint(w.target, targetAddress, w.present.queue)
	if w.source == imported {
		c := saf.Defaults()
		c.Name, c.Target, c.QoS, c.InDoubt = outQueue, target, s.level, s.inDoubt
		c.Window.Size, c.Window.Interval = s.batch, s.interval
		c.Retry.Base, c.Retry.Max, c.Retry.Multiplier = minRetry, maxRetry, 2
		return p.agent.Add(c)
	}
	c := engine.Defaults()
	c.Name, c.Source, c.Target, c.QoS, c.InDoubt = w.bridgeName(), endpoint(w.source, sourceAddress, outQueue), target, s.level, s.inDoubt
	c.Batch.Size, c.Batch.Interval, c.Async, c.BufferBytes = s.batch, s.interval, s.async, s.buffer
	c.TransactionTimeout, c.Reconnect = 3*time.Second, engine.Reconnect{Min: minRetry, Increment: minRetry, Max: maxRetry}
	if c.Unmatched = w.unmatched; c.Unmatched != "" {
		c.Selector = fmt.Sprintf("JMSType <> '%s'", unwanted)
	}
	_, err := p.engine.Add(c)
	return err
}

// reload is what the reconciler does with a bridge whose settings have changed.
func (w *world) reload() {
	w.faults.tell("the settings are now %+v", w.present)
	p := w.shop.up()
	if p == nil {
		return
	}
	if w.source == imported {
		p.agent.Remove(outQueue)
	} else {
		ctx, cancel := context.WithTimeout(context.Background(), w.patience())
		defer cancel()
		p.engine.Remove(ctx, w.bridgeName())
	}
	if err := w.addBridge(p); err != nil {
		w.fail("the reload failed: %v", err)
	}
}

// produce sends what waits. Like a careful client, it repeats a transaction under the same
// key until it hears that it is stored.
func (w *world) produce() {
	for ; len(w.unsent) > 0; w.unsent = w.unsent[1:] {
		messages := w.unsent[0]
		if w.source.isModel() {
			w.from.Publish(outQueue, messages...)
			continue
		}
		err := inSession(w.siteOf(w.source), func(s *queues.Session) error {
			t := queues.Transaction{Key: string(messages[0].Body)}
			for _, m := range messages {
				t.Sends = append(t.Sends, queues.Send{To: queues.Queue(outQueue), Message: m})
			}
			return submit(s, t)
		})
		if err != nil && !errors.Is(err, queues.ErrRepeated) {
			return
		}
	}
}

// consume takes what has reached a Ferry's queue, and passes it on in the same transaction.
func (w *world) consume() {
	if w.target.isModel() || w.length(w.target, inQueue) == 0 {
		return
	}
	_ = inSession(w.siteOf(w.target), func(s *queues.Session) error { // what fails comes again
		consumer, err := s.Consume(queues.Queue(inQueue), queues.ConsumerOptions{})
		if err != nil {
			return err
		}
		var t queues.Transaction
		if t.Acks, err = consumer.ReceiveBatch(context.Background(), queues.Limit{Messages: 100, Bytes: 1 << 20}); err != nil {
			return err
		}
		for _, d := range t.Acks {
			t.Sends = append(t.Sends, queues.Send{To: queues.Queue(doneQueue), Message: message.Message{Type: d.Type, Body: d.Body}})
		}
		return submit(s, t)
	})
}

var errDown = errors.New("the Ferry is down")

func inSession(at *site, work func(*queues.Session) error) error {
	p := at.up()
	if p == nil {
		return errDown
	}
	s, err := p.broker.NewSession(queues.SessionOptions{})
	if err != nil {
		return err
	}
	defer s.Close()
	return work(s)
}

func submit(s *queues.Session, t queues.Transaction) error {
	wait, err := s.Submit(context.Background(), t)
	if err != nil {
		return err
	}
	return wait()
}

// length counts the messages in a queue of a Ferry that is up.
func (w *world) length(e end, queue string) int64 {
	p := w.siteOf(e).up()
	if p == nil {
		return 0
	}
	status, _ := p.broker.Status(queues.Queue(queue)) // it is declared
	return status.Backlogs[0].Messages
}

func (w *world) sourceIsEmpty() bool {
	if w.source.isModel() {
		return w.source == end(model.Log) || w.from.Length(outQueue) == 0
	}
	return w.length(w.source, outQueue) == 0
}

func (w *world) arrivals() (all []model.Arrival) {
	if w.target.isModel() {
		return w.to.Arrivals()
	}
	if p := w.siteOf(w.target).up(); p != nil {
		for m, err := range p.broker.Browse(context.Background(), queues.Selection{From: queues.Queue(doneQueue)}, 0) {
			if err == nil { // it fails only in a crash
				all = append(all, model.Arrival{Message: m.Message})
			}
		}
	}
	return all
}
