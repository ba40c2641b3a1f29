package ferry

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"

	"github.com/ferry/ferry/internal/wire/link"
)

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
