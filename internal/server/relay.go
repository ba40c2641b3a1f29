package server

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/ferry/ferry/broker"
	"github.com/ferry/ferry/internal/link"
	"github.com/ferry/ferry/internal/post"
)

// In a cluster, a request that only one member can answer is passed on to it with the
// client's own login. relayedHeader keeps it from being passed on again.
const relayedHeader = "Ferry-Relayed"

// relayed is another member's answer.
type relayed struct {
	status int
	body   json.RawMessage
}

var errMisdirected = refusal{http.StatusMisdirectedRequest, "this member does not hold that"}

// relay gives nil if the request is this member's to answer.
func (c *call) relay(route Route) (*relayed, error) {
	m := c.parts.Cluster
	if address := c.issuerOf(c.r, c.r.PathValue("receipt")); address != "" {
		return c.passOn(address, c.r.URL, nil)
	}
	if !route.atHolder {
		return nil, nil
	}
	body, err := c.keepBody()
	switch imported := c.r.PathValue("imported"); {
	case err != nil:
		return nil, err
	case imported != "" && len(m.Parts(imported)) > 1:
		return c.relayToParts(route, imported, body)
	case imported != "":
		return c.relayTo(post.Of(broker.Queue(imported)), c.r.URL, body, false)
	case c.r.PathValue("bridge") != "" && path.Base(route.Path) != "clone":
		return c.relayTo(post.OfBridge(c.r.PathValue("bridge")), c.r.URL, body, false)
	}
	// Dead letters, and new bridges, whose names one member must give out.
	return c.relayTo(post.Office, c.r.URL, body, false)
}

// keepBody reads a short body, and leaves it to be read again.
func (c *call) keepBody() ([]byte, error) {
	const most = 2 << 20 // more than any of these routes takes
	_ = c.control.SetReadDeadline(time.Now().Add(c.limits.stall))
	body, err := io.ReadAll(io.LimitReader(c.r.Body, most))
	_ = c.control.SetReadDeadline(time.Time{})
	if err != nil || len(body) == most {
		return nil, invalid("the body is cut off, or larger than this route takes")
	}
	c.r.Body = io.NopCloser(bytes.NewReader(body))
	return body, nil
}

// relayTo passes a request to a post's holder, even if that is this member where always is set.
func (c *call) relayTo(name post.Name, to *url.URL, body []byte, always bool) (answer *relayed, err error) {
	m := c.parts.Cluster
	if c.r.Header.Get(relayedHeader) != "" {
		if !m.Serves(name) {
			return nil, errMisdirected
		}
		return nil, nil
	}
	waited := m.AtHolder(c.ctx, name, func(address string) (moved bool) {
		if answer, err = nil, nil; address == "" && always {
			address = m.Address()
		}
		if address != "" {
			answer, err = c.passOn(address, to, body)
		}
		return errors.Is(err, broker.ErrClosed) || answer != nil && answer.status == errMisdirected.status
	})
	if waited != nil {
		return nil, waited
	}
	return answer, err
}

// passOn fails with broker.ErrClosed if the member has not seen the request.
func (c *call) passOn(address string, to *url.URL, body []byte) (*relayed, error) {
	target := *to
	target.Scheme, target.Host = "http", address
	r, err := http.NewRequestWithContext(c.ctx, c.r.Method, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	r.Host, r.Header = c.r.Host, c.r.Header.Clone()
	r.Header.Set(relayedHeader, "1")
	r.Header.Del("Expect")
	response, err := c.members.RoundTrip(r)
	if err == nil {
		defer response.Body.Close()
		body, err = io.ReadAll(response.Body)
	}
	switch {
	case errors.Is(err, broker.ErrClosed):
		return nil, err
	case err != nil || !json.Valid(body):
		return nil, refuse(http.StatusBadGateway, "the member at %s did not answer, and may have carried out the request: %v", address, err)
	}
	return &relayed{response.StatusCode, body}, nil
}

// copyBody keeps what is read of a transaction, whose receipts may be another member's.
func (c *call) copyBody() *bytes.Buffer {
	var kept bytes.Buffer
	if c.parts.Cluster != nil {
		c.r.Body = io.NopCloser(io.TeeReader(c.r.Body, &kept))
	}
	return &kept
}

// issuerOf gives the other member that a receipt or a link's session is from, or "".
func (s *Server) issuerOf(r *http.Request, id string) (address string) {
	if r.Header.Get(relayedHeader) != "" {
		return ""
	}
	return s.parts.Cluster.Issuer(id)
}

// issuer gives the other member that has these receipts, or "".
func (c *call) issuer(receipts []string) (address string, err error) {
	for i := 0; c.parts.Cluster != nil && i < len(receipts); i++ {
		next := c.issuerOf(c.r, receipts[i])
		if i > 0 && next != address {
			return "", refuse(http.StatusConflict, "the receipts are from different members, or one has failed; receive from one member what is to be settled together")
		}
		address = next
	}
	return address, nil
}

// linkRoutes passes the calls of a session on to the member that has it.
func (s *Server) linkRoutes() http.Handler {
	if s.parts.Cluster == nil {
		return s.parts.Link
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		address := s.issuerOf(r, strings.TrimPrefix(r.URL.Path, link.Root))
		if address == "" {
			s.parts.Link.ServeHTTP(w, r)
			return
		}
		control := http.NewResponseController(w) // the member keeps the time
		_, _ = control.SetReadDeadline(time.Time{}), control.SetWriteDeadline(time.Time{})
		(&httputil.ReverseProxy{
			Transport: s.members,
			Rewrite: func(p *httputil.ProxyRequest) {
				p.SetURL(&url.URL{Scheme: "http", Host: address})
				p.Out.Header.Set(relayedHeader, "1")
			},
			ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
				http.Error(w, err.Error(), http.StatusBadGateway)
			},
		}).ServeHTTP(w, r)
	})
}
