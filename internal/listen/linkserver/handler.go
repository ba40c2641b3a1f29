// Package linkserver lets the bridges of other Ferries use this one's broker. Each
// session is an end of package localend, so proofs and locks are those of a bridge here.
package linkserver

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/client"
	"github.com/ferry/ferry/internal/client/access"
	"github.com/ferry/ferry/internal/engine/localend"
	"github.com/ferry/ferry/internal/wire/link"
)

const (
	maxSessions = 4096
	// maxMemory bounds one session's batches. It fits the largest frame, compressed and not.
	maxMemory = 320 << 20
)

// Handler serves the routes under /link/.
type Handler struct {
	clients *client.Listener
	tag     string
	local   adapters.Adapter
	// logRefusal keeps a client that retries from filling the log.
	logRefusal rate.Sometimes

	mu       sync.Mutex // guards the fields below
	sessions map[string]*session
	closed   bool
}

// New gives the handler, whose sessions' ids begin with tag.
// Close it before the HTTP server is shut down, and before the broker.
func New(options client.Options, tag string) *Handler {
	// A call does not wait for memory, since the calls that hold it may be waiting for this one.
	// Its session ends as if its target were full.
	limits := client.DefaultLimits()
	limits.Memory, limits.MemoryWait = maxMemory, 0
	return &Handler{
		clients: client.NewListener(options, limits), tag: tag, local: localend.ForRemote(options.Broker),
		logRefusal: rate.Sometimes{Interval: time.Minute}, sessions: map[string]*session{},
	}
}

// Close ends every session, and lets no more begin.
func (h *Handler) Close() {
	h.mu.Lock()
	h.closed = true
	h.mu.Unlock()
	for _, s := range h.find(func(*session) bool { return true }) {
		_ = s.end(errStopping)
	}
	h.clients.Close()
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c := &call{h: h, w: w, r: r, control: http.NewResponseController(w)}
	defer c.release()
	w.Header().Set(link.VersionHeader, link.Version)
	w.Header().Set("Cache-Control", "no-store")
	answer, items, err := h.serve(c)
	if errors.Is(err, access.ErrLogin) || errors.Is(err, access.ErrForbidden) {
		h.logRefusal.Do(func() { h.clients.Log.Warn("another Ferry was refused", "from", r.RemoteAddr, "error", err) })
	}
	if err == nil {
		err = c.answer(answer, items)
	}
	if err != nil {
		if c.session != nil {
			err = c.session.end(err)
		}
		c.refuse(err)
	}
}

func (h *Handler) serve(c *call) (answer link.Answer, items []adapters.Item, err error) {
	path, err := checkCaller(c.r)
	if err != nil {
		return answer, nil, err
	}
	token, _ := strings.CutPrefix(c.r.Header.Get("Authorization"), "Bearer ")
	login := client.Login{From: c.r.RemoteAddr, Token: token}
	id, rest, inSession := strings.Cut(path, "/")
	if !inSession {
		answer, err = h.serveAlone(c, login, path)
		return answer, nil, err
	}
	user, err := h.clients.Users.Login("", token)
	if err != nil {
		return answer, nil, err
	}
	h.mu.Lock()
	s := h.sessions[id]
	h.mu.Unlock()
	if s == nil || s.user != user.Name {
		return answer, nil, errNoSession
	}
	c.session, c.client = s, s.client
	if err := context.Cause(s.life); err != nil {
		return answer, nil, err
	}
	name, numberText, _ := strings.Cut(rest, "/")
	number, _ := strconv.ParseUint(numberText, 10, 64) // zero is never a call's turn
	return s.serve(c, name, number)
}

// checkCaller gives the path below the link's root. A web page cannot pass: it
// cannot set these headers for another site, nor leave out Origin for its own.
func checkCaller(r *http.Request) (string, error) {
	version := r.Header.Get(link.VersionHeader)
	if r.Method != http.MethodPost || version == "" || r.Header.Get("Origin") != "" || r.Header.Get("Content-Type") != link.ContentType {
		return "", errors.New("this route is for other Ferries; name it in a bridge as ferry://host:port?queue=NAME")
	}
	path, found := strings.CutPrefix(r.URL.Path, link.Root)
	if !found || version != link.Version {
		return "", fmt.Errorf("the Ferry that was called speaks version %s of the link, not %.10q; upgrade it", link.Version, version)
	}
	return path, nil
}

func (h *Handler) find(wanted func(*session) bool) (found []*session) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, s := range h.sessions {
		if wanted(s) {
			found = append(found, s)
		}
	}
	return found
}
