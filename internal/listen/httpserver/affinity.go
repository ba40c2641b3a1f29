package httpserver

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"time"

	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/wire/link"
)

// In a cluster, a receipt or a link's session lives at the member that gave it out. A request
// about one is passed on there, with the client's own login. relayedHeader keeps it from being passed on again.
const relayedHeader = "Ferry-Relayed"

// relayed is another member's answer.
type relayed struct {
	status int
	body   json.RawMessage
}

// passOn fails with queues.ErrClosed if the member has not seen the request.
func (c *call) passOn(address string, body []byte) (*relayed, error) {
	target := *c.r.URL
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
	case errors.Is(err, queues.ErrClosed):
		return nil, err
	case err != nil || !json.Valid(body):
		return nil, refuse(http.StatusBadGateway, "the member at %s did not answer, and may have carried out the request: %v", address, err)
	}
	return &relayed{response.StatusCode, body}, nil
}

// copyBody keeps what is read of a transaction, whose receipts may be another member's.
func (c *call) copyBody() *bytes.Buffer {
	var kept bytes.Buffer
	if c.operator.Cluster != nil {
		c.r.Body = io.NopCloser(io.TeeReader(c.r.Body, &kept))
	}
	return &kept
}

// issuerOf gives the other member that a receipt or a link's session is from, or "".
func (s *Server) issuerOf(r *http.Request, id string) (address string) {
	if s.operator.Cluster == nil || r.Header.Get(relayedHeader) != "" {
		return ""
	}
	return s.operator.Cluster.Issuer(id)
}

// issuer gives the other member that has these receipts, or "".
func (c *call) issuer(receipts []string) (address string, err error) {
	for i := 0; i < len(receipts); i++ {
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
