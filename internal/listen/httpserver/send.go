package httpserver

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/google/uuid"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/control/api"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/wire/msgjson"
)

// work is what a request asks to have stored, all or none.
type work struct {
	sends       []queues.Send
	receipts    []string
	fingerprint string
}

func (c *call) send() (answer api.Sent, err error) {
	to := c.destination()
	if err := c.client.MaySend(to); err != nil {
		return api.Sent{}, err
	}
	var w work
	w.fingerprint, err = c.readBody(maxBody, `[{"body": "text"}]`, func(d document) error {
		return d.list("it", func() error { return c.readMessage(d, to, &w) })
	})
	if err == nil && len(w.sends) == 0 {
		err = c.operator.Broker.Screen(to, &message.Message{})
	}
	if err != nil {
		return api.Sent{}, err
	}
	return c.commit(w)
}

// What a message and each value of its properties take beside their text.
const messageOverhead, valueOverhead = 512, 48

func (c *call) readMessage(d document, to queues.Destination, w *work) error {
	if len(w.sends) == maxBatch {
		return refuse(http.StatusRequestEntityTooLarge, "a request takes at most %d messages; send fewer at a time", maxBatch)
	}
	raw, err := d.value()
	if err != nil {
		return err
	}
	m, err := msgjson.Decode(raw, time.Now())
	if err != nil {
		return invalid("message %d: %v", len(w.sends)+1, err)
	}
	w.sends = append(w.sends, queues.Send{To: to, Message: m})
	return c.client.Take((messageOverhead + valueOverhead*countValues(m.Properties)) / copies) // these are in memory once
}

func countValues(v message.Value) (n int) {
	switch v := v.(type) {
	case message.Map:
		for _, p := range v {
			n += 1 + countValues(p.Value)
		}
	case message.List:
		for _, item := range v {
			n += 1 + countValues(item)
		}
	}
	return n
}

// commit returns once the work is on disk.
func (c *call) commit(w work) (api.Sent, error) {
	t := queues.Transaction{Sends: w.sends, Fingerprint: w.fingerprint}
	if key := c.r.Header.Get("Idempotency-Key"); len(key) > maxKey {
		return api.Sent{}, invalid("the Idempotency-Key is longer than %d bytes; shorten it", maxKey)
	} else if key != "" {
		t.Key = fmt.Sprintf("http %q %q %q", c.user(), c.r.URL.Path, key)
	}
	ids := identify(t)
	err := c.submit(t, w.receipts)
	if errors.Is(err, queues.ErrRepeated) {
		return api.Sent{IDs: ids, Repeated: true}, nil
	}
	if errors.Is(err, queues.ErrTooLarge) {
		for i := range t.Sends {
			if err := c.operator.Broker.Screen(t.Sends[i].To, &t.Sends[i].Message); err != nil {
				return api.Sent{}, fmt.Errorf("message %d: %w", i+1, err)
			}
		}
	}
	return api.Sent{IDs: ids}, err
}

// identify gives each message an id. Under a key they follow from the request, so
// that a repeat is answered with the same ones.
func identify(t queues.Transaction) []string {
	ids, request := make([]string, len(t.Sends)), uuid.NewSHA1(uuid.Nil, []byte(t.Key+t.Fingerprint))
	for i := range t.Sends {
		m := &t.Sends[i].Message
		switch {
		case m.ID != "":
		case t.Key == "":
			m.ID = queues.NewID()
		default:
			m.ID = "ID:" + uuid.NewSHA1(request, fmt.Append(nil, i)).String()
		}
		ids[i] = m.ID
	}
	return ids
}

func (c *call) submit(t queues.Transaction, receipts []string) error {
	locked, missing := c.receipts.lock(c.user(), receipts...)
	if missing != nil {
		// The first try of this request may be what settled the receipt. A blank
		// delivery fails the transaction, but only after its key has been looked up.
		_, err := c.client.Submit(c.ctx, queues.Transaction{Key: t.Key, Fingerprint: t.Fingerprint, Acks: []queues.Delivery{{}}})
		if errors.Is(err, queues.ErrSettled) {
			return missing
		}
		return err
	}
	defer unlock(locked)
	for _, r := range locked {
		t.Acks = append(t.Acks, r.deliveries...)
	}
	wait, err := c.client.Submit(c.ctx, t)
	if err != nil {
		return err // the receipts stay open, for another try
	}
	err = wait()
	for _, r := range locked {
		c.receipts.end(r)
	}
	return err
}
