package httpserver

import (
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/ferry/ferry/internal/control/api"
	"github.com/ferry/ferry/internal/queues"
)

const transactionExample = `{"acks": ["RECEIPT"], "sends": [{"destination": "queue:NAME", "messages": [{"body": "text"}]}]}`

func (c *call) transact() (answer api.Sent, err error) {
	var w work
	body := c.copyBody()
	w.fingerprint, err = c.readBody(maxBody, transactionExample, func(d document) error {
		return d.object("it", func(name string) error {
			switch name {
			case "acks", "ack", "receipts", "receipt":
				return readReceipts(d, &w)
			case "sends", "send":
				return d.list(name, func() error { return c.readSend(d, &w) })
			}
			return d.misshapen(fmt.Sprintf("unknown field %.80q", name))
		})
	})
	if err != nil {
		return api.Sent{}, err
	}
	address, err := c.issuer(w.receipts)
	if err == nil && address == "" {
		return c.commit(w)
	}
	if err == nil {
		c.other, err = c.passOn(address, body.Bytes())
	}
	return api.Sent{}, err
}

// readReceipts reads one receipt or a list. An empty one is what a receive gives
// when there is nothing to settle.
func readReceipts(d document, w *work) error {
	add := func(receipt string) error {
		if len(w.receipts) == maxBatch {
			return refuse(http.StatusRequestEntityTooLarge, "a transaction takes at most %d receipts; settle fewer at a time", maxBatch)
		}
		if receipt != "" {
			w.receipts = append(w.receipts, receipt)
		}
		return nil
	}
	token, err := d.Token()
	if receipt, isOne := token.(string); isOne {
		return add(receipt)
	}
	if err != nil || token == nil {
		return d.unreadable(err)
	}
	if token != json.Delim('[') {
		return d.misshapen("acks is not an array")
	}
	return d.rest(func() error {
		receipt, err := d.text("a receipt")
		if err != nil {
			return err
		}
		return add(receipt)
	})
}

func (c *call) readSend(d document, w *work) error {
	var to queues.Destination
	first, hasMessages := len(w.sends), false
	err := d.object("a send", func(name string) error {
		switch name {
		case "messages":
			hasMessages = true
			return d.list(name, func() error { return c.readMessage(d, to, w) })
		case "message":
			hasMessages = true
			return c.readMessage(d, to, w)
		case "destination", "to", "queue", "topic":
			if to.Name != "" {
				return d.misshapen("a send names two destinations")
			}
			text, err := d.text(name)
			if name == "queue" || name == "topic" {
				text = name + ":" + text
			}
			if err == nil {
				to, err = parseDestination(text)
			}
			return err
		}
		return d.misshapen(fmt.Sprintf("unknown field %.80q in a send", name))
	})
	switch {
	case err != nil:
		return err
	case to.Name == "" || !hasMessages:
		return d.misshapen("a send lacks its destination or its messages")
	}
	// The destination may have come after the messages.
	for i := range w.sends[first:] {
		w.sends[first+i].To = to
	}
	return c.client.MaySend(to)
}
