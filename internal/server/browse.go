package server

import (
	"cmp"
	"encoding/json"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/broker"
	"github.com/ferry/ferry/internal/api"
	"github.com/ferry/ferry/internal/msgjson"
	"github.com/ferry/ferry/internal/selector"
)

const (
	defaultPage = 100
	// pageBytes bounds an answer's memory. The message that crosses it is the last.
	pageBytes = 4 << 20
)

// page is the room that an answer has left.
type page struct {
	broker.Limit
	// err is set once it has met a message that there is no memory for.
	err error
}

func (c *call) newPage() (*page, error) {
	room, err := c.answerRoom()
	room.Messages = c.params.number("limit", defaultPage, api.MaxPage)
	return &page{Limit: room}, cmp.Or(c.params.err, err)
}

func (p *page) take(m *message.Message) bool {
	if p.Messages <= 0 || p.Bytes <= 0 {
		return false
	}
	if p.Largest > 0 && m.Size() > p.Largest {
		p.err = errNoRoomForMessage
		return false
	}
	p.Messages, p.Bytes = p.Messages-1, p.Bytes-m.Size()
	return true
}

func (c *call) browse() (api.Browsed, error) {
	s, err := c.selection()
	if err != nil {
		return api.Browsed{}, err
	}
	return c.pageOf(s.From.String(), nil, c.parts.Broker.Browse(c.ctx, s, c.after()))
}

func (c *call) browseImported() (answer api.Browsed, err error) {
	var filter *selector.Selector
	if text := strings.TrimSpace(c.params.text("selector")); text != "" {
		if filter, err = selector.Parse(text); err != nil {
			return api.Browsed{}, invalid("selector: %v", err)
		}
	}
	name := c.r.PathValue("imported")
	return c.pageOf(broker.Queue(name).String(), filter, c.parts.Agent.Browse(c.ctx, name, c.after()))
}

func (c *call) after() uint64 {
	after, err := strconv.ParseUint(cmp.Or(c.params.text("after"), "0"), 10, 64)
	if err != nil {
		c.params.mistake(`after must be the "next" of the page before`)
	}
	return after
}

func (c *call) pageOf(from string, filter *selector.Selector, all iter.Seq2[broker.Browsed, error]) (api.Browsed, error) {
	answer := api.Browsed{Messages: []json.RawMessage{}}
	room, err := c.newPage()
	if err != nil {
		return answer, err
	}
	var last uint64
	for m, err := range all {
		switch {
		case err != nil:
			return answer, err
		case filter != nil && !filter.Matches(&m.Message):
		case room.take(&m.Message):
			answer.Messages, last = append(answer.Messages, msgjson.EncodeBrowsed(&m.Message, m.InFlight, from, time.Now())), m.Position
		default:
			answer.Next = new(strconv.FormatUint(last, 10))
			return answer, room.err
		}
	}
	return answer, nil
}
