package model

import (
	"encoding/json"
	"net"
	"slices"

	"github.com/ferry/ferry/adapters"
)

// Poison is the Type of a message that the broker refuses, and that no Screen can tell.
const Poison = "poison"

// session is the broker's side of one connection.
type session struct {
	broker *Broker
	socket net.Conn
	out    *json.Encoder
	// held is set if it has joined with a hold.
	held *bookkeeping
	// cursor is the id of the last record that it has fetched.
	cursor        int
	refused, gone bool
}

func (s *session) serve() {
	defer s.socket.Close()
	for in := json.NewDecoder(s.socket); !s.gone; {
		var r request
		err := in.Decode(&r)
		s.broker.mu.Lock()
		if s.gone = err != nil; !s.gone {
			a := s.answer(r)
			s.refused = a.Refusal != ""
			_ = s.out.Encode(a) // requests that are on their way still take effect
		} else if s.held != nil && s.held.holder == s {
			s.held.holder = nil
		}
		s.broker.mu.Unlock()
	}
}

func (s *session) answer(r request) (a answer) {
	q := s.broker.queues[r.Queue]
	switch {
	case q == nil:
		return answer{Refusal: missing}
	case s.refused:
		return answer{Refusal: halted}
	case s.held != nil && s.held.holder != s:
		return answer{Refusal: fenced}
	}
	switch r.Verb {
	case count:
		a.Count = len(q.after(s.cursor))
	case forget:
		delete(q.links, r.Link)
	case join:
		a = s.join(q, r)
	case fetch, read:
		a = s.fetch(q, r)
	case ack:
		a = s.ack(q, r)
	case commit:
		a = s.commit(q, r)
	case push:
		a = s.push(q, r)
	case scan:
		for _, found := range q.after(max(r.ID, q.trimmed)) {
			if found.Link == r.Link {
				a.Records = append(a.Records, record{Mark: found.Mark})
			}
		}
	}
	if a.Refusal == "" && r.Mark != (adapters.Mark{}) {
		s.held.mark = r.Mark
	}
	a.LastID, a.Trimmed = q.lastID, q.trimmed
	return a
}

func (q *queue) after(id int) []record {
	first, _ := slices.BinarySearchFunc(q.records, id+1, func(r record, id int) int { return r.ID - id })
	return q.records[first:]
}

func (s *session) join(q *queue, r request) (a answer) {
	if r.Hold != "" {
		if q.links[r.Link] == nil {
			q.links[r.Link] = &bookkeeping{}
		}
		link := q.links[r.Link]
		if link.holder != nil && r.Hold == lock {
			return answer{Refusal: locked}
		}
		link.holder, s.held, a.Mark = s, link, link.mark
	}
	s.cursor, s.broker.latest[r.Link] = r.ID, s
	return a
}

func (s *session) fetch(q *queue, r request) (a answer) {
	rest := q.after(s.cursor)
	for i, bytes := 0, 0; i < len(rest) && len(a.Records) < r.Limit.Messages && bytes < r.Limit.Bytes; i++ {
		if other := rest[i].fetchedBy; other != nil && !other.gone {
			continue
		} else if r.Verb == fetch {
			rest[i].fetchedBy = s
		}
		rest[i].Deliveries++
		m := rest[i].decode()
		a.Records, s.cursor, bytes = append(a.Records, rest[i]), rest[i].ID, bytes+m.Size()
	}
	if len(a.Records) == 0 && !slices.Contains(q.waiting, s) {
		q.waiting = append(q.waiting, s)
	}
	return a
}

func (s *session) ack(q *queue, r request) answer {
	q.records = q.after(r.ID)
	if r.Mark != (adapters.Mark{}) && s.broker.befalls(TornAck) {
		_ = s.socket.Close()
		return answer{Refusal: halted}
	}
	return answer{}
}

func isPoison(r record) bool { return r.decode().Type == Poison }

func (s *session) commit(q *queue, r request) answer {
	switch {
	case s.broker.full && len(r.Records) > 0:
		return answer{Refusal: full}
	case slices.ContainsFunc(r.Records, isPoison):
		return answer{Refusal: poisoned}
	}
	for _, item := range r.Records {
		s.store(q, r.Link, item)
	}
	return answer{}
}

func (s *session) push(q *queue, r request) (a answer) {
	if s.broker.full {
		return answer{Refusal: full}
	}
	for _, item := range r.Records {
		if isPoison(item) {
			a.Results = append(a.Results, adapters.Refused)
		} else {
			a.Results = append(a.Results, adapters.Accepted)
			s.store(q, r.Link, item)
		}
	}
	if s.broker.befalls(VagueAnswer) {
		return answer{}
	}
	return a
}

func (s *session) store(q *queue, link string, item record) {
	item.Link = link
	q.add(item)
	s.broker.arrivals = append(s.broker.arrivals, Arrival{Message: item.decode(), Mark: item.Mark, Late: s.broker.latest[link] != s})
}
