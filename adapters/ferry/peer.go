package ferry

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/wire/link"
)

const (
	// idleTime is below that of common proxies, so that they seldom close a
	// connection just as it is used.
	idleTime = 30 * time.Second
	// maxFailure bounds an error's text, and an answer's header.
	maxFailure = 64 << 10
)

// peer is one address of another Ferry, with the connections to it.
type peer struct {
	place place
	// root ends in a slash.
	root      string
	token     string
	now       func() time.Time
	transport *http.Transport
	// met is set once it has answered as a Ferry, so that no failure blames the URL.
	met bool
}

func (a *adapter) newPeer(e adapters.Endpoint, where place, address string) (*peer, error) {
	token, err := tokenOf(e.Login)
	if err != nil {
		return nil, err
	}
	config, err := e.TLS.Config("") // the transport names the host, which may be a proxy's
	if err != nil {
		return nil, err
	}
	root := url.URL{Scheme: "http", Host: address, Path: path.Join("/", e.Path, link.Root) + "/"}
	if e.Scheme == "ferrys" {
		root.Scheme = "https"
	}
	// This is HTTP/1.1, with a connection for each call, so that a batch does not
	// hold up a Hold. The transport repeats a POST only if it has written none of it.
	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: a.options.Dial.DialContext, TLSClientConfig: config, DisableCompression: true,
		MaxIdleConnsPerHost: 2 * link.Window, IdleConnTimeout: idleTime, MaxResponseHeaderBytes: maxFailure,
	}
	return &peer{place: where, root: root.String(), token: token, now: a.now, transport: transport}, nil
}

// ask makes a call that has no messages either way.
func (p *peer) ask(ctx context.Context, route string, request link.Request) (link.Answer, error) {
	frame, err := link.Pack(request, nil, p.now())
	if err != nil {
		return link.Answer{}, err
	}
	answer, _, err := p.post(ctx, route, frame)
	return answer, err
}

// post follows no redirect, which could take the token elsewhere.
func (p *peer) post(ctx context.Context, route string, body []byte) (link.Answer, []adapters.Item, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, p.root+route, bytes.NewReader(body))
	if err != nil {
		return link.Answer{}, nil, err
	}
	request.Header.Set(link.VersionHeader, link.Version)
	request.Header.Set("Content-Type", link.ContentType)
	request.Header.Set("User-Agent", "ferry")
	if p.token != "" {
		request.Header.Set("Authorization", "Bearer "+p.token)
	}
	response, err := p.transport.RoundTrip(request)
	if err != nil && p.met {
		return link.Answer{}, nil, fmt.Errorf("the connection broke: %w", err)
	} else if err != nil {
		return link.Answer{}, nil, explainSilence(err)
	}
	defer response.Body.Close()
	if err := checkSpeaker(response); err != nil {
		return link.Answer{}, nil, err
	}
	if response.StatusCode != http.StatusOK {
		failure := &link.Failure{}
		if json.NewDecoder(io.LimitReader(response.Body, maxFailure)).Decode(failure) != nil || failure.Text == "" {
			return link.Answer{}, nil, fmt.Errorf("the other Ferry answered with status %d, and its reason was lost on the way", response.StatusCode)
		}
		return link.Answer{}, nil, failure
	}
	// A frame that is cut off at the limit fails its checksum.
	frame := bytes.NewBuffer(make([]byte, 0, min(max(response.ContentLength, 0), link.Upfront)+bytes.MinRead))
	if _, err := frame.ReadFrom(io.LimitReader(response.Body, link.MaxFrame)); err != nil {
		return link.Answer{}, nil, fmt.Errorf("an answer broke off: %w", err)
	}
	return link.Unpack[link.Answer](frame.Bytes(), p.now())
}
