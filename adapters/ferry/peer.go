package ferry

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"path"
	"strings"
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

// errBodyRefused means that a request did not get past a proxy.
var errBodyRefused = errors.New("a proxy refused a request as too large (413)")

// checkSpeaker explains an answer that is not from a Ferry of this version.
func checkSpeaker(response *http.Response) error {
	switch version := response.Header.Get(link.VersionHeader); version {
	case link.Version:
		return nil
	case "":
	default:
		return fmt.Errorf("the other Ferry speaks version %.10q of the link, and this one version %s; upgrade this one", version, link.Version)
	}
	code := response.StatusCode
	status := strings.TrimSpace(fmt.Sprint(code, " ", http.StatusText(code)))
	switch {
	case code == http.StatusRequestEntityTooLarge:
		return errBodyRefused
	case code == http.StatusProxyAuthRequired:
		return fmt.Errorf("the proxy answered %s; put its login in HTTP_PROXY", status)
	case code >= http.StatusBadGateway && code <= http.StatusGatewayTimeout:
		return fmt.Errorf("a proxy answered %s; check that the Ferry behind it is running", status)
	case code/100 == 3:
		return fmt.Errorf("what answers is not Ferry, but a redirect (%s); give the address that it leads to, with ferrys:// for https", status)
	case code == http.StatusBadRequest && response.Request.URL.Scheme == "http":
		return fmt.Errorf("what answers is not Ferry (%s); if the port has TLS, write ferrys://, and otherwise check that it is the other Ferry's listen.http", status)
	}
	return fmt.Errorf("what answers is not Ferry (%s); check that the port is the other Ferry's listen.http, "+
		"and that any proxy passes on /link/ under the URL's path", status)
}

// explainSilence explains a request that got no HTTP answer.
func explainSilence(err error) error {
	failed, _ := errors.AsType[*net.OpError](err)
	switch {
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return fmt.Errorf("the other Ferry's certificate is not trusted; check tls.ca and the host's name: %w", err)
	case errors.As(err, new(tls.RecordHeaderError)):
		return fmt.Errorf("the port does not speak TLS; write ferry://, or set listen.tls there: %w", err)
	case failed != nil && failed.Op == "remote error":
		return fmt.Errorf("the other side refused TLS; check tls.cert and tls.key against its client_ca: %w", err)
	case failed != nil && failed.Op == "proxyconnect":
		return fmt.Errorf("the proxy cannot be reached; check HTTPS_PROXY, HTTP_PROXY and NO_PROXY: %w", err)
	case failed != nil && failed.Op == "dial":
		return fmt.Errorf("cannot connect; check that the other Ferry is running: %w", err)
	case strings.Contains(err.Error(), "malformed HTTP"): // net/http has no type for it
		return fmt.Errorf("what answers is not Ferry, nor HTTP; check that the port is the other Ferry's listen.http: %w", err)
	}
	return fmt.Errorf("no answer came; if that lasts, check that the port is a Ferry's listen.http, and whether it needs ferry:// or ferrys://: %w", err)
}
