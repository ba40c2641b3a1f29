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
	"github.com/ferry/ferry/broker"
	"github.com/ferry/ferry/internal/access"
	"github.com/ferry/ferry/internal/audit"
	"github.com/ferry/ferry/internal/hub"
	"github.com/ferry/ferry/internal/link"
)

const (
	maxName = 1000
	// maxPatience bounds how long a client can have a call wait for its turn.
	maxPatience = 10 * time.Minute
)

// serveAlone serves the calls that have no session.
func (h *Handler) serveAlone(c *call, user *access.User, name string) (link.Answer, error) {
	if name != link.Open && name != link.Forget {
		return link.Answer{}, unknownCall(name)
	}
	request, err := c.request()
	if err != nil {
		return link.Answer{}, err
	}
	d, err := broker.ParseDestination(request.Destination)
	if err != nil {
		return link.Answer{}, err
	}
	if request.Name == "" || len(request.Name) > maxName {
		return link.Answer{}, fmt.Errorf("a link's name must have 1 to %d bytes", maxName)
	}
	// A link's bookkeeping is its user's own, so either right will do to remove it.
	refusal := user.MaySend(d)
	if request.Source || name == link.Forget && refusal != nil {
		refusal = user.MayReceive(d)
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
		return link.Answer{}, h.forget(c, user, d, l)
	}
	return h.open(c.r.Context(), user, d, l, request.Source)
}

// forget deletes the link's subscription itself, to log what goes with it.
func (h *Handler) forget(c *call, user *access.User, d broker.Destination, l adapters.Link) error {
	if d.Topic {
		switch discarded, err := hub.Unsubscribe(c.r.Context(), h.broker, d, l.Subscription); {
		case err == nil:
			audit.Log(h.log, "user", user.Name, "from", c.r.RemoteAddr, "action", "deletion of another Ferry's bridge", "on", d.Path(),
				"subscription", l.Subscription, "outcome", "done", "messages", discarded)
		case !errors.Is(err, broker.ErrNotFound):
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
func linkOf(user *access.User, d broker.Destination, request link.Request) adapters.Link {
	prefix := "link." + strings.ReplaceAll(url.QueryEscape(user.Name), ".", "%2E") + "."
	kind, _, _ := strings.Cut(d.String(), ":")
	return adapters.Link{
		Endpoint: adapters.Endpoint{Scheme: kind, Path: d.Name},
		Name:     prefix + request.Name, Subscription: prefix + request.Subscription,
		Durable: request.Durable, Selector: request.Selector,
		Timeout: time.Duration(min(max(request.TimeoutMS, 0), maxPatience.Milliseconds())) * time.Millisecond,
	}
}

func (h *Handler) open(ctx context.Context, user *access.User, d broker.Destination, l adapters.Link, asSource bool) (answer link.Answer, err error) {
	s := &session{h: h, id: h.tag + rand.Text(), user: user.Name, link: l, destination: d, writes: newLane(), receives: newLane()}
	s.link.Warn = s.warn
	if asSource {
		if s.source, err = h.local.OpenSource(ctx, s.link); err != nil {
			return answer, err
		}
		s.local, answer.Place = s.source, s.source.Caps().Place.ID
	} else {
		if answer.Largest, err = h.broker.Largest(d); err != nil {
			return answer, err
		}
		if s.target, err = h.local.OpenTarget(ctx, s.link); err != nil {
			return answer, err
		}
		s.local, answer.Place = s.target, s.target.Caps().Place.ID
	}
	answer.Session = s.id
	if err = h.add(s); err != nil {
		_ = s.local.Close() // it holds nothing yet
	}
	return answer, err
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
