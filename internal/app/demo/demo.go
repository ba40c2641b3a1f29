// Package demo shows store and forward between two real Ferry processes.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"
)

const (
	// The shop takes a batch of orders at each tick: 2,000 a second.
	batch = 100
	tick  = 50 * time.Millisecond
	// patience is far more than the demo needs even on a busy machine.
	patience = 90 * time.Second
)

// The shop's forwarding is slowed so that the eye can follow it.
const (
	shopConfig = `saf:
  orders:
    target: ferry://%s?queue=orders
    window: {size: 100}
    retry: {base: 200ms}
    rate_limit: {messages: 4000}
`
	officeConfig = "queues:\n  orders:\n"
)

const opening = `A shop sends numbered orders to its own Ferry, which stores them and forwards
them to a second Ferry at the head office. Each is a real process. An order
stays in the shop's backlog until the shop knows that it has arrived.

`

const closing = `
To do the same for your own brokers, put this in ferry.yaml, and start "ferry run":

  saf:
    orders:    # applications send to 127.0.0.1:7380/v1/queues/orders/messages
      target: amqp://user:password@rabbit.example.com?queue=orders
  bridges:
    events:    # or from one broker straight to another
      source: nats://nats.example.com?stream=EVENTS
      target: kafka://kafka.example.com:9092?topic=events
`

// demo is one run. A single goroutine sends, receives and kills, so that no answer to
// the demo itself is ever lost, and whatever goes wrong is Ferry's doing.
type demo struct {
	shop, office *site
	link         *link
	screen       *screen
	tally        tally
	backlog      int
}

// Run plays the demo with this ferry binary, and leaves nothing behind. It fails unless
// every message arrived once and in order. Only a terminal is redrawn.
func Run(ctx context.Context, binary string, out io.Writer, terminal bool) (err error) {
	began := time.Now()
	dir, err := os.MkdirTemp("", "ferry-demo-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	d := &demo{screen: &screen{out: out, terminal: terminal}}
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := d.run(limited, binary, dir); ctx.Err() != nil {
		return errors.New("interrupted; both Ferries are stopped and their data is removed")
	} else if err != nil {
		return err
	}
	fmt.Fprintf(out, "\n%s (%s)\n", d.tally, time.Since(began).Round(100*time.Millisecond))
	if !d.tally.perfect() {
		return errors.New("not every message arrived once and in order; that is a bug in Ferry, so please report it")
	}
	_, err = io.WriteString(out, closing)
	return err
}

func (d *demo) run(ctx context.Context, binary, dir string) (err error) {
	if d.office, err = newSite(binary, dir, "office", officeConfig); err != nil {
		return err
	}
	defer d.office.kill()
	if err := d.office.start(ctx); err != nil {
		return err
	}
	if d.link, err = newLink(d.office.address); err != nil {
		return err
	}
	defer d.link.close()
	if d.shop, err = newSite(binary, dir, "shop", fmt.Sprintf(shopConfig, d.link.address())); err != nil {
		return err
	}
	defer d.shop.kill()
	if err := d.shop.start(ctx); err != nil {
		return err
	}
	d.screen.begin(opening)
	for _, s := range d.script() {
		err := d.play(ctx, s)
		d.screen.endRow()
		if err != nil {
			return fmt.Errorf("at the step %q: %w", s.title, err)
		}
	}
	return nil
}

// step is something that happens, and how long the demo watches what follows.
type step struct {
	title string
	// happen may be nil.
	happen func(context.Context) error
	orders int
	// until, unless it is nil, must hold too before the next step.
	until func() bool
}

func (d *demo) script() []step {
	at := func(f func()) func(context.Context) error { return func(context.Context) error { f(); return nil } }
	// flowing holds once more has arrived, so that the next blow falls on a link at work.
	var seen int
	flowing := func() bool { return d.tally.arrived > seen || d.backlog == 0 }
	watching := func(f func(context.Context) error) func(context.Context) error {
		return func(ctx context.Context) error { seen = d.tally.arrived; return f(ctx) }
	}
	return []step{
		{"both are running", nil, 2000, flowing},
		{"the link is cut", at(d.link.cut), 3000, nil},
		{"the shop is killed and started again", d.shop.restart, 1000, nil},
		{"the link is back", watching(at(d.link.mend)), 1000, flowing},
		{"the head office is killed", at(d.office.kill), 2000, nil},
		{"the head office is started again", watching(d.office.start), 1000, flowing},
		{"the shop is killed while it forwards", d.shop.restart, 0, nil},
		{"the backlog drains", nil, 0, func() bool { return d.backlog == 0 }},
	}
}

func (d *demo) play(ctx context.Context, s step) error {
	if s.happen != nil {
		if err := s.happen(ctx); err != nil {
			return err
		}
	}
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for goal := d.tally.sent + s.orders; ; <-ticker.C {
		if d.tally.sent < goal {
			if err := d.shop.send(ctx, d.tally.sent+1, batch); err != nil {
				return err
			}
			d.tally.sent += batch
		}
		if err := d.look(ctx); err != nil {
			return err
		}
		if err := d.screen.update(s.title, d.tally.sent, d.backlog, d.tally.arrived); err != nil {
			return err
		}
		if d.tally.sent == goal && (s.until == nil || s.until()) {
			return nil
		}
	}
}

// look asks for the backlog first: once that is zero, the office has all that will come.
func (d *demo) look(ctx context.Context) (err error) {
	if d.backlog, err = d.shop.backlog(ctx); err != nil || !d.office.running() {
		return err
	}
	for {
		bodies, err := d.office.receive(ctx)
		for _, body := range bodies {
			d.tally.count(body)
		}
		if err != nil || len(bodies) == 0 || d.backlog > 0 && len(bodies) < receiveAtOnce {
			return err
		}
	}
}
