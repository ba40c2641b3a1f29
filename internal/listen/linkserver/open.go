package linkserver

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/client"
	"github.com/ferry/ferry/internal/client/access"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/wire/link"
)

const (
	maxName = 1000
	// maxPatience bounds how long a client can have a call wait for its turn.
	maxPatience = 10 * time.Minute
)

// serveAlone serves the calls that have no session.
func (h *Handler) serveAlone(c *call, login client.Login, name string) (answer link.Answer, err error) {
	if c.client, err = h.clients.Connect(context.Background(), login); err != nil {
		return answer, err
	}
	c.undo = append(c.undo, func() {
		if answer.Session == "" { // or else the session has taken it over
			c.client.Close()
		}
	})
	user := c.client.User()
	if name != link.Open && name != link.Forget {
		return link.Answer{}, unknownCall(name)
	}
	request, err := c.request()
	if err != nil {
		return link.Answer{}, err
	}
	d, err := queues.ParseDestination(request.Destination)
	if err != nil {
		return link.Answer{}, err
	}
	if request.Name == "" || len(request.Name) > maxName {
		return link.Answer{}, fmt.Errorf("a link's name must have 1 to %d bytes", maxName)
	}
	// A link's bookkeeping is its user's own, so either right will do to remove it.
	var refusal error
	if request.Source || name == link.Forget && user.MaySend(d) != nil {
		refusal = c.client.MayReceive(d)
	} else {
		refusal = c.client.MaySend(d)
	}
	if refusal != nil {
		return link.Answer{}, refusal
	}
	for _, s := range h.find(func(s *session) bool { return s.user == user.Name && slices.Contains(request.Abandoned, s.id) }) {
		_ = s.end(errGone)
	}
	l := linkOf(user, d, request)
	if name == link.Forget {
		h.dropSilent(l)
		return link.Answer{}, h.forget(c, d, l)
	}
	return h.open(c.r.Context(), c.client, d, l, request.Source)
}

// forget deletes the link's subscription as its client, to log what goes with it.
func (h *Handler) forget(c *call, d queues.Destination, l adapters.Link) error {
	if d.Topic {
		if err := c.client.Unsubscribe(c.r.Context(), d, l.Subscription, "deletion of another Ferry's bridge"); err != nil && !errors.Is(err, queues.ErrNotFound) {
			return err
		}
	}
	return h.local.Forget(c.r.Context(), l)
}

func unknownCall(name string) error {
	return fmt.Errorf("the Ferry that was called has no call %.20q here; upgrade it", name)
}

// linkOf puts the user in front of the link's names, which keeps them apart from
// another user's and from those of this instance's bridges.
func linkOf(user *access.User, d queues.Destination, request link.Request) adapters.Link {
	prefix := "link." + strings.ReplaceAll(url.QueryEscape(user.Name), ".", "%2E") + "."
	kind, _, _ := strings.Cut(d.String(), ":")
	return adapters.Link{
		Endpoint: adapters.Endpoint{Scheme: kind, Path: d.Name},
		Name:     prefix + request.Name, Subscription: prefix + request.Subscription,
		Durable: request.Durable, Selector: request.Selector,
		Timeout: time.Duration(min(max(request.TimeoutMS, 0), maxPatience.Milliseconds())) * time.Millisecond,
	}
}

func (h *Handler) open(ctx context.Context, c *client.Connection, d queues.Destination, l adapters.Link, asSource bool) (answer link.Answer, err error) {
	s := &session{h: h, id: h.tag + rand.Text(), user: c.User().Name, client: c, link: l, writes: newSequence(), receives: newSequence()}
	s.link.Warn = s.warn
	if asSource {
		source, err := h.local.OpenSource(ctx, s.link)
		if err != nil {
			return answer, err
		}
		s.source = source.(engine.MeteredSource)
		s.local, answer.Place = s.source, s.source.Caps().Place.ID
	} else {
		if answer.Largest, err = h.clients.Broker.Largest(d); err != nil {
			return answer, err
		}
		if s.target, err = h.local.OpenTarget(ctx, s.link); err != nil {
			return answer, err
		}
		s.local, answer.Place = s.target, s.target.Caps().Place.ID
	}
	if err := h.add(s); err != nil {
		_ = s.local.Close() // it holds nothing yet
		return answer, err
	}
	answer.Session = s.id
	return answer, nil
}

func (h *Handler) add(s *session) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case h.closed:
		return errStopping
	case len(h.sessions) >= maxSessions:
		return fmt.Errorf("the Ferry that was called has %d links, which is its limit; spread them over more Ferries", maxSessions)
	}
	s.begin()
	h.sessions[s.id] = s
	return nil
}
